# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The decoder's rare cases, through the command. Each test writes a program and its packets, so
# what ran is known from the labels.

# shellcheck source=tests/host/inputs.sh
. "$IPT_TOP/tests/host/inputs.sh"

unknown=0x700000

# Packets before the PSB of an enable

assemble_sleeper() {
	assemble program <<-'S'
		function _start; a: call outer; b: syscall; end _start
		function outer; c: call before; d: syscall; e: call after; f: ret; end outer
		function before; g: ret; end before
		function after; h: ret; end after
	S
}

# sleeper_capture WORD...: the thread is switched in twice, with these packets before each PSB.
sleeper_capture() {
	rm -rf capture
	begin_capture
	switch_in 0x1000 "$@" psb tsc:0x1000 tma:0 psbend mode:64 pge:a tnt:T pgd
	switch_in 0x9000 "$@" psb tsc:0x9000 tma:0xc4 psbend mode:64 pge:e tnt:T tip:b pgd
	end_capture
}

test_timing_packets_before_the_psb_of_a_switch_in_lose_nothing() {
	local words

	assemble_sleeper
	sleeper_capture
	exits 0 ipt calls --no-durations capture
	mv out plain
	equal "$(grep -o '^ *after' plain)" "$(grep -o '^ *before' plain | sed s/before/after/)"
	for words in pad mtc:0 cyc:5 cyc:70000 cbr:30 'cyc:5 mtc:0 pad pad pad pad pad'; do
		# shellcheck disable=SC2086 # These are several words.
		sleeper_capture $words
		exits 0 ipt calls --no-durations capture
		diff plain out
		equal "$(cat err)" ''
		exits 0 ipt decode capture
		ran a c g d e h f b
	done
}

test_timing_packets_before_the_first_psb_of_a_raw_trace_lose_nothing() {
	assemble_sleeper
	raw_packets program cyc:5 mtc:9 pad pad psb psbend mode:64 pge:a tnt:T pgd >trace
	exits 0 ipt decode --elf program trace
	ran a c g d
}

test_branches_before_the_psb_of_a_switch_in_are_reported() {
	assemble_sleeper
	sleeper_capture cyc:5 tnt:TN
	exits 1 ipt decode capture
	ran a c g d e h f b
}

# Code that is not known

assemble_caller() {
	assemble program <<-'S'
		function _start
		a: call *%rax
		b: jz d
		c: nop
		d: jz f
		e: nop
		f: jmp *%rbx
		g: call callback
		h: syscall
		end _start
		function callback; i: jz k; j: nop; k: ret; end callback
	S
}

test_decoding_resumes_at_the_first_known_address_after_unknown_code() {
	assemble_caller
	decodes 1 pge:a tip:$unknown tnt:TN tip:$unknown+9 tnt:T tip:b tnt:NT tip:g tnt:TT pgd
	ran a b c d f g i k h
	equal "$(grep -c "no code at $unknown" out)" 1
	counts 1 9
}

test_decoding_resumes_after_unknown_code_each_time() {
	assemble_caller
	decodes 1 pge:a tip:$unknown tip:f tip:a tip:$unknown tnt:N tip:f tip:h pgd
	ran a f a f h
}

test_decoding_resumes_at_an_enable_or_an_interrupt_in_unknown_code() {
	assemble_caller
	decodes 1 pge:a tip:$unknown tnt:T pgd pge:f tip:h pgd
	ran a f h
	decodes 1 pge:a tip:$unknown tnt:T fup:$unknown+4 tip:g tnt:NT pgd
	ran a g i j k h
}

# The callback's compressed return leads into the unknown code, not to the call that was seen.
test_callback_from_unknown_code_does_not_return_to_an_older_call() {
	assemble_caller
	decodes 1 pge:a tip:$unknown tnt:N tip:i tnt:NT tnt:NN tip:h pgd
	ran a i j k h
	counts 1 5
}

# Here the unknown code returns to b with a TNT bit, which nothing tells from one of its branches.
test_compressed_return_from_unknown_code_is_not_guessed() {
	assemble_caller
	decodes 1 pge:a tip:$unknown tnt:NTTT tip:g tnt:TT pgd
	ran a g i k h
}

