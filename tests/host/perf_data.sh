# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# perf.data files as people have them, made up record by record.

# shellcheck source=tests/host/perf_records.sh
. "$IPT_TOP/tests/host/perf_records.sh"

make_program() {
	assemble program "$@" <<<'_start: a: syscall; b: syscall; c: syscall; d: syscall; e: syscall'
}

# blocks LABEL...: a PSB block of 37 bytes for each, in which that instruction runs. The block of
# a has the time 1000, that of b 2000, and so on. With $untimed, they have padding in its place.
blocks() {
	local label words=()

	for label; do
		words+=(psb "tsc:$(((0x$label - 9) * 1000))" psbend mode:64 "pge:$label" pgd pad)
		[ -z "${untimed-}" ] || words[-6]=0000000000000000
	done
	raw_packets program "${words[@]}"
}

# story: the labels and the gaps in the file "out".
story() {
	sed -n 's/^0[0-9a-f]*  //p; s/^.gap.*/gap/p' out | sed 's/^_start$/a/' | xargs
}

# tells STATUS STORY: ipt decode of the file "data".
tells() {
	exits "$1" ipt decode data
	[ "$(story)" = "$2" ] || fail "line ${BASH_LINENO[0]}: got '$(story)', not '$2': $(cat err)"
}

test_compressed_records_decode_and_their_damage_is_named() {
	local type

	make_program
	blocks a b >trace
	perf_exec 10 program >sideband
	for type in 81 83; do
		{ perf_begin && perf_compressed $type <sideband && perf_trace 0; } >data
		tells 0 'a b'
	done
	{ perf_begin && head -c -8 sideband | perf_compressed 81 && perf_trace 0; } >data
	tells 1 'a b'
	contains err 'cut short'
	{ perf_begin && cat sideband && perf_trace 0 && perf_record 81 0 <sideband; } >data
	tells 1 'a b'
	contains err 'damaged'
}

test_file_that_is_cut_anywhere_or_unfinished_gives_what_it_has_and_fails() {
	local size end

	make_program
	blocks a b c >trace
	{ perf_begin && perf_exec 10 program && perf_trace 0; } >pipe
	as_perf_file pipe >whole
	cp whole data
	tells 0 'a b c'
	end=$(($(stat -c %s whole) - 44))
	head -c $((end - 8)) whole >data
	tells 1 'a b gap'
	contains err 'cut short'
	{ head -c 48 whole && words 0 && tail -c +57 data; } >killed
	mv killed data
	tells 1 'a b gap'
	contains err 'did not finish'
	head -c -8 pipe >data
	tells 1 'a b gap'
	for size in $((end + 43)) $((end + 8)) "$end"; do
		head -c "$size" whole >data
		tells 1 'a b c'
	done
	for ((size = 8; size < end; size += 29)); do
		head -c "$size" whole >data
		exits 1 ipt check data
		grep -Eq 'cut short|no PSB|no trace' err
	done
}

# with_record COMMAND...: the file "data", with four blocks and that record.
with_record() {
	{ perf_begin && perf_exec 10 program && "$@" && perf_trace 0; } >data
}

lost_after_a_record() {
	perf_aux 2500 0 74 0 && perf_lost 3500
}

lost_samples() {
	{ words 5 && sample_id 0; } | perf_record 13 "$1"
}

timed_out_mapping() {
	{ words $((7 << 32 | 7)) 0x500000 4096 0 0 && sample_id 0; } | perf_record 1 0x1002
}

