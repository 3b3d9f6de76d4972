# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What ipt report and ipt diff make of faults, interrupts and task switches, in made-up traces.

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