# The unknown code has five branches and then jumps to b. The TIP of that waits for the TNT, whose
# last bit is already b's. Taking the next TNT for b's would show c, which did not run.
test_deferred_tip_out_of_unknown_code_shows_nothing_wrong() {
	local address truth

	assemble_caller
	truth=" $(address_of program a b d e f g i k h) "
	decodes 1 pge:a tip:$unknown tnt:NNNNNT tip:b tnt:NTT tip:g pgd pge:h pgd
	for address in $(printed_addresses); do
		[[ $truth == *" $address "* ]] || fail "$address did not run: $(cat out)"
	done
	[[ $(printed_addresses) == *" $(address_of program h)" ]]
}

# Instructions that are new, or easy to classify wrongly

test_apx_instructions_have_their_true_lengths() {
	assemble program <<-'S'
		_start:
		a: .byte 0xd5, 0x18, 0x01, 0xc0			# add %rax, %r16
		b: .byte 0xd5, 0x18, 0xb8; .quad 0xc3c3c3c3c3c3c3c3	# movabs $..., %r16
		c: .byte 0x66, 0xd5, 0x10, 0xb8, 0xc3, 0xc3	# mov $..., %r16w
		d: .byte 0xd5, 0xc8, 0xaf, 0x44, 0x24, 0xe8	# imul -24(%rsp), %r16
		e: .byte 0xd5, 0x18, 0x50			# pushp %r16
		f: .byte 0xf0, 0xd5, 0x30, 0x81, 0x84, 0x08; .long 0x74, 0xeb	# lock addl
		g: syscall
	S
	decodes 0 pge:a pgd
	ran a b c d e f g
	counts 0 7
}

test_apx_branches_take_their_packets() {
	assemble program <<-'S'
		_start:
		a: .byte 0xd5, 0x10, 0xff, 0xd0			# call *%r16
		b: call g
		c: .byte 0xd5, 0x10, 0xff, 0xe0			# jmp *%r16
		d: .byte 0xd5, 0x00, 0xa1; .quad e		# jmpabs e
		   int3
		e: syscall
		f: .byte 0xd5, 0x00, 0xc3			# ret
		g: .byte 0xd5, 0x00, 0xc2, 0x08, 0x00		# ret $8
	S
	decodes 0 pge:a tip:f tnt:TT tip:d tip:e pgd
	ran a f b g c d e
	decodes 0 pge:a tip:f tip:b tip:c tip:d tip:e pgd
	ran a f b g c d e
}

test_instruction_that_is_not_known_is_reported_and_never_misread() {
	local bytes

	# Of APX: add %r17, %r16, %r18, and push2. Then a REX2 that is not allowed, and no opcode.
	for bytes in 0x62,0xec,0xec,0x10,0x01,0xc8 0x62,0xf4,0x7c,0x18,0xff,0xf3 0xd5,0x00,0x74,0x00 0x06; do
		assemble program <<<"_start: a: nop; b: .byte $bytes; c: nop; d: jmp *%rax; e: syscall"
		raw_trace program pge:a tip:e pgd >trace
		if ipt decode --elf program trace >out 2>err; then
			# A later Zydis knows EVEX forms that 4.0 does not.
			equal "${bytes%%,*}" 0x62
			ran a b c d e
		else
			ran a e
			cat out err | grep -qi "instruction.*$(address_of program b)\|$(address_of program b).*instruction"
		fi
	done
}

test_freds_returns_take_a_tip_and_clac_does_not() {
	assemble program <<-'S'
		_start:
		a: call c
		b: syscall
		c: clac
		d: .byte 0xf2, 0x0f, 0x01, 0xca			# erets
		   int3
		e: .byte 0xf3, 0x0f, 0x01, 0xca			# eretu
		   int3
		f: ret
	S
	decodes 0 pge:a tip:e tip:f tnt:T pgd
	ran a c d e f b
	decodes 0 pge:e pgd pge:b pgd
	ran e b
}

# How many laps are shown is arbitrary, but every reader has to take the same number.
test_endless_loop_before_an_error_is_counted_as_it_is_listed() {
	local turn ending

	assemble program <<<'_start: jmp *%rax; a: nop; b: jmp c; c: jmp b'
	for ending in tip:_start tnt:T pgd; do
		turn=(pge:_start tip:a "$ending" pgd)
		decodes 1 "${turn[@]}" "${turn[@]}" "${turn[@]}" pad{,,,,,,,}{,,,,,,,}
		counts 1 "$(printed_addresses | wc -w)"
	done
}

