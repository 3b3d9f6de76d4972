# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The guides' commands, and perf and gdb from another project's folder.
seconds=250 kernel=6.12 when=soak

part() {
	shell_tests guides
}
