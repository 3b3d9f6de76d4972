// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on a thread that switches while another is about to leave a stack. */
#include "made_flow.h"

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

/* The fibre begins in a() and nests @depth calls of b(). The innermost calls c() from @offset. */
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
