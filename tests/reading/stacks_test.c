// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on threads that each keep to one stack. */
#include <stdlib.h>

#include "made_flow.h"

TEST(call_has_its_start_end_and_untraced_time)
{
	enable(AT(MAIN, 0));
	now = 100;
	call(A, 0x10);
	now = 149;
	system_call();
	now = 450;
	enable(AT(A, 0x900));
	now = 500;
	ret(MAIN, 0x10);
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK_EQ(first_call(A)->start_tsc, 100);
	CHECK_EQ(first_call(A)->end_tsc, 500);
	CHECK_EQ(first_call(A)->untraced, 300);
	CHECK_EQ(first_call(A)->marks, 0);
	CHECK_EQ(first_call(MAIN)->marks,
		 IPTFLOW_MARK_ENTRY | IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_STILL_OPEN);
}

TEST(longjmp_ends_the_calls_that_it_leaves_at_its_own_time)
{
	enable(AT(MAIN, 0));
	call_leaf(SETJMP, 0x10);
	call(A, 0x20);
	call(LONGJMP, 0x10);
	now = 70;
	jump(MAIN, 0x10);
	now = 900;
	probe();
	CHECK_STR(depths(), "1");
	CHECK_EQ(first_call(A)->end_tsc, 70);
	CHECK_EQ(first_call(A)->marks, IPTFLOW_MARK_UNWOUND);
}

/* This is how gcc 14's ASan wraps it. */
TEST(longjmp_that_jumps_to_a_wrapper_through_a_stub_starts_no_fibre)
{
	enable(AT(MAIN, 0));
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x20);
	branch(IPTFLOW_JUMP, 0, AT(STUB, 0));
	jump(B, 0);
	call(LONGJMP, 0x20);
	jump(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "1");
	CHECK_EQ(count_of(IPTFLOW_REMARK_SWITCH), 0);
}

TEST(longjmp_that_binds_its_wrapper_by_a_nameless_resolver_starts_no_fibre)
{
	enable(AT(MAIN, 0));
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x20);
	branch(IPTFLOW_JUMP, 0, AT(STUB, 0));
	jump(NAMELESS, 0x20);
	jump(B, 0);
	probe();
	CHECK_STR(depths(), "4");
	CHECK_EQ(count_of(IPTFLOW_REMARK_SWITCH), 0);
}

/* OCaml's raise does this. */
TEST(jump_within_a_recursive_function_can_leave_calls_if_it_loads_the_stack_pointer)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	for (int n = 0; n < 3; n++)
		call(A, 0x20);
	jump(A, 0x40);
	probe();
	load_stack_and_jump(A, 0x40);
	probe();
	ret(A, 0x20);
	ret(MAIN, 0x10);
	CHECK_STR(depths(), "5 3");
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(return_after_a_second_raise_does_not_tell_where_the_first_has_gone)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	for (int n = 0; n < 3; n++)
		call(A, 0x20);
	load_stack_and_jump(A, 0x40);
	probe();
	branch(IPTFLOW_JUMP_INDIRECT, AFTER_STACK_LOAD + 1, AT(A, 0x40));
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "? 1");
}

/* The compiler can put the place of __builtin_setjmp() right after the call that jumps there. */
TEST(bare_longjmp_to_its_own_return_address_is_no_switch_of_fibres)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	call(C, 0x20);
	load_stack_and_jump(A, 0x20);
	call(B, 0x30);
	call(C, 0x20);
	load_stack_and_jump(A, 0x20);
	probe();
	CHECK_STR(depths(), "2");
	CHECK_EQ(count_of(IPTFLOW_REMARK_SWITCH), 0);
}

/* b() has the switch as inline assembly. It starts a fibre in a(), which then resumes main()'s. */
TEST(switch_within_one_function_is_not_taken_for_a_plain_jump)
{
	enable(AT(MAIN, 0));
	call(B, 0x10);
	load_stack_and_jump(A, 0);
	call(B, 0x20);
	load_stack_and_jump(B, 0xe90);
	probe();
	CHECK_STR(depths(), "?");
}

/* Only the two innermost calls have saved their place. Either may be the one that returns first. */
TEST(longjmp_into_a_recursion_leaves_its_outer_calls_in_doubt_too)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	for (int n = 0; n < 4; n++) {
		call(A, 0x20);
		if (n >= 2)
			call_leaf(SETJMP, 0x10);
	}
	call(LONGJMP, 0x30);
	jump(A, 0x10);
	ret(A, 0x20);
	ret(A, 0x20);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(depth_is_known_again_after_many_unsure_longjmps_in_a_deep_recursion)
{
	batch_size = MOST_BATCH_SIZE;
	enable(AT(MAIN, 0));
	call(A, 0x10);
	for (int n = 0; n < 5000; n++) {
		call(A, 0x20);
		if (n >= 4998)
			call_leaf(SETJMP, 0x10);
	}
	for (int n = 0; n < 2000; n++) {
		/* A small recursion takes turns with the deep one. */
		call(B, 0x40);
		call_leaf(SETJMP, 0x10);
		call(B, 0x20);
		call_leaf(SETJMP, 0x10);
		call(LONGJMP, 0x30);
		jump(B, 0x10);
		call(LONGJMP, 0x30);
		jump(A, 0x10);
	}
	for (int n = 0; n < 5000; n++)
		ret(A, 0x20);
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "1");
}

