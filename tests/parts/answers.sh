# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# ipt report, crash, diff and gdb, the exports and --slower-than, each beside its judge.
seconds=95 kernel=6.12
part() {
	guest --icount --append pti=off -- answers:alone
	shell_tests slow
	guest --append pti=off -- answers:together
	shell_tests answers
	shell_tests exports
}
