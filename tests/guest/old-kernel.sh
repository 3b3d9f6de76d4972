# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What the module cannot do on Linux 5.10.

test_crash_recorder_is_refused_by_name() {
	rmmod ipt
	exits 1 insmod "$IPT_MODULE" recorder_kib=256
	dmesg >log
	contains log 'not loading: recorder_kib needs base64_encode(), which came with Linux 6.0'
}
