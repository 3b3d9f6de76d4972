// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on indirect jumps in code that has an unwind table but no symbols. */
#include "made_flow.h"

enum { HOT = NAMELESS, COLD_PART, WRAPPER, JUMPER };

static void begin_program(void)
{
	has_unwind_table = true;
	enable(AT(MAIN, 0));
}

TEST(jump_without_names_unwinds_only_if_the_table_has_it_enter_the_middle_of_a_function)
{
	static const struct {
		int function;
		uint64_t offset;
		const char *depths;
	} cases[] = { { HOT, 0x40, "2 1" }, { JUMPER, 0x40, "3 2" }, { WRAPPER, 0, "3 2" } };

	for (size_t n = 0; n < sizeof(cases) / sizeof(*cases); n++) {
		context("case %zu", n);
		start_afresh();
		begin_program();
		call(HOT, 0x10);
		call(JUMPER, 0x10);
		load_stack_and_jump(cases[n].function, cases[n].offset);
		probe();
		ret(n ? HOT : MAIN, 0x10);
		probe();
		CHECK_STR(depths(), cases[n].depths);
		CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
	}
}

TEST(switch_to_a_cold_part_and_back_leaves_no_call_of_a_recursion)
{
	begin_program();
	for (int n = 0; n < 3; n++) {
		call(HOT, 0x10);
		probe();
		jump(COLD_PART, 0x41);
		probe();
		jump(HOT, 0x41);
		jump(COLD_PART, 0x41);
	}
	CHECK_STR(depths(), "2 2 3 3 4 4");
	CHECK_EQ(count_of(IPTFLOW_REMARK_UNWIND), 0);
}

/* With indirect branch tracking, all stubs that are not bound yet go to one entry of the table. */
TEST(stub_that_jumps_to_the_middle_of_the_nameless_plt_keeps_its_depth)
{
	begin_program();
	call(A, 0x10);
	jump(HOT, 0x41);
	probe();
	CHECK_STR(depths(), "2");
}

TEST(jump_unwinds_to_a_function_that_was_reached_by_a_tail_call)
{
	begin_program();
	call(HOT, 0x10);
	call(WRAPPER, 0x20);
	branch(IPTFLOW_JUMP, 0x10, AT(HOT, 0));
	call(JUMPER, 0x30);
	load_stack_and_jump(HOT, 0x41);
	probe();
	ret(HOT, 0x20);
	probe();
	CHECK_STR(depths(), "3 2");
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

/* One dispatcher calls both functions, so the next return fits either. */
TEST(jump_without_names_leaves_calls_only_if_it_loads_the_stack_pointer)
{
	for (int loads = 0; loads < 2; loads++) {
		start_afresh();
		begin_program();
		call(A, 0x10);
		call(HOT, 0x20);
		call(A, 0x30);
		call(JUMPER, 0x20);
		(loads ? load_stack_and_jump : jump)(HOT, 0x40);
		probe();
		ret(A, 0x20);
		CHECK_STR(depths(), loads ? "3" : "5");
	}
}

TEST(jump_that_unwinds_into_a_cold_part_has_no_known_depth)
{
	begin_program();
	call(HOT, 0x10);
	call(WRAPPER, 0x20);
	call(JUMPER, 0x20);
	load_stack_and_jump(COLD_PART, 0x40);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(case_in_a_cold_part_keeps_its_depth_in_a_deep_stack)
{
	begin_program();
	for (int n = 0; n < 300; n++)
		call(A, 0x30);
	call(HOT, 0x30);
	jump(COLD_PART, 0x41);
	probe();
	CHECK_STR(depths(), "302");
}

/* This is how each stub of lld's -z retpolineplt leads to its function. */
TEST(retpoline_without_a_name_is_a_jump_and_starts_no_fibre)
{
	/* Its store has 3 bytes in 32-bit code. */
	for (int store_size = 3; store_size <= 4; store_size++) {
		start_afresh();
		begin_program();
		call(WRAPPER, 0x10);
		call(JUMPER, 0x10);
		branch(IPTFLOW_RETURN, store_size, AT(A, 0));
		probe();
		ret(MAIN, 0x10);
		probe();
		CHECK_STR(depths(), "3 1");
		CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
	}
}

/* main() ends in a call that never returns, and a() comes right after that. */
TEST(retpoline_without_a_name_can_lead_to_a_function_at_a_return_address)
{
	begin_program();
	call(WRAPPER, 0x1000);
	call(JUMPER, 0x10);
	branch(IPTFLOW_RETURN, 4, AT(A, 0));
	probe();
	CHECK_STR(depths(), "3");
}

TEST(short_function_that_skips_a_frame_is_no_retpoline)
{
	begin_program();
	call(WRAPPER, 0x10);
	call(JUMPER, 0x10);
	branch(IPTFLOW_RETURN, 4, AT(MAIN, 0x10));
	probe();
	CHECK_STR(depths(), "1");
}

TEST(jump_to_a_function_that_may_lie_beyond_the_searched_frames_has_no_known_depth)
{
	begin_program();
	call(WRAPPER, 0x20);
	branch(IPTFLOW_JUMP, 0x10, AT(HOT, 0));
	for (int n = 0; n < 300; n++)
		call(A, 0x30);
	call(JUMPER, 0x30);
	load_stack_and_jump(HOT, 0x40);
	probe();
	CHECK_STR(depths(), "?");
}

/* The stack load frees an array of variable length, in an interpreter that calls itself. */
TEST(switch_statement_in_an_outer_call_is_no_sign_of_fibres)
{
	begin_program();
	call(HOT, 0x10);
	jump(HOT, 0x40);
	call(HOT, 0x50);
	load_stack_and_jump(HOT, 0x40);
	probe();
	ret(HOT, 0x50);
	CHECK_STR(depths(), "3");
	CHECK_EQ(count_of(IPTFLOW_REMARK_SWITCH), 0);
}
