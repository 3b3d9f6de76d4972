# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The exhaustive check must find the faults that are put into a copy of the code that it runs.

# finds FILE OLD NEW SEARCH VIOLATION: with NEW in place of the first OLD, the test SEARCH reports it.
finds() {
	local source subject objects=()

	source=$(<"$IPT_TOP/$1")
	[[ $source == *"$2"* ]] || fail "$1 no longer has '$2'"
	echo "${source/"$2"/"$3"}" >mutant.c
	for subject in tests/check tests/host/exhaustive_test topa/{config,ring,table} \
		driver/ring/{events,reader,writer}; do
		[ "$subject.c" = "$1" ] || objects+=("$IPT_TOP/build/obj/sanitized/$subject.o")
	done
	cc -fsanitize=address,undefined -include "$IPT_TOP/tests/host/kernel.h" -I"$IPT_TOP/${1%/*}" \
		-o mutant mutant.c "${objects[@]}"
	IPT_AWAITED_VIOLATION=$5 exits 1 ./mutant "$4"
	grep 'violated at' out >found
	contains found "$5"
}

in_ring() {
	finds topa/ring.c "$1" "$2" of_a_stream "$3"
}

in_writer() {
	finds driver/ring/writer.c "$@"
}

test_exhaustive_check_finds_a_guard_that_is_a_region_too_far() {
	in_ring 'return region_start(ring, tail + ' \
		'return topa_region_size(&ring->chain) + region_start(ring, tail + ' \
		'an unread byte is overwritten'
}

test_exhaustive_check_finds_a_guard_that_leaves_no_room_for_an_ovf() {
	in_ring '(&ring->chain) - ring->alignment);' '(&ring->chain) - TOPA_OVF_SIZE);' 'the driver overwrites an unread byte'
}

test_exhaustive_check_finds_an_ovf_that_ends_unaligned() {
	in_ring 'aligned(ring, ring->head + TOPA_OVF_SIZE)' 'ring->head + TOPA_OVF_SIZE' 'an OVF ends unaligned'
}

test_exhaustive_check_finds_a_stop_that_is_not_reported() {
	in_ring 'return TOPA_END_GUARD;' 'return TOPA_END_DISABLED;' 'a loss goes unreported'
}

test_exhaustive_check_finds_a_reserve_without_an_interrupt() {
	in_ring 'reserve, TOPA_INT);' 'reserve, 0);' 'no PMI comes before the STOP'
}

test_exhaustive_check_finds_a_writer_that_ignores_an_overrun() {
	in_writer 'open_gap(w, IPT_GAP_OVERRUN, w->enable_tsc)' 0 of_a_stream 'a loss goes unreported'
}

test_exhaustive_check_finds_a_writer_that_ignores_a_vmxon() {
	in_writer 'if (!was_on)' 'if (0)' beside_vmx 'a loss goes unreported'
}

test_exhaustive_check_finds_a_writer_that_enables_in_vmx_operation() {
	in_writer '!w->holding && ipt_msr_is_blocked(&w->unit->now)' 0 beside_vmx \
		'a write to IA32_RTIT_CTL faults'
}

test_exhaustive_check_finds_a_writer_that_stops_inside_an_open_gap() {
	in_writer $'if (w->gap_cause)\n\t\tclose_gap(w);' '' of_a_stream 'a loss goes unreported'
}

test_exhaustive_check_finds_a_writer_that_resumes_without_a_psb() {
	in_writer $'w->needs_psb = true;\n\tw->gap_needs_unit' 'w->gap_needs_unit' of_a_stream \
		'trace resumes without a PSB'
}

test_exhaustive_check_finds_a_writer_that_ignores_the_readers_tail() {
	in_writer 'ipt_checked_tail(&w->reader->tail, w->tail, w->ring.head)' 'w->tail' of_a_stream \
		'output stays off with empty rings'
}

test_exhaustive_check_finds_a_writer_that_asks_for_no_hold() {
	in_writer 'return IPT_ACTION_HOLD;' 'return 0;' of_a_lossless 'a loss goes unreported'
}

test_exhaustive_check_finds_a_writer_that_hides_a_full_reserve() {
	in_writer 'open_gap(w, w->hold_cause, rdtsc())' 0 event_ring 'a loss goes unreported'
}

test_exhaustive_check_finds_a_writer_that_leaves_a_held_task_asleep() {
	in_writer 'IPT_ACTION_WAKE | UPDATE_AGAIN' UPDATE_AGAIN of_a_lossless \
		'a pause, its end or a stop wakes nobody'
}

test_exhaustive_check_finds_a_writer_that_waits_for_the_task_that_it_holds() {
	in_writer '!w->unit && !w->holding && (' '!w->unit && (' event_ring \
		'a task stays held with empty rings'
}

test_exhaustive_check_finds_a_writer_that_keeps_no_room_for_its_last_events() {
	in_writer 'CLOSING_EVENTS 2' 'CLOSING_EVENTS 1' event_ring 'the driver warns'
}

test_exhaustive_check_finds_a_snapshot_that_does_not_publish_what_it_overwrites() {
	in_writer 'WRITE_ONCE(w->status->oldest, tail);' '' of_a_snapshot 'an unread byte is overwritten'
}

test_exhaustive_check_finds_a_next_run_without_a_psb() {
	in_writer $'-ESHUTDOWN;\n\tw->needs_psb = true;' '-ESHUTDOWN;' of_a_stream 'trace resumes without a PSB'
}

test_exhaustive_check_finds_a_next_run_that_forgets_a_closed_gap() {
	in_writer 'if (w->status->run_gaps)' 'if (w->gap_cause)' of_a_stream 'a run with a gap passes for whole'
}
