# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# topa/ in a kernel of its own.
seconds=1

part() {
	shell_tests bare-metal
}
