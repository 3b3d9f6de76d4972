# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# ipt check and ipt dump. IPT_TRACES is described in docs/testing.md.

traces=${IPT_TRACES-$IPT_TOP/../shared/traces}
psb='\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x23'

need_traces() {
	[ -e "$traces/expected.json" ] || skip "IPT_TRACES names no folder of traces from real CPUs"
}

test_real_traces_have_libipts_counts() {
	need_traces
	for name in $(jq -r 'keys[]' "$traces/expected.json"); do
		exits 0 ipt check --json "$traces/$name"
		equal "$(jq -cS 'del(.blocks)' out)" "$(jq -cS --arg name "$name" \
			'.[$name] | del(.source, .cpu, .timing) + {errors: 0, gaps: 0}' "$traces/expected.json")"
	done
}

test_real_perf_data_is_the_sum_of_its_streams() {
	local sums='{bytes: map(.bytes) | add, bits: map(.tnt_bits) | add, tips: map(.packets.TIP) | add}'

	need_traces
	exits 0 ipt check --json - <"$traces/quipper/perf.data"
	equal "$(jq -cs "$sums" out)" \
		"$(jq -c "[.\"quipper/cpu0.pt\", .\"quipper/cpu3.pt\"] | $sums" "$traces/expected.json")"
	head -c 50000 "$traces/quipper/perf.data" >cut.data
	exits 1 ipt check cut.data
	contains err 'cut short'
}

