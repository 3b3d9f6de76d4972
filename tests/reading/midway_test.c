// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on traces that begin inside calls which they do not show, as a snapshot does. */
#include "made_flow.h"

/* The last of the steps looks up the frame of the landing pad. */
static void throw_to(int function, int steps)
{
	call(THROW, 0x20);
	call(C, 0x10);
	while (steps--)
		call_leaf(STEP, 0x10);
	ret(THROW, 0x10);
	load_stack_and_jump(function, 0x40);
}

TEST(exception_that_passes_the_outermost_known_call_has_no_known_depth)
{
	static const struct {
		int steps, function;
		const char *depths;
	} cases[] = { { 2, A, "2" }, { 3, B, "1" }, { 5, A, "?" } };

	for (size_t n = 0; n < sizeof(cases) / sizeof(*cases); n++) {
		context("%d steps", cases[n].steps);
		start_afresh();
		/* After a start filter, the trace looks whole. */
		enable(AT(B, 0));
		call(A, 0x20);
		call(B, 0x20);
		throw_to(cases[n].function, cases[n].steps);
		probe();
		CHECK_STR(depths(), cases[n].depths);
	}
}

TEST(longjmp_to_the_function_that_ran_at_first_may_go_to_an_older_call_of_it)
{
	enable(AT(A, 0x100));
	call(A, 0x120);
	call_leaf(SETJMP, 0x10);
	probe();
	call(LONGJMP, 0x20);
	jump(A, 0x10);
	probe();
	CHECK_STR(depths(), "1 ?");
}

TEST(longjmp_to_a_place_that_only_a_seen_call_has_saved_keeps_its_depth)
{
	enable(AT(MAIN, 0x100));
	call(A, 0x120);
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x20);
	jump(A, 0x10);
	probe();
	CHECK_STR(depths(), "1");
}

/* a() and b() call each other, and each call of a() saves its place. */
TEST(recursion_through_the_outermost_known_call_may_go_on_under_it)
{
	enable(AT(B, 0x10));
	for (int n = 0; n < 2; n++) {
		call(A, 0x20);
		call_leaf(SETJMP, 0x10);
		call(B, 0x20);
	}
	call(LONGJMP, 0x30);
	jump(A, 0x10);
	ret(B, 0x20);
	probe();
	ret(MAIN, 0x10);
	CHECK_STR(depths(), "?");
}

TEST(bare_jump_to_the_only_seen_call_of_a_function_is_sure_only_in_a_whole_trace)
{
	for (int is_whole = 0; is_whole < 2; is_whole++) {
		start_afresh();
		enable(AT(MAIN, is_whole ? 0 : 0x100));
		call(A, 0x120);
		call(B, 0x20);
		load_stack_and_jump(A, 0x40);
		probe();
		CHECK_STR(depths(), is_whole ? "2" : "?");
	}
}

TEST(bare_jump_into_a_function_with_no_seen_call_ends_all_calls_if_it_loads_the_stack)
{
	enable(AT(B, 0x10));
	call(C, 0x20);
	jump(A, 0x40);
	probe();
	load_stack_and_jump(MAIN, 0x40);
	probe();
	CHECK_STR(depths(), "1 ?");
	CHECK_EQ(first_call(C)->marks, IPTFLOW_MARK_UNFINISHED);
}

/* b() has switched fibres unseen, in c(). That shows only when b() returns elsewhere. */
TEST(stack_that_an_unseen_switch_has_mixed_up_stays_unknown_when_it_is_resumed)
{
	enable(AT(A, 0x10));
	call(B, 0x20);
	call_leaf(C, 0x10);
	ret(MAIN, 0x30);
	call(B, 0x40);
	call_leaf(C, 0x10);
	ret(A, 0x20);
	probe();
	CHECK_STR(depths(), "?");
}

