# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Captures, code and names, the clock and the parsers, without a guest.
seconds=55

part() {
	run_program build/tests/reading-tests
	shell_tests captures
	shell_tests perf_data
	shell_tests interrupted
	shell_tests logs
	shell_tests released
	shell_tests names
	shell_tests shortage
	shell_tests filters
	run_program build/tests/filters/range-tests
	shell_tests fuzz
}
