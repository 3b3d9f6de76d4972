# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Times against the emulator's truth, with one instruction for each nanosecond.
seconds=25 kernel=6.12

part() {
	guest --icount -- scenes:alone
	shell_tests scenes alone
}
