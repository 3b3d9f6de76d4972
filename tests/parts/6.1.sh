# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# Debian 12's own kernel. A sample meets each thing that
# the driver asks of the kernel, and make soak repeats all of 6.12's tests.
seconds=30 kernel=6.1 last_suites=()

part() {
	local sample=mappings_are,splice,first_read,lapped_reader_sees,snapshot_ends,each_run
	sample+=,lossless_target,lossless_hold,user_traces,user_gets,lost_task,its_twin
	sample+=,perf_and_we,nmi_that,offline_cpu_leaves,suspends_the,memory_cgroup,sideband_,random_calls

	if soaking; then
		guest -- c perf record "${last_suites[@]}"
		shell_tests recorded
	else
		guest -- "c:$sample" record:descendant "${last_suites[@]}"
	fi
}
