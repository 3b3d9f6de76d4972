# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What ipt report and ipt diff make of faults, interrupts, filters and task switches, in made-up traces.

# shellcheck source=tests/host/perf_records.sh
. "$IPT_TOP/tests/host/perf_records.sh"

# An MTC is 1000 ticks, and a tick is a nanosecond.
clock=(--mtc-freq 0 --cpuid-0x15.eax 1 --cpuid-0x15.ebx 1000 --tsc-khz 1000000)

# timed_trace WORD...
timed_trace() {
	raw_packets program psb tsc:1000000 tma:0 psbend mode:64 "$@" >trace
}

# times_in KEY: each function of the report in the file "out" that has such time, with its microseconds.
times_in() {
	jq -r --arg key "$1" '[.functions[] | select(.[$key] > 0) | "\(.name):\(.[$key] / 1000)"] |
		sort | join(" ")' out
}

test_fault_after_a_call_or_a_return_is_charged_to_the_instruction_that_it_delays() {
	assemble program <<-'EOF'
		function _start; call touch; call empty; stores: movb $0, (%rdi); syscall; end _start
		function touch; movb $0, (%rdi); ret; end touch
		function empty; ret; end empty
	EOF
	timed_trace pge:_start fup:touch pgd mtc:{1..3} pge:touch tnt:TT fup:stores pgd mtc:{4..8} \
		pge:stores pgd
	exits 0 ipt report --json "${clock[@]}" --elf program trace
	equal "$(times_in kernel_ns)" '_start:5 touch:3'
}

test_fault_at_the_start_of_an_inlined_function_is_charged_to_that() {
	local at

	gcc -O2 -g -nostdlib -static -x c -o program - <<-'EOF'
		static inline void store(void) { __asm__ volatile(".globl stores; stores: movb $0, (%rdi)"); }
		void _start(void) { __asm__ volatile("nop"); store(); __asm__ volatile("syscall"); }
	EOF
	at=0x$(address_of program stores)
	objcopy --strip-symbol stores program
	timed_trace pge:_start "fup:$at" pgd mtc:{1..3} "pge:$at" pgd
	exits 0 ipt report --json --inline "${clock[@]}" --elf program trace
	equal "$(times_in kernel_ns)" 'store [inlined]:3'
}

test_time_before_a_traced_interrupt_is_not_its_handlers() {
	assemble program <<-'EOF'
		function _start; call idle; syscall; end _start
		function idle; hlt; wakes: ret; end idle
		function handler; iretq; end handler
	EOF
	timed_trace pge:_start mtc:{1..6} fup:wakes tip:handler mtc:7 tip:wakes tnt:T pgd
	exits 0 ipt report --json "${clock[@]}" --elf program trace
	equal "$(times_in self_ns)" 'handler:1 idle:6'
}

test_wait_in_the_traced_kernel_is_ranked_for_the_users_call() {
	local kernel=0xffffffff81000000

	assemble kernel -Wl,-Ttext=$kernel <<<'function _start; call driver; iretq; end _start
		function driver; nop; ret; end driver'
	assemble program <<<'function _start; call sleeper; syscall; end _start
		function sleeper; syscall; wakes: ret; end sleeper'
	timed_trace pge:_start "tip:$kernel" "fup:$kernel+8" pgd mtc:{1..5} "pge:$kernel+8" tnt:T tip:wakes tnt:T pgd
	exits 0 ipt calls --slowest 9 "${clock[@]}" --elf kernel --elf program trace
	equal "$(sed '0,/longest waits/d' out | awk '{ print $1, $3 }')" '5.000 sleeper'
}

# slowest_in OPTION...: the microseconds and the function of each stall, and after a "/" of each wait.
slowest_in() {
	exits 0 ipt calls --slowest 9 "$@" "${clock[@]}" --elf program trace
	awk '{ print /^\[/ ? "/" : $1 + 0 ":" $3 }' out | xargs
}

