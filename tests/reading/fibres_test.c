// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on fibres and goroutines. */
#include "made_flow.h"

/* Suspends two fibres inside c(): the first at depth 1 under a(), the second at @depth. */
static void suspend_two_fibres(int depth)
{
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	ret(A, 0);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(B, 0);
	while (--depth)
		call(B, 0x20);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(MAIN, 0x10);
	now = 1000;
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
}

TEST(later_return_tells_which_fibre_went_on)
{
	suspend_two_fibres(3);
	ret(B, 0x10);
	probe();
	CHECK_STR(depths(), "4 3");
	/* The first fibre never goes on, so its calls were last seen when it was suspended. */
	CHECK(first_call(A)->end_tsc < 1000);
	CHECK_EQ(first_call(A)->marks, IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_STILL_OPEN);
	CHECK(first_call(A)->stack != first_call(B)->stack);
}

TEST(fibres_that_cannot_be_told_apart_have_no_known_depth)
{
	suspend_two_fibres(3);
	/* Whichever went on, the other is just as unknown. */
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
	ret(A, 0x10);
	probe();
	CHECK_STR(depths(), "? ? ?");
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(fibres_that_cannot_be_told_apart_keep_a_depth_that_they_share)
{
	suspend_two_fibres(1);
	CHECK_STR(depths(), "2");
	CHECK(first_call(C)->marks & IPTFLOW_MARK_UNFINISHED);
}

TEST(fibres_that_are_alike_have_known_depths_and_unsure_ends)
{
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	for (int n = 0; n < 2; n++) {
		ret(A, 0);
		call(C, 0x10);
		call(SWAP, 0x10);
	}
	ret(MAIN, 0x10);
	call(SWAP, 0x10);
	ret(C, 0x10);
	ret(A, 0x10);
	probe();
	CHECK_STR(depths(), "1");
	CHECK_EQ(first_call(C)->marks, IPTFLOW_MARK_UNSURE_END);
}

/* Starts a goroutine that waits inside b(), with @depth calls of a() around that. */
static void park_new_goroutine(int depth)
{
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	while (--depth)
		call(A, 0x20);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
}

TEST(goroutine_is_found_although_its_new_thread_is_read_first)
{
	current = 1;
	now = 500;
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(B, 0x10);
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
	call(GOGO, 0x10);
	jump(B, 0x10);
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
		call(GOGO, 0x10);
		jump(B, 0x10);
		now = 102;
		call(PROBE, 0x800);
		now = 2000000;
		ret(B, 0x800);
		/* Without fine times, it is a guess only if a thread may be missing. */
		source.lacks_threads = !has_fine_time;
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

TEST(goroutine_that_is_parked_later_leaves_a_doubt_if_it_may_have_waited_before)
{
	current = 1;
	park_new_goroutine(1);
	call(GOGO, 0x10);
	jump(A, 0);
	call(C, 0x10);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
	/* Its return shows that the first of the two goes on. It then waits as before. */
	now = 900000;
	call(GOGO, 0x10);
	jump(B, 0x10);
	ret(A, 0x10);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(goroutine_that_is_parked_later_keeps_its_depth_when_others_are_mixed_up)
{
	park_new_goroutine(1);
	park_new_goroutine(2);
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	call(GOGO, 0x10);
	jump(B, 0x10);
	ret(A, 0x10);
	probe();
	current = 0;
	now = 100;
	/* Both go on, and then wait at another address. */
	for (int n = 0; n < 2; n++) {
		call(GOGO, 0x10);
		jump(B, 0x10);
		probe();
		call(MCALL, 0x20);
		call(SCHEDULE, 0x10);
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
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	CHECK_STR(depths(), "2");
	source.lacks_threads = true;
	CHECK_STR(depths(), "?");
}

TEST(goroutine_that_is_preempted_as_its_stack_grows_goes_on_later)
{
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	call(B, 0x10);
	call(MORESTACK, 0x10);
	call(C, 0x10);
	call(SCHEDULE, 0x10);
	probe();
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	CHECK_STR(depths(), "1 2");
}
