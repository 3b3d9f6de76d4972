# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The oldest kernel that the module supports.
seconds=150 kernel=6.1

part() {
	if soaking; then
		guest -- c perf record
	else
		guest -- c perf:user_mode_through record:cat,descendant,lossless_recording_has,on_a_signal
	fi
	shell_tests recorded
}