test_interrupt_in_a_loop_that_writes_no_trace_says_that_laps_are_missing() {
	local place

	assemble program <<<'_start: nop; a: nop; b: nop; jmp a; c: nop; d: nop; jz c; e: ptwrite %eax; f: jmp e
		g: hlt; h: jmp g; i: ud2; call i'
	decodes 0 pge:_start fup:b pgd
	contains out 'endless loop: the trace does not count its laps'
	contains err 'counts can be too low'
	counts 0 2
	contains err 'counts can be too low'
	decodes 0 pge:_start psb mode:64 fup:b psbend
	contains out 'endless loop'
	for place in _start d f h i; do
		decodes 0 "pge:$place" "fup:$place" pgd
		equal "$(cat out err | grep -c endless)" 0
	done
}

test_xbegin_takes_no_tnt_bit() {
	assemble program <<<'_start: a: xbegin e; b: jz d; c: nop; d: xend; e: syscall'
	decodes 0 pge:a tsx:begin fup:a tnt:N tsx:commit fup:d pgd
	ran a b c d e
	# Inside another transaction, it has no packet at all.
	decodes 0 tsx:begin pge:a tnt:T pgd
	ran a b d e
	decodes 0 pge:a tsx:begin fup:a tnt:N tsx:abort fup:d tip:e pgd
	ran a b c e
}

test_sysret_leaves_the_calls_for_return_compression_alone() {
	assemble program <<<'_start: a: call c; b: sysenter; c: syscall; d: ret; e: sysretq; f: sysretl'
	decodes 0 pge:a tip:e tip:d tnt:T pgd
	ran a c e d b
	decodes 0 pge:a tip:f tip:d tnt:T pgd
	ran a c f d b
}

# Event Trace

# The page fault's CFE shares the FUP of the interrupt, and the CFE of the IRET has its own. So has
# the MODE.Exec that tells of a new interrupt flag.
test_event_trace_packets_leave_the_flow_as_it_is() {
	local fault=(0253000010000000000000 0213810e fup:b) iret=(02138200 fup:g)

	assemble program <<<'_start: a: nop; b: jz d; c: nop; d: syscall; e: sti; f: nop; g: iretq'
	decodes 0 pge:a "${fault[@]}" tip:e 9905 fup:f "${iret[@]}" tip:b tnt:N pgd
	ran a e f g b c d
	counts 0 7
	decodes 0 pge:a "${fault[@]}" pgd 02130200 pge:b tnt:T pgd
	ran a b d
}

# Code that changes

# Page N of the program has N NOPs and then a branch, so a stale block gives a wrong count. There
# are more pages than the decoder keeps graphs for, and each comes back.
test_code_that_is_replaced_many_times_is_decoded_as_it_was_then() {
	local turn page tsc words=() count=0

	assemble program <<-'S'
		_start:
		.set page, 0
		.rept 40
			.fill page, 1, 0x90
			jz 1f
		1:	syscall
			.balign 4096, 0xcc
			.set page, page + 1
		.endr
	S
	begin_capture
	switch_in 0x1000 psb tsc:0x1000 psbend mode:64
	for ((turn = 1; turn <= 120; turn++)); do
		page=$((turn * 7 % 40)) tsc=$((turn * 0x100000))
		map_page $tsc $page
		# Most replacements lie in the middle of a PSB block.
		if ((turn % 10)); then
			words+=("tsc:$((tsc + 0x80000))")
		else
			words+=(psb "tsc:$((tsc + 0x80000))" psbend mode:64)
		fi
		words+=(pge:_start tnt:T pgd)
		count=$((count + page + 2))
		printf '%x\n' $(seq $((0x401000)) $((0x401000 + page))) $((0x401002 + page)) >>addresses
	done
	add_packets "${words[@]}"
	end_capture
	exits 0 ipt decode capture
	equal "$(printed_addresses)" "$(xargs <addresses)"
	exits 0 ipt decode --count capture
	equal "$(grep -o '^[0-9]\+' out)" $count
}

