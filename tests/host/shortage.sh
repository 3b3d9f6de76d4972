# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# When memory runs out, a command gives its whole answer, or else it says what has happened.

# shellcheck source=tests/host/raw.sh
. "$IPT_TOP/tests/host/raw.sh"
unset DEBUGINFOD_URLS

# refuse_each ARGUMENT...: runs ipt once for each of its allocations, and makes that one fail.
refuse_each() {
	local number status

	ipt "$@" >whole
	for ((number = 1; ; number++)); do
		status=0
		rm -f refused
		REFUSED_ALLOCATION=$number LD_PRELOAD=$IPT_TOP/build/tests/bin/librefuser.so \
			ipt "$@" >out 2>err || status=$?
		[ -e refused ] || break
		[ "$status" != 0 ] || ! cmp -s whole out || continue
		if [ "$status" -gt 1 ] || ! grep -qE 'memory|cannot start a thread' err; then
			fail "without allocation $number, ipt $* exits with $status and says: $(<err)"
		fi
	done
	[ "$number" -gt 100 ] || fail "only $number allocations were seen"
}

test_check_prints_all_its_numbers_or_says_that_memory_ran_out() {
	refuse_each check --json "$IPT_TOP/tests/captures/v2"
}

test_report_has_every_row_and_name_or_says_that_memory_ran_out() {
	refuse_each report --json "$IPT_TOP/tests/captures/v2"
}

test_lines_that_do_not_fit_into_memory_are_said_to_be_missing() {
	local kind limited=(prlimit --data=$((48 << 20)) ipt)

	assemble full <<-'END'
		function _start; nop; syscall; end _start
		.section .debug_line
		.subsection 1
		.zero 64 << 20
	END
	raw_trace full pge:_start pgd >trace
	for kind in zlib-gabi zlib-gnu; do
		objcopy --compress-debug-sections="$kind" full program
		exits 0 ipt decode --lines --elf program trace
		contains out '{standard input}:'
		exits 0 "${limited[@]}" decode --lines --elf program trace
		contains out '_start+0x1'
		contains err 'memory has run out, so some names, source lines or inlined functions are missing'
		exits 1 "${limited[@]}" export --format lcov -o - --elf program trace
		contains err 'out of memory'
	done
}
