// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on several threads that may hand fibres or goroutines to each other. */
#include "made_flow.h"

TEST(goroutine_is_found_although_its_new_thread_is_read_first)
{
	current = 1;
	now = 500;
	enable(AT(SCHEDULE, 0));
	resume_in_b(0x10);
	probe();
	current = 0;
	now = 100;
	park_new_goroutine(1);
	CHECK_STR(depths(), "2");
}

/*
 * Thread 1 is read first, and parks a goroutine at tick 1,000,000. Long before that, thread 0
 * resumes one at the same address: its own at @own_depth, or for 0 one that is older than the trace.
 * Its clock next moves on to @next_tick.
 */
static const char *resume_before_another_parks(int own_depth, uint64_t next_tick)
{
	start_afresh();
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	current = 0;
	now = 100;
	if (own_depth)
		park_new_goroutine(own_depth);
	else
		enable(AT(SCHEDULE, 0));
	resume_in_b(0x10);
	now = next_tick;
	probe();
	return depths();
}

TEST(thread_does_not_resume_a_goroutine_that_is_only_parked_later)
{
	static const char *const expected[] = { "?", "2", "3" };

	for (int own_depth = 0; own_depth < 3; own_depth++) {
		context("own depth %d", own_depth);
		CHECK_STR(resume_before_another_parks(own_depth, 500), expected[own_depth]);
		CHECK_EQ(first_call(PROBE)->start_tsc, 500);
		CHECK_EQ(first_call(PROBE)->end_tsc, 501);
	}
}

TEST(goroutine_that_is_parked_later_leaves_a_doubt_if_the_clock_may_lag)
{
	CHECK_STR(resume_before_another_parks(0, 2000000), "?");
	CHECK_STR(resume_before_another_parks(2, 2000000), "?");
	/* Of two that are alike, the one that surely waits is taken. */
	CHECK_STR(resume_before_another_parks(1, 2000000), "2");
}

/* Thread 0's own clock is at tick 102 as it resumes, and is next seen at 2,000,000. */
TEST(guess_at_a_goroutine_that_is_parked_later_does_not_move_the_clock)
{
	for (int has_fine_time = 0; has_fine_time < 2; has_fine_time++) {
		context("fine time %d", has_fine_time);
		source.has_fine_time = has_fine_time;
		start_afresh();
		current = 1;
		now = 1000000;
		park_new_goroutine(1);
		current = 0;
		now = 100;
		enable(AT(SCHEDULE, 0));
		resume_in_b(0x10);
		now = 102;
		call(PROBE, 0x800);
		now = 2000000;
		ret(B, 0x800);
		CHECK_STR(depths(), "?");
		CHECK_EQ(first_call(PROBE)->start_tsc, 102);
		CHECK_EQ(first_call(PROBE)->end_tsc, 2000000);
		CHECK(first_call(B)->marks & IPTFLOW_MARK_UNFINISHED);
		CHECK(first_call(B)->end_tsc >= first_call(B)->start_tsc);
		CHECK(first_call(B)->stack != first_call(PROBE)->stack);
	}
}

/* What follows this comes too late in the input for the current thread to wait for it. */
static void run_far_ahead(void)
{
	for (int n = 0; n < 150000; n++)
		call_leaf(C, 0x20);
}

/* Thread 0's clock never moves on, so it may be much later than it seems. */
TEST(fibre_that_is_parked_later_leaves_a_doubt_if_no_time_follows)
{
	current = 1;
	now = 1000000;
	enable(AT(HANDLER, 0));
	call(A, 0x10);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(B, 0);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(MAIN, 0));
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(C, 0x10);
	now = 100;
	probe();
	CHECK_STR(depths(), "?");
}

/* Starts a goroutine that waits at @offset of b(), inside c() and a(). */
static void park_new_goroutine_under_c(uint64_t offset)
{
	call(GOGO, 0x10);
	jump(A, 0);
	call(C, 0x10);
	call(B, 0x10);
	park(offset);
}