/* The tracker cannot look ahead past the second longjmp(). */
static void longjmp_to_a_unsurely(void)
{
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x30);
	jump(A, 0x10);
	call(HANDLER, 0x70);
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x30);
	jump(HANDLER, 0x10);
	ret(A, 0x70);
}

TEST(later_call_can_show_that_a_recursion_starts_further_out)
{
	enable(AT(MAIN, 0));
	call(C, 0x10);
	call(A, 0x20);
	call(C, 0x40);
	call(A, 0x20);
	call_leaf(SETJMP, 0x10);
	call(A, 0x50);
	longjmp_to_a_unsurely();
	ret(A, 0x50);
	call(C, 0x40);
	call(A, 0x20);
	longjmp_to_a_unsurely();
	ret(C, 0x20);
	ret(A, 0x40);
	ret(C, 0x20);
	/* Its depth is 2 or 4. */
	probe();
	CHECK_STR(depths(), "?");
}

TEST(longjmp_into_a_recursion_is_unknown_until_the_recursion_is_left)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	for (int n = 0; n < 3; n++) {
		call_leaf(SETJMP, 0x10);
		call(A, 0x20);
	}
	for (int n = 0; n < 2; n++) {
		call(LONGJMP, 0x30);
		jump(A, 0x10);
		probe();
	}
	/* Only this second longjmp is followed by returns, which show that it went to depth 1. */
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "? ? 1");
	CHECK_EQ(count_of(IPTFLOW_REMARK_DEPTH_KNOWN), 1);
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(unwinder_that_ends_in_a_return_lands_in_the_frame_that_it_has_counted)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 4; n++)
		call(A, 0x10);
	call(THROW, 0x20);
	call(B, 0x10);
	for (int n = 0; n < 3; n++)
		call_leaf(STEP, 0x10);
	ret(THROW, 0x10);
	ret(COLD, 0x40);
	probe();
	CHECK_STR(depths(), "3");
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(signal_handler_that_walks_the_stack_adds_no_step_to_the_unwinder)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 4; n++)
		call(A, 0x10);
	call(THROW, 0x20);
	call(B, 0x10);
	for (int n = 0; n < 3; n++)
		call_leaf(STEP, 0x10);
	system_call();
	enable(AT(HANDLER, 0));
	call_leaf(STEP, 0x10);
	ret(C, 0);
	system_call();
	enable(AT(B, 0x900));
	ret(THROW, 0x10);
	jump(A, 0x40);
	probe();
	CHECK_STR(depths(), "3");
}

/* The pad lies after the call that throws. It may serve that call, or one of the recursion. */
TEST(landing_pad_at_a_return_address_fits_every_call_of_its_function)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 3; n++)
		call(A, 0x10);
	call(THROW, 0x20);
	call(B, 0x10);
	jump(A, 0x20);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(return_out_of_the_outermost_call_makes_the_depth_unknown)
{
	enable(AT(A, 0x10));
	probe();
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "0 ?");
}

/* Thread 1 is in the kernel from tick 100 to 200, and thread 0 has a gap. */
static const char *depths_around_gap(uint64_t from, uint64_t to)
{
	start_afresh();
	current = 1;
	now = 10;
	enable(AT(MAIN, 0));
	now = 99;
	system_call();
	current = 0;
	add((struct iptflow_item){ .kind = IPTFLOW_GAP, .tsc = from, .end_tsc = to });
	current = 1;
	now = 200;
	enable(AT(MAIN, 0x900));
	probe();
	return depths();
}

TEST(gap_hides_any_thread_that_was_out_of_sight_during_it)
{
	CHECK_STR(depths_around_gap(120, 180), "?");
	CHECK_STR(depths_around_gap(20, 0), "?");
	CHECK_STR(depths_around_gap(20, 60), "1");
	CHECK_STR(depths_around_gap(300, 400), "1");
}

static void run_unknown_code(uint64_t known_again)
{
	call(NAMELESS, 0x10);
	add((struct iptflow_item){ .kind = IPTFLOW_ERROR, .cause = IPTFLOW_ERROR_NO_CODE });
	places[current] = known_again;
	probe();
}

TEST(stack_goes_on_after_unknown_code_only_if_that_returns)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	run_unknown_code(AT(A, 0x10));
	run_unknown_code(AT(B, 0));
	CHECK_STR(depths(), "2 ?");
}

