# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Every guest test in C, and then the module that holds tasks by signal.
seconds=70 kernel=6.12

part() {
	! soaking || export IPT_STRESS_SECONDS=120
	IPT_SIGNAL_MODULE=$(scripts/build-module 6.12 IPT_HOLD=signal) \
		guest -- c signal c:lossless,random_calls record:lossless_recording_has
	shell_tests recorded through_read through_mmap
}