test_each_recorded_loss_is_marked_at_its_place() {
	make_program
	blocks a b c d >trace
	with_record perf_aux 5000 0 148 0
	tells 0 'a b c d'
	with_record perf_aux 2500 0 74 1
	tells 1 'a b gap c d'
	with_record perf_aux 5000 0 148 1
	tells 1 'a b c d gap'
	exits 1 ipt check --json data
	equal "$(jq -c '[.bytes, .gaps, .errors]' out)" '[148,1,0]'
	# The kernel has announced more trace than perf has written.
	with_record perf_aux 5000 0 500 0
	tells 1 'a b c d gap'
	for flag in 4 8; do
		with_record perf_aux 1500 0 37 $flag
		tells 1 'a gap b c d'
		contains err 'holes'
	done
	with_record lost_after_a_record
	tells 1 'a b gap c d'
	contains err 'perf lost records'
	contains err '0.000003500 on CPU 0'
	snapshot=1 with_record perf_aux 3500 4000 0 3
	tells 1 'a b c gap d'
}

test_loss_without_a_place_is_reported() {
	make_program
	blocks a >trace
	{ perf_begin && perf_exec 10 program && cpu=1 perf_aux 20 0 64 0 && perf_trace 0; } >data
	tells 1 a
	contains err 'perf lost trace'
	with_record timed_out_mapping
	tells 1 a
	contains err proc-map-timeout
	with_record lost_samples 0
	tells 1 a
	with_record lost_samples 0x8000
	tells 0 a
}

