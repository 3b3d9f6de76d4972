# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The reading commands, on captures that tests/programs/weave.c makes up.

# shellcheck source=tests/host/raw.sh
. "$IPT_TOP/tests/host/raw.sh"

# weave BLOCKS PAIRS SIZE: makes ./capture, and ./program, which it maps.
weave() {
	local v1=$IPT_TOP/tests/captures/v1 id

	[ -e program ] || cc -g -static -nostdlib -Wl,-Ttext=0x401000,--build-id -o program \
		"$IPT_TOP/tests/programs/loop.S"
	id=$(readelf -n program | awk '/Build ID/ { print $3 }')
	mkdir -p capture
	(cd capture && "$IPT_TOP/build/tests/bin/weave" "$@")
	jq '.streams = [{cpu: 0, trace: "cpu0.pt", events: "cpu0.events", blocks: "cpu0.blocks"}] |
		.cpu.tsc_khz = 1000000 | .settings.mtc = false' "$v1/capture.json" >capture/capture.json
	: >capture/cpu0.events
	jq -cn --arg path "$PWD/program" --arg id "$id" '{type: "map", tsc: "0x0", pid: 0,
		start: "0x401000", end: "0x402000", offset: "0x1000", path: $path, build_id: $id}' \
		>capture/mappings.jsonl
}

