# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# The random tester on the debug kernel, for IPT_STRESS_SECONDS or half an hour.
seconds=2000 kernel=debug when=soak

part() {
	export IPT_STRESS_SECONDS=${IPT_STRESS_SECONDS:-1800}
	guest --timeout $((IPT_STRESS_SECONDS + 1800)) -- c:random_calls debug:leaks_nothing,still_on
}
