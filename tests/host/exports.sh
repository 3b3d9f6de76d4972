# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The exports for flame graphs, coverage, BOLT and timelines, each read by the tool that it is for.

# shellcheck source=tests/host/questions.sh
. "$IPT_TOP/tests/host/questions.sh"

flamegraph=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

needs_soak() {
	[ -n "${IPT_SOAK-}" ] || skip "its judge is large, so make soak runs it"
}

# lcov_field KEY: the values in the file info.
lcov_field() {
	sed -n "s/^$1://p" info
}

test_lcov_has_the_lines_branches_and_functions_of_gcov() {
	run_gcov
	exits 0 ipt export --format lcov -o info "$kept/plain"
	equal "$(lcov_field SF)" "$sources/words.c"
	equal "$(lcov_field FNDA | sort)" "$(jq -r '.functions[] | "\(.execution_count),\(.name)"' gcov.json | sort)"
	# gcov counts a function's first line at its name, and DWARF at its brace.
	jq -r '[.functions[].start_line] as $starts | .lines[] | .line_number as $line |
		"\($line + if $starts | index($line) then 1 else 0 end),\(.count)"' gcov.json | sort >theirs
	lcov_field DA | sort >ours
	(($(wc -l <theirs) > 35))
	equal "$(comm -13 ours theirs)" ''
	# The rest are closing braces, which have instructions but which gcov leaves out.
	comm -23 ours theirs | cut -d, -f1 | while read -r line; do
		equal "$(sed -n "${line}p" "$sources/words.c")" '}'
	done
	# Which of a branch's two ways comes first is the compiler's choice.
	equal "$(lcov_field BRDA | awk -F, '{ print $1, $4 + 0 }' | sort)" \
		"$(jq -r '.lines[] | "\(.line_number) \(.branches[].count)"' gcov.json | sort)"
	exits 0 genhtml --branch-coverage -o html info
	contains out '(6 of 8 functions)'
	contains html/answers/words.c.gcov.html 'return count + 100'
}

test_lcov_of_optimised_code_counts_inlined_lines_and_needs_debugging_information() {
	exits 0 ipt export --format lcov -o info "$kept/fast"
	# Ten rounds hash six letters, and ten hash five.
	contains info "DA:$(line_of "$sources/words.c" '* 16777619'),110"
	contains info 'FNDA:0,shout'
	objcopy --strip-debug "$programs/words-fast" bare
	exits 1 ipt export --format lcov -o none --elf bare "$kept/fast"
	contains err 'build it with -g'
	[ ! -e none ]
}

test_flamegraph_draws_every_instruction_of_the_folded_stacks() {
	exits 0 ipt export --format folded -o folded "$kept/plain"
	equal "$(awk '{ sum += $NF } END { print sum }' folded)" "$(ipt decode --count "$kept/plain")"
	equal "$(sed 's/ [0-9]*$//' folded | sort | uniq -d)" ''
	# fibonacci(12) is twelve calls deep.
	equal "$(grep -c '^words-plain;.*;main;weigh\(;fibonacci\)\+ ' folded)" 12
	exits 0 perl "$flamegraph" folded
	equal "$(<err)" ''
	grep '<title>weigh (' out
	exits 0 ipt export --format folded --inline --weight time -o timed "$kept/fast"
	grep -q ';main;' timed
	exits 0 ipt export --format folded --inline -o inlined "$kept/fast"
	contains inlined ';main;hash_text [inlined];mix [inlined] '
}

test_folded_stacks_of_a_snapshot_say_that_their_callers_are_unknown() {
	exits 0 ipt export --format folded -o folded "$kept/null-0"
	equal "$(awk '{ sum += $NF } END { print sum }' folded)" "$(ipt decode --count "$kept/null-0")"
	grep -E ';misbehave [0-9]+$' folded | grep -E '^crasher-fast;\[unknown\];.*work;step;misbehave '
}

test_bolt_profile_has_each_call_at_the_address_that_nm_gives() {
	local address

	exits 0 ipt export --format bolt -o profile "$kept/fast"
	contains err "the profile of $programs/words-fast"
	address=$(nm "$programs/words-fast" | sed -n 's/^0*\(.*\) t weigh$/\1/p')
	equal "$(awk -v to="$address" '$1 == "B" && $3 == to { sum += $4 } END { print sum }' profile)" 120
	exits 0 ipt export --format bolt --binary libc.so.6 -o libc "$kept/fast"
	exits 1 ipt export --format bolt --binary libm.so.6 -o libm "$kept/fast"
	contains err 'no code of libm.so.6 has run'
}

