# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The commands of docs/testing.md that start other tests.
seconds=1500 kernel=6.12 when=soak

part() {
	shell_tests testing
}
