# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Each of the emulator's faults, against its log of what it wrote.
seconds=15 kernel=6.12

part() {
	guest -- c:under_every_fault,every_register_access
}
