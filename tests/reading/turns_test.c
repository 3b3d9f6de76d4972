// SPDX-License-Identifier: GPL-2.0 OR MIT
/* When the stack tracker makes a thread wait, and what must stay right meanwhile. */
#include "made_flow.h"

/* Thread 0's own frame in c() fits too, and would give 4. */
static void longjmp_to_a_fibre_that_is_read_later(void)
{
	now = 1000000;
	enable(AT(MAIN, 0));
	call(A, 0x40);
	call(B, 0x40);
	call(C, 0x20);
	switch_by_longjmp(C, 0x10);
	probe();
	current = 1;
	now = 900000;
	enable(AT(HANDLER, 0));
	call(C, 0x20);
	switch_by_longjmp(A, 0);
	call_leaf(B, 0x30);
}

TEST(longjmp_goes_to_a_fibre_that_a_thread_which_is_read_later_has_left)
{
	longjmp_to_a_fibre_that_is_read_later();
	CHECK_STR(depths(), "2");
}

TEST(first_longjmp_after_an_exec_waits_like_the_first_of_all)
{
	enable(AT(MAIN, 0));
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x60);
	jump(MAIN, 0x10);
	/* These calls fill the feed, so that the other thread is not read meanwhile. */
	for (int n = 0; n < 1500; n++)
		call_leaf(B, 0x30);
	system_call();
	add((struct iptflow_item){ .kind = IPTFLOW_EXEC });
	longjmp_to_a_fibre_that_is_read_later();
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

/* Thread 1 leaves its fibre first, but is read after the gap. Thread 0's own frame would give 4. */
TEST(thread_that_cannot_wait_past_a_gap_has_no_known_depth)
{
	now = 1000000;
	enable(AT(MAIN, 0));
	call(A, 0x40);
	call(B, 0x40);
	call(C, 0x20);
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
	add((struct iptflow_item){ .kind = IPTFLOW_GAP, .tsc = 9000000, .end_tsc = 9000100 });
	current = 1;
	now = 100;
	enable(AT(HANDLER, 0));
	call(C, 0x20);
	call(SWAP, 0x10);
	ret(A, 0);
	call_leaf(B, 0x30);
	CHECK_STR(depths(), "?");
}

/* Thread 1 may run on the stack that thread 0 has left, in the trace that is missing. */
TEST(no_loss_of_trace_overtakes_a_thread_that_waits_to_leave_its_stack)
{
	static const struct iptflow_item losses[] = {
		{ .kind = IPTFLOW_GAP },
		{ .kind = IPTFLOW_ERROR, .cause = IPTFLOW_ERROR_NO_START },
		{ .kind = IPTFLOW_MIGRATION },
	};

	for (size_t n = 0; n < sizeof(losses) / sizeof(*losses); n++) {
		context("loss %zu", n);
		start_afresh();
		current = 0;
		start_fibre_and_wait(100000);
		current = 1;
		now = 200000;
		enable(AT(HANDLER, 0));
		call_leaf(B, 0x30);
		add(losses[n]);
		current = 0;
		now = 500000;
		call(SWAP, 0x10);
		ret(MAIN, 0x10);
		probe();
		CHECK_STR(depths(), "?");
	}
}

TEST(gap_long_after_the_switches_costs_no_depth)
{
	batch_size = 64;
	current = 1;
	start_fibre_and_wait(100);
	current = 0;
	now = 100000;
	enable(AT(HANDLER, 0));
	call(SWAP, 0x10);
	ret(C, 0);
	for (int n = 0; n < 4; n++) {
		now += 100000;
		call(SWAP, 0x10);
		ret(n % 2 ? C : HANDLER, 0x10);
		probe();
	}
	current = 2;
	now = 50000000;
	enable(AT(MAIN, 0));
	current = 1;
	now = 90000000;
	add((struct iptflow_item){ .kind = IPTFLOW_GAP });
	CHECK_STR(depths(), "1 1 1 1");
}
