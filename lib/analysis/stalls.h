/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Ranks calls by their stalls and their waits. enum iptflow_ranking says what those are. */
#ifndef IPT_ANALYSIS_STALLS_H
#define IPT_ANALYSIS_STALLS_H

#include "stack.h"

struct ipt_stalls;

/**
 * ipt_stalls_new() - Make two empty rankings
 * @wanted: how many calls each is to hold, from 1 up
 *
 * Return: The rankings, or NULL without memory.
 */
struct ipt_stalls *ipt_stalls_new(size_t wanted);

/**
 * ipt_stalls_measure() - Find the stall of a call that has ended, and add to its function's history
 * @stalls: the rankings
 * @stack: the stack that still has the call
 * @call: the call, with its end
 * @frame: its frame
 * @caller: its caller's, whose inner_stall this updates; or NULL
 * @stall: receives the stall in ticks, or 0 on failure
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_stalls_measure(struct ipt_stalls *stalls, const struct ipt_stack *stack,
		       const struct iptflow_call *call, const struct ipt_frame *frame,
		       struct ipt_frame *caller, uint64_t *stall);

/**
 * ipt_stalls_rank() - Rank a call that has ended, by its stall and by its wait
 * @stalls: the rankings
 * @stack: the stack that still has the call
 * @call: the call, as IPTFLOW_CALL_WHOLE
 * @frame: its frame
 * @caller: its caller's, whose longest_wait this updates; or NULL
 * @stall: in ticks
 */
void ipt_stalls_rank(struct ipt_stalls *stalls, const struct ipt_stack *stack,
		     const struct iptflow_call *call, const struct ipt_frame *frame,
		     struct ipt_frame *caller, uint64_t stall);

/**
 * ipt_stalls_list() - Do the work of iptflow_calls_slowest()
 * @stalls: the rankings
 * @which: one of them
 * @list: receives its calls
 *
 * Return: Their number.
 */
size_t ipt_stalls_list(struct ipt_stalls *stalls, enum iptflow_ranking which,
		       const struct iptflow_slow_call **list);

/**
 * ipt_stalls_free() - Free the rankings
 * @stalls: may be NULL
 */
void ipt_stalls_free(struct ipt_stalls *stalls);

#endif
