# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Judges the console that tests/guest/life has left in $IPT_OUT.

console=$IPT_TOP/$IPT_OUT/console

# shows TEXT
shows() {
	grep -aqF -- "] $1" "$console" || fail "no '$1' in: $(tail -n 30 "$console")"
}

# witnessed N: tracing was on as the guest left for the Nth time, and then off.
witnessed() {
	equal "$(grep -ao 'witness: [0-9]* tracing [a-z]*' "$console" | sed -n "$((2 * $1 - 1)),+1p" | xargs)" \
		'witness: 2 tracing before witness: 0 tracing after'
}

test_suspend_leaves_one_gap_on_each_cpu() {
	shows 'ok only_by_name_suspend_leaves_one_gap'
}

# The guest cannot read the emulator's log after a suspend.
test_bytes_around_a_suspend_are_those_written() {
	equal "$(grep -aoP '# delivered: \K[0-9 ]+cpu[01]\.pt' "$console")" \
		"$(cd "${console%/*}" && cksum cpu0.pt cpu1.pt)"
}

test_suspend_keeps_a_held_task_held() {
	shows 'ok only_by_name_suspend_keeps_a_held_task'
}

test_kexec_ends_tracing_and_the_next_kernel_can_trace() {
	witnessed 1
	shows 'ok stale_error'
}

test_no_test_has_failed_on_the_console() {
	equal "$(grep -aF '] not ok ' "$console")" ''
}

test_reboot_ends_tracing() {
	witnessed 2
	shows 'reboot: Restarting system'
}

# This machine is as a user would find it, unless it can trace.
test_info_says_why_this_machine_cannot_trace() {
	local why='does not have Intel Processor Trace'

	! grep -qw intel_pt /proc/cpuinfo || skip "this CPU has Intel PT"
	! grep -qw hypervisor /proc/cpuinfo || why="this virtual machine's CPU does not offer"
	grep -qw GenuineIntel /proc/cpuinfo || why="this CPU is not Intel's"
	exits 1 ipt info
	contains err "$why"
	contains err 'scripts/vm runs commands on an emulated one'
}
