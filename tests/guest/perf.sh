# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Linux's own driver and perf as judges of the emulator.

# judge MODE [OPTION]...: perf must find 1,234 calls, and no error in user code.
judge() {
	local mode=$1 program threads=()
	shift

	[ $# = 0 ] || needs ip_filtering
	program=$(command -v marker)
	# Without MTCs, the loader's first instructions bear the time of the exec, which is before
	# that of its mapping. By thread, perf does not order the two by time.
	cpu_has mtc || threads=(--per-thread)
	perf record -q -N -B --no-bpf-event "${threads[@]}" -m ,16M -e "intel_pt//$mode" "$@" -- "$program" 1234
	perf script -i perf.data --itrace=ce -F ip,sym,addr >flow 2>/dev/null
	equal "$(grep -c '=> .* marker$' flow)" 1234
	if [ "$mode" = u ]; then
		equal "$(grep -c 'trace error' flow)" 0
	else
		# The kernel patches its code, which perf then cannot follow.
		equal "$(grep 'trace error' flow | grep -v ' ip 0xffff' || true)" ''
		contains flow ' ffff'
	fi
	# With the filter, nothing is left of the dynamic loader.
	[ $# = 0 ] || equal "$(grep -c "^ *7f.*=> *7f" flow)" 0
}

test_perf_traces_user_mode() {
	judge u
}

test_perf_traces_user_mode_through_a_filter() {
	judge u --filter "filter * @ $(command -v marker)"
}

test_calls_of_a_recording_by_perf_have_a_warning_if_it_lacks_a_cpu() {
	perf record -q -N -B --no-bpf-event -e intel_pt//u -C 1 -- taskset -c 1 marker 12
	ipt calls perf.data >out 2>err || true
	contains err 'perf.data has only some CPUs'
	perf record -q -N -B --no-bpf-event -e intel_pt//u -- taskset -c 1 marker 12
	ipt calls perf.data >out 2>err || true
	equal "$(calls_of marker) $(grep -c 'only some CPUs' err)" '12 0'
}

test_recording_by_perf_has_a_warning_if_it_could_be_paused() {
	mkfifo control
	perf record -q -N -B --no-bpf-event -e intel_pt//u --control fifo:control -- marker 12
	ipt calls perf.data >out 2>err || true
	contains err 'recorded with --control'
}

test_perf_traces_both_modes() {
	judge uk
}

test_perf_traces_both_modes_through_a_filter() {
	judge uk --filter "filter * @ $(command -v marker), filter __x64_sys_exit_group"
}