test_bolt_optimises_a_program_that_still_runs() {
	local -x PATH=/usr/lib/llvm-16/bin:/usr/lib/llvm-19/bin:$PATH

	needs_soak
	exits 0 ipt export --format bolt -o profile "$kept/fast"
	exits 0 perf2bolt --pa -p profile -o fdata "$programs/words-fast"
	equal "$(awk '$5 == "weigh/1" && $6 == 0 { sum += $8 } END { print sum }' fdata)" 120
	exits 0 llvm-bolt "$programs/words-fast" -data fdata -o optimised -reorder-blocks=ext-tsp \
		-reorder-functions=hfsort -split-functions
	grep -E 'reordering modified layout of [1-9]' out
	equal "$(./optimised banana)" "$(<"$kept/fast.out")"
}

# slices FILE: a line for each, with its track, start and end in nanoseconds, and name.
slices() {
	jq -r '.traceEvents[] | select(.ph == "X") | (.ts * 1000 | round) as $start |
		"\(.tid) \($start) \($start + (.dur * 1000 | round)) \(.name)"' "$1"
}

test_timeline_has_slices_that_nest_strictly_and_have_a_length() {
	local options

	for options in '' --inline; do
		exits 0 ipt export --format perfetto $options --force -o timeline "$kept/threads"
		slices timeline | sort -k1,1n -k2,2n >sorted
		equal "$(grep -c ' Store::handle(' sorted)" 60
		equal "$(awk '
			$1 != track { depth = 0; start = 0; track = $1 }
			{ while (depth && ends[depth] < $2) depth-- }
			$3 <= $2 || $2 <= start || (depth && $3 >= ends[depth]) { print }
			{ ends[++depth] = $3; start = $2 }' sorted | head -n 3)" ''
	done
	jq -e 'any(.traceEvents[]; .name | endswith(" [inlined]")) and
		any(.traceEvents[]; .args.call_site // "" | contains("server.cc:"))' timeline
}

test_timeline_leaves_out_short_calls_and_is_compressed_by_its_name() {
	exits 0 ipt export --format perfetto -o whole "$kept/plain"
	exits 0 ipt export --format Perfetto --min-duration 20us -o long.json.gz "$kept/plain"
	gzip -d long.json.gz
	slices long.json >got
	grep -q ' main$' got
	slices whole | awk '$3 - $2 >= 20000' | diff - got
	exits 2 ipt export --format lcov --min-duration 20us -o other "$kept/plain"
	exits 1 ipt export --format perfetto -o /dev/full "$kept/plain"
}

test_speedscope_loads_the_timeline_with_every_thread() {
	needs_soak
	exits 0 ipt export --format perfetto --inline -o timeline.json.gz "$kept/threads"
	exits 0 "$IPT_TOP/scripts/speedscope" timeline.json.gz picture.png
	contains out '(1/3)'
	contains out 'server'
	# With a number at its end, this would pass for folded stacks.
	echo '{"traceEvents": [{' >broken.json
	exits 1 "$IPT_TOP/scripts/speedscope" broken.json picture.png
	contains err 'speedscope has complained'
}

test_names_with_quotes_semicolons_spaces_and_newlines_stay_text_in_every_format() {
	local name=$'a "b";c,\nSF:d 12' shown='a "b";c,\x0aSF:d 12' odd=(--elf odd "$kept/plain")

	objcopy --redefine-sym "weigh=$name" "$programs/words-plain" odd
	exits 0 ipt report --json "${odd[@]}"
	equal "$(figure "$shown" calls)" 120
	exits 0 ipt report --function "$name" "${odd[@]}"
	contains out "$shown was called 120 times."
	exits 1 ipt diff "${odd[@]}" "$kept/other"
	contains out "#0  $shown+0x"
	exits 0 ipt export --format perfetto -o timeline "${odd[@]}"
	equal "$(jq --arg name "$shown" '[.traceEvents[] | select(.name == $name)] | length' timeline)" 120
	exits 0 ipt export --format folded -o folded "${odd[@]}"
	contains folded ';main;a "b"\x3bc,\x0aSF:d\x2012;fibonacci '
	exits 0 perl "$flamegraph" folded
	contains out '<title>a &quot;b&quot;\x3bc,\x0aSF:d\x2012 ('
	exits 0 ipt export --format lcov -o info "${odd[@]}"
	contains info 'FNDA:120,a "b";c\x2c\x0aSF:d 12'
	exits 0 genhtml -o html info
	contains out '(6 of 8 functions)'
}