/*
 * Thread 1 parks two goroutines at one address. Much later it resumes the first, and parks it at
 * @offset. Thread 0 is only read after all that, although it runs in between.
 */
static void resume_one_of_two_too_early(uint64_t offset)
{
	start_afresh();
	current = 1;
	now = 1;
	park_new_goroutine(1);
	park_new_goroutine_under_c(0x10);
	now = 900000;
	resume_in_b(0x10);
	ret(A, 0x10);
	call(B, 0x10);
	park(offset);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
}

TEST(goroutine_that_a_later_run_has_taken_may_have_waited_before)
{
	for (uint64_t offset = 0x10; offset <= 0x20; offset += 0x10) {
		context("parked again at %#x", (int)offset);
		resume_one_of_two_too_early(offset);
		resume_in_b(0x10);
		probe();
		CHECK_STR(depths(), "?");
	}
}

/* Thread 0 may have run a goroutine that is older than the trace, so thread 1's may still wait. */
static const char *resume_again_after_a_guess(int calls_between)
{
	start_afresh();
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
	resume_in_b(0x10);
	now = 2000000;
	probe();
	for (int n = 0; n < calls_between; n++) {
		branch(IPTFLOW_CALL, 0x30 - 5, AT(FUNCTIONS, 16 * n));
		ret(B, 0x30);
	}
	park(0x20);
	park_new_goroutine(3);
	now = 3000000;
	resume_in_b(0x10);
	probe();
	return depths();
}

TEST(goroutine_that_was_replaced_after_a_guess_may_still_wait)
{
	CHECK_STR(resume_again_after_a_guess(0), "? ?");
	/* So many different addresses make the table of sites start afresh. */
	CHECK_STR(resume_again_after_a_guess(270000), "? ?");
}

/* The second probe's own frame fits, but so does the fibre that thread 1 has left. */
TEST(fibre_that_was_replaced_after_a_guess_puts_an_own_frame_in_doubt)
{
	current = 1;
	now = 1000000;
	enable(AT(HANDLER, 0));
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(A, 0);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	ret(C, 0x10);
	now = 2000000;
	probe();
	call(SWAP, 0x20);
	ret(B, 0);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
	CHECK_STR(depths(), "? ?");
}

/* Thread 1 leaves a fibre inside c(), and takes it again only after thread 0 has switched there. */
TEST(fibre_that_a_later_run_has_taken_puts_an_own_frame_in_doubt)
{
	current = 1;
	enable(AT(HANDLER, 0));
	call(SWAP, 0x10);
	ret(B, 0);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(HANDLER, 0x10);
	now = 900000;
	call(SWAP, 0x10);
	ret(C, 0x10);
	run_far_ahead();
	current = 0;
	now = 100000;
	enable(AT(MAIN, 0));
	call(A, 0x10);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
	CHECK_STR(depths(), "?");
}

/* Thread 1 took its goroutine before thread 0's was seen to wait, so either may be the one left. */
TEST(goroutine_that_is_parked_before_a_run_that_was_read_earlier_may_be_gone)
{
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	resume_in_b(0x10);
	run_far_ahead();
	current = 0;
	now = 100;
	park_new_goroutine(2);
	now = 2000000;
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(another_program_that_is_read_too_early_leaves_no_doubt)
{
	current = 2;
	now = 1000000;
	park_new_goroutine(2);
	resume_in_b(0x10);
	run_far_ahead();
	current = 0;
	now = 100;
	park_new_goroutine(1);
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "2");
}

/* If thread 0's clock lags, it takes thread 1's goroutine first, and its own goes on last. */
TEST(goroutine_that_was_taken_by_a_guess_may_still_wait)
{
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	current = 0;
	now = 100;
	park_new_goroutine(2);
	resume_in_b(0x10);
	/* No later time comes in sight. */
	for (int n = 0; n < 3000; n++) {
		now = 100;
		branch(IPTFLOW_CONDITIONAL, 0x30, AT(B, 0x10));
	}
	now = 2000000;
	probe();
	park(0x20);
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "? ?");
}

