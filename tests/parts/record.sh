# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The ipt command and perf. This also stands for machines without page-table
# isolation, which makes the emulator slow; make soak has both.
seconds=115 kernel=6.12

part() {
	guest --append pti=off -- c:its_twin,privilege_and_cr3 perf record filter-names
	shell_tests recorded through_cat
	! soaking || guest -- perf record
}
