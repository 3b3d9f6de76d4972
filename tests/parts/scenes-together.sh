# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Recordings that this machine decodes and exports, with perf as the judge.
seconds=80 kernel=6.12

part() {
	guest -- scenes:together stacks
	shell_tests scenes together
	shell_tests stacks
}
