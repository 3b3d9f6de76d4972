# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The commands of CONTRIBUTING.md, of the reference pages in docs/ and of man/. Each test first makes
# the files that the page takes for granted.

# shellcheck source=tests/host/pages.sh
. "$IPT_TOP/tests/host/pages.sh"
# shellcheck source=tests/host/etm.sh
. "$IPT_TOP/tests/host/etm.sh"

server=$IPT_TOP/build/examples/server

# follow_in_guest [OPTION]...: runs the file commands in this folder of a guest, until one fails.
# Their output goes to the file out, since perf would write its recording to a pipe.
follow_in_guest() {
	exits 0 "$IPT_TOP/scripts/vm" --append pti=off --timeout 1800 "$@" -- sh -c 'bash -e commands >printed' </dev/null
	mv printed out
}

# install_here: lets pkg-config and the loader find libraries that make install has laid out.
install_here() {
	make -s -C "$IPT_TOP" DESTDIR="$PWD/root" install
	export PKG_CONFIG_SYSROOT_DIR=$PWD/root LD_LIBRARY_PATH=$PWD/root/usr/local/lib
	export PKG_CONFIG_PATH=$LD_LIBRARY_PATH/pkgconfig
}

# in_main HEADER: a program with the C on standard input as its main().
in_main() {
	printf '#include <%s>\n' err.h inttypes.h stdio.h unistd.h "$1"
	printf '#define work getppid\nint main(void)\n{\n'
	cat
	echo '}'
}

# write_program HEADER PAGE: makes prog.c, with the page's first piece of C as its main().
write_program() {
	block 1 "$2" c | in_main "$1" >prog.c
	ln -s "$IPT_TOP"/{include,uapi,build} .
}

test_contributing_page_runs_single_tests() {
	unset IPT_SOAK
	blocks sh CONTRIBUTING.md >commands
	block 4 docs/testing.md >>commands
	follow "$IPT_TOP"
	equal "$(<failed)" ''
	grep '^ok .*sleeping_reader' out
	grep '^ok .*bad_usage' out
	equal "$(grep -c '^ok lapped_reader_sees' out)" 2
}

test_emulator_page_records_on_two_kernels() {
	block 1 docs/emulator.md >commands
	follow_in_checkout
	equal "$(<failed)" ''
	contains out opendir
	ipt calls "$IPT_TOP/build/lost" | grep opendir
}

test_library_page_builds_a_program_that_traces_itself() {
	write_program iptdev.h docs/library.md
	block 1 docs/library.md | sed "s|^make|make -C '$IPT_TOP'|; s/ *#.*\b\(shared\|static\)$/ -o \1/" | bash -e
	man_example libiptdev.3 | in_main iptdev.h >prog.c
	cc -Iinclude -Iuapi prog.c build/libiptdev.a -lZydis -pthread -o manual
	printf '%s\n' './shared >shared.pt' './static >static.pt' './manual >manual.pt' >commands
	follow_in_guest
	for name in shared static manual; do
		ipt check --json $name.pt | jq -e '.errors == 0 and .packets["TIP.PGE"] >= 1'
	done
}

test_flow_page_builds_a_program_that_reads_a_capture() {
	local line

	write_program iptflow.h docs/flow.md
	install_here
	cp -r "$IPT_TOP/tests/captures/v2" ipt.capture
	block 1 docs/flow.md >commands
	equal "$(wc -l <commands)" 3
	while read -r line; do
		rm -f a.out
		bash -ec "$line"
		equal "$(./a.out | awk '!/^\[/ { sum += $2 } END { print sum }')" "$(ipt decode --count ipt.capture)"
	done <commands
	man_example libiptflow.3 | in_main iptflow.h >prog.c
	bash -ec "$(head -n 1 commands)"
	equal "$(./a.out)" "$(ipt decode --count ipt.capture)"
	block 2 docs/flow.md >commands
	follow "$IPT_TOP"
	equal "$(<failed)" ''
	contains out ' 2 inner'
}

