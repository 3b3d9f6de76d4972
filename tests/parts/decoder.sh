# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The flow decoder and coverage, against a simulator, libipt and libipt's own cases.
seconds=45

part() {
	run_program build/tests/decoder-tests
	shell_tests flow
	shell_tests guests
	# Its own totals would be taken for those of make test.
	run_program tests/conformance/run | sed '/^[0-9]* passed/s/^/# /'
}
