# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The report that make test-hw has written in a guest.

report=$IPT_TOP/build/ipt-report.txt

test_report_has_the_machine_and_the_results() {
	contains "$report" 'Linux 6.12'
	contains "$report" GenuineIntel
	contains "$report" 'family 6, model 94'
	contains "$report" 'topa_output:1'
	contains "$report" 'ipt: loading out-of-tree module'
	contains "$report" 'ok trace_through_read_equals_single_stepping'
	contains "$report" 'skip offline_cpu_leaves_a_gap'
	grep -Eq '^[0-9]+ passed, 0 failed, [0-9]+ skipped$' "$report"
}

test_report_names_no_host_path_or_kernel_address() {
	equal "$(grep -cE "private-host|$IPT_TOP|/run/home|ffff[0-9a-f]{12}" "$report")" 0
}
