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
 * Return: The rankings, to be freed with free(); or NULL without memory.
 */
struct ipt_stalls *ipt_stalls_new(size_t wanted);

/**
 * ipt_stalls_add() - Rank a call that has ended
 * @stalls: the rankings
 * @stack: the stack that still has the call
 * @call: the call, as IPTFLOW_CALL_WHOLE
 * @frame: its frame
 * @caller: its caller's, whose inner_stall and longest_wait this updates; or NULL
 * @is_partial: whether it began before the window. Its duration then says nothing of a stall in that.
 */
void ipt_stalls_add(struct ipt_stalls *stalls, const struct ipt_stack *stack,
		    const struct iptflow_call *call, const struct ipt_frame *frame,
		    struct ipt_frame *caller, bool is_partial);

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

#endif
