# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# scripts/vm itself.
seconds=70 kernel=6.1

part() {
	shell_tests vm
}
