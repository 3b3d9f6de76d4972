# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Scarce memory, unload, suspend, kexec and reboot.
seconds=45 kernel=6.1

live_through() {
	rm -rf "$IPT_OUT"
	IPT_TEST_MODULES=$(scripts/build-own-module "$kernel" tests/guest/modules) \
		boot --nodes 2 --log "$IPT_OUT" --console "$IPT_OUT/console" --ends-by reboot \
		--fault register-loss --append "printk.devkmsg=on no_console_suspend" -- tests/guest/life
	shell_tests life
}

part() {
	live_through
	! soaking || kernel=6.12 live_through
}
