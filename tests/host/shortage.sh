# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# When memory runs out, a command gives its whole answer, or else it says what has happened.

# shellcheck source=tests/host/raw.sh
. "$IPT_TOP/tests/host/raw.sh"
unset DEBUGINFOD_URLS

warning='memory has run out, so some names, source lines or inlined functions are missing'

# is_whole_or_explained STATUS: the files out and err are from a run that has exited so, and the
# file whole has what that run prints with enough memory.
is_whole_or_explained() {
	case $1 in
	0) cmp -s whole out || grep -qF "$warning" err ;;
	1) grep -qE 'memory|cannot start a thread' err ;;
	*) false ;;
	esac
}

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
		is_whole_or_explained "$status" ||
			fail "without allocation $number, ipt $* exits with $status and says: $(<err)"
	done
	[ "$number" -gt 100 ] || fail "only $number allocations were seen"
}

test_check_prints_all_its_numbers_or_says_that_memory_ran_out() {
	refuse_each check --json "$IPT_TOP/tests/captures/v2"
}

test_report_has_every_row_and_name_or_says_that_memory_ran_out() {
	refuse_each report --json "$IPT_TOP/tests/captures/v2"
}

# Under this limit glibc cannot reserve an arena for a thread. Its malloc() succeeds even so, and
# leaves ENOMEM in errno.
test_limit_that_makes_no_allocation_fail_changes_nothing() {
	ipt report "$IPT_TOP/tests/captures/v2" >whole
	exits 0 prlimit --as=$((100 << 20)) --stack=$((8 << 20)) ipt report "$IPT_TOP/tests/captures/v2"
	cmp whole out
	equal "$(<err)" ''
}

limited_ipt() {
	prlimit --data=$((48 << 20)) --stack=$((8 << 20)) ipt "$@"
}

# make_program SECTION KIND: makes ./program, in which that section is compressed in that way, and
# too large for limited_ipt. Its branch goes one way in the file trace, and the other in other.
make_program() {
	assemble full <<-END
		function _start; jz done; nop; done: syscall; end _start
		.section $1
		.subsection 1
		.zero 64 << 20
	END
	objcopy --compress-debug-sections="$2" full program
	raw_trace full pge:_start tnt:N pgd >trace
	raw_trace full pge:_start tnt:T pgd >other
}

test_lines_that_do_not_fit_into_memory_are_said_to_be_missing() {
	local kind

	for kind in zlib-gabi zlib-gnu; do
		make_program .debug_line "$kind"
		exits 0 ipt decode --lines --elf program trace
		contains out '{standard input}:'
		exits 0 limited_ipt decode --lines --elf program trace
		contains out '_start+0x2'
		contains err "$warning"
		exits 1 limited_ipt diff --all --elf program trace other
		contains err "$warning"
		exits 1 limited_ipt export --format lcov -o - --elf program trace
		contains err 'out of memory'
	done
}

test_section_that_is_not_needed_need_not_fit_into_memory() {
	make_program .debug_macro zlib-gabi
	exits 0 limited_ipt decode --lines --elf program trace
	contains out '{standard input}:'
	equal "$(<err)" ''
}