test_window_ranks_the_runs_and_waits_that_reach_into_it_and_no_others() {
	local inline

	assemble program <<-'EOF'
		function _start; call sleeper; syscall; end _start
		function sleeper; syscall; first: call empty; call empty; syscall; second: ret; end sleeper
		function empty; ret; end empty
	EOF
	# It waits up to 20 us, runs up to 27 us and from there to 30 us, and waits again up to 35 us.
	timed_trace pge:_start pgd mtc:{1..20} pge:first tnt:T mtc:{21..27} tnt:T mtc:{28..30} pgd \
		mtc:{31..35} pge:second tnt:T pgd
	for inline in --lines --inline; do
		equal "$(slowest_in $inline)" '7:empty 3:sleeper / 20:sleeper'
		equal "$(slowest_in $inline --from 19us)" '7:empty 3:sleeper / 20:sleeper'
		equal "$(slowest_in $inline --from 21us)" '7:empty 3:sleeper / 5:sleeper'
		equal "$(slowest_in $inline --from 28us)" '3:sleeper / 5:sleeper'
		equal "$(slowest_in $inline --last 6us)" '3:sleeper / 5:sleeper'
	done
}

test_wait_that_is_over_before_a_window_is_left_out_though_its_run_goes_on() {
	assemble program <<<'function _start; call sleeper; syscall; end _start
		function sleeper; syscall; wakes: jz wakes; ret; end sleeper'
	timed_trace pge:_start pgd mtc:{1..50} pge:wakes tnt:T mtc:{51..60} tnt:NT pgd
	equal "$(slowest_in --from 45us)" '10:sleeper / 50:sleeper'
	equal "$(slowest_in --from 55us)" 10:sleeper
}

test_window_that_can_cut_a_wait_gives_a_warning() {
	assemble program <<<'function _start; call sleeper; syscall; end _start
		function sleeper; syscall; wakes: ret; end sleeper'
	timed_trace pge:_start pgd mtc:{1..50} pge:wakes tnt:T pgd
	exits 0 ipt calls --slowest --to 20us "${clock[@]}" --elf program trace
	contains err 'lasts beyond --to'
	exits 0 ipt report --to 20us "${clock[@]}" --elf program trace
	contains err 'a wait that crosses'
	exits 0 ipt report --from 20us "${clock[@]}" --elf program trace
	contains err 'a wait that crosses'
	exits 0 ipt export --format folded --weight time -o - --from 20us "${clock[@]}" --elf program trace
	contains err 'a wait that crosses'
	exits 0 ipt calls --slowest --from 20us --to 60us "${clock[@]}" --elf program trace
	equal "$(<err)" ''
	exits 0 ipt report --from 0us --to 60us "${clock[@]}" --elf program trace
	equal "$(<err)" ''
}

test_call_in_a_window_is_compared_with_those_before_the_window() {
	local quick=() time

	assemble program <<<'function _start; call sleeper; jz _start; syscall; end _start
		function sleeper; syscall; wakes: ret; end sleeper'
	# Eight calls take 1 us each, and the ninth takes 12 us.
	for time in {1..8}; do
		quick+=(pgd "mtc:$time" pge:wakes tnt:TT)
	done
	timed_trace pge:_start "${quick[@]}" pgd mtc:{9..20} pge:wakes tnt:TN pgd
	equal "$(slowest_in --from 8us | cut -d/ -f1)" '11:sleeper '
}

test_call_that_began_before_a_window_is_not_blamed_for_what_it_called_then() {
	local quick=() time

	assemble program <<-'EOF'
		function _start; call work; syscall; end _start
		function work; jz 1f; call sleeper; 2: call work; jnz 2b; 1: ret; end work
		function sleeper; syscall; wakes: ret; end sleeper
	EOF
	# After a wait of 20 us, the outer call of work() makes nine quick ones. The longest takes 2 us.
	for time in {22..29}; do
		quick+=("mtc:$time" tnt:TTT)
	done
	timed_trace pge:_start tnt:N pgd mtc:{1..20} pge:wakes tnt:T mtc:21 "${quick[@]}" mtc:30 tnt:TTNT pgd
	equal "$(slowest_in --from 21us | tr ' ' '\n' | sort -rn | head -n 1)" 2:work
}

test_ranking_warns_only_of_a_trace_that_begins_inside_calls() {
	assemble program <<<'function _start; call sleeper; syscall; end _start
		function sleeper; syscall; wakes: ret; end sleeper'
	timed_trace pge:_start pgd mtc:{1..5} pge:wakes tnt:T pgd
	equal "$(slowest_in) $(cat err)" '/ 5:sleeper '
	timed_trace pge:wakes tip:_start+5 pgd
	slowest_in >/dev/null
	contains err 'calls whose starts the trace lacks are not ranked'
}

