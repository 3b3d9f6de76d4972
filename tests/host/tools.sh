# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The ipt command where it needs no device.

test_bad_usage_is_named() {
	while IFS='|' read -r words message; do
		# shellcheck disable=SC2086 # The words are to be split.
		exits 2 ipt $words
		contains err "$message"
	done <<-'CASES'
		frob|unknown command 'frob'
		record|say what to trace
		record --frob -a|option '--frob'
		record -a --ring|--ring needs a value
		record -a --ring 4X|not '4X'
		record -C 3-1|not '3-1'
		record -C 1,,2|not '1,,2'
		record -p 1 -- true|-p excludes
		record -a --lossless|excludes -C and -a
		record --lossless --snapshot -- true|exclude each other
		record --filter @file -- true|expected [filter
		decode|no INPUT
		decode --cpu 6/x in|family/model/stepping
		decode --from 1y in|not '1y'
		decode --last 0 in|a count from 1 up
		calls --slowest=0 in|a count from 1 up
		time --mtc-freq 16 in|up to 15
		export in|say what to write
		export --format csv -o x in|not 'csv'
		calls a b|unexpected argument 'b'
	CASES
	exits 2 ipt decode --elf /bin/true "$IPT_TOP/tests/captures/v1"
	contains err 'say where'
	exits 0 ipt record --help
	contains out --lossless
}

test_input_that_is_no_trace_is_refused() {
	exits 1 ipt decode missing
	contains err 'missing: No such file'
	: >empty
	exits 1 ipt decode empty
	contains err 'is empty'
	exits 1 ipt decode - <<<text
	contains err 'holds no PSB'
	mkdir folder
	exits 1 ipt calls folder
	contains err 'is not a capture'
	echo '{"format": "ipt-capture", "version": 99}' >folder/capture.json
	exits 1 ipt calls folder
	contains err 'format version 99'
	echo '{"format":' >folder/capture.json
	exits 1 ipt calls folder
	contains err 'capture.json, line'
}

test_capture_of_every_format_version_decodes() {
	cc -static -nostdlib -Wl,-Ttext=0x401000 -o program "$IPT_TOP/tests/captures/program.S"
	for capture in "$IPT_TOP"/tests/captures/v*; do
		exits 0 ipt calls --no-durations --elf program "$capture"
		equal "$(grep -v '^\[' out | tr '\n' /)" '_start/  outer/    inner/  outer/    inner/  outer/    inner/'
		contains out ', program]'
		exits 0 ipt decode --count --elf program "$capture"
		equal "$(cat out)" $((1 + 3 * 7 + 3))
	done
	# This one has the parts that format 1 leaves optional: an index, a clock and its program.
	exits 0 ipt calls "$IPT_TOP/tests/captures/v1-indexed"
	equal "$(calls_of inner)" 3
	exits 0 ipt check --json "$IPT_TOP/tests/captures/v1-indexed"
	equal "$(jq .blocks.indexed out)" 1
	exits 0 ipt time --json "$IPT_TOP/tests/captures/v1-indexed"
	equal "$(jq -r .clock out)" monotonic
}

test_example_of_libiptflow_prints_calls_with_depths_and_lines() {
	local example=$IPT_TOP/build/examples/calls source=$IPT_TOP/tests/captures/program.S outer inner

	cc -g -static -nostdlib -Wl,-Ttext=0x401000 -o program "$source"
	cp -r "$IPT_TOP/tests/captures/v1" capture
	sed -i "s|/tmp/program|$PWD/program|; s/\"build_id\":\"[0-9a-f]*/\"build_id\":\"/" capture/mappings.jsonl
	outer="138 1 outer $source:$(grep -n 'lea inner' "$source" | cut -d: -f1)"
	inner="138 2 inner $source:$(wc -l <"$source")"
	exits 0 "$example" capture
	equal "$(grep -E ' (outer|inner) ' out)" "$(printf '%s\n' "$outer" "$inner" "$outer" "$inner" "$outer" "$inner")"
	printf '\x02\xf3' >>capture/cpu0.pt
	exits 1 "$example" capture
	contains out '[gap'
	exits 1 "$example" missing
	contains err 'missing: No such file'
}
