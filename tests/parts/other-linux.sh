# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# make demo on a machine without dpkg and apt, from a QEMU tarball and a kernel's source.
seconds=900 when=soak

part() {
	shell_tests other-linux
}
