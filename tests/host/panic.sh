# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges the console that tests/guest/panic has left in $IPT_OUT.

console=$IPT_TOP/$IPT_OUT/console

# cut_out REASON [N]: leaves the Nth such log, and the lines between its own, in the file log.
cut_out() {
	tr -d '\r' <"$console" | sed -n "/ipt: log begin .*reason=$1/,/ipt: log end/p" >logs
	equal "$(grep -c 'ipt: log begin' logs)" "$([ "$1" = oops ] && echo 4 || echo 1)"
	awk -v wanted="${2-1}" '/ipt: log begin/ { n++ } n == wanted' logs >log
}

# The crashing CPU's calls of the test module's functions, without repeats.
calls() {
	exits 0 ipt calls --no-durations -C 1 log
	grep -owE '(filler|a|b|c|panic)$' out | uniq | xargs
}

test_panic_log_alone_decodes_to_a_b_c_and_the_spinning_cpu() {
	cut_out panic
	[[ $(calls) == *'filler a b c panic' ]] || fail "$(calls)"
	exits 0 ipt decode -C 0 log
	grep -qE '^\[interrupt or fault at [0-9a-f]+ +spin\+' out
}

test_oops_log_alone_decodes_to_a_b_c_and_the_fault() {
	cut_out oops 3
	[[ $(calls) == *'filler a b c'* ]] || fail "$(calls)"
	contains out exc_page_fault
}

# The test module's crash() calls a(), b() and c(), and then crashes in one of three ways.
test_log_tells_ipt_crash_the_cpu_the_fault_and_the_stack() {
	local place='crash\+0x[0-9a-f]+'

	cut_out oops 3
	exits 0 ipt crash log
	equal "$(head -n 1 out)" 'The kernel oopsed on CPU 1.'
	grep -E "^The fault came at 'mov.*' in $place" out
	grep -E "^  #0  $place" out
	equal "$(sed -nE 's/^  ([abc])(\+.*)?$/\1/p' out | uniq | xargs)" 'a b c'
	cut_out oops 4
	exits 0 ipt crash log
	grep -E "^The fault came at 'ud2' in $place" out
	cut_out panic
	exits 0 ipt crash log
	equal "$(head -n 1 out)" 'The kernel panicked on CPU 1.'
	grep -E "^It called panic\(\) by 'call .*' in crash[.+]" out
	grep -E "^  #0  crash[.+]" out
}

test_oops_log_begins_inside_a_block_whose_code_does_not_fit() {
	cut_out oops 3
	equal "$(calls | cut -d' ' -f1-4)" 'filler a b c'
	exits 0 ipt decode -C 1 log
	equal "$(grep -c too_wide out)" 0
}

test_log_of_every_cpu_decodes_without_error() {
	for which in oops:{3,4} panic:1; do
		cut_out "${which%:*}" "${which#*:}"
		exits 0 ipt calls log
		equal "$(grep '^\[CPU' out | sort -u | xargs)$(cat err)" '[CPU 0] [CPU 1]'
	done
}

test_small_log_is_all_for_the_crashing_cpu() {
	cut_out oops 2
	contains log 'ipt: log stream 0 bytes=0 crc32c=00000000 missing=no-room'
	[[ $(calls) == *'filler a b c'* ]] || fail "$(calls)"
}

test_oops_log_holds_none_of_the_data_that_was_called() {
	cut_out oops 2
	contains "$console" 'tried to execute NX-protected page'
	[[ $(calls) == *'filler a b c'* ]] || fail "$(calls)"
	equal "$(grep -c 'ipt: log symbol .* zeros' log)" 0
}

test_bug_log_ends_before_the_console_is_written_to() {
	cut_out oops 4
	[[ $(calls) == *'filler a b c'* ]] || fail "$(calls)"
	contains out exc_invalid_op
	equal "$(grep -c console_unlock out)" 0
}

# Half of the log is 16 KiB, and the way from the BUG() to its message has 4 KiB of code.
test_bug_log_keeps_half_of_its_room_from_a_busy_neighbour() {
	cut_out oops 4
	[ "$(sed -n 's/.*ipt: log stream 1 bytes=\([0-9]*\).*/\1/p' log)" -ge $((9 << 10)) ]
	exits 0 ipt decode -C 0 log
	contains out exc_nmi
}

# Interrupts are lost at random, so there can be gaps before that one.
test_bug_log_shows_a_gap_that_came_just_before() {
	cut_out oops
	exits 1 ipt check --json log
	grep -q '^ipt: CPU 0, offset [0-9]*: gap' err
	# The one error is the offline CPU's.
	contains out '"errors": 1,'
	contains err 'CPU 1 lacks its newest trace: paused'
	exits 1 ipt calls --no-durations -C 0 log
	equal "$(grep -oE 'filler$|^\[gap' out | uniq | tail -2 | xargs)" 'filler [gap'
}

test_oops_log_leaves_out_the_old_trace_of_an_offline_cpu() {
	cut_out oops
	contains log 'ipt: log stream 1 bytes=0 crc32c=00000000 missing=paused'
}

test_nmi_of_another_driver_is_not_claimed_after_a_log_is_printed() {
	contains "$console" 'unclaimed NMIs: 1'
}

test_panic_log_is_the_end_of_what_the_cpu_wrote_and_spans_the_wrap() {
	local truth=$IPT_TOP/$IPT_OUT/cpu1.pt size

	cut_out panic
	sed -n 's/.*ipt: log trace 1 [0-9a-f]* //p' log | base64 -d >printed
	size=$(stat -c %s printed)
	tail -c "$size" "$truth" | cmp - printed
	[ $(($(stat -c %s "$truth") % (256 << 10))) -lt "$size" ]
}

test_log_keeps_to_its_bounds() {
	for which in oops:{1..4} panic:1; do
		cut_out "${which%:*}" "${which#*:}"
		[ "$(grep 'ipt: log' log | wc -L)" -lt 200 ]
		[ "$(awk '/ipt: log (trace|code)/ { print $NF }' log | base64 -d | wc -c)" -le $((32 << 10)) ]
	done
}

test_vmxon_leaves_out_the_trace_from_before_it() {
	cut_out panic
	contains log 'ipt: log stream 1 bytes=0 crc32c=00000000 missing=paused'
	grep -q 'ipt: log trace 0 ' log
}

test_kdump_comes_first_and_finds_the_unit_free() {
	equal "$(grep -ac 'ipt: log' "$console")" 0
	contains "$console" 'the crash kernel has /sys/bus/event_source/devices/intel_pt'
}

test_kdump_comes_last_if_asked_to() {
	test_panic_log_alone_decodes_to_a_b_c_and_the_spinning_cpu
	contains "$console" 'the crash kernel has /sys/bus/event_source/devices/intel_pt'
}
