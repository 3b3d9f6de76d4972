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

test_unknown_fault_is_bad_usage() {
	exits 2 vm --fault early -- true
	contains err 'late-pmi'
}
