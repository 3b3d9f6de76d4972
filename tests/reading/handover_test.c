// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on stacks that one thread has left or taken before another is read. */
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
