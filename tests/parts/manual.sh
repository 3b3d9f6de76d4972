# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The commands of the reference pages, and make load.
seconds=600 kernel=6.12 when=soak

part() {
	shell_tests manual
}