# rebuild FROM:TO...: replaces the trace by these stretches of what it was at first.
rebuild() {
	local part

	[ -e whole ] || cp capture/cpu0.pt whole
	for part; do
		dd if=whole iflag=skip_bytes,count_bytes skip="${part%:*}" \
			count=$((${part#*:} - ${part%:*})) status=none
	done >capture/cpu0.pt
}

poke() {
	printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# flaws TEXT: what ipt check has to say about blocks, without the names and the sizes.
flaws() {
	exits 1 ipt check --json capture
	equal "$(sed -En '/block/{ s/.*cpu0.pt, offset //; s/(,|: its).* at offset /@/; p; }' err |
		tr '\n' /)" "$1"
}

test_each_flawed_block_is_named_by_offset() {
	weave 10 50 1000
	exits 0 ipt check --json capture
	equal "$(jq -c '[.blocks[]]' out)" '[10,0,0,0,0]'
	rebuild 0:3000 5000:10000
	flaws '3000: 2 missing blocks@3000/'
	rebuild 0:4000 2000:10000
	flaws '4000: 2 repeated blocks@2000/'
	rebuild 0:2000 3000:4000 2000:3000 4000:10000
	flaws '3000: 1 reordered block@2000/'
	equal "$(jq -c '[.blocks[]]' out)" '[10,0,0,0,1]'
	rebuild 0:2000 40:77 2000:10000
	flaws '2000: 37 bytes are in no block of the index/'
	rebuild 0:8500
	flaws '8000: damaged block@8000/8500: 1 missing block@9000/'
}

test_classic_mistakes_of_a_reader_are_named_at_the_right_block() {
	weave 20 50 1000
	# The ring wraps at 8,192, in the midst of what was read from 5,500 up to 11,500.
	rebuild 0:5500 8192:20000
	flaws '5000: damaged block@5000/6308: 3 missing blocks@6000/'
	rebuild 0:5500 8192:11500 5500:8192 11500:20000
	contains <(ipt check capture 2>&1) 'offset 5000: damaged block'
	contains <(ipt check capture 2>&1) '2 reordered blocks, 2000 bytes recorded at offset 6000'
	rebuild 0:5500 13692:20000
	flaws '5000: damaged block@5000/5808: 8 missing blocks@6000/'
	for offset in 7000 7009 7040 7999; do
		rebuild 0:20000
		poke capture/cpu0.pt "$offset" "$(printf '\\x%02x' $(($(od -An -tu1 -j"$offset" -N1 whole) ^ 4)))"
		flaws '7000: damaged block@7000/'
	done
	exits 1 ipt decode --count capture
	contains err 'offset 7000: damaged block'
}

# From 4 MiB on, several threads verify the blocks, each 128 at a time.
test_damage_is_found_in_any_share_of_a_large_capture() {
	weave 1200 50 8000
	exits 0 ipt decode --count capture
	for offset in 0 1016000 1024000 9592000; do
		rebuild 0:9600000
		poke capture/cpu0.pt $((offset + 7000)) '\x04'
		flaws "$offset: damaged block@$offset/"
	done
	poke capture/cpu0.pt 1031000 '\x04'
	flaws '1024000: damaged block@1024000/9592000: damaged block@9592000/'
}

test_damage_beside_the_trace_is_named_and_the_trace_still_reads() {
	weave 4 50 1000
	poke capture/cpu0.blocks 32 '\x01'
	exits 1 ipt decode --count capture
	contains err 'cpu0.blocks is damaged at the block of offset 2000'
	equal "$(cat out)" $((4 * 100 * 7))
	rm capture/cpu0.blocks
	echo junk >>capture/mappings.jsonl
	exits 1 ipt decode --count capture
	contains err 'cpu0.pt cannot be verified'
	contains err 'line 2: this is not a record'
	equal "$(cat out)" $((4 * 100 * 7))
}

test_oversized_and_corrupt_headers_are_refused() {
	weave 1 50 1000
	exits 0 ipt export --format perf -o good capture
	for field in 16 24 32 40 48; do
		cp good bad
		poke bad "$field" '\xff\xff\xff\xff\xff\xff\xff\x7f'
		exits 1 ipt decode bad
		contains err 'bad is damaged'
	done
	truncate -s 100G capture/capture.json
	exits 1 ipt check capture
	contains err 'too large to be a description'
}

test_pieces_decode_on_one_core_as_on_all_and_in_order() {
	weave 300 200 1000
	exits 0 ipt decode --count capture
	equal "$(cat out)" $((300 * 400 * 7))
	exits 0 ipt decode --time capture
	taskset -c "$(taskset -pc $$ | sed 's/.*: //; s/[-,].*//')" ipt decode --time capture | cmp - out
	grep -v '^\[' out | cut -d' ' -f1 | sort -c
	equal "$(awk '/^1/ { printf "%s%s", $3, ++n % 7 ? " " : "\n" }' out | uniq)" \
		'_start+0x5 outer outer+0x1 inner outer+0x6 _start+0xa _start+0xc'
}

# two_rings OVERWRITTEN: thread 7 runs on CPU 0, and then is the first on CPU 1.
two_rings() {
	local cpu

	weave 1 5 64
	cp capture/cpu{0,1}.pt
	cp capture/cpu{0,1}.blocks
	for cpu in 0 1; do
		# An exec on the first, and a switch on the second.
		{
			little_endian 8 $((cpu << 32 | (4 - cpu))) && little_endian 8 0
			little_endian 8 $((1000000000 + 200000 * cpu)) && little_endian 8 $((7 << 32 | 7))
		} >"capture/cpu$cpu.events"
	done
	jq --argjson bytes "$1" '.streams += [{cpu: 1, trace: "cpu1.pt", events: "cpu1.events",
		blocks: "cpu1.blocks", overwritten: $bytes}]' capture/capture.json >json
	mv json capture/capture.json
	sed -i 's/"pid":0/"pid":7/; s/"tsc":"0x0"/"tsc":"0x3b9aca01"/' capture/mappings.jsonl
}

test_thread_does_not_go_on_across_the_overwritten_start_of_a_ring() {
	two_rings 0
	exits 0 ipt calls capture
	equal "$(calls_of inner) $(grep -c 'ran on another CPU' out)" '20 0'
	two_rings 4096
	exits 0 ipt calls capture
	equal "$(calls_of inner) $(grep -A 1 'ran on another CPU' out | grep -c '^.depth unknown')" '20 1'
}

test_diff_says_that_a_start_is_missing_if_only_its_exec_is_left() {
	two_rings 0
	mv capture whole
	two_rings 4096
	# The thread now leaves CPU 0 before its first branch.
	(cd capture && "$IPT_TOP/build/tests/bin/weave" 1 0 64)
	exits 1 ipt diff capture whole
	contains out "The trace of A does not show a program's start"
	equal "$(grep -c 'of B does not show' out)" 0
}

test_window_and_last_choose_their_part() {
	weave 3000 5 1000
	# Block N runs at 1 s + N * 100 us.
	for window in '--from 1ms --to 1.95ms' '--from 1.001 --to 1.0019' '--last 950us'; do
		# shellcheck disable=SC2086 # The words are to be split.
		exits 0 ipt decode --count $window capture
		equal "$(cat out)" $((10 * 10 * 7))
	done
	for command in decode 'calls --time' dump; do
		# shellcheck disable=SC2086
		ipt $command capture | tail -n 30000 >all
		# shellcheck disable=SC2086
		ipt $command --last 30000 capture | grep -v '^\[' | cmp - all
	done
	exits 1 ipt calls --from 5 capture
	contains err 'runs for 299.900 ms, from 1.000000000 to 1.299900000'
}

test_source_lines_are_those_of_addr2line() {
	weave 1 1 64
	exits 0 ipt decode --lines capture
	equal "$(awk '/^0/ { print $3 }' out)" "$(awk '/^0/ { print $1 }' out | addr2line -e program)"
}

test_rebuilt_binary_is_refused_by_name_and_the_old_one_found_by_build_id() {
	weave 1 1 64
	mv program old
	cc -static -nostdlib -Wl,-Ttext=0x401000,--build-id=0x1234 -o program \
		"$IPT_TOP/tests/programs/loop.S"
	exits 1 ipt decode --count capture
	contains err "$PWD/program: it has been rebuilt"
	exits 0 ipt decode --count --elf old capture
	equal "$(cat out)" 14
}

test_code_that_is_replaced_is_named_by_its_time() {
	weave 4 1 64
	objcopy --redefine-sym inner=later program second
	jq -c --arg path "$PWD/second" '., . + {path: $path, tsc: "0x3b9e2770"}' capture/mappings.jsonl >both
	mv both capture/mappings.jsonl
	jq '.settings += {mtc: true, mtc_period: 0}' capture/capture.json >both
	mv both capture/capture.json
	exits 0 ipt calls capture
	equal "$(calls_of inner) $(calls_of later)" '6 2'
}

test_wrong_code_that_loops_for_ever_is_an_error() {
	weave 1 50 1000
	printf '_start: .fill 5, 1, 0x90\n1: jmp 1b\n' >endless.S
	cc -static -nostdlib -Wl,-Ttext=0x401000,-e,0x401000 -o endless endless.S
	exits 1 ipt decode --count --elf endless capture
	contains err 'does not match'
}

test_unknown_cpu_is_a_warning() {
	weave 1 1 64
	exits 0 ipt decode --count --cpu 6/254/1 capture
	contains err 'does not know CPU 6/254/1'
	equal "$(cat out)" 14
}

test_three_overflows_are_three_holes_with_their_times() {
	weave 8 50 1000
	# Where the TNTs end: OVF, then a FUP back at the top of the loop.
	for block in 1 3 6; do
		poke capture/cpu0.pt $((block * 1000 + 76)) '\x02\xf3\x7d\x05\x10\x40\0\0\0'
	done
	for command in check time 'decode --count --elf program'; do
		# shellcheck disable=SC2086 # The words are to be split.
		exits 1 ipt $command --tsc-khz 1000000 capture/cpu0.pt
		equal "$(sed -n 's/.*offset \(.*\) of up to.*/\1/p' err | tr '\n' /)" \
			'1076: gap at 1.000100000/3076: gap at 1.000300000/6076: gap at 1.000600000/'
	done
	equal "$(cat out)" $(((8 * 50 - 3 * 9) * 2 * 7))
}

test_raw_trace_cut_at_every_byte_decodes_what_is_there() {
	weave 2 5 40
	for size in $(seq 35 80); do
		head -c "$size" capture/cpu0.pt >part
		ipt decode --count --elf program part >out 2>err || contains err offset
		equal "$(cat out)" $((14 * ((size < 40 ? size - 35 : 5) + (size > 75 ? size - 75 : 0))))
	done
}

test_ring_that_was_dumped_without_unwrapping_says_what_it_skipped() {
	weave 6 50 1000
	rebuild 4020:6000 2020:4020
	exits 1 ipt decode --count --elf program capture/cpu0.pt
	contains err 'offset 0: skipped 980 bytes'
	[ "$(cat out)" -ge $((2 * 100 * 7)) ]
	exits 1 ipt time --json capture/cpu0.pt
	contains err 'the TSC steps back by 300000 ticks'
	equal "$(jq '.streams[0].backward_steps' out)" 1
}

test_raw_and_perf_exports_read_back_and_replace_nothing_unasked() {
	weave 100 50 1000
	exits 0 ipt export --format raw -o raw capture
	cmp raw capture/cpu0.pt
	exits 1 ipt export --format perf -o raw capture
	contains err 'raw exists'
	cmp raw capture/cpu0.pt
	exits 0 ipt export --format perf --force -o raw capture
	exits 0 ipt decode --count - <raw
	equal "$(cat out)" $((100 * 100 * 7))
	exits 1 ipt export --format raw -o /dev/full capture
	contains err 'No space left'
	(ulimit -f 10 && exits 1 ipt export --format raw -o large capture)
	equal "$(echo large*)" 'large*'
}

# make soak reads a whole gigabyte, with a thousand million instructions.
test_large_capture_takes_little_memory_shows_progress_and_ends_quietly() {
	local blocks=40000 pairs=40 command

	[ -z "${IPT_SOAK-}" ] || blocks=131072 pairs=600
	weave "$blocks" "$pairs" 8192
	for command in check 'calls --depth 0' 'decode --count'; do
		script -qec "/usr/bin/time -f %M -o kib ipt $command capture >out" terminal >/dev/null
		[ "$(cat kib)" -lt $((256 * 1024)) ] || fail "ipt $command took $(cat kib) KiB"
	done
	equal "$(cat out)" $((blocks * pairs * 2 * 7))
	grep -q 'decoding \[#* *\] *[0-9]*%' terminal
	for command in dump decode calls; do
		{ env --ignore-signal=PIPE ipt "$command" capture 2>err || true; } | head -n 2 >out
		equal "$(wc -l <out) $(wc -c <err)" '2 0'
	done
}

# The trace runs at 0x80, jumps to 0x20 and then to 0x40. The log has no code for the first.
test_console_log_is_decoded_from_its_entry_and_dumped_as_it_is() {
	local psb='\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82' entry

	printf %b "$psb" '\x19\x01\0\0\0\0\0\0\x99\x01\x7d\x80\0\0\x81\xff\xff\x02\x23' \
		'\x06\x2d\x20\0\x2d\x40\0\x01' >trace
	sed 's/^/ipt: log /' >log <<-LOG
		begin version=1 reason=panic cpu=6/94/3 flags=2
		trace 0 0 $(base64 -w0 trace)
		stream 0 bytes=43 crc32c=b3b40f93 entry=27 address=ffffffff81000020
		symbol ffffffff81000000 100 scraps
		code ffffffff81000020 $(printf '\xc3' | base64)
		code ffffffff81000040 $(printf '\x0f\x05' | base64)
		end
	LOG
	exits 0 ipt decode log
	equal "$(sed 's/^f*81//' out | tr '\n' /)" '[CPU 0]/000020  scraps+0x20/000040  scraps+0x40/'
	exits 0 ipt export --format raw -o raw log
	cmp raw trace
	for entry in 1 2c ffffffffffffffff ''; do
		sed "s/entry=27/entry=$entry/" log >garbled
		exits 1 ipt decode garbled
		contains err 'no code at 0xffffffff81000080'
	done
}

# The log has two scraps of a function that begins before them, and lacks a line of trace.
test_console_log_names_scraps_of_code_and_marks_a_lost_line() {
	local start='\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x99\x01'
	local trace

	trace=$(printf %b "$start" '\x7d\x10\0\0\x81\xff\xff\x02\x23\x01' | base64)
	sed 's/^/[ 1.5] ipt: log /; s/$/\r/' >log <<-LOG
		begin version=1 reason=panic cpu=6/94/3 flags=2
		trace 1 0 $trace
		trace 1 40 $trace
		stream 1 bytes=92 crc32c=0
		stream 2 bytes=0 crc32c=0 missing=no-room
		symbol ffffffff81000000 100 scraps
		code ffffffff81000010 $(printf '\xeb\x2e' | base64)
		code ffffffff81000040 $(printf '\x0f\x05' | base64)
		end
	LOG
	exits 1 ipt decode log
	equal "$(sed 's/^f*81//' out | tr '\n' /)" "[CPU 1]/000010  scraps+0x10/000040  scraps+0x40/\
[gap: the recorder lost trace here]/000010  scraps+0x10/000040  scraps+0x40/"
	contains err 'CPU 1 has 56 bytes, but 92 were recorded'
	contains err 'CPU 2 lacks its newest trace: no-room'
	mv out expected
	tr -d '\n' <log >returns-only
	exits 1 ipt decode returns-only
	cmp out expected
}