tail_call_out_of_the_filter() {
	assemble program <<-'EOF'
		function _start; call sort; returns: syscall; end _start
		function sort; ret; end sort
		function compare; jmp outside; end compare
		function outside; ret; end outside
	EOF
	timed_trace pge:_start pgd:sort pge:compare pgd:outside mtc:{1..5} pge:compare mtc:6 pgd:outside \
		mtc:{7..9} pge:returns pgd
}

test_callback_that_jumps_out_of_the_filter_is_known_to_last_only_until_then() {
	tail_call_out_of_the_filter
	exits 0 ipt calls "${clock[@]}" --elf program trace
	equal "$(awk '$3 ~ /^(sort|compare)$/ { print $1, $3 }' out | xargs)" \
		'9.000 sort >0.000 compare >1.000 compare'
	exits 0 ipt report --json "${clock[@]}" --elf program trace
	equal "$(times_in untraced_ns)" sort:8
}

test_percentiles_of_calls_without_an_end_are_lower_bounds() {
	assemble program <<<'function _start; syscall; goes_on: syscall; end _start'
	timed_trace pge:_start pgd ovf psb tsc:1000000 tma:0 psbend pge:_start pgd ovf \
		psb tsc:1000000 tma:0 psbend pge:_start pgd mtc:{1..5} pge:goes_on pgd
	exits 1 ipt report --json "${clock[@]}" --elf program trace
	equal "$(jq -c '.functions[] | [.calls, .p50_ns, .p99_ns]' out)" '[3,0,5000]'
}

# In a snapshot, the thread was switched in long before the oldest byte.
test_time_before_the_oldest_trace_is_charged_to_no_function() {
	assemble program <<<'function _start; spins: jz spins; syscall; end _start'
	begin_capture
	switch_in 1000 psb tsc:900000000 mode:64 fup:spins psbend tnt:TTN pgd
	end_capture
	exits 0 ipt report --json capture
	equal "$(jq -c '.functions[] | [.instructions, .self_ns]' out)" '[4,0]'
}

test_gdb_says_when_it_cannot_start_in_the_thread_that_crashed() {
	local crashed

	assemble program <<<'function _start; nop; syscall; end _start'
	for crashed in 8 9; do
		rm -rf capture
		begin_capture
		printf '{"type":"signal","tsc":"0x2000","pid":7,"tid":%d,"signal":11,"code":1,"address":"0x0"}\n' \
			"$crashed" >>capture/mappings.jsonl
		tid=8 switch_in 1000 psb tsc:1000 psbend mode:64 pge:_start pgd
		end_capture
		exits 0 ipt gdb capture -- -batch
		equal "$(grep -c 'gdb starts in a thread that has not crashed' err)" $((crashed != 8))
	done
}

test_new_thread_with_an_old_id_does_not_go_on_in_the_calls_of_the_dead_one() {
	assemble program <<-'EOF'
		function _start; nop; cloned: call work; end _start
		function work; syscall; end work
	EOF
	begin_capture
	printf '{"type":"name","tsc":"%#x","pid":7,"tid":8,"name":"worker","parent":7}\n' 500 5000 \
		>>capture/mappings.jsonl
	tid=8 switch_in 1000 psb tsc:1000 psbend mode:64 pge:cloned pgd
	tid=8 switch_in 9000 psb tsc:9000 psbend mode:64 pge:cloned pgd
	end_capture
	exits 0 ipt calls capture
	equal "$(grep -v '^\[thread' out | xargs)" '>0.000 us work >0.000 us work'
}

# absences_in EDIT: how often thread 7 has run unseen, once jq has made this edit to the description.
absences_in() {
	jq ".settings.switch_counts = true | $1" whole.json >capture/capture.json
	exits 0 ipt calls capture
	grep -c 'ran on another CPU' out || true
}

test_switch_count_that_skips_is_a_run_on_a_cpu_that_is_left_out_or_overwritten() {
	local count

	assemble program <<<'function _start; nop; again: syscall; jmp again; end _start'
	begin_capture
	for count in 65534 65535 65535 65536 65538; do
		switch_count=$((count & 0xffff)) switch_in "$count" psb "tsc:$count" psbend mode:64 pge:again pgd
	done
	end_capture
	cp capture/capture.json whole.json
	equal "$(absences_in '.cpu.online = 2') $(absences_in '.streams[0].overwritten = 4096')" '1 1'
	equal "$(absences_in '.cpu.online = 1')" 0
}

