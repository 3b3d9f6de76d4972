# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Recordings that this machine decodes and exports, with perf as the judge.
seconds=85 kernel=6.12

part() {
	local -x IPT_TEST_MODULES

	IPT_TEST_MODULES=$(scripts/build-own-module "$kernel" tests/guest/modules)
	guest -- scenes:together stacks changing-code
	shell_tests scenes together
	shell_tests stacks
	shell_tests changing-code
}
