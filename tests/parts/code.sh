# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Recordings of programs whose code moves, changes or hides.
seconds=60 kernel=6.12

part() {
	guest --append pti=off -- code
	! soaking || kernel=5.10 guest -- code
}
