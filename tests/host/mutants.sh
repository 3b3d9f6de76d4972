# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The exhaustive check must find the faults that are put into a copy of topa/ring.c.

# finds OLD NEW VIOLATION
finds() {
	local source objects=$IPT_TOP/build/obj/sanitized

	source=$(<"$IPT_TOP/topa/ring.c")
	[[ $source == *"$1"* ]] || fail "topa/ring.c no longer has '$1'"
	echo "${source/"$1"/"$2"}" >ring.c
	cc -fsanitize=address,undefined -I"$IPT_TOP/topa" -o mutant ring.c \
		"$objects"/{tests/check,tests/host/exhaustive_test,topa/table}.o
	exits 1 ./mutant of_a_stream
	grep 'violated at' out >found
	contains found "$3"
}

test_exhaustive_check_finds_a_guard_that_is_a_region_too_far() {
	finds 'return region_start(ring, tail + ' \
		'return topa_region_size(&ring->chain) + region_start(ring, tail + ' \
		'an unread byte is overwritten'
}

test_exhaustive_check_finds_a_guard_that_leaves_no_room_for_an_ovf() {
	finds '(&ring->chain) - TOPA_OVF_SIZE);' '(&ring->chain));' 'the driver overwrites an unread byte'
}

test_exhaustive_check_finds_a_stop_that_is_not_reported() {
	finds 'return TOPA_END_GUARD;' 'return TOPA_END_DISABLED;' 'a loss goes unreported'
}

test_exhaustive_check_finds_a_reserve_without_an_interrupt() {
	finds 'reserve, TOPA_INT);' 'reserve, 0);' 'no PMI comes before the STOP'
}
