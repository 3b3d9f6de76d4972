# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# What needs no guest.
seconds=22

part() {
	local program

	for program in build/tests/*_test; do
		run_program "$program"
	done
	shell_tests runners
	shell_tests layers
	shell_tests tools
	shell_tests packets
	shell_tests mutants
}