# The pages' process 1234 is a server that goes on until its recording has grown.
test_record_page_makes_a_capture_with_each_line() {
	local capture

	printf 'all:\n\t/bin/ls /\n' >Makefile
	printf '#!/bin/sh\nexec %q 1000\n' "$server" | install /dev/stdin server
	echo 'int main(void) { __builtin_abort(); }' | cc -o flaky -xc -
	{
		cat <<-TEXT
			beside_server() {
				$server 0 &
				pid=\$!
				touch started
				"\${@/1234/\$pid}" &
				until [ -n "\$(find . -name 'cpu*.pt' -newer started -size +0)" ]; do sleep 1; done
				kill \$pid
				wait \$!
			}
		TEXT
		block 1 docs/record.md | sed -e '/1234/s/^/beside_server /' -e 's/flaky$/& || [ $? = 134 ]/'
	} >commands
	follow_in_guest --smp 4
	equal "$(echo ipt.capture* run)" "ipt.capture $(echo ipt.capture.{2..5}) run"
	for capture in ipt.capture* run; do
		[ "$(ipt decode --count "$capture" || true)" -gt 0 ]
	done
	exits 0 ipt report --json --function handle run
	contains out '"calls": 1000'
	ipt calls ipt.capture.5 | grep abort
}

test_examples_of_the_commands_manual_page_find_a_slow_call() {
	printf '#!/bin/sh\nexec %q 1000\n' "$server" | install /dev/stdin server
	man_example ipt.1 >commands
	follow_in_guest
	contains out __libc_start_main
	jq -e '.traceEvents | any(.name == "opendir")' run.json
	grep -q '^Store::handle(.*) was called' out
}

test_pages_of_report_gdb_and_export_read_a_capture() {
	cc -g -o prog -xc - <<-TEXT
		int parse(int n) { return n & 1; }
		int handle(int n) { return parse(n); }
		int main(void) { for (int n = 0; n < 77; n++) handle(n); }
	TEXT
	echo 'ipt record -o run -- ./prog' >commands
	follow_in_guest
	for page in report gdb export; do
		blocks sh "docs/$page.md"
	done >commands
	HOME=$PWD follow .
	equal "$(<failed)" ''
	contains out 'handle was called 77 times.'
	grep -E '^#1 .* handle ' out
	equal "$(grep -cE ' handle\+0x[0-9a-f]+ .*=> .* parse\+0x0 ' out)" 77
	ipt check run.pt
}

test_pages_of_perf_and_the_device_record_without_ipt_record() {
	printf '#!/bin/sh\nexec %q 77\n' "$IPT_TOP/build/tests/bin/marker" | install /dev/stdin program
	grep -xF "$(man_example ipt.4)" <(blocks sh docs/abi.md)
	{
		echo "export HOME=\$PWD"
		blocks sh docs/perf-data.md
		blocks sh docs/abi.md | sed 's/$/ \&/'
		echo 'until [ -s trace.pt ]; do taskset -c 0 ls /; done >/dev/null; kill $!'
	} >commands
	follow_in_guest
	equal "$(calls_of marker)" 77
	ipt dump trace.pt >packets || true
	grep -i tip.pge packets
}