# perf has followed one command, thread 3174, with its kernel code, and recorded all threads' switches.
test_real_perf_data_has_trace_of_only_the_thread_that_was_recorded() {
	need_traces
	exits 1 ipt decode "$traces/quipper/perf.data"
	equal "$(awk '$1 == "[thread" { print $2 }' out | sort -u | xargs)" 3174
}

test_dump_prints_whole_addresses_and_results_in_order() {
	printf '%b' "\\0\\0$psb" '\x99\x01\x71\x00\x10\x40\x00\x00\x00\x1c\x2d\x34\x12\x01' >trace
	exits 0 ipt dump trace
	equal "$(tr '\n' / <out)" "[trace]/[offset 0: skipped 2 bytes, up to the next PSB]/2 PSB/18 PSBEND/\
20 MODE 64-bit/22 TIP.PGE 0x401000/29 TNT8 TTN/30 TIP 0x401234/33 TIP.PGD/"
}

test_errors_and_gaps_are_named_by_offset_and_reading_goes_on() {
	printf '%b' "$psb" '\x02\xf3\x02\xff\x06' "$psb" '\x06\x19\x01' >trace
	exits 1 ipt check --json trace
	equal "$(jq -c '[.bytes, .psb, .tnt_bits, .errors, .gaps]' out)" '[44,2,1,2,1]'
	contains err 'offset 18: gap'
	contains err 'offset 20: unknown packet'
	contains err 'offset 20: skipped 3 bytes, up to the next PSB'
	contains err 'offset 42: the trace ends inside a packet'
}

test_gap_before_the_first_psb_is_counted() {
	printf '%b' '\x02\xf3' "$psb" >trace
	exits 1 ipt check --json trace
	equal "$(jq -c '[.gaps, .errors, .first_psb_offset]' out)" '[1,0,2]'
	{ head -c 14 /dev/zero && printf '%b' '\x02\xf3' "$psb"; } >trace
	exits 1 ipt check --json trace
	equal "$(jq -c '[.gaps, .errors, .first_psb_offset]' out)" '[1,0,16]'
}

test_timing_packets_before_the_first_psb_are_no_loss() {
	printf '%b' '\x53\x59\xc1\0\0' "$psb" >trace
	exits 0 ipt check --json trace
	equal "$(jq .first_psb_offset out) $(cat err)" '5 '
	printf '%b' '\x53\x06\0\0\0' "$psb" >trace
	exits 0 ipt check trace
	contains err 'skipped 5 bytes'
}

test_piped_perf_data_joins_the_pieces_of_a_stream() {
	local info='\x46\0\0\0\0\0\x10\0\x01\0\0\0\0\0\0\0' piece='\x47\0\0\0\0\0\x30\0\x0a'

	piece+=$(printf '\\0%.0s' {1..39})
	printf '%b' 'PERFILE2\x10\0\0\0\0\0\0\0' "$info" "$piece" "${psb:0:40}" "$piece" "${psb:40}" '\x06\x04' >data
	exits 0 ipt dump - < <(cat data)
	equal "$(tr '\n' / <out)" '[CPU 0]/0 PSB/16 PSBEND/18 TNT8 T/19 TNT8 N/'
}

test_shortened_capture_is_noticed() {
	cp -r "$IPT_TOP/tests/captures/v1" capture
	exits 0 ipt check capture
	truncate -s 16 capture/cpu0.pt
	exits 1 ipt check capture
	contains err 'cpu0.pt has 16 bytes'
}

test_only_a_stream_without_a_block_index_goes_unverified_and_with_a_warning() {
	cp -r "$IPT_TOP/tests/captures/v2" capture
	truncate -s -32 capture/cpu0.events
	rm capture/cpu0.blocks
	exits 1 ipt check capture
	contains err 'cpu0.events has 128 bytes, but 160 were recorded'
	jq 'del(.streams[0].blocks)' "$IPT_TOP/tests/captures/v2/capture.json" >capture/capture.json
	exits 0 ipt check capture
	equal "$(cat err)" 'ipt: capture/cpu0.events and its trace are not verified, as the stream has no block index'
	echo >>capture/mappings.jsonl
	truncate -s -7 capture/cpu0.events
	exits 1 ipt check capture
	contains err 'cpu0.events has been cut short'
	contains err 'mappings.jsonl has 649 bytes'
}

# The payloads look like an MTC, a PSB's start and a TNT. Each row has another length and alignment.
test_rows_of_mtc_packets_are_counted_to_the_packet() {
	local payloads=('\x59' '\x02' '\x06') row='' length

	for length in $(seq 300); do
		row+="\\x59${payloads[length % 3]}"
		printf '%b' "$psb" "$row" '\x06' "$row" '\x2d\x59\x59' "$row"
	done >blocks
	cat blocks blocks blocks >trace
	exits 0 ipt check --json trace
	equal "$(jq -c '[.packets | .MTC, .TNT8, .TIP, .PSB]' out)" "[$((9 * 300 * 301 / 2)),900,900,900]"
}

# Model 94 has erratum SKD007, and model 85 has SKZ84. Many blocks are counted another way than few.
test_check_allows_for_an_erratum_only_on_a_cpu_that_has_it() {
	local blocks numbers='[.errors, .gaps, .tnt_bits, .packets.CYC // 0, .packets.TMA // 0]'

	for blocks in 1 1000; do
		# An OVF replaces the second byte of a CYC. Elsewhere these bytes are two CYCs.
		for _ in $(seq "$blocks"); do
			printf '%b' "$psb" '\x0f\x02\xf3\x06'
		done >trace
		exits 1 ipt check --json --cpu 6/94 trace
		equal "$(jq -c "$numbers" out)" "[0,$blocks,$blocks,0,0]"
		exits 0 ipt check --json --cpu 6/85 trace
		equal "$(jq -c "$numbers" out)" "[0,0,$blocks,$((2 * blocks)),0]"

		# A TMA has reserved bits set, and a stray byte after it that looks like a TNT.
		for _ in $(seq "$blocks"); do
			printf '%b' "$psb" '\x02\x73\x01\x00\xff\x01\x00\x04\x06'
		done >trace
		exits 0 ipt check --json --cpu 6/85 trace
		equal "$(jq -c "$numbers" out)" "[0,0,$blocks,0,0]"
		exits 1 ipt check --json --cpu 6/94 trace
		equal "$(jq -c "$numbers" out)" "[$blocks,0,0,0,0]"
	done
}