/* The first call may have returned unseen, and A may have been called again from elsewhere. */
TEST(stack_is_unknown_after_unknown_code_if_returns_are_compressed)
{
	source.may_hide_returns = true;
	enable(AT(MAIN, 0));
	call(A, 0x10);
	run_unknown_code(AT(A, 0x10));
	CHECK_STR(depths(), "?");
}

TEST(abort_brings_back_a_call_that_returned_inside_the_transaction)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	add((struct iptflow_item){ .kind = IPTFLOW_TRANSACTION_BEGIN });
	ret(MAIN, 0x10);
	call(B, 0x20);
	add((struct iptflow_item){ .kind = IPTFLOW_TRANSACTION_ABORT });
	add((struct iptflow_item){
		.kind = IPTFLOW_INTERRUPT, .address = AT(B, 0), .next = AT(A, 0x50) });
	places[current] = AT(A, 0x50);
	probe();
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "2 1");
	CHECK_EQ(first_call(B)->marks, IPTFLOW_MARK_UNWOUND);
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(resolver_that_ends_in_a_return_is_not_the_caller)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	jump(RESOLVER, 0);
	ret(B, 0);
	probe();
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "3 1");
}

/* Work in proportion to the depth for each round would be 10^10 steps, which would never end. */
TEST(signals_and_longjmps_at_a_great_depth_are_followed)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 300000; n++)
		call(A, 0x10);
	for (int n = 0; n < 40000; n++) {
		call_leaf(SETJMP, 0x20);
		system_call();
		enable(AT(HANDLER, 0));
		call(LONGJMP, 0x10);
		jump(A, 0x20);
	}
	probe();
	CHECK_STR(depths(), "300001");
}

TEST(stack_that_is_too_deep_keeps_its_depth_until_it_returns_to_a_forgotten_call)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 600000; n++)
		call(A, 0x10);
	probe();
	for (int n = 1; n < 600000; n++)
		ret(A, 0x10);
	probe();
	CHECK_STR(depths(), "600001 ?");
	CHECK_EQ(count_of(IPTFLOW_REMARK_DEPTH_UNKNOWN), 1);
	CHECK_EQ(count_of(IPTFLOW_CALL_BEGINS), count_of(IPTFLOW_CALL_ENDS));
	CHECK_EQ(count_of(IPTFLOW_CALL_BEGINS) + count_of(IPTFLOW_CALL_WHOLE), 600003);
}

static uint64_t random_address(void)
{
	return AT(random_below(FUNCTIONS), random_below(2) * 0x10 * random_below(3));
}

static void add_random_item(uint64_t kernel)
{
	static const uint8_t branches[] = { IPTFLOW_CALL,   IPTFLOW_CALL,	   IPTFLOW_CALL,
					    IPTFLOW_RETURN, IPTFLOW_JUMP_INDIRECT, IPTFLOW_JUMP };
	uint64_t choice = random_below(100);

	if (choice < 80)
		branch(branches[random_below(ARRAY_SIZE(branches))],
		       0x10 * (1 + random_below(2)) - 5, random_address());
	else if (choice < 90)
		branch(random_below(IPTFLOW_FAR_JUMP + 1), 0x40, random_address() | kernel);
	else if (choice < 92)
		places[current] = random_address();
	else if (choice < 95)
		current = !current;
	else
		add((struct iptflow_item){
			.kind = random_below(random_below(4) ? IPTFLOW_EXEC : IPTFLOW_ERROR + 1),
			.address = random_address(),
			.next = random_below(2) * random_address(),
			.cause = IPTFLOW_ERROR_NO_CODE + random_below(2) });
}

TEST(every_call_ends_once_and_not_before_its_start_whatever_the_items)
{
	for (uint64_t round = 0; round < scaled(300, 5000); round++) {
		bool *is_open;

		context("round %d", (int)round);
		start_afresh();
		for (int n = 0; n < 1000; n++)
			add_random_item(random_below(2) << 63);
		follow(IPTFLOW_STARTS_AND_ENDS);
		is_open = calloc(result_count + 1, 1);
		for (const struct iptflow_call *one = results; one < results + result_count;
		     one++) {
			if (one->kind >= IPTFLOW_REMARK_EVENT)
				continue;
			CHECK_EQ(is_open[one->detail], one->kind == IPTFLOW_CALL_ENDS);
			CHECK(one->kind == IPTFLOW_CALL_BEGINS || one->end_tsc >= one->start_tsc);
			CHECK(one->depth < 1000);
			is_open[one->detail] = one->kind == IPTFLOW_CALL_BEGINS;
		}
		CHECK_EQ(count_of(IPTFLOW_CALL_BEGINS), count_of(IPTFLOW_CALL_ENDS));
		free(is_open);
	}
}