# Only the PSBs have times here, and the two programs fit the same packets.
test_without_mtcs_code_is_replaced_at_the_nearest_psb() {
	assemble program <<<'_start: a: jz b; b: syscall; .balign 4096; nop; nop; jz 1f; 1: syscall'
	begin_capture
	jq '.settings.mtc = false' capture/capture.json >description
	mv description capture/capture.json
	map_page 0x280000 1
	switch_in 0x1000 psb tsc:0x100000 psbend mode:64 pge:a tnt:T pgd \
		psb tsc:0x200000 psbend mode:64 pge:a tnt:T pgd psb tsc:0x240000 psbend \
		psb tsc:0x300000 psbend mode:64 pge:a tnt:T pgd
	end_capture
	exits 0 ipt decode capture
	equal "$(printed_addresses)" '401000 401002 401000 401002 401000 401001 401002 401004'
	exits 0 ipt decode --count capture
	equal "$(cat out)" 8
}

# Losses and the selected part

# lose_trace TSC END-TSC: the driver writes an OVF, since the reader was too slow.
lose_trace() {
	{
		little_endian 8 $((1 << 16 | 1))
		little_endian 8 "$(stat -c %s capture/cpu0.pt)"
		little_endian 8 "$1"
		little_endian 8 "$2"
	} >>capture/cpu0.events
	add_packets ovf
}

test_gap_is_reported_only_if_it_touches_the_window() {
	assemble program <<<'_start: a: syscall; b: syscall; c: syscall'
	begin_capture
	switch_in 1000000 psb tsc:1000000 psbend mode:64 pge:a pgd tsc:3000000 pge:b pgd
	lose_trace 4000000 5000000
	add_packets psb tsc:6000000 psbend mode:64 pge:c pgd
	end_capture
	exits 0 ipt decode --tsc-khz 1000000 --to 1ms capture
	ran a
	exits 0 ipt decode --count --tsc-khz 1000000 --to 1ms capture
	exits 1 ipt decode --tsc-khz 1000000 --to 3.5ms capture
	ran a b
	exits 0 ipt decode --tsc-khz 1000000 --from 4.5ms capture
	ran c
}

test_window_that_begins_in_unknown_code_says_so() {
	local branch

	assemble_caller
	# The walker finds the code missing before the window, or inside it.
	for branch in tip:$unknown+9 pad; do
		raw_packets program psb tsc:1000000 psbend mode:64 pge:a tip:$unknown "$branch" \
			tsc:3000000 tip:f tip:h pgd tsc:7000000 pge:h pgd >trace
		exits 1 ipt decode --elf program --tsc-khz 1000000 --from 1ms --to 3ms trace
		equal "$(grep -c "^.no code at 0x70000" out)" 1
		exits 1 ipt decode --count --elf program --tsc-khz 1000000 --from 1ms --to 3ms trace
		exits 0 ipt decode --elf program --tsc-khz 1000000 --from 5ms trace
		ran h
	done
}

# CPU 0 has lost trace after thread 5's, in which thread 6 may have run.
test_loss_on_another_cpu_is_reported_for_one_thread() {
	assemble program <<<'_start: a: syscall'
	raw_trace program pge:a pgd >trace
	{
		printf '%b' 'PERFILE2\x10\0\0\0\0\0\0\0' '\x46\0\0\0\0\0\x10\0\x01\0\0\0\0\0\0\0'
		perf_piece 0 5 0 && perf_piece 1 6 0 && perf_piece 0 5 4096
	} >data
	exits 1 ipt decode --elf program --tid 6 data
	ran a
	contains err 'lost trace'
}

# The PSB+ does not say that a TIP is still to come, or whether its address is the handler's.
test_psb_between_an_interrupt_and_its_target_is_reported() {
	local address

	assemble program <<<'_start: a: nop; b: nop; c: jmp *%rax; d: nop; e: syscall'
	for address in b d; do
		decodes 1 pge:a fup:b psb mode:64 fup:$address psbend tip:d pgd
		ran a d e
		counts 1 3
	done
}

test_error_is_repeated_for_a_thread_that_is_switched_in_while_the_way_is_lost() {
	assemble program <<<'_start: a: jmp *%rax; b: syscall'
	raw_packets program psb tsc:1000 psbend mode:64 pge:a tip:$unknown tnt:T \
		tsc:2000 tnt:T pgd tsc:3000 pge:b pgd >trace
	perf_of_threads 5:1000 6:2000 7:3000 >data
	exits 1 ipt decode --elf program --tid 6 data
	contains err 'no code at 0x700000'
	exits 0 ipt decode --elf program --tid 7 data
	ran b
}