# The piece of a thread ends only at the next branch on its CPU, which is after the sleep.
test_thread_of_a_perf_data_file_is_switched_out_when_perf_says() {
	assemble program <<<'function _start; syscall; wakes: syscall; end _start'
	raw_packets program psb tsc:1000 psbend mode:64 pge:_start pgd \
		psb tsc:9000 psbend mode:64 pge:wakes pgd >trace
	{
		config=0x402 perf_begin && perf_exec 10 program && perf_switch_out 3000 &&
			perf_switch 8000 7 && perf_trace 0
	} >data
	exits 0 ipt report --json data
	equal "$(times_in switched_out_ns) $(times_in kernel_ns)" '_start:5 _start:3'
}

exec_and_switch_out() {
	perf_exec 2000 second && perf_switch_out 3000 && perf_switch 3100 8 && perf_switch 8000 7
}

test_exec_in_a_perf_data_file_ends_the_stack_if_the_thread_is_switched_out_at_once() {
	assemble program <<<'function _start; call execve; end _start; function execve; syscall; end execve'
	assemble second <<<'function _start; call main; end _start; function main; syscall; end main'
	raw_packets program psb tsc:1000 psbend mode:64 pge:_start pgd \
		psb tsc:9000 psbend mode:64 pge:_start pgd >trace
	{ perf_begin && perf_exec 10 program && exec_and_switch_out && perf_trace 0; } >data
	exits 0 ipt calls --no-durations data
	equal "$(grep -v '^\[' out | tr '\n' ,)" '_start,  execve,_start,  main,'
}

# switch_on CPU TIME [MISC]: thread 7 is switched in, or out with 0x2000.
switch_on() {
	words $((7 << 32 | 7)) "$2" "$1" | perf_record 14 "${3-0}"
}

test_exec_in_a_perf_data_file_comes_once_if_the_program_starts_on_another_cpu() {
	assemble program <<<'function _start; syscall; end _start'
	assemble second <<-'EOF'
		function _start; call main; end _start
		function main; syscall; wakes: call leaf; end main
		function leaf; syscall; end leaf
	EOF
	{
		perf_begin && perf_exec 10 program && perf_exec 2000 second
		switch_on 0 3000 0x2000 && switch_on 1 4000 && switch_on 1 6000 0x2000 && switch_on 0 8000
		raw_packets second psb tsc:1000 psbend mode:64 pge:_start pgd \
			psb tsc:9000 psbend mode:64 pge:wakes pgd >trace
		perf_trace 0
		raw_packets second psb tsc:5000 psbend mode:64 pge:_start pgd >trace
		ring=1 cpu=1 perf_trace 0
	} >data
	exits 0 ipt calls --no-durations data
	equal "$(grep -v '^\[thread' out | tr '\n' ,)" '_start,_start,  main,    leaf,'
}

test_diff_takes_a_program_that_an_interrupted_kernel_starts_for_no_signal_handler() {
	local kernel=0xffffffff81000000 way

	assemble kernel -Wl,-Ttext=$kernel <<<'function _start; nop; iretq; end _start; function irq; iretq; end irq'
	assemble program <<<'function _start; jz other; nop; other: syscall; end _start'
	for way in T N; do
		raw_trace program "pge:$kernel" "fup:$kernel+1" "tip:$kernel+3" "tip:$kernel+1" tip:_start \
			"tnt:$way" pgd >"$way"
	done
	exits 1 ipt diff --elf kernel --elf program T N
	grep -q "^The branch is 'jz .* in _start" out || fail "$(<out)"
}

# The handler returns, so the fault comes a second time.
test_wild_call_is_found_though_its_signal_handler_is_interrupted() {
	local interrupt

	assemble program <<-'EOF'
		function _start; call caller; end _start
		function caller; call *%rax; end caller
		function handler; ret; end handler
		function other; ret; end other
		function restorer; mov $15, %eax; syscall; end restorer
	EOF
	for interrupt in '' 'fup:handler pgd pge:other tip:restorer pgd pge:handler' \
		'fup:handler pgd pge:handler'; do
		# shellcheck disable=SC2086 # These are several words.
		raw_trace program pge:_start tip:0x10 fup:0x10 pgd pge:handler $interrupt tip:restorer pgd \
			pge:0x10 fup:0x10 pgd >"trace${interrupt:+-interrupted}"
		exits 0 ipt crash --elf program "trace${interrupt:+-interrupted}"
		grep "^The wild branch is 'call rax' in caller" out || fail "$(<out)"
	done
	exits 0 ipt diff --elf program trace trace-interrupted
}
