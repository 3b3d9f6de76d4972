// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "unwinder.h"

/* No step and no helper that jumps lies more frames than this above its unwinder. */
#define MOST_HELPERS 12

bool ipt_unwinder_is_at_work(const struct ipt_stack *stack)
{
	return stack->unwinder <= ipt_stack_level(stack) &&
	       stack->frames[stack->unwinder].role == IPT_ROLE_UNWINDER;
}

/* A signal's handler can interrupt the unwinder and walk the stack itself, as a profiler's does. */
static bool is_in_unwinder(const struct ipt_stack *stack)
{
	const struct ipt_frame *unwinder = &stack->frames[stack->unwinder];

	if (!ipt_unwinder_is_at_work(stack) || stack->top - unwinder > MOST_HELPERS)
		return false;
	for (const struct ipt_frame *frame = stack->top; frame > unwinder; frame--)
		if (frame->kind != IPT_FRAME_CALL && frame->kind != IPT_FRAME_TAIL)
			return false;
	return true;
}

static void begin_walk(struct ipt_stack *stack, const struct ipt_frame *walker, bool has_cursor)
{
	stack->steps = 0;
	stack->walker = walker->serial;
	stack->has_cursor = has_cursor;
}

/* A walk of libgcc's is all that happens inside one callee of the unwinder. */
static void count_plain_step(struct ipt_stack *stack)
{
	const struct ipt_frame *callee = &stack->frames[stack->unwinder + 1];

	if (stack->walker != callee->serial)
		begin_walk(stack, callee, false);
	stack->steps++;
}

/* A language's own routines look up entries too, so only the calls of the walker count. */
static void count_cursor_call(struct ipt_stack *stack)
{
	const struct ipt_frame *caller =
		&stack->frames[ipt_stack_real(stack, ipt_stack_level(stack)) - 1];

	if (stack->top->role == IPT_ROLE_CURSOR_START)
		begin_walk(stack, caller, true);
	else if (stack->has_cursor && stack->walker == caller->serial)
		stack->steps++;
}

void ipt_unwinder_note_call(struct ipt_stack *stack)
{
	switch (stack->top->role) {
	case IPT_ROLE_UNWINDER:
		stack->unwinder = ipt_stack_level(stack);
		begin_walk(stack, stack->top, false);
		break;
	case IPT_ROLE_UNWIND_STEP:
		if (is_in_unwinder(stack))
			count_plain_step(stack);
		break;
	case IPT_ROLE_CURSOR_START:
	case IPT_ROLE_CURSOR_STEP:
		if (is_in_unwinder(stack) && ipt_stack_real(stack, ipt_stack_level(stack)))
			count_cursor_call(stack);
		break;
	}
}

/* libgcc looks up one entry before any walk, so a single step says nothing. */
static bool has_walked(const struct ipt_stack *stack)
{
	if (stack->has_cursor)
		return stack->steps && is_in_unwinder(stack);
	return stack->steps > 1 && stack->top->role == IPT_ROLE_UNWINDER &&
	       stack->unwinder == ipt_stack_level(stack);
}

uint32_t ipt_unwinder_reached(const struct ipt_stack *stack)
{
	uint32_t level = stack->unwinder;

	if (!has_walked(stack))
		return IPT_NO_LEVEL;
	/* Each step has passed one activation, and the last is the landing pad's. */
	for (uint32_t n = 0; n < stack->steps; n++) {
		level = ipt_stack_real(stack, level);
		if (!level--)
			return IPT_NO_LEVEL;
	}
	return level;
}

bool ipt_unwinder_has_passed_root(const struct ipt_stack *stack)
{
	return has_walked(stack) && ipt_unwinder_reached(stack) == IPT_NO_LEVEL;
}
