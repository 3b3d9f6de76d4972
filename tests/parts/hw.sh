# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# make test-hw, in a guest that stands for a user's machine: it keeps no log of
# the trace, and its kernel refuses to write the emulator's registers.
seconds=400 kernel=6.12 when=soak

part() {
	rm -f build/ipt-report.txt
	unset IPT_SOAK
	boot --timeout 3600 --append "pti=off msr.allow_writes=off" -- tests/guest/hw
	shell_tests report
}
