# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# make test-hw, in a guest that stands for a user's machine: it keeps no log of
# the trace, and its kernel refuses to write the emulator's registers.
seconds=800 kernel=6.12 when=soak

part() {
	local -x IPT_SIGNAL_MODULE

	unset IPT_SOAK
	# First with the module as it is, and then as it is built for most other kernels.
	for IPT_SIGNAL_MODULE in '' "$(scripts/build-module 6.12 IPT_HOLD=signal)"; do
		rm -f build/ipt-report.txt
		boot --timeout 3600 --append "pti=off msr.allow_writes=off" -- tests/guest/hw
		shell_tests report
	done
}