# Thread 6 runs only during the overflow, and thread 7 begins in it.
test_overflow_across_a_task_switch_is_reported_once_for_any_thread() {
	local tid

	assemble program <<<'_start: a: jz b; b: nop; c: syscall; d: syscall'
	raw_packets program psb tsc:1000 psbend mode:64 pge:a tnt:T ovf tsc:4000 fup:c pgd \
		tsc:5000 pge:d pgd >trace
	perf_of_threads 5:1000 6:2000 7:3000 8:5000 >data
	for tid in 5 6 7; do
		exits 1 ipt decode --elf program --tid $tid data
		equal "$(grep -c '^.gap at 0.000001000 of up to 3.000 us' out)" 1
	done
	exits 1 ipt decode --elf program data
	ran a c d
	equal "$(grep -c '^.gap' out)" 1
	exits 0 ipt decode --elf program --from 3.5us data
	ran d
}

test_export_and_dump_of_one_thread_report_a_gap_after_another() {
	local format

	assemble program <<<'_start: a: syscall'
	begin_capture
	switch_in 1000 psb tsc:1000 psbend mode:64 pge:a pgd
	tid=8 switch_in 2000 psb tsc:2000 psbend mode:64 pge:a pgd
	lose_trace 3000 4000
	switch_in 5000 psb tsc:5000 psbend mode:64 pge:a pgd
	end_capture
	for format in raw perf perfetto; do
		exits 1 ipt export --format $format --tid 7 -o $format capture
		contains err 'gap at'
	done
	exits 1 ipt dump --tid 7 capture
	contains out 'gap at'
	exits 1 ipt dump --tsc-khz 1000000 --from 2.5us capture
	exits 0 ipt dump --tsc-khz 1000000 --from 3.5us capture
}

# No timing packet follows the OVF, so it may have lasted until the next task switch.
test_overflow_of_unknown_length_is_reported_in_a_later_window() {
	assemble program <<<'_start: a: jz b; b: syscall; c: syscall'
	begin_capture
	switch_in 1000000 psb tsc:1000000 psbend mode:64 pge:a tnt:T ovf
	switch_in 5000000 psb tsc:5000000 psbend mode:64 pge:c pgd
	end_capture
	exits 1 ipt decode --tsc-khz 1000000 --from 1ms capture
	ran c
}

# On CPU 1, the thread returns from inner() and calls it again one level deeper.
test_calls_of_one_cpu_have_no_known_depth_after_their_thread_ran_on_another() {
	assemble program <<-'S'
		function _start; call inner; call outer; syscall; end _start
		function outer; call inner; ret; end outer
		function inner; syscall; a: call leaf; b: ret; end inner
		function leaf; ret; end leaf
	S
	begin_capture
	switch_in 2000 psb tsc:2000 psbend mode:64 pge:a tnt:T tip:_start+5 pgd
	mv capture/cpu0.pt capture/cpu1.pt
	mv capture/cpu0.events capture/cpu1.events
	touch capture/cpu0.pt
	jq ".streams += [{cpu: 1, trace: \"cpu1.pt\", events: \"cpu1.events\",
		size: $(stat -c %s capture/cpu1.pt)}]" capture/capture.json >description
	mv description capture/capture.json
	switch_in 1000 psb tsc:1000 psbend mode:64 pge:_start pgd
	switch_in 3000 psb tsc:3000 psbend mode:64 pge:a tnt:T fup:b pgd
	switch_in 4000 psb tsc:4000 psbend mode:64 pge:b tip:outer+5 tip:_start+10 pgd
	end_capture
	exits 0 ipt calls --no-durations capture
	equal "$(tail -n 1 out)" '      leaf'
	exits 0 ipt calls -C 0 capture
	equal "$(grep -c '^ *>.* inner$' out) $(grep -c 'ran on another CPU' out)" '1 1'
	equal "$(grep -A 1 'another CPU' out | grep -c '^.depth unknown')" 1
	exits 0 ipt decode --count -C 0 capture
}

