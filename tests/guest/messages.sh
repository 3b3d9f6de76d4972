# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Why tracing cannot work, where the CPU is not to blame.

# info_after COMMAND: runs ipt info with mounts of its own, as COMMAND leaves them.
info_after() {
	exits 1 /run/vm/busybox unshare --mount sh -ec "$1; exec ipt info"
}

test_each_reason_for_a_missing_device_has_its_own_next_step() {
	info_after 'mount -t tmpfs none /dev'
	contains err 'ipt.ko is loaded, but this /dev does not show /dev/ipt'
	/run/vm/busybox rmmod ipt
	trap '/run/vm/busybox insmod "$IPT_MODULE"' EXIT
	info_after true
	contains err 'ipt.ko is not loaded; run make load'
	# The real switches cannot be turned back.
	for setting in 'Y >/sys/module/module/parameters/sig_enforce' \
		'none [integrity] confidentiality >/sys/kernel/security/lockdown'; do
		info_after "mount -t tmpfs none $(dirname "${setting#*>}"); echo $setting"
		contains err 'only signed modules (Secure Boot); make load signs it'
	done
}