/*
 * Thread 1 waits for its turn at @other_tick, and goes on to park a goroutine where thread 0
 * resumes one. The clock of thread 0 is near 100 then, and next moves on to @next_tick.
 */
static const char *resume_while_another_waits(uint64_t other_tick, uint64_t next_tick)
{
	current = 1;
	now = other_tick;
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	call(B, 0x10);
	park(0x20);
	resume_in_b(0x20);
	park(0x10);
	current = 0;
	now = 100;
	park_new_goroutine(2);
	resume_in_b(0x10);
	now = next_tick;
	probe();
	return depths();
}

TEST(thread_whose_clock_may_lag_behind_a_waiting_one_has_no_known_depth)
{
	CHECK_STR(resume_while_another_waits(500000, 2000000), "?");
	start_afresh();
	CHECK_STR(resume_while_another_waits(500000, 499000), "?");
	start_afresh();
	CHECK_STR(resume_while_another_waits(500000, 200000), "3");
}

TEST(waiting_thread_is_noticed_although_another_program_waits_too)
{
	current = 2;
	now = 400000;
	park_new_goroutine(1);
	resume_in_b(0x10);
	call_leaf(C, 0x40);
	CHECK_STR(resume_while_another_waits(500000, 2000000), "?");
}

TEST(goroutine_may_be_parked_first_if_the_clocks_are_close)
{
	CHECK_STR(resume_while_another_waits(200, 150), "?");
}

/*
 * By their clocks, thread 1 gets what thread 0 has parked, and probes at depth 3. But they are so
 * close that it may have gone first, which would give 2.
 */
TEST(order_of_threads_that_may_take_each_others_goroutines_is_a_guess)
{
	current = 1;
	now = 200;
	enable(AT(SCHEDULE, 0));
	resume_in_b(0x10);
	probe();
	park(0x10);
	current = 0;
	now = 100;
	park_new_goroutine(1);
	resume_in_b(0x10);
	call(B, 0x20);
	park(0x10);
	CHECK_STR(depths(), "?");
	CHECK_EQ(first_call(PROBE)->depth, 3);
}

/* The fibre begins in a(), which makes @depth calls of b(). The last of them is inside c(). */
static void start_fibre(int depth, uint64_t offset)
{
	ret(A, 0);
	while (depth--)
		call(B, 0x20);
	call(C, offset);
	call(SWAP, 0x10);
}

/*
 * A fibre waits inside c() at depth 2. Thread 1 is about to leave another there, as start_fibre()
 * makes it, for its scheduler. Just then thread 0 leaves a scheduler that is alike, for one of the two.
 */
static const char *cross_at_schedulers(int depth, uint64_t offset)
{
	start_afresh();
	current = 1;
	now = 100;
	enable(AT(MAIN, 0));
	call(SWAP, 0x30);
	start_fibre(1, 0x40);
	ret(MAIN, 0x30);
	call(SWAP, 0x30);
	start_fibre(depth, offset);
	now = 100010;
	call_leaf(HANDLER, 0x50);
	ret(MAIN, 0x30);
	call_leaf(HANDLER, 0x50);
	current = 0;
	now = 100000;
	enable(AT(MAIN, 0));
	call(SWAP, 0x30);
	ret(C, 0x10);
	probe();
	ret(B, 0x40);
	call_leaf(HANDLER, 0x50);
	return depths();
}

TEST(fibre_that_a_rival_is_leaving_causes_doubt_only_if_it_fits_and_differs)
{
	CHECK_STR(cross_at_schedulers(2, 0x40), "?");
	CHECK_STR(cross_at_schedulers(2, 0x60), "3");
	CHECK_EQ(first_call(C)->marks, 0);
	CHECK_STR(cross_at_schedulers(1, 0x40), "3");
	CHECK_EQ(first_call(C)->marks, IPTFLOW_MARK_UNSURE_END);
}

