# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What ran, why it crashed and what differed: ipt report, crash, diff and gdb, beside gcov,
# callgrind, binutils and what the programs say of themselves.

# shellcheck source=tests/host/questions.sh
. "$IPT_TOP/tests/host/questions.sh"

test_report_has_the_calls_of_gcov_and_the_instructions_of_callgrind() {
	local name calls instructions

	run_gcov
	valgrind -q --tool=callgrind --separate-recs=1 --skip-plt=no --callgrind-out-file=profile \
		"$programs/words-plain" banana >/dev/null
	callgrind_annotate --threshold=100 --auto=no profile | tr -d , >callgrind
	exits 0 ipt report --json "$kept/plain"
	jq -r '.functions[] | select(.execution_count > 0) | "\(.name) \(.execution_count)"' gcov.json >called
	equal "$(wc -l <called)" 6
	while read -r name calls; do
		instructions=$(awk "/words.c:$name / { print \$1 }" callgrind)
		equal "$name $(figure "$name" calls) $(figure "$name" instructions)" "$name $calls $instructions"
	done <called
	equal "$(figure shout calls)" ''
	# A recursion's time counts once.
	(($(figure fibonacci total_ns) <= $(figure weigh total_ns)))
}

test_report_without_times_has_counts_alone_and_compares_instructions() {
	exits 0 ipt report --json "$kept/untimed"
	equal "$(figure fibonacci 'calls, .self_ns' 2>/dev/null | head -n 1)" 27900
	holds 'all(.functions[]; has("self_ns") | not)'
	exits 1 ipt report --sort self "$kept/untimed"
	contains err 'needs MTC or CYC'
	exits 0 ipt report --function main "$kept/untimed"
	contains out ' instructions'
}

test_report_has_no_median_without_a_second_call_whose_end_is_known() {
	exits 0 ipt report --function work "$kept/streamed"
	equal "$(grep -c median out)" 0
	exits 0 ipt report --json --function main "$kept/untimed"
	holds '.functions[0] | (has("median") | not) and .causes[0].name == "fibonacci"'
}

test_report_reads_perf_data_and_raw_trace_alike() {
	local base

	ipt export --format perf -o data "$kept/static"
	ipt export --format raw -o raw "$kept/static"
	ipt report --json "$kept/static" | jq -c '[.functions[] | [.name, .calls, .instructions]] | sort' >expected
	for base in data "--elf $programs/words-static raw"; do
		# shellcheck disable=SC2086 # The words are to be split.
		exits 0 ipt report --json $base
		equal "$(jq -c '[.functions[] | [.name, .calls, .instructions]] | sort' out)" "$(<expected)"
		holds 'all(.functions[]; has("switched_out_ns") | not)'
	done
}

test_report_names_the_cause_of_a_bad_question() {
	exits 1 ipt report --function fibo "$kept/plain"
	contains err "did you mean 'fibonacci'?"
	exits 2 ipt report --sort speed "$kept/plain"
	contains err "or name, not 'speed'"
	exits 2 ipt report --last 10 "$kept/plain"
	exits 2 ipt record --slower-than handle -- true
	contains err 'FUNCTION=TIME'
	exits 2 ipt record --slower-than 'operator===5' -- true
	contains err "with its unit, such as 500us or 2.5ms, not '5'"
	exits 2 ipt record --snapshot --slower-than handle=1ms -- true
}

