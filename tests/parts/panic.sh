# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# An oops and a panic with the recorder on.
seconds=30 kernel=6.12

# crash TESTS [OPTION]... -- COMMAND...
crash() {
	rm -rf "$IPT_OUT"
	IPT_TEST_MODULES=$(scripts/build-own-module "$kernel" tests/guest/modules) \
		boot --log "$IPT_OUT" --console "$IPT_OUT/console" --ends-by panic "${@:2}"
	shell_tests panic "$1"
}

part() {
	local kdump=crashkernel=256M

	crash log_ -- tests/guest/panic
	crash vmxon_ --cpu broadwell -- tests/guest/panic vmx
	soaking || return 0
	kernel=6.1 crash log_ -- tests/guest/panic
	crash kdump_comes_first --append "$kdump" -- tests/guest/panic kdump
	crash kdump_comes_last --append "$kdump crash_kexec_post_notifiers" -- tests/guest/panic kdump
}