/*
 * Two goroutines come to wait at 0x20 of b(). One would return to 0x40 of a(), and the other to
 * 0x50. But the second was taken by a guess, so it may really return to 0x40 as well, at any depth.
 */
TEST(return_does_not_rule_out_a_goroutine_whose_frames_are_a_guess)
{
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	resume_in_b(0x10);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
	for (uint64_t offset = 0x40; offset <= 0x50; offset += 0x10) {
		call(GOGO, 0x10);
		jump(A, 0);
		call(B, offset);
		park(offset == 0x40 ? 0x20 : 0x10);
	}
	resume_in_b(0x10);
	park(0x20);
	now = 2000000;
	resume_in_b(0x20);
	ret(A, 0x40);
	probe();
	CHECK_STR(depths(), "?");
}

/*
 * Thread 2 parks two goroutines that are alike, at ticks 10 and 50,000. Thread 1 takes one while its
 * clock stands still, and parks it one call deeper. If that was the second, thread 0 takes the first.
 */
TEST(thread_whose_clock_lags_may_have_taken_the_later_of_two_goroutines)
{
	threads[2].program = 0;
	current = 2;
	park_new_goroutine(1);
	now = 50000;
	park_new_goroutine(1);
	current = 1;
	now = 20000;
	enable(AT(SCHEDULE, 0));
	resume_in_b(0x10);
	call(B, 0x20);
	park(0x10);
	stop_clock(20000);
	now = 60000;
	call_leaf(C, 0x30);
	current = 0;
	now = 20100;
	enable(AT(SCHEDULE, 0));
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "?");
}

/* Thread 0 is at tick 100. Each goroutine that it takes was parked 4,000 ticks after the last. */
TEST(stacks_do_not_move_a_clock_further_and_further)
{
	current = 1;
	for (uint64_t n = 1; n <= 3; n++) {
		now = 4000 * n;
		enable(AT(SCHEDULE, 0));
		park_new_goroutine_under_c(0x100 * n);
	}
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
	for (uint64_t n = 1; n <= 3; n++) {
		resume_in_b(0x100 * n);
		park(0x20);
	}
	probe();
	now = 20000;
	call_leaf(C, 0x30);
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK(first_call(PROBE)->start_tsc <= 100 + 4096);
}

/*
 * Each thread waits for its turn inside swapcontext(), where thread 1 is about to leave a fibre.
 * If @is_own_frame, no stack waits there yet, and thread 0 may just return to its own frame.
 */
static const char *switch_while_another_does(uint64_t next_tick, bool is_own_frame)
{
	start_afresh();
	current = 1;
	now = 500000;
	enable(AT(HANDLER, 0));
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(A, 0);
	call_leaf(B, 0x30);
	current = 0;
	now = 100;
	enable(AT(MAIN, 0));
	call(A, 0x10);
	call(C, 0x10);
	call(SWAP, 0x10);
	if (!is_own_frame) {
		ret(B, 0);
		call(SWAP, 0x10);
	}
	ret(C, 0x10);
	now = next_tick;
	probe();
	return depths();
}

TEST(thread_whose_clock_may_lag_behind_a_switch_of_fibres_has_no_known_depth)
{
	for (int is_own_frame = 0; is_own_frame < 2; is_own_frame++) {
		context("own frame %d", is_own_frame);
		CHECK_STR(switch_while_another_does(2000000, is_own_frame), "?");
		CHECK_STR(switch_while_another_does(200000, is_own_frame), "3");
	}
}

/*
 * Thread 1 goes to @offset of @function, where no stack waits. Just after that, thread 0 goes to the
 * fibre that thread 1 has left, at depth 2. Its own frame fits too, and would give 3.
 */
