# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The commands of docs/testing.md that start other tests. They run in a clone of the latest commit,
# since a run of tests replaces the results in its checkout.

# shellcheck source=tests/host/pages.sh
. "$IPT_TOP/tests/host/pages.sh"
unset IPT_SOAK IPT_OUT

clone=$IPT_TOP/build/tests/clone
rm -rf "$clone"
git clone -q "$IPT_TOP" "$clone"

# follow_in_clone N: runs the page's Nth block of commands, which must all succeed. The user's
# kernel tree is the source of 6.12.
follow_in_clone() {
	block "$1" docs/testing.md | sed "s|~/linux|$("$IPT_TOP/scripts/get-kernel" source)|" >commands
	follow "$clone"
	equal "$(<failed)" ''
}

# A guest stands for the user's machine. It would take very long to compile, and to run the part
# "host". So the programs are built first, and that part is cut down to one of them.
test_hardware_tests_run_as_the_page_has_them() {
	make -s -C "$clone" -j"$(nproc)" tools examples test-hw-programs >/dev/null
	echo 'part() { run_program build/tests/abi_test; }' >"$clone/tests/parts/host.sh"
	exits 0 env -C "$clone" scripts/vm --timeout 3600 --append 'pti=off msr.allow_writes=off' -- \
		bash -ec "$(block 1 docs/testing.md)" </dev/null
	equal "$(grep -acE '^[0-9]+ passed, 0 failed' out)" 2
	equal "$(grep -ac '^ok ipt_caps_keeps_its_layout' out)" 1
	equal "$(grep -ac '^ok trace_through_read_equals_single_stepping' out)" 2
	# Only the second command takes a CPU offline.
	equal "$(grep -aEo '^(ok|skip) offline_cpu_leaves_a_gap' out | cut -d' ' -f1 | xargs)" 'skip ok'
}

test_newest_kernel_and_a_kernels_source_run_as_the_page_has_them() {
	follow_in_clone 2
	grep -E '^\[newest\] ok lapped_reader_sees' out
	ipt calls "$clone/build/capture" | grep opendir
}

test_random_tester_runs_for_the_time_that_the_page_gives() {
	follow_in_clone 3
	grep -E '^\[stress\] ok .*random_calls.* \((18|19|2[0-9])[0-9]\.[0-9] s\)' out
}
