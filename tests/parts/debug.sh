# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# KASAN, lockdep and kmemleak. This one also stands for machines without page-table isolation.
seconds=500 kernel=debug

part() {
	if soaking; then
		guest --append pti=off -- c record:cat,descendant,rearmed,two_recordings debug
	else
		guest --append pti=off -- c:-chained_tables,-unit_,-fork_server,-more_memory \
			record:cat,descendant debug
	fi
	shell_tests recorded
}
