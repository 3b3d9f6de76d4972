# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Swaps in the module as it is built for kernels that do not export task_work_add().

test_module_that_holds_by_signal_says_so() {
	rmmod ipt
	insmod "$IPT_SIGNAL_MODULE"
	# The nodes are new, and the tests that follow need them as tests/guest/run left them.
	chgrp 990 /dev/ipt*
	chmod 660 /dev/ipt*
	exits 0 ipt info
	contains out 'with SIGSTOP and SIGCONT'
}
