# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Every guest test, and then the module that holds tasks by signal.
seconds=450 kernel=6.12

part() {
	IPT_SIGNAL_MODULE=$(scripts/build-module 6.12 IPT_HOLD=signal) \
		guest -- c perf record signal c:lossless record:lossless_recording_has
	shell_tests recorded
}
