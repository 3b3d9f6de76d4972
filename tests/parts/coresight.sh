# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Arm's CoreSight trace, beside trc_pkt_lister and perf.
seconds=20

part() {
	shell_tests coresight
}