/* a() yields in b(), and the fibre that goes on has the same calls. */
TEST(calls_that_are_open_at_a_switch_are_unsure_if_an_unseen_fibre_may_wait_there)
{
	static const struct {
		int function;
		enum iptflow_branch branch;
	} switches[] = { { SWAP, IPTFLOW_RETURN },
			 { OWN_SWITCH, IPTFLOW_RETURN },
			 { C, IPTFLOW_JUMP_INDIRECT } };

	for (size_t n = 0; n < 2 * sizeof(switches) / sizeof(*switches); n++) {
		bool is_whole = n % 2;

		context("case %zu", n);
		start_afresh();
		enable(AT(MAIN, is_whole ? 0 : 0x10));
		call(A, 0x20);
		call(B, 0x20);
		call(switches[n / 2].function, 0x20);
		branch(switches[n / 2].branch, AFTER_STACK_LOAD, AT(B, 0x20));
		ret(A, 0x20);
		probe();
		CHECK_STR(depths(), is_whole ? "2" : "?");
		CHECK_EQ(first_call(B)->marks, is_whole ? 0 : IPTFLOW_MARK_UNSURE_END);
	}
}

TEST(calls_that_a_longjmp_may_have_left_are_unsure_even_if_their_depth_was_unknown)
{
	enable(AT(B, 0x10));
	ret(MAIN, 0x10);
	call(C, 0x20);
	for (int n = 0; n < 2; n++) {
		call(A, 0x20);
		call_leaf(SETJMP, 0x10);
	}
	call(LONGJMP, 0x30);
	jump(A, 0x10);
	probe();
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK(first_call(A)->marks & IPTFLOW_MARK_UNSURE_END);
	CHECK(!(first_call(C)->marks & IPTFLOW_MARK_UNSURE_END));
}

TEST(switch_whose_caller_is_unseen_ends_as_unfinished_and_not_as_unwound)
{
	enable(AT(SWAP, 0));
	ret(A, 0x20);
	probe();
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK_EQ(first_call(SWAP)->marks, IPTFLOW_MARK_ENTRY | IPTFLOW_MARK_UNFINISHED);
}

TEST(depth_is_said_to_be_known_again_after_an_exec)
{
	enable(AT(B, 0x10));
	ret(A, 0x10);
	probe();
	add((struct iptflow_item){ .kind = IPTFLOW_EXEC });
	enable(AT(MAIN, 0));
	probe();
	CHECK_STR(depths(), "? 1");
	CHECK_EQ(count_of(IPTFLOW_REMARK_DEPTH_KNOWN), 1);
}

/* Returns the depth after a switch that fits the running fibre, and any unseen one like it. */
static const char *depths_after_switch(void)
{
	call(B, 0x20);
	call_leaf(SWAP, 0x20);
	probe();
	return depths();
}

TEST(signal_to_another_thread_does_not_make_an_attached_program_whole)
{
	enable(AT(A, 0x10));
	call_leaf(C, 0x20);
	current = 1;
	enable(AT(HANDLER, 0));
	call_leaf(C, 0x20);
	current = 0;
	CHECK_STR(depths_after_switch(), "?");
}

TEST(thread_that_is_read_alone_from_its_creation_counts_as_whole)
{
	source.is_thread_whole = true;
	enable(AT(A, 0x10));
	CHECK_STR(depths_after_switch(), "1");
}

TEST(program_is_not_whole_if_a_cpu_is_left_out)
{
	for (int lacks_cpus = 0; lacks_cpus < 2; lacks_cpus++) {
		start_afresh();
		source.lacks_cpus = lacks_cpus;
		enable(AT(MAIN, 0));
		call(SWAP, 0x20);
		ret(C, 0);
		call(B, 0x20);
		call_leaf(SWAP, 0x20);
		probe();
		CHECK_STR(depths(), lacks_cpus ? "?" : "2");
	}
}

TEST(program_is_not_whole_after_another_thread_has_lost_its_stack_in_unknown_code)
{
	enable(AT(MAIN, 0));
	call_leaf(C, 0x20);
	current = 1;
	enable(AT(A, 0));
	call(NAMELESS, 0x10);
	add((struct iptflow_item){ .kind = IPTFLOW_ERROR, .cause = IPTFLOW_ERROR_NO_CODE });
	places[current] = AT(B, 0);
	call_leaf(C, 0x20);
	current = 0;
	CHECK_STR(depths_after_switch(), "?");
}

