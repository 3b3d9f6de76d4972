# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What only the debug kernel can show. This suite comes last.

test_kunit_suites_pass() {
	insmod "$IPT_TOP/build/module-debug/ipt_kunit.ko"
	rmmod ipt_kunit
	dmesg | grep -E '(not )?ok [0-9]+ ' >results
	equal "$(grep 'not ok' results || true)" ''
	equal "$(grep -cE '\] ok [0-9]+ ' results)" "$(cat "$IPT_TOP"/kunit/*.c | grep -c '^kunit_test_suite(')"
}

# lockdep switches itself off at its first complaint, or when a table fills.
test_lockdep_is_still_on() {
	grep -Eq '^ *debug_locks: +1$' /proc/lockdep_stats
}

test_unloading_leaks_nothing() {
	rmmod ipt
	# kmemleak reports an object once it is five seconds old and seen twice.
	echo scan >/sys/kernel/debug/kmemleak
	sleep 5
	echo scan >/sys/kernel/debug/kmemleak
	equal "$(cat /sys/kernel/debug/kmemleak)" ''
}