static const char *take_fibre_that_is_just_left(int function, uint64_t offset)
{
	start_afresh();
	current = 1;
	now = 100;
	enable(AT(HANDLER, 0));
	call(C, 0x20);
	call(SWAP, 0x10);
	ret(function, offset);
	call_leaf(A, 0x50);
	current = 0;
	now = 110;
	enable(AT(MAIN, 0));
	call(A, 0x10);
	call(C, 0x20);
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
	return depths();
}

TEST(thread_that_goes_to_an_unknown_fibre_leaves_its_own_first)
{
	CHECK_STR(take_fibre_that_is_just_left(B, 0), "2");
	CHECK_STR(take_fibre_that_is_just_left(NAMELESS, 0), "2");
	CHECK_STR(take_fibre_that_is_just_left(B, 0x40), "2");
}

TEST(order_of_two_switches_is_a_guess_without_credit)
{
	lacks_credit = true;
	CHECK_STR(take_fibre_that_is_just_left(B, 0), "?");
}

/* Each thread goes round three fibres of its own, which only their next return tells apart. */
TEST(threads_that_switch_fibres_often_keep_their_depths)
{
	static const int yields[] = { B, C };
	const int rounds = 6000;
	int probes[2] = {};

	/* The feed has to hold all items within the clocks' slack. */
	batch_size = MOST_BATCH_SIZE;
	for (current = 0; current < 2; current++) {
		enable(AT(MAIN, 0));
		call(SWAP, 0x10);
		for (int fibre = 0; fibre < 3; fibre++) {
			ret(A, 0);
			for (int depth = 0; depth < fibre; depth++)
				call(A, 0x20);
			call(yields[current], 0x100 + 16 * fibre);
			call(SWAP, 0x10);
		}
	}
	for (int round = 0; round < rounds; round++) {
		for (current = 0; current < 2; current++) {
			ret(yields[current], 0x10);
			ret(A, 0x100 + 16 * (round % 3));
			probe();
			for (int n = 0; n < 8; n++)
				call_leaf(HANDLER, 0x400);
			call(yields[current], 0x100 + 16 * (round % 3));
			call(SWAP, 0x10);
		}
	}
	follow(IPTFLOW_WHOLE_CALLS);
	for (const struct iptflow_call *one = results; one < results + result_count; one++) {
		if (one->kind >= IPTFLOW_REMARK_EVENT || one->address != AT(PROBE, 0))
			continue;
		CHECK(!(one->marks & IPTFLOW_MARK_UNKNOWN_DEPTH));
		CHECK_EQ(one->depth, probes[one->thread->id]++ % 3 + 1);
	}
	CHECK_EQ(probes[0], rounds);
	CHECK_EQ(probes[1], rounds);
}

/* Thread 1 is read too early, which puts the first probe's goroutine in doubt. It may run the second too. */
TEST(goroutine_of_unknown_depth_does_not_hide_behind_one_that_is_alike)
{
	enable(AT(SCHEDULE, 0));
	park_new_goroutine_under_c(0x10);
	park_new_goroutine_under_c(0x20);
	park_new_goroutine_under_c(0x20);
	current = 1;
	now = 1000000;
	enable(AT(SCHEDULE, 0));
	resume_in_b(0x20);
	park(0x30);
	run_far_ahead();
	current = 0;
	now = 100;
	resume_in_b(0x20);
	probe();
	park(0x10);
	now = 2000000;
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "? ?");
}

TEST(goroutine_that_is_parked_later_keeps_its_depth_when_others_are_mixed_up)
{
	park_new_goroutine(1);
	park_new_goroutine(2);
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	resume_in_b(0x10);
	ret(A, 0x10);
	probe();
	current = 0;
	now = 100;
	/* Both go on, and then wait at another address. */
	for (int n = 0; n < 2; n++) {
		resume_in_b(0x10);
		probe();
		park(0x20);
	}
	CHECK_STR(depths(), "? ? 1");
}

/*
 * Thread 0 suspends a fibre inside C, starts two others, and then lets the first go on and
 * suspend itself one call deeper. Much later, thread 1 takes it up.
 */
