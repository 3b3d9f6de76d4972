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
 * Return: The frame's level; or IPT_NO_LEVEL if no walk was seen, if it has passed the root, or if
 * the innermost frame is not one that can jump for the unwinder.
 */
uint32_t ipt_unwinder_reached(const struct ipt_stack *stack);

/**
 * ipt_unwinder_has_passed_root() - Tell whether the unwinder has walked to a frame that is not known
 * @stack: the stack
 *
 * Return: true if its latest walk has more steps than the stack has frames.
 */
bool ipt_unwinder_has_passed_root(const struct ipt_stack *stack);

#endif
