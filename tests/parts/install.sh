# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# What make install and make deb lay out.
seconds=24

part() {
	shell_tests install
}