/* The handler runs before sigreturn, and the thread then goes on in a call that is not seen. */
TEST(return_from_an_unseen_call_to_nameless_code_leaves_the_depth_unknown)
{
	has_unwind_table = true;
	enable(AT(C, 0));
	system_call();
	enable(AT(HANDLER, 0));
	ret(C, 0);
	system_call();
	enable(AT(NAMELESS, 0x40));
	ret(NAMELESS + 1, 0x40);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(signal_handler_passes_for_the_start_of_an_attached_program_only_until_it_returns)
{
	enable(AT(HANDLER, 0));
	ret(A, 0x10);
	CHECK_STR(depths_after_switch(), "?");
}

TEST(call_that_an_abort_brings_back_keeps_its_unsure_end)
{
	unsigned int marks = 0;

	enable(AT(MAIN, 0x10));
	call(A, 0x20);
	call_leaf(SWAP, 0x20);
	add((struct iptflow_item){ .kind = IPTFLOW_TRANSACTION_BEGIN });
	ret(MAIN, 0x20);
	add((struct iptflow_item){ .kind = IPTFLOW_TRANSACTION_ABORT });
	follow(IPTFLOW_WHOLE_CALLS);
	for (size_t n = 0; n < result_count; n++)
		if (results[n].marks & IPTFLOW_MARK_RESTORED)
			marks = results[n].marks;
	CHECK(marks & IPTFLOW_MARK_UNSURE_END);
}

/* Two stacks fit the last switch, so each is cut down to the call of b() that they share. */
TEST(call_that_is_cut_off_a_suspended_stack_keeps_its_unsure_end)
{
	enable(AT(MAIN, 0x10));
	call(A, 0x20);
	call(C, 0x20);
	call(B, 0x40);
	call_leaf(SWAP, 0x20);
	call(SWAP, 0x30);
	ret(C, 0);
	call(B, 0x40);
	call(SWAP, 0x30);
	ret(HANDLER, 0);
	call(SWAP, 0x50);
	ret(B, 0x30);
	probe();
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK_EQ(first_call(A)->marks, IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNSURE_END);
}

TEST(program_is_not_whole_once_its_first_function_has_returned_without_a_symbol)
{
	has_unwind_table = true;
	enable(AT(NAMELESS, 0));
	ret(A, 0x10);
	call(SWAP, 0x20);
	ret(C, 0);
	call(B, 0x20);
	call_leaf(SWAP, 0x20);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(end_of_an_interrupt_from_before_the_trace_is_a_return)
{
	const uint64_t kernel = 0xffffffff80000000;

	enable(kernel | AT(HANDLER, 0x10));
	probe();
	places[current] |= kernel;
	branch(IPTFLOW_FAR_RETURN, 0x900, kernel | AT(A, 0x10));
	probe();
	CHECK_STR(depths(), "0 ?");
}

/* a() calls code outside the address filters, and tracing comes on in a caller that was never seen. */
static void go_on_in_unseen_call(void)
{
	enable(AT(A, 0));
	call(STUB, 0x20);
	add((struct iptflow_item){ .kind = IPTFLOW_DISABLE, .next = AT(STUB, 0) });
	enable(AT(B, 0x10));
}

TEST(calls_under_an_unseen_one_may_have_ended_before_the_trace_does)
{
	go_on_in_unseen_call();
	probe();
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK(first_call(A)->marks & IPTFLOW_MARK_UNSURE_END);
	CHECK(!(first_call(PROBE)->marks & IPTFLOW_MARK_UNSURE_END));
}

TEST(longjmp_into_a_recursion_may_go_to_the_unseen_call_that_began_it)
{
	go_on_in_unseen_call();
	call(B, 0x20);
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x30);
	jump(B, 0x10);
	ret(B, 0x20);
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK(first_call(B)->marks & IPTFLOW_MARK_UNSURE_END);
}

TEST(calls_that_a_jump_to_no_frame_may_have_left_have_unsure_ends)
{
	enable(AT(MAIN, 0));
	call(NAMELESS, 0x10);
	call_leaf(C, 0x40);
	ret(MAIN, 0x10);
	call(A, 0x20);
	call(B, 0x20);
	load_stack_and_jump(NAMELESS, 0x40);
	probe();
	CHECK_STR(depths(), "?");
	CHECK(first_call(A)->marks & IPTFLOW_MARK_UNSURE_END);
}
