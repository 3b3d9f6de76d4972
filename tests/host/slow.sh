# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Why was it slow? Judges times and causes by what the programs have planted, and by the guest
# kernel's clocks.

# shellcheck source=tests/host/questions.sh
. "$IPT_TOP/tests/host/questions.sh"

# near GOT EXPECTED TOLERANCE
near() {
	(($1 >= $2 - $3 && $1 <= $2 + $3)) || fail "line ${BASH_LINENO[0]}: $1 is not within $3 of $2"
}

test_slower_than_keeps_every_slow_request_in_under_a_twentieth_of_the_trace() {
	local whole slow

	equal "$(<"$kept/slow.out")" '4 of 2000 requests were slow'
	contains "$kept/slow.err" 'of 2000 calls of handle were slow'
	whole=$(cat "$kept"/whole/*.pt | wc -c) slow=$(cat "$kept"/slow/*.pt | wc -c)
	((20 * slow < whole)) || fail "$slow of $whole bytes were kept"
	# Each planted request runs as many instructions in that function as in the whole trace.
	exits 0 ipt report --json --inline "$kept/whole"
	whole=$(figure 'Store::rotate_session_key() [inlined]' instructions)
	((whole > 4 * 2500000))
	exits 0 ipt report --json --inline "$kept/slow"
	equal "$(figure 'Store::rotate_session_key() [inlined]' instructions)" "$whole"
	contains err 'only the trace that --slower-than has kept'
}

test_what_slower_than_leaves_out_is_marked_in_its_place_and_is_no_damage() {
	exits 0 ipt check --json "$kept/slow"
	holds '.errors == 0 and .gaps == 0 and .packets.OVF >= 4'
	exits 0 ipt calls "$kept/slow"
	contains out ': left out by --slower-than]'
	exits 0 ipt export --format raw -o raw "$kept/slow"
	exits 1 ipt check raw
}

test_report_names_the_inlined_cause_of_the_slow_request_first() {
	local capture

	for capture in slow whole; do
		exits 0 ipt report --function handle "$kept/$capture"
		grep -A1 '^What the slowest call did' out | tail -n 1 >first
		contains first 'Store::rotate_session_key() [inlined]'
		contains first "server.cc:$(line_of "$IPT_TOP/examples/server.cc" $'\trotate_session_key();')"
	done
	exits 0 ipt report --json --function Store::handle "$kept/whole"
	holds '.functions | length == 1'
	holds '.functions[0] | .calls == 2000 and ([.histogram[].calls] | add) == 2000 and
		[.callers[] | [.name, .calls]] == [["serve(Store&, int)", 2000]] and .causes[0].new'
}

test_cause_is_the_loop_or_the_wait_and_not_the_code_that_they_run() {
	exits 0 ipt report --json --function lookup "$kept/waits"
	holds '.functions[0] | .causes[0] | .name == "search [inlined]" and (.new | not)'
	holds '.functions[0] | [.callees[] | [.name, .calls]] == [["compare_once", 5060]]'
	exits 0 ipt report --json --function request "$kept/waits"
	holds '.functions[0].causes[0] | .name == "back_off [inlined]" and .switched_out_ns > 19900000'
	exits 0 ipt report --json --function back_off "$kept/waits"
	holds '.functions[0] | .inlined and .callers[0].name == "request"'
}

test_time_in_the_kernel_is_told_from_time_switched_out() {
	local requests reading sleeper

	read -r requests reading <"$kept/waits.out"
	exits 0 ipt report --json "$kept/waits"
	near "$(figure request total_ns)" "$requests" 20000
	near "$(figure request max_ns)" 20050000 100000
	equal "$(figure request p99_ns)" "$(figure request max_ns)"
	(($(figure request p50_ns) < 6000))
	# The guest waits for its files as long as the host takes, so another wait can be longer.
	sleeper=$(jq -r '.functions | map(select(.name | test("^clock_nanosleep$|syscall_cancel"))) |
		max_by(.switched_out_ns).name' out)
	near "$(figure "$sleeper" switched_out_ns)" 20050000 100000
	near "$(figure "$sleeper" kernel_ns)" 0 50000
	near "$(figure fill_buffer kernel_ns)" "$reading" $((reading / 50))
	holds 'all(.functions[]; .self_ns <= .total_ns + 1 and .p50_ns <= .p99_ns and .p99_ns <= .max_ns)'
}

test_call_that_never_returns_has_times_that_are_marked() {
	exits 0 ipt report --json "$kept/waits"
	equal "$(figure exit 'unsure | join(" ")')" 'total p50 p99 max'
	equal "$(figure main 'unsure | length')" 0
	exits 0 ipt report --sort Total --top 30 "$kept/waits"
	grep -E '( +>[0-9.]+ .s){4}  _start \(waiter-fast\)$' out
}

test_call_that_outlasts_several_rounds_is_kept_whole_and_counted_once() {
	contains "$kept/long.err" '1 of 21 calls of request were slow'
	exits 0 ipt report --json "$kept/long"
	near "$(figure request max_ns)" 2500000000 3000000
	equal "$(figure request 'unsure | index("max")')" null
	equal "$(figure usleep calls)" 1
}

# whole_reads CAPTURE: the start and the duration of each call of read() that has no mark.
whole_reads() {
	ipt calls --time "$1" 2>/dev/null | awk '$NF == "read" && $2 ~ /^[0-9]/ { print $1, $2, $3 }' | sort
}

# A thread sleeps in read(), so those calls span migrations and the horizons of rounds.
test_rounds_keep_each_slow_call_and_invent_none_while_threads_migrate() {
	local seed

	whole_reads "$kept/whole" >all
	awk '$3 == "ms" && $2 > 2' all >slow
	(($(wc -l <slow) >= 8))
	for seed in 1 2 3; do
		rm -rf sifted
		cp -r "$kept/whole" sifted
		jq '.complete = false | del(.files) | .streams = [range(4) |
			{cpu: ., trace: "cpu\(.).pt", events: "cpu\(.).events"}]' "$kept/whole/capture.json" >sifted/capture.json
		exits 0 "$programs/sift" "$kept/whole" sifted read 2000 $((seed * 1700)) "$seed"
		equal "$(<out)" "$(wc -l <slow) slow, 0 losses"
		whole_reads sifted >got || true
		equal "$(comm -13 all got)" ''
		equal "$(comm -23 slow got)" ''
	done
}

test_window_inside_a_long_call_shows_the_calls_that_are_open() {
	local start

	exits 0 ipt calls --time "$kept/waits"
	start=$(awk '$NF == "clock_nanosleep" { print $1 }' out)
	exits 0 ipt calls --no-durations --from "$(awk "BEGIN { printf \"%.6f\", $start + 0.005 }")" \
		--to "$(awk "BEGIN { printf \"%.6f\", $start + 0.01 }")" "$kept/waits"
	equal "$(grep -Eo ' (main|request|usleep|clock_nanosleep|lookup)$' out | xargs)" \
		'main request usleep clock_nanosleep'
	exits 0 ipt calls --inline --from "$(awk "BEGIN { printf \"%.6f\", $start + 0.005 }")" "$kept/waits"
	equal "$(grep -Eo ' (main|request|back_off|lookup) ' out | head -n 4 | xargs)" 'main request back_off lookup'
	equal "$(grep -c ' request  from ' out)" 13
}

test_report_by_thread_adds_up_to_the_whole() {
	exits 0 ipt report --json --threads "$kept/whole"
	holds '[.functions[] | select(.name | startswith("Store::handle")) | .calls] == [1000, 1000]'
	equal "$(jq '[.functions[].instructions] | add' out)" "$(ipt decode --count "$kept/whole")"
}
