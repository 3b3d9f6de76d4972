# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# scripts/vm itself, and what needs a guest of its own.

vm() {
	"$IPT_TOP/scripts/vm" --kernel 6.1 --timeout 300 "$@"
}

test_cpu_without_pt_is_refused_in_one_line() {
	exits 7 vm --cpu no-pt --icount -- sh -c 'dmesg | grep " ipt: " | grep -v taint >log; cat; ipt info; exit 7' <<<piped
	equal "$(cat out)" piped
	equal "$(cut -d']' -f2 log)" " ipt: not loading: this virtual machine's CPU does not offer Intel Processor Trace"
	contains err 'does not offer Intel Processor Trace'
}

test_live_edit_and_stray_writes_fail_the_run() {
	exits 125 vm --no-module -- "$IPT_TOP/build/tests/bin/guest-tests" \
		unit_ignores_a_live_edit unit_catches_a_faulty_writer unit_catches_an_unaligned_enable
	equal "$(grep -c '^ok ' out)" 3
	contains err 'enabled at the unaligned offset 0x2'
	contains err 'was edited with TraceEn set'
	equal "$(sed -n 's/.*outside a live ring: page 0x[0-9a-f]* //p' err | paste -sd,)" \
		"is free,is a process's,holds other data,is not RAM"
	contains err 'outside a live ring: page 0 holds other data'
}

test_kernel_backtrace_fails_the_run() {
	exits 125 vm --no-module --fault late-pmi -- sh -c 'echo 8 >/proc/sys/kernel/printk; echo l >/proc/sysrq-trigger'
	contains err 'the kernel reported a problem'
}

test_crashing_test_program_fails_the_run() {
	mkdir -p tests/guest build/tests/bin
	cp "$IPT_TOP"/tests/{check,runner}.sh tests
	cp "$IPT_TOP/tests/guest/run" tests/guest
	touch build/ipt build/tests/bin/marker
	printf '%s\n' '#!/bin/sh' 'printf "ok first\nhalf a line"' 'kill -SEGV $$' >build/tests/bin/guest-tests
	chmod +x build/tests/bin/guest-tests
	echo 'test_second() { true; }' >tests/guest/later.sh
	exits 1 vm --no-module -- tests/guest/run c later
	equal "$(grep -Eo '^(not )?ok [^(]*' out | xargs)" \
		'ok first not ok guest-tests_ends_cleanly: status 139 ok second'
}

# Plain QEMU 7.2 now and then reads another device here, or crashes.
test_device_is_read_right_while_another_cpu_changes_the_memory_map() {
	exits 0 vm --no-module -- "$IPT_TOP/build/tests/bin/remapper"
	equal "$(<out)" '0 wrong reads'
}

test_unknown_fault_is_bad_usage() {
	exits 2 vm --fault early -- true
	contains err 'late-pmi'
}

# write_module FILE CODE: one that needs few headers, and so compiles fast.
write_module() {
	mkdir -p "${1%/*}"
	printf '#include <linux/module.h>\n%s\nMODULE_LICENSE("GPL");\n' "$2" >"$1"
	echo "obj-m += $(basename "$1" .c).o" >>"${1%/*}/Makefile"
}

test_own_modules_load_after_what_they_need_and_their_folder_stays_as_it_is() {
	local before

	write_module 'my modules/a-user.c' 'extern int base; int sum; module_param(sum, int, 0444);
		int init_module(void) { sum = base + 2; return 0; }'
	write_module 'my modules/base.c' 'int base = 40; EXPORT_SYMBOL(base);'
	write_module later/later.c 'extern int base; int sum; module_param(sum, int, 0444);
		int init_module(void) { sum += base; return 0; }'
	echo "another kernel's" | tee 'my modules'/{base.o,base.ko,modules.order} >/dev/null
	before=$(find 'my modules' later -type f -exec md5sum {} +)
	exits 0 vm --module 'my modules' --build-module later -- sh -ec \
		'insmod /run/vm/modules/later.ko sum=3; cat /sys/module/a_user/parameters/sum /sys/module/later/parameters/sum'
	equal "$(xargs <out)" '42 43'
	equal "$(find 'my modules' later -type f -exec md5sum {} +)" "$before"
}

test_own_module_that_does_not_build_or_load_fails_the_run_with_the_cause() {
	exits 2 vm --module own -- true
	contains err "--module takes the folder of a module's source, not 'own'"
	mkdir own
	exits 125 vm --module own -- true
	contains err 'neither a Kbuild nor a Makefile'
	touch own/Makefile
	exits 125 vm --module own -- true
	contains err 'builds no module'
	write_module own/own.c 'u16 crc16(u16, const u8 *, size_t); int init_module(void) { return crc16(0, typo, 0); }'
	exits 125 vm --module own -- true
	grep -E 'own.c:2:.*typo.* undeclared' err
	# Debian builds crc16() as a module.
	sed -i s/typo/NULL/ own/own.c
	exits 125 vm --no-module --module own -- touch ran
	contains err 'own: Unknown symbol crc16'
	contains err "own.ko needs the kernel's module crc16"
	[ ! -e ran ]
}
