# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The panic recorder, short of a crash. The module must not be loaded.

box() {
	/run/vm/busybox "$@"
}

test_recorder_keeps_other_sessions_out_until_it_is_unloaded() {
	box insmod "$IPT_MODULE" recorder_kib=256
	exits 1 box cat /dev/ipt0
	box rmmod ipt
	contains err busy
}

test_bad_recorder_parameters_are_named() {
	exits 22 box insmod "$IPT_MODULE" recorder_kib=5
	exits 22 box insmod "$IPT_MODULE" recorder_kib=64 recorder_log_kib=0
	box dmesg >log
	contains log 'not loading: recorder_kib=5 fails on CPU 0 with error -22: ring_size'
	contains log 'not loading: recorder_log_kib must be from 8'
}
