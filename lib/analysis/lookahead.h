/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tells which frame a thread has gone to, and when, by what it does from there. */
#ifndef IPT_ANALYSIS_LOOKAHEAD_H
#define IPT_ANALYSIS_LOOKAHEAD_H

#include "thread.h"

/**
 * struct ipt_candidate - A frame in which a thread may be going on
 * @stack: the thread's own stack, or a suspended one
 * @wait: how the suspended one waits, or NULL
 * @level: the frame
 * @cursor: for ipt_look_ahead(): the frame that would be running by now
 */
struct ipt_candidate {
	struct ipt_stack *stack;
	struct ipt_wait *wait;
	uint32_t level;
	uint32_t cursor;
};

/**
 * ipt_look_ahead() - Strike out the candidates that the thread's next returns do not fit
 * @thread: the thread of the tracker's current chunk, which is not taken any further
 * @candidates: those that remain are moved to the front, in their order
 * @count: their number
 *
 * It looks as far as the thread's next switch or loss of trace, the end of the feed's window or
 * the end of the tracker's credit.
 *
 * Return: How many remain. If none does, the first is still as it was before that last return.
 */
size_t ipt_look_ahead(struct ipt_thread *thread, struct ipt_candidate *candidates, size_t count);

/**
 * ipt_look_for_next_time() - Find the next value of the clock on a thread's stream
 * @thread: the thread whose chunk is being taken
 *
 * Return: The first time ahead that is later than the thread's, or 0 if none is in sight.
 */
uint64_t ipt_look_for_next_time(struct ipt_thread *thread);

#endif