static void hand_fibre_over(void)
{
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	ret(A, 0);
	call(C, 0x10);
	call(SWAP, 0x10);
	for (int n = 0; n < 2; n++) {
		ret(B, 0);
		call(SWAP, 0x10);
	}
	ret(C, 0x10);
	call(C, 0x20);
	call(SWAP, 0x10);
	ret(MAIN, 0x10);
	system_call();
	current = 1;
	now = 1000000;
	enable(AT(HANDLER, 0));
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
}

TEST(thread_does_not_take_a_fibre_before_another_that_took_it_much_earlier)
{
	hand_fibre_over();
	CHECK_STR(depths(), "3");
}

TEST(fibre_that_changes_threads_without_fine_times_is_right_or_unknown)
{
	source.has_fine_time = false;
	hand_fibre_over();
	CHECK(!strcmp(depths(), "3") || !strcmp(depths(), "?"));
}

/* A thread that is not read may have run the goroutine in between. */
TEST(goroutine_has_no_known_depth_if_only_some_threads_are_read)
{
	park_new_goroutine(1);
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "2");
	source.lacks_threads = true;
	CHECK_STR(depths(), "?");
}

static void switch_by_longjmp(int function, uint64_t offset)
{
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x60);
	jump(function, offset);
}

/* Thread 0's own frame in c() fits too, and would give 4. */
TEST(longjmp_goes_to_a_fibre_that_a_thread_which_is_read_later_has_left)
{
	now = 1000000;
	enable(AT(MAIN, 0));
	call(A, 0x40);
	call(B, 0x40);
	call(C, 0x20);
	switch_by_longjmp(C, 0x10);
	probe();
	current = 1;
	now = 100;
	enable(AT(HANDLER, 0));
	call(C, 0x20);
	switch_by_longjmp(A, 0);
	call_leaf(B, 0x30);
	CHECK_STR(depths(), "2");
}

TEST(threads_that_only_unwind_by_longjmp_at_the_same_time_keep_their_depths)
{
	for (current = 0; current < 2; current++) {
		now = 100;
		enable(AT(MAIN, 0));
		if (current)
			call(A, 0x40);
		call(C, 0x20);
		for (int n = 0; n < 3; n++) {
			call_leaf(SETJMP, 0x10);
			call(B, 0x30);
			call(LONGJMP, 0x60);
			jump(C, 0x10);
			probe();
		}
	}
	follow(IPTFLOW_WHOLE_CALLS);
	for (const struct iptflow_call *one = results; one < results + result_count; one++) {
		if (one->kind != IPTFLOW_CALL_WHOLE || one->address != AT(PROBE, 0))
			continue;
		CHECK_EQ(one->marks, 0);
		CHECK_EQ(one->depth, 2 + one->thread->id);
	}
	CHECK_EQ(count_of(IPTFLOW_REMARK_UNWIND), 6);
}

/*
 * Thread 0 waits with so many items that the feed has hardly room for thread 1's switch. That goes
 * to the fibre which thread 0 leaves just before. Its own frame fits too, and would give 4.
 */
TEST(thread_at_the_end_of_a_full_feed_waits_for_what_is_read_later)
{
	for (int items = 2010; items < 2040; items++) {
		context("%d items", items);
		start_afresh();
		current = 0;
		now = 100;
		enable(AT(MAIN, 0));
		call(SWAP, 0x10);
		ret(A, 0);
		for (int n = 0; n < items; n++) {
			now += 100;
			branch(IPTFLOW_CONDITIONAL, 0x30, AT(A, 0x10));
		}
		current = 1;
		now += 100;
		enable(AT(HANDLER, 0));
		call(A, 0x40);
		call(B, 0x40);
		call(C, 0x20);
		call(SWAP, 0x10);
		ret(C, 0x10);
		probe();
		for (int n = 0; n < 5; n++)
			call_leaf(B, 0x30);
		current = 0;
		now -= 100;
		call(C, 0x20);
		call(SWAP, 0x10);
		ret(B, 0);
		call_leaf(A, 0x50);
		CHECK_STR(depths(), "2");
	}
}

