# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The commands in docs/ci.md and docs/guides/, and the README's first trace, as they are written.

# shellcheck source=tests/host/pages.sh
. "$IPT_TOP/tests/host/pages.sh"

follow_guide() {
	blocks sh "docs/guides/$1.md" >commands
	follow_in_checkout
	equal "$(paste -sd' ' failed)" "${2-}"
}

test_readme_traces_ls() {
	blocks sh README.md | grep build/ls >commands
	follow_in_checkout
	equal "$(<failed)" ''
	contains out opendir
}

test_ci_page_works_through_perf_gdb_and_ipt() {
	blocks c docs/ci.md >prog.c
	blocks sh docs/ci.md >commands
	IPT=$IPT_TOP follow .
	equal "$(<failed)" ''
	equal "$(grep -acx 3 out)" 2
	equal "$(sed -n 's/^[0-9]\+\t *\(main\|step\)$/\1/p' out | paste -sd' ')" \
		'main step main step main step main'
	ipt check first.pt
	[ -s truth/cpu0.pt ] || [ -s truth/cpu1.pt ]
}

test_fuzzing_guide_goes_from_a_seed_to_a_crash_its_cause_and_a_coverage_page() {
	local build=$IPT_TOP/build

	rm -f "$build"/crash-*
	# The recorded target aborts, and libFuzzer ends at its finding.
	follow_guide fuzzing '134 77'
	equal "$(cat "$build"/found/default/crashes/id:000000*) $(cat "$build"/crash-*)" 'unlocked unlocked'
	grep -E '^ +#[0-9] +try_key.* at .*lock.c:' out
	grep -E '^FNDA:[1-9][0-9]*,try_key$' "$build/corpus.info"
	contains "$build/corpus.info" 'FNDA:0,misbehave'
	[ -s "$build/corpus.html/index.html" ]
	contains out 'found 5054213f'
}

test_slow_guide_names_the_inlined_cause() {
	follow_guide slow
	contains out '2 of 1000 requests were slow'
	grep -A 1 '^What the slowest call did' out |
		grep -E 'Store::rotate_session_key\(\) \[inlined\]  from .*server.cc:'
	grep -E ' ms  Store::rotate_session_key\(\) \[inlined\]  \(a call of' out
	gzip -dc "$IPT_TOP/build/slow.json.gz" |
		jq -e '[.traceEvents[] | select(.name | contains("rotate_session_key")) | .dur] | max > 1000'
}

test_crash_guide_names_the_smashed_return_and_goes_back_from_it() {
	follow_guide crash 139
	# The program prints the id of the thread that is to crash.
	grep -E "^SIGSEGV .* killed thread $(grep -axE '[0-9]+' out) " out
	grep -E "^The wild branch is 'ret' in overflow" out
	contains out 'frame[n] = value;'
	grep -E '^#0 +misbehave ' out
	grep -E '^#1 .* step ' out
}

test_ran_guide_gives_counts_a_flame_graph_coverage_a_profile_and_a_replay() {
	local build=$IPT_TOP/build

	follow_guide ran
	# Twenty rounds weigh six letters.
	contains out 'weigh was called 120 times.'
	contains "$build/ran.svg" '<title>hash_text [inlined] ('
	contains "$build/ran.info" 'FNDA:0,shout'
	[ -s "$build/ran.html/index.html" ]
	grep -E 'reordering modified layout of [1-9]' out
	equal "$(grep -acxF "$("$build/words" banana)" out)" 2
	grep -E '^#0 +weigh ' out
}

test_differed_guide_finds_no_branch_and_then_the_one_that_differs() {
	follow_guide differed 1
	contains out 'The runs never part:'
	grep -E '^The branch is .*The runs part here' out
	grep -E '^ +0 +20  shout$' out
}

test_flight_recorder_guide_shows_what_led_to_each_failure() {
	# Its cat fails on purpose.
	follow_guide flight-recorder 1
	grep -E '=> [0-9a-f]+  error$' out
	contains out 'iteration 7777'
}

test_replay_guide_loses_nothing() {
	follow_guide replay
	contains out ' 0 gaps'
}

test_kernel_guide_shows_a_system_call_a_module_and_another_kernel() {
	follow_guide kernel
	contains out __do_sys_newuname
	grep -E 'x64_sys_newuname.* => ' out
	equal "$(grep -axE '[0-9]+' out | xargs)" '2 3 5 7 11 13 17 19 23 29'
	# The module tries each number from 2 to 29.
	grep -E '^[#.]* +28 .* is_prime' out
	contains out "primes.c:$(grep -n 'number % divisor' "$IPT_TOP/examples/module/primes.c" | cut -d: -f1)"
	equal "$(calls_of primes_init)" 1
	equal "$(calls_of collatz)" 300
}