# Nothing here can record on Arm. So perf makes a dry run, for a PMU with the terms that Linux's
# CoreSight driver has, and the next command reads made-up trace.
test_coresight_page_names_an_event_that_perf_accepts() {
	local pmu=sys/bus/event_source/devices/cs_etm linux term bits

	linux=$("$IPT_TOP/scripts/get-kernel" source)
	mkdir -p $pmu/format
	echo 8 >$pmu/type
	grep ^PMU_FORMAT_ATTR "$linux/drivers/hwtracing/coresight/coresight-etm-perf.c" |
		cpp -P -imacros "$linux/include/linux/coresight-pmu.h" -I"$linux/include" \
			-D__LINUX_BITS_H -D'PMU_FORMAT_ATTR(term, bits)=term bits' |
		sed -n 's/__stringify//; s/[" ()]//g; s/config2\?:/ &/p' >terms
	while read -r term bits; do
		echo "$bits" >"$pmu/format/$term"
	done <terms
	assemble_arm program <<<'function _start; bl inner; end _start; function inner; ret; end inner'
	{ etm_begin 16 && perf_exec 10 program && etm_buffer 20 0 0 sync on:_start atoms:EE; } >perf.data
	write_snapshot snapshot
	blocks sh docs/coresight.md | sed 's/^perf record/& --dry-run/' >commands
	SYSFS_PATH=$PWD/sys follow .
	equal "$(<failed)" ''
	equal "$(grep -c inner out)" 2
	# Without the driver's terms, perf must refuse the event.
	rm $pmu/format/*
	SYSFS_PATH=$PWD/sys follow .
	equal "$(<failed)" 129
}

test_changing_code_page_names_a_script_and_a_module() {
	echo 'function work(n) { return n * n } for (let n = 0; n < 100000; n++) work(n)' >app.js
	blocks sh docs/changing-code.md >commands
	# This vmlinux has the kernel's build id and code, but no lines.
	"$("$IPT_TOP/scripts/get-kernel" source)/scripts/extract-vmlinux" \
		"$("$IPT_TOP/scripts/get-kernel" 6.12)/vmlinuz" >vmlinux
	cp "$("$IPT_TOP/scripts/build-own-module" 6.12 "$IPT_TOP/examples/module")/primes.ko" hello.ko
	follow_in_guest
	contains out app.js
	grep -E ' primes_init .*primes.c:' out
}

test_afl_page_fuzzes_zlib() {
	cat >harness.c <<-TEXT
		#include <zlib.h>
		int LLVMFuzzerTestOneInput(const Bytef *data, size_t size)
		{
			Bytef text[64];
			uLongf room = sizeof(text);
			uncompress(text, &room, data, size);
			return 0;
		}
	TEXT
	install_here
	mkdir corpus
	# Random bytes seldom pass the check of zlib's header, so this is a compressed "a".
	printf '\x78\x9c\x4b\x04\x00\x00\x62\x00\x62' >corpus/seed
	blocks sh docs/afl.md | head -n 1 | bash -e
	blocks sh docs/afl.md | sed '1d; s/$/ -runs=2000/' >commands
	follow_in_guest
	# The harness has no branch, so each input that is kept has found one of zlib's.
	[ "$(find corpus -type f ! -name seed | wc -l)" -ge 3 ]
}

# The guest's compiler would take half an hour, so make load finds its objects built.
test_make_load_starts_the_recorder_and_the_panic_page_reads_its_log() {
	local kernel release tree

	kernel=$(realpath "$("$IPT_TOP/scripts/get-kernel" 6.12)/build")
	release=${kernel##*/linux-headers-}
	tree=$IPT_TOP/build/module-$release
	rm -rf "$tree"
	mkdir "$tree"
	cp -rs "$IPT_TOP"/{Kbuild,uapi,topa,driver} "$tree"
	make -s -C "$kernel" M="$tree" -j"$(nproc)" modules
	env -C "$IPT_TOP" scripts/vm --console "$PWD/serial.log" --ends-by panic --timeout 1800 -- \
		env KDIR="$kernel" bash -ec "$(block 1 docs/panic.md | head -n 1)
			echo c >/proc/sysrq-trigger" >out 2>err </dev/null
	contains err 'loaded ipt.ko until the next boot'
	block 1 docs/panic.md | tail -n +2 >commands
	follow .
	equal "$(<failed)" ''
	grep -E '^ +#[0-9]+ +sysrq_handle_crash' out
}
