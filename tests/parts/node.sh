# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# A real JIT compiler, which is slow under the emulator.
seconds=40 kernel=6.12 when=soak

part() {
	guest --append pti=off -- node
	shell_tests node
}
