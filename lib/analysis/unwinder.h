/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Tells in which call an exception lands, even in a recursion, by counting the unwinder's steps.
 *
 * An unwinder walks the frames twice: first to find the handler, and then to the next landing pad.
 * At each step it looks up the frame's entry in the unwind table, by a call that the trace shows.
 * libgcc makes the second walk in a function of its own, and then jumps to the landing pad itself.
 * LLVM's unwinder and libunwind begin each walk by setting up a "cursor", and a helper jumps.
 */
#ifndef IPT_ANALYSIS_UNWINDER_H
#define IPT_ANALYSIS_UNWINDER_H

#include "sites.h"
#include "stack.h"

/* A jump that goes no further than this is taken to stay in its function or its library. */
#define IPT_FAR_BYTES 4096

/**
 * ipt_unwinder_note_call() - Count a call, if it is an unwinder or one of its steps
 * @stack: a stack whose innermost frame is new
 */
void ipt_unwinder_note_call(struct ipt_stack *stack);

/**
 * ipt_unwinder_is_at_work() - Tell whether a call of an unwinder is open
 * @stack: the stack
 *
 * Return: true if the latest such call is.
 */
bool ipt_unwinder_is_at_work(const struct ipt_stack *stack);

/**
 * ipt_unwinder_reached() - Find the frame that the unwinder's latest walk has reached
 * @stack: the stack
 *
 * Return: The frame's level; or IPT_NO_LEVEL if no walk was seen, or if the innermost frame is not
 * one that can jump for the unwinder.
 */
uint32_t ipt_unwinder_reached(const struct ipt_stack *stack);

/**
 * ipt_looks_like_unwinder() - Tell whether an indirect jump without symbols may be libgcc's
 * @top: the frame that jumps. Only the size and the flags count.
 * @from: the jump
 * @to: its target
 *
 * Return: true if the frame has made calls, and lies far from the code that it would unwind.
 */
static inline bool ipt_looks_like_unwinder(const struct ipt_frame *top, uint64_t from, uint64_t to)
{
	return top->flags & IPT_FRAME_HAS_CALLED && !top->size &&
	       (to > from ? to - from : from - to) > IPT_FAR_BYTES;
}

#endif
