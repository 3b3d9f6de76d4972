// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on the fibres and goroutines of one thread. */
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
	resume_in_b(0x10);
	probe();
	CHECK_STR(depths(), "1 2");
}

TEST(switch_of_greenlet_leaves_the_depth_and_the_open_calls_unknown)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	probe();
	call_leaf(GREENLET, 0x20);
	probe();
	CHECK_STR(depths(), "2 ?");
	CHECK(first_call(A)->marks & IPTFLOW_MARK_UNFINISHED);
}

/* The switch in c() looks like a plain call. The fibre that it goes to runs b() right under a(). */
TEST(compiled_function_that_skips_frames_shows_that_the_stack_is_another)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	call(B, 0x20);
	call(B, 0x30);
	call_leaf(C, 0x40);
	ret(A, 0x20);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(switch_function_stays_known_when_the_table_of_sites_is_full)
{
	enable(AT(MAIN, 0));
	call(B, 0x10);
	call(C, 0x10);
	ret(A, 0);
	for (int n = 0; n < 300000; n++) {
		branch(IPTFLOW_CALL, 0x20 - 5, AT(FUNCTIONS, 16 * n));
		ret(A, 0x20);
	}
	call(A, 0x30);
	call(B, 0x40);
	call(C, 0x10);
	ret(B, 0x10);
	probe();
	ret(MAIN, 0x10);
	CHECK_STR(depths(), "2");
}
