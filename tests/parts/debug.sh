# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# KASAN, lockdep and kmemleak, which make a guest ten times slower. The random
# tester makes every call; the sample adds the ways in that it does not have.
seconds=165 kernel=debug

part() {
	local sample=splice,lossless_target,lapped_reader_sees,libipt_resumes,perf_and_we
	sample+=,offline_cpu_leaves,user_gets,sideband_,random_calls
	local shortage=c:each_allocation,cannot_be_followed
	local -x IPT_SIGNAL_MODULE

	IPT_SIGNAL_MODULE=$(scripts/build-module debug IPT_HOLD=signal)
	if soaking; then
		guest --append pti=off -- c "$shortage" record:cat,descendant,rearmed,two_recordings \
			signal c:lossless,random_calls record:lossless_recording_has debug
		shell_tests recorded
	else
		# Reports then lack the stack of the allocation, and kmemleak has less to scan.
		guest --in-turn --append "pti=off stack_depot_disable=on" -- \
			"c:$sample" "$shortage" signal c:lossless_target,random_calls debug
	fi
}
