/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Tells which stacks the other threads of a program may leave before a thread takes one.
 *
 * The clocks of two streams differ a little, so they cannot tell the order of two switches that
 * are close in time. Of the other threads, only the items in the feed are looked at.
 */
#ifndef IPT_ANALYSIS_RIVALS_H
#define IPT_ANALYSIS_RIVALS_H

#include "lookahead.h"

/**
 * ipt_look_for_other_wait() - Look for another thread that may suspend a stack by some time
 * @thread: a thread of the same program
 * @address: where that stack would wait
 * @tsc: the time on the clock of @thread. The other clock may be ahead by ipt_clock_slack().
 *
 * Return: true if there is one. So too if the tracker's credit runs out, or with over 256 rivals.
 */
bool ipt_look_for_other_wait(struct ipt_thread *thread, uint64_t address, uint64_t tsc);

/**
 * ipt_may_miss_stack() - Tell whether a thread may be going to a stack that is not suspended yet
 * @thread: the thread of the tracker's current chunk, in its turn
 * @address: where it arrives
 * @tsc: as for ipt_look_for_other_wait()
 * @candidates: the frames that fit what it does next
 * @count: their number
 *
 * A rival's stack does no harm if it does not fit, or if it is alike to a candidate. Stacks that are
 * alike get unsure ends, so the thread must go on if this returns false.
 *
 * Return: true if the depth that @candidates give may be wrong. That is always so if another
 * thread leaves a stack there after a further switch, or with over 256 rivals.
 */
bool ipt_may_miss_stack(struct ipt_thread *thread, uint64_t address, uint64_t tsc,
			const struct ipt_candidate *candidates, size_t count);

#endif