# The thread leaves CPU 1 at time 1000, and that CPU loses trace only from 5000 to 6000.
test_gap_of_a_cpu_comes_after_what_its_last_thread_ran_elsewhere_before_it() {
	assemble program <<-'S'
		function _start; call inner; call leaf; syscall; end _start
		function inner; syscall; a: call leaf; syscall; b: call leaf; c: ret; end inner
		function leaf; ret; end leaf
	S
	begin_capture
	switch_in 1000 psb tsc:1000 psbend mode:64 pge:_start pgd
	lose_trace 5000 6000
	mv capture/cpu0.pt capture/cpu1.pt
	mv capture/cpu0.events capture/cpu1.events
	touch capture/cpu0.pt
	jq ".streams += [{cpu: 1, trace: \"cpu1.pt\", events: \"cpu1.events\",
		size: $(stat -c %s capture/cpu1.pt)}]" capture/capture.json >description
	mv description capture/capture.json
	switch_in 2000 psb tsc:2000 psbend mode:64 pge:a tnt:T pgd
	switch_in 7000 psb tsc:7000 psbend mode:64 pge:b tnt:T fup:c pgd
	end_capture
	exits 1 ipt calls --no-durations capture
	equal "$(sed -E '/^.thread/d; s/^.(gap|depth unknown).*/\1/' out | tr '\n' /)" \
		'_start/  inner/    leaf/gap/depth unknown/leaf/'
}

# Calls

test_tail_call_to_a_function_of_the_same_name_is_shown() {
	assemble program <<-'S'
		function _start; call close; syscall; end _start
		function close; jmp *%rax; end close
		function other; call leaf; ret; end other
		function leaf; ret; end leaf
	S
	raw_trace program pge:_start tip:other tnt:TT pgd >trace
	objcopy --redefine-sym other=close program
	exits 0 ipt calls --elf program trace
	equal "$(tr '\n' / <out)" '_start/  close/    close/      leaf/'
}

# Times at damage, and where the 56 bits of a TSC packet wrap

# An MTC is 1000 ticks, and a tick is a nanosecond.
nanoseconds=(--mtc-freq 0 --cpuid-0x15.eax 1 --cpuid-0x15.ebx 1000 --tsc-khz 1000000)

# block_at TSC: a PSB block in which two instructions run.
block_at() {
	raw_packets program psb "tsc:$1" tma:0 psbend mode:64 pge:_start pgd
}

test_timing_packet_that_a_psb_cuts_short_moves_nothing_out_of_a_window() {
	local cut

	assemble program <<<'_start: nop; syscall'
	for cut in 59 19 19aabb; do
		{ block_at 1000000 && hex_bytes $cut && block_at 1001500 && block_at 1009000; } >trace
		exits 1 ipt decode --count --to 1700ns "${nanoseconds[@]}" --elf program trace
		contains err malformed
		equal "$(<out)" 4
	done
}

test_damaged_tsc_moves_no_later_block_out_of_a_window() {
	assemble program <<<'_start: nop; syscall'
	{ block_at 1000000 && block_at 0xffffffffffffff && block_at 1002000 && block_at 1003000; } >trace
	exits 0 ipt decode --count --from 1500ns --to 5us "${nanoseconds[@]}" --elf program trace
	equal "$(<out)" 4
}

# The PADs make the second block a piece of its own.
test_time_goes_on_where_the_tsc_packets_wrap() {
	assemble program <<<'_start: nop; syscall'
	{ block_at $((2 ** 56 - 1000)) && head -c 100000 /dev/zero && block_at 1000; } >trace
	exits 0 ipt decode --time "${nanoseconds[@]}" --elf program trace
	equal "$(awk '/_start/ { print $1 }' out | uniq | xargs)" '72057594.037926936 72057594.037928936'
}

test_capture_has_the_top_bits_of_the_tsc_at_its_end_however_early_it_began() {
	local now=$((3 << 56 | 0x1000))

	assemble program <<<'_start: nop; syscall'
	begin_capture
	switch_in $now psb tsc:0x1000 tma:0 psbend mode:64 pge:_start pgd
	end_capture
	printf '{"type":"clock","tsc":"%#x","monotonic":"%#x"}\n' 1 1 $now $now >>capture/mappings.jsonl
	exits 0 ipt time --packets capture
	contains out "TSC $now"
}