# inlines_by_addr2line FILE: turns addresses into the lines of the program inlines.
inlines_by_addr2line() {
	addr2line -a -f -i -e "$1" | awk '
		/^0x/ { printf "%s%s", (NR > 1 ? "\n" : ""), $0; inner = ""; is_name = 1; next }
		is_name { name = $0; is_name = 0; next }
		{
			sub(/ \(discriminator.*/, ""); sub(/.*:/, "")
			if (inner != "")
				printf " %s:%s", inner, $0
			inner = name; is_name = 1
		}
		END { print "" }'
}

test_inlined_calls_that_are_open_at_each_instruction_are_those_of_addr2line() {
	"$programs/inlines" "$kept/fast" "$programs/words-fast" | sort -u >ours
	contains ours " mix:$(line_of "$sources/words.c" 'hash = mix(') hash_text:"
	cut -d' ' -f1 ours | inlines_by_addr2line "$programs/words-fast" | diff ours -
	# Where C++ has no linker's name, addr2line gives that of the symbol, so only lines compare.
	"$programs/inlines" "$kept/threads" "$server" | sort -u >ours
	(($(grep -c '.* .* .* .* ' ours) > 100))
	cut -d' ' -f1 ours | inlines_by_addr2line "$server" | sed 's/ [^ ]*:/ /g' >theirs
	sed 's/ [^ ]*:/ /g' ours | diff - theirs
}

# addr2line reads no .dwo file, but the two builds have the same code.
test_inlined_calls_are_found_in_the_dwo_file_of_split_debugging_information() {
	contains <(readelf -wiN "$programs/words-split") DW_AT_dwo_name
	"$programs/inlines" "$kept/split" "$programs/words-split" | sort -u >ours
	contains ours ' mix:'
	cut -d' ' -f1 ours | inlines_by_addr2line "$programs/words-fast" | diff ours -
}

test_calls_show_inlined_functions_and_call_sites_only_on_request() {
	exits 0 ipt calls --inline --no-durations "$kept/fast"
	contains out "hash_text [inlined]  from $sources/words.c:$(line_of "$sources/words.c" 'sum += hash_text')"
	equal "$(grep -c " weigh  from $sources/words.c:$(line_of "$sources/words.c" 'sum += weigh')" out)" 120
	exits 0 ipt calls "$kept/fast"
	equal "$(grep -c inlined out) $(calls_of weigh)" '0 120'
}

test_disassembly_has_the_mnemonics_of_objdump() {
	exits 0 ipt decode --asm "$kept/static"
	awk -F'[ \t]+' '$2 ~ /^(fibonacci|weigh|main)/ { sub(/^0*/, "", $1); print $1 ":", $3 }' out | sort -u >ours
	(($(wc -l <ours) > 60))
	# The two spell a few conditions and the long no-op differently.
	objdump -d -M intel --no-show-raw-insn "$programs/words-static" | awk '{ print $1, $2 }' |
		sed 's/ je$/ jz/; s/ jne$/ jnz/; s/ jg$/ jnle/; s/ jge$/ jnl/; s/ \(cs\|xchg\)$/ nop/' | sort >theirs
	equal "$(comm -23 ours theirs)" ''
}

# names_the_crash CAPTURE COMMENT FUNCTION...: the thread, the marked line and the stack.
names_the_crash() {
	local line

	line=$(line_of "$sources/crasher.c" "$2")
	exits 0 ipt crash "$kept/$1"
	grep -E "^SIGSEGV .* killed thread $(<"$kept/$1.out") " out
	equal "$(grep -c killed out)" 1
	grep -E "^  #0 .*crasher.c:$line$" out
	equal "$(sed -n 's/^  #[0-9]* *\([a-z_]*\).*/\1/p' out | head -n $(($# - 2)) | xargs)" "${*:3}"
	tail -n 1 out | grep -F "crasher.c:$line:  "
	# ipt record has printed the same first line.
	contains "$kept/$1.err" "$(head -n 1 out)"
}

# rounds_of WAY: the captures of that way to crash.
rounds_of() {
	(cd "$kept" && find . -maxdepth 1 -type d -name "$1-*" -printf '%f\n' | grep .)
}

test_crash_names_the_thread_and_the_inlined_line_of_a_null_pointer() {
	local capture

	for capture in $(rounds_of null) streamed; do
		names_the_crash "$capture" 'The null pointer' store_total misbehave step
		contains out 'nothing is mapped at 0x0'
		grep -E "^  #1 .*crasher.c:$(line_of "$sources/crasher.c" 'The inlined call')$" out
	done
	contains out start_thread
}

test_crash_names_the_call_through_a_corrupted_pointer() {
	local capture

	for capture in zero $(rounds_of pointer); do
		names_the_crash "$capture" 'The corrupted pointer' misbehave step
		contains out "The wild branch is 'call "
	done
	contains out 'It went to 0xdead0000.'
}

test_crash_has_the_true_stack_after_a_smashed_return_address() {
	local capture

	for capture in garbage $(rounds_of smash); do
		names_the_crash "$capture" 'The smashed return' overflow misbehave step
		contains out "The wild branch is 'ret' in overflow"
		contains out 'It should have returned to misbehave+'
	done
	contains out 'It went to 0x414141414141.'
	exits 0 ipt crash "$kept/astray"
	contains out 'It went to bystander.'
	equal "$(sed -n 's/^  #[0-9]* *\([a-z_]*\).*/\1/p' out | head -n 5 | xargs)" \
		'store_total bystander overflow misbehave step'
}

# ending_of CAPTURE WAY: leaves in the file out the report on that child of the program ender.
ending_of() {
	exits 0 ipt crash --tid "$(sed -n "s/^$2 //p" "$kept/$1.out")" "$kept/$1"
}

# frames COUNT: the functions of the first frames in the file out.
frames() {
	sed -n 's/^  #[0-9]* *\([a-z0-9_]*\).*/\1/p' out | head -n "$1" | xargs
}

test_crash_in_a_signals_trampoline_has_the_stack_that_the_signal_interrupted() {
	local capture

	for capture in endings endings-kernel; do
		ending_of "$capture" reraise
		equal "$(frames 4 | cut -d' ' -f2-)" 'store reraise main'
		grep -A 1 'entered by a signal' out |
			grep -E "^  #1 .*ender.c:$(line_of "$sources/ender.c" 'The store')$"
		grep -E "^  #2 .*ender.c:$(line_of "$sources/ender.c" 'The call that is handled')$" out
		ending_of "$capture" handler
		equal "$(frames 3)" 'distant handler main'
	done
}

test_call_of_null_is_in_the_report_if_a_handler_has_run_since() {
	local capture line

	line=$(line_of "$sources/ender.c" 'The call of null')
	for capture in endings endings-kernel; do
		ending_of "$capture" again
		grep -E "^The wild branch is 'call .* in call_null.*ender.c:$line\.$" out
		equal "$(frames 3)" 'call_null again main'
		ending_of "$capture" nested
		equal "$(frames 5)" 'store store_in_handler call_null nested main'
	done
}

test_crash_and_diff_in_a_thunk_have_the_function_that_called_it() {
	exits 0 ipt crash "$kept/thunk"
	equal "$(frames 3)" '__x86_indirect_thunk_rax thunk main'
	equal "$(grep -c overwritten out)" 0
	exits 1 ipt diff "$kept/thunk" "$kept/dated"
	equal "$(frames 3)" '__x86_indirect_thunk_rax thunk main'
}

test_crash_blames_no_instruction_of_code_that_is_unmapped_or_not_executable() {
	local capture way line

	for capture in endings endings-kernel; do
		for way in unmapped forbidden; do
			ending_of "$capture" "$way"
			line=$(line_of "$sources/ender.c" "The call of what is $way")
			grep -E "^The wild branch is 'call .* in $way.*ender.c:$line\.$" out
			grep -E '^It went to 0x[0-9a-f]+000, where distant had been mapped\.$' out
			equal "$(frames 2)" "$way main"
			tail -n 1 out | grep -F "ender.c:$line:  "
			equal "$(grep -c overwrit out)" 0
		done
		# The return address is right, but the code there has gone.
		ending_of "$capture" withdrawn
		contains out "The wild branch is 'ret' in unmap+"
		equal "$(grep -c overwrit out)" 0
		ending_of "$capture" handler
		contains out 'It could not fetch its next instruction.'
		equal "$(sed '1,/^Last lines/d' out | grep -c '^  distant')" 0
		ending_of "$capture" itself
		contains out 'tried to overwrite itself'
	done
}

test_crash_names_each_cause_that_a_signal_without_an_address_can_have() {
	ending_of endings operand
	contains out "It stopped at 'call [rdi]' in operand"
	contains out "Either its operand's address or its target is invalid"
	equal "$(grep -c 'wild branch' out)" 0
	ending_of endings frame
	head -n 1 out | grep 'or a bad signal frame'
	grep -E "^It stopped at .* in frame\+" out
	contains out "or the kernel could not write a signal's frame"
	ending_of endings stackless
	contains out "Unless the kernel could not write a signal's frame"
}

test_crash_says_when_there_is_none_or_the_input_cannot_know() {
	exits 0 ipt crash "$kept/plain"
	equal "$(<out)" 'No crash is recorded.'
	exits 0 ipt crash --tid "$(jq 'select(.type == "exec").pid' "$kept/streamed/mappings.jsonl" | tail -n 1)" "$kept/streamed"
	contains out "did not crash, but thread $(<"$kept/streamed.out") did"
	ipt export --format perf -o data "$kept/pointer-0"
	exits 0 ipt crash data
	contains out 'records no signals'
	grep -m 1 '^The end of' out | grep " thread $(<"$kept/pointer-0.out") "
}

test_source_text_is_marked_if_its_file_may_have_changed_since_the_build() {
	local mark=':  [file may have changed]  '

	cp "$programs/ender-plain" "$kept/ender"
	exits 1 ipt diff "$kept/thunk" "$kept/dated"
	grep -E '^B next branches in step.*ender.c:[0-9]+:  }$' out
	touch -r "$sources/ender.c" -d '-1 second' "$kept/ender"
	exits 1 ipt diff "$kept/thunk" "$kept/dated"
	contains out "$mark}"
	# A copy is newer than the source, and says nothing of when the program was built.
	cp "$kept/ender" copy
	rm "$kept/ender"
	exits 1 ipt diff --elf copy "$kept/thunk" "$kept/dated"
	contains out "$mark}"
	cp copy "$kept/ender"
	exits 1 ipt diff --elf copy "$kept/thunk" "$kept/dated"
	grep -E '^B next branches in step.*ender.c:[0-9]+:  }$' out
	exits 0 ipt crash "$kept/thunk"
	grep -E 'ender.c:[0-9]+:  __asm__' out
}

test_diff_sees_no_difference_in_addresses_signals_or_scheduling() {
	local name

	for name in plain static ticking threads; do
		exits 0 ipt diff "$kept/$name" "$kept/$name-again"
		contains out 'never part'
	done
	[ "$(ipt decode --last 1 "$kept/plain" | tail -n 1)" != "$(ipt decode --last 1 "$kept/plain-again" | tail -n 1)" ]
	exits 0 ipt calls "$kept/ticking"
	(($(calls_of tick) > 0))
	exits 0 ipt diff "$kept/plain" "$kept/untimed"
}

test_diff_names_the_first_branch_that_differs_and_the_counts() {
	exits 1 ipt diff "$kept/plain" "$kept/other"
	grep "^The branch is .* in weigh.*words.c:$(line_of "$sources/words.c" 'The runs part here'):" out
	grep '^  B .*weight = shout(weight);' out
	grep -E '^  #1  main\+' out
	# fibonacci(12) makes 465 calls, in each of 20 rounds and for each 'a'.
	equal "$(sed '1,/calls in A/d' out | xargs)" "$((465 * 20 * 3)) $((465 * 20 * 2)) fibonacci 0 20 shout"
	exits 2 ipt diff "$kept/plain"
}

test_diff_names_threads_that_only_one_run_has() {
	exits 1 ipt diff "$kept/threads" "$kept/plain"
	contains out 'Only A has thread'
	# Whether a snapshot still has its start depends on how the threads were scheduled.
	exits 1 ipt diff "$kept/attached" "$kept/smash-0"
	contains out "of A does not show a program's start"
}

test_diff_compares_a_programs_own_function_that_has_a_name_of_glibc() {
	objcopy --redefine-sym weigh=new_heap "$programs/words-plain" renamed
	exits 1 ipt diff --elf renamed "$kept/plain" "$kept/other"
	grep '^The branch is .* in new_heap+' out
}

test_gdb_has_every_instruction_and_goes_backwards_to_a_breakpoint() {
	local line

	line=$(line_of "$sources/words.c" 'weight = fibonacci(12)')
	exits 0 ipt gdb "$kept/plain" -- -batch -nx -ex 'info record' -ex "break words.c:$line" \
		-ex reverse-continue -ex backtrace -ex reverse-step -ex 'print weight' -ex 'print ticks' \
		-ex 'record function-call-history 1,3' -ex delete -ex continue
	contains out "Recorded $(ipt decode --count "$kept/plain") instructions"
	contains out '(0 gaps)'
	grep -E "^#0 +weigh .*words.c:$line$" out
	grep -E '^#1 .* in main ' out
	grep -E "^$((line - 1))\s+else if" out
	equal "$(grep -c '^\$[12] = <unavailable>$' out)" 2
	grep -E '^2\s+_dl_start$' out
	grep -E 'No more reverse-execution history|Reached end of recorded history' out
	contains err 'no data values'
}

test_gdb_begins_in_the_thread_that_crashed_and_says_what_it_leaves_out() {
	exits 0 ipt gdb --last 1000 "$kept/null-0" -- -batch -nx -ex 'info threads' -ex reverse-step
	grep -E "^\* [0-9] +Thread $(<"$kept/null-0.out") .*store_total" out
	contains out 'The inlined call'
	contains err 'gdb gets the last 10'
	PATH=$IPT_TOP/build exits 1 ipt gdb "$kept/plain"
	contains err 'cannot start gdb: it is not installed'
}

test_slow_calls_of_a_running_server_are_whole_and_a_gap_stays_a_gap() {
	exits 0 ipt report --json --function handle "$kept/attached"
	holds '.functions[0] | .max_ns > 1000000 and .calls > 2'
	exits 1 ipt check "$kept/behind"
	contains err 'slow reader'
}