/* The search for the clock's next value must leave the credit to telling the fibres apart. */
TEST(thread_that_switches_fibres_alone_keeps_its_depths_without_times)
{
	int probes = 0;

	source.has_fine_time = false;
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	for (int round = 0; round < 6000; round++) {
		int fibre = round % 3;

		if (round == fibre) {
			ret(A, 0);
			for (int depth = 0; depth < fibre; depth++)
				call(A, 0x20);
		} else {
			ret(B, 0x10);
			ret(A, 0x100 + 16 * fibre);
		}
		probe();
		call(B, 0x100 + 16 * fibre);
		call(SWAP, 0x10);
	}
	stop_clock(1);
	follow(IPTFLOW_WHOLE_CALLS);
	for (const struct iptflow_call *one = results; one < results + result_count; one++) {
		if (one->kind != IPTFLOW_CALL_WHOLE || one->address != AT(PROBE, 0))
			continue;
		CHECK_EQ(one->marks, 0);
		CHECK_EQ(one->depth, probes++ % 3 + 1);
	}
	CHECK_EQ(probes, 6000);
}

/*
 * Thread 1 leaves a fibre for one that is alike. Then thread 0 takes the one just left, and leaves
 * it one call deeper. A third fibre alike only comes to wait much later, so it is of no use to them.
 */
TEST(fibre_that_waits_only_later_does_not_stand_in_for_a_rivals)
{
	threads[2].program = 0;
	current = 2;
	now = 900000;
	enable(AT(MAIN, 0));
	for (int n = 0; n < 2; n++)
		switch_by_longjmp(A, 0);
	call_leaf(B, 0x30);
	current = 1;
	now = 100;
	enable(AT(MAIN, 0));
	for (int n = 0; n < 2; n++)
		switch_by_longjmp(A, 0);
	switch_by_longjmp(A, 0x10);
	probe();
	current = 0;
	now = 200;
	enable(AT(HANDLER, 0));
	switch_by_longjmp(A, 0x10);
	call(A, 0x20);
	switch_by_longjmp(B, 0);
	call_leaf(C, 0x30);
	CHECK(!strcmp(depths(), "1") || !strcmp(depths(), "?"));
}

/* From its next item on, the current thread has to let the others catch up. */
static void start_fibre_and_wait(uint64_t tsc)
{
	now = tsc;
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	ret(A, 0);
	call_leaf(B, 0x30);
}

/* Thread 1 is in the kernel during a gap on thread 0's CPU, so it may have run there. */
TEST(gap_of_a_thread_that_waits_ends_the_calls_of_another)
{
	current = 1;
	now = 100000;
	enable(AT(MAIN, 0));
	call(C, 0x10);
	system_call();
	current = 0;
	start_fibre_and_wait(200000);
	add((struct iptflow_item){ .kind = IPTFLOW_GAP, .tsc = 300000, .end_tsc = 400000 });
	current = 1;
	now = 500000;
	enable(AT(C, 0x900));
	probe();
	ret(MAIN, 0x10);
	CHECK_STR(depths(), "?");
	CHECK(first_call(C)->marks & IPTFLOW_MARK_UNFINISHED);
}

/* Thread 0 enters the kernel once before the gap, and once during it. */
TEST(gap_of_another_thread_does_not_overtake_a_thread_that_waits)
{
	start_fibre_and_wait(100000);
	system_call();
	now = 150000;
	enable(AT(A, 0x900));
	probe();
	system_call();
	current = 1;
	now = 200000;
	enable(AT(MAIN, 0));
	add((struct iptflow_item){ .kind = IPTFLOW_GAP, .tsc = 300000 });
	current = 0;
	now = 500000;
	enable(AT(A, 0x900));
	probe();
	CHECK_STR(depths(), "1 ?");
}