# snapshots FROM:TO...: the file "data", with these parts of the file "ring" as snapshots.
snapshots() {
	local part

	snapshot=1 perf_begin >data
	perf_exec 10 program >>data
	for part; do
		head -c "${part#*:}" ring | tail -c $((${part#*:} - ${part%:*})) >trace
		perf_trace "${part%:*}" >>data
	done
}

test_trace_that_snapshots_share_is_decoded_once() {
	make_program
	blocks a b c d e >ring
	snapshots 0:111 30:148 30:148 70:185
	tells 0 'a b c d e'
	# Before the ring wraps, a snapshot has only what is new, and can lack a PSB.
	snapshots 0:65 65:73 73:185
	tells 0 'a b c d e'
	snapshots 0:74 100:185
	tells 1 'a b gap d e'
	untimed=1 blocks a b c d e >ring
	snapshots 0:111 30:185
	tells 0 'a b c d e'
	# Without times, a loop's rounds look alike, and a lap of the ring could hide among them.
	untimed=1 blocks a b b b c >ring
	snapshots 0:111 30:185
	tells 1 'a b b gap b c'
}

test_samples_of_trace_are_joined_where_they_overlap() {
	local sample form

	make_program
	for sample in 'a b' 'b c' e; do
		# shellcheck disable=SC2086 # The words are to be split.
		blocks $sample >trace
		perf_sample 9000
	done >samples
	for form in cat 'perf_compressed 81'; do
		{ perf_begin_samples && $form <samples; } >data
		exits 1 ipt decode -C 3 --elf program data
		equal "$(story)" 'a b c gap e'
	done
}

test_build_id_matches_when_perf_has_padded_or_cut_it() {
	local id

	for id in 0123456789abcdef {0123456789abcdef,0123456789abcdef0123456789abcdef}0123456789abcdef; do
		make_program "-Wl,--build-id=0x$id"
		blocks a >trace
		with_record perf_build_id "$PWD/program" "$id"
		tells 0 a
		mv program moved
		exits 0 ipt decode --elf moved data
		make_program "-Wl,--build-id=0x${id:0:14}"
		tells 1 ''
		contains err 'its build id differs'
	done
}

test_vdso_is_not_this_machines_without_proof() {
	local address

	make_program
	export HOME=$PWD
	for address in 0x7f0000000000 0xf7000000; do
		raw_packets program psb tsc:1000 psbend mode:64 "pge:$((address + 0x800))" pgd >trace
		with_record perf_map 20 "$address" 0 '[vdso]'
		exits 1 ipt decode data
		contains err "no code at $(printf %#x $((address + 0x800))): [vdso]"
	done
	# The id of the 64-bit vDSO says nothing of the 32-bit one.
	make_program -Wl,--build-id=0x0123456789abcdef
	perf_build_id '[vdso]' 0123456789abcdef >>data
	exits 1 ipt decode --elf program data
	contains err '[vdso]: its code is not in a file'
}

# Each item's header could pass for a TNT packet. The first block ends in a FUP.
test_pebs_records_in_the_trace_are_passed_over() {
	local wide=(026301 0400104000000000000c0606060606060606) narrow=(026384 0406060606 0c02f30282)

	assemble program <<<'_start: a: jz c; b: nop; c: nop; d: jz a; e: syscall'
	raw_packets program psb tsc:1000 psbend mode:64 pge:a tnt:T "${wide[@]}" "${narrow[@]}" 02b3 fup:d \
		tnt:T "${wide[@]}" 0233 tnt:NN pgd "${narrow[@]}" 02b3 fup:0x700000 >trace
	with_record true
	tells 0 'a c d a b c d e'
	exits 0 ipt decode --count data
	equal "$(cat out)" 8
	exits 0 ipt check --json data
	equal "$(jq -c '[.tnt_bits, .packets.BIP]' out)" '[4,8]'
}

# Both programs begin at the same address, and each faults there. No time passes in the trace.
test_exec_without_mtc_is_placed_at_the_entry_point() {
	local start=(pge:_start fup:_start pgd pge:_start pgd)

	assemble program <<<'_start: syscall; old: syscall'
	assemble second <<<'_start: syscall; new: syscall'
	raw_packets program psb tsc:1000 psbend mode:64 "${start[@]}" pge:old pgd \
		"${start[@]}" pge:old pgd pge:old pgd >trace
	with_record perf_exec 2000 second
	tells 0 'a old a new new'
	exits 0 ipt decode --tid 7 data
	equal "$(story)" 'a old a new new'
	timeless=1 cpu=-1 with_record perf_exec 0 second
	tells 0 'a old a new new'
	# Without times or entry points, the last program is the best guess.
	raw_packets program psb tsc:1000 psbend mode:64 pge:_start pgd pge:old pgd >trace
	timeless=1 cpu=-1 with_record perf_exec 0 second
	tells 0 'a new'
}

# As by erratum SKL014, the TIP.PGD does not say where the jump at b has gone.
test_filter_says_at_which_jump_tracing_went_off() {
	assemble program <<<'_start: a: jmp b; b: jmp c; c: nop; d: syscall'
	raw_packets program psb tsc:1000 psbend mode:64 pge:a pgd >trace
	filters="stop 0x1100/0x1@$PWD/program,filter 0x1000/0x4@$PWD/program" with_record true
	tells 0 'a b'
	filters='filter 0x401000/0x4' with_record true
	tells 0 'a b'
	filters='filter 0x1000/0x4@/elsewhere' with_record true
	exits 0 ipt decode data
	contains err 'filters are ignored'
}

# shares STORY WARNING: ipt decode of the file "data" gives these threads and labels, and a warning
# with that text or none.
shares() {
	exits 0 ipt decode data
	equal "$(sed -n 's/^0[0-9a-f]*  //p; s/^.thread \([0-9]*\).*/\1:/p' out | sed 's/^_start$/a/' | xargs)" "$1"
	if [ -n "$2" ]; then contains err "$2"; else equal "$(<err)" ''; fi
}

# Thread 7 hands the CPU to thread 8 at 2000.
handover() {
	perf_fork 20 7 8 7 && perf_switch 900 7 && perf_switch_out 2000 && "$@" && perf_switch 2500 8
}

# Thread 19 is not traced, and runs between the two that are.
detour() {
	perf_fork 20 7 8 7 && perf_switch 900 7 && perf_switch_out 2000 && "$@" &&
		perf_switch 2500 19 && perf_switch_out 8000 && perf_switch 9500 8
}

# With $crystal at 100, the nth MTC comes at 1000 + 100 n. Thread 7 runs b and c after the record of
# its switch out.
test_kernel_code_after_a_switch_out_stays_with_its_thread() {
	local config=0x600 crystal=100 start=(psb tsc:1000 tma:0 psbend mode:64 pge:a mtc:11 tip:b)

	assemble program <<<'_start: a: jmp *%rax; b: jmp *%rax; c: syscall; d: jmp *%rax; e: syscall'
	raw_packets program "${start[@]}" mtc:12 tip:c pgd tsc:9000 tma:80 pge:d mtc:86 tip:e pgd >trace
	snapshot=1 with_record detour true
	shares '7: a b c 8: d e' ''
	# A full buffer stops the trace for a moment, just before the switch does.
	raw_packets program "${start[@]}" pgd tsc:2200 tma:12 pge:c pgd tsc:9000 tma:80 pge:d tip:e pgd >trace
	with_record detour perf_aux 2300 0 8 0
	shares '7: a b c 8: d e' ''
	# Tracing stays on, as with -a. The jump that is the first packet after 2000 is a's.
	raw_packets program "${start[@]}" mtc:12 tip:d mtc:16 tip:e pgd >trace
	with_record handover true
	exits 0 ipt decode --tid 8 data
	[[ $(story) == *'b d e' ]] || fail "$(story)"
	contains err 'traces the kernel across task switches'
}

test_switch_without_mtc_is_placed_rightly_or_has_a_warning() {
	local user_only=1 start=(psb tsc:1000 psbend mode:64 pge:a pgd) late=(psb tsc:5000 mode:64 fup:d psbend)

	assemble program <<<'_start: a: syscall; b: syscall; c: jmp *%rax; d: jmp *%rax; e: syscall'
	# The kernel has stopped the trace for the switch.
	raw_packets program "${start[@]}" pge:b pgd tsc:2400 pge:e pgd >trace
	with_record handover true
	shares '7: a b 8: e' ''
	with_record handover perf_start 2300 8
	shares '7: a b 8: e' ''
	# It has not, but user mode is entered only once between the two times.
	raw_packets program psb tsc:1000 psbend mode:64 pge:c tip:d psb tsc:1500 mode:64 fup:d psbend \
		tip:a pgd pge:c tip:d "${late[@]}" tip:e pgd >trace
	with_record handover true
	shares '7: c d a 8: c d e' ''
	# Either thread may have run b.
	raw_packets program "${start[@]}" pge:b pgd pge:c tip:d "${late[@]}" tip:e pgd >trace
	with_record handover true
	shares '7: a b 8: c d e' 'wrong thread'
	raw_packets program "${start[@]}" pge:b pgd >trace
	with_record handover true
	shares '7: a b' 'wrong thread'
	# MTCs tell the two apart, unless their period is too long.
	raw_packets program psb tsc:1000 tma:0 psbend mode:64 pge:a pgd pge:b pgd mtc:20 pge:e pgd >trace
	config=0x600 crystal=100 with_record handover true
	shares '7: a b 8: e' ''
	raw_packets program psb tsc:1000 tma:0 psbend mode:64 pge:a pgd pge:b pgd mtc:1 pge:e pgd >trace
	config=0x600 crystal=2000 with_record handover true
	shares '7: a b 8: e' 'wrong thread'
	# A thread that is alone has no rival.
	with_record eval 'perf_switch 900 7 && perf_switch_out 2000 && perf_switch 2500 19 && perf_switch 3000 7'
	shares '7: a b e' ''
}

test_threads_without_records_of_switches_have_a_warning() {
	make_program
	blocks a >trace
	switch_kind=0 with_record true
	shares '7: a' ''
	switch_kind=0 with_record perf_fork 20 7 8 7
	shares '7: a' 'no records of task switches'
}

test_options_that_pause_the_trace_have_a_warning() {
	local options

	make_program
	blocks a >trace
	for options in '--control fifo:a,b' --cont=fd:3 '-D 1-2,4-5' -aD1-2,4-5 '--delay=1-2,4-5'; do
		# shellcheck disable=SC2086 # The words are to be split.
		with_record perf_command_line perf record $options ./program
		shares '7: a' 'when tracing was off'
	done
	for options in '-D 100 -m,8M' '-D1-2 -m,8M' '-- ./program --control' \
		'grep --context=1' 'gcc -DX=a,b'; do
		# shellcheck disable=SC2086 # The words are to be split.
		with_record perf_command_line perf record $options
		shares '7: a' ''
	done
}

# The decoder has lost its way before thread 8 runs.
test_thread_that_runs_only_in_unknown_code_is_reported() {
	make_program
	raw_packets program psb tsc:1000 psbend mode:64 pge:0x900000 tnt:T tsc:3000 tnt:TT >trace
	{ perf_begin && perf_exec 10 program && perf_switch 500 7 && perf_switch 2000 8 && perf_trace 0; } >data
	exits 1 ipt decode --count --tid 8 data
	contains err 'no code at'
}

thread_names() {
	exits 0 ipt export --force --format perfetto -o timeline "$1"
	jq -r '.traceEvents[] | select(.name == "thread_name") | .args.name' timeline | sort | xargs
}

named_threads() {
	perf_fork 20 7 8 7 && perf_fork 30 7 10 7 && perf_comm 40 8 worker && perf_fork 50 7 9 8
	perf_comm 60 7 boss
	perf_switch 1000 7 && perf_switch 2000 8 && perf_switch 3000 9 && perf_switch 4000 10
}

test_threads_have_their_own_names_or_those_of_their_makers() {
	make_program
	blocks a b c d >trace
	with_record named_threads
	equal "$(thread_names data)" 'boss program worker worker'
}

test_export_passes_on_the_names_of_threads() {
	make_program
	begin_capture
	echo '{"type":"name","tsc":"0x2","pid":7,"tid":8,"name":"worker"}' >>capture/mappings.jsonl
	tid=8 switch_in 1000 psb tsc:1000 psbend mode:64 pge:a pgd
	switch_in 2000 psb tsc:2000 psbend mode:64 pge:b pgd
	end_capture
	exits 0 ipt export --format perf -o data capture
	equal "$(thread_names data)" 'program worker'
	HOME=$PWD exits 0 perf script -i data --itrace=i1i -F comm,tid
	equal "$(uniq out | xargs)" 'worker 8 program 7'
}

# busy_capture N: process 7 has N libraries, replaces a page N times, and then forks N children.
busy_capture() {
	local n

	rm -rf capture
	begin_capture
	jq -c --argjson count "$1" '. as $map | select(.type == "map") | range($count) |
		($map + {start: "0x1\(1000 + .)000", end: "0x1\(1000 + .)fff"}),
		($map + {tsc: "0x\(100 + .)", start: "0x500000", end: "0x501000", offset: "0x\(. % 2)000"}),
		{type: "fork", tsc: "0x\(1000 + .)", pid: (100 + .), parent: 7}' capture/mappings.jsonl |
		jq -cs 'sort_by(.tsc | [length, .])[]' >records
	cat records >>capture/mappings.jsonl
	switch_in 2 psb tsc:2 psbend mode:64 pge:a pgd
	raw_packets program psb tsc:0x10000 psbend mode:64 pge:b pgd pad >block
	for ((n = 0; n < $1; n++)); do
		words 3 $((36 + 37 * n)) 0x10000 $(((100 + n) << 32 | 100 + n)) >>capture/cpu0.events
		cat block >>capture/cpu0.pt
	done
	end_capture
}

test_export_grows_linearly_with_libraries_replacements_and_forks() {
	local count

	make_program
	for count in 4 40; do
		busy_capture $count
		exits 0 ipt export --format perf -o $count.data capture
	done
	[ "$(stat -c %s 40.data)" -le $((10 * $(stat -c %s 4.data))) ]
	exits 0 ipt decode --count 40.data
	equal "$(cat out)" 41
	HOME=$PWD exits 0 perf script -i 40.data --itrace=i1ie -F ip,sym --no-demangle --show-mmap-events
	equal "$(grep -c ' b$' out) $(grep -c 'MMAP2.*0x500000' out)" '40 40'
}
