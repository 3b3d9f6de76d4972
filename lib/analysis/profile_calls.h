/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How a call's start and end change a profile. This is inline, for the profile's sink. */
#ifndef IPT_ANALYSIS_PROFILE_CALLS_H
#define IPT_ANALYSIS_PROFILE_CALLS_H

#include "lib/base/array.h"
#include "profile.h"

/**
 * struct ipt_profiled_call - An open call
 * @row: its function's
 * @ordinal: which call of that function it is
 * @instructions: its own, and those of its callees that have ended
 * @stack: from ipt_profile_stack()
 * @is_outermost: whether no other call of its function is open on its stack
 * @next_free: for the sink, once it has ended, the next slot that is free
 */
struct ipt_profiled_call {
	struct ipt_row *row;
	uint64_t ordinal;
	uint64_t instructions;
	uint64_t stack;
	bool is_outermost;
	uint32_t next_free;
};

/**
 * ipt_profile_stack() - Tell a stack from those of all threads
 * @thread: runs on it. Every thread has a stack 0 of its own, but a fibre can change threads.
 * @stack: as iptflow_call.stack
 *
 * Return: A number that is not 0.
 */
static inline uint64_t ipt_profile_stack(const struct iptflow_thread *thread, uint32_t stack)
{
	return stack ? (uint64_t)stack << 32 : thread->id + 1ULL;
}

/**
 * ipt_profile_row() - Find a function's row, or add it
 * @profile: the profile
 * @function: the function
 * @thread: who runs it
 *
 * Return: The row, which never moves; or NULL without memory.
 */
struct ipt_row *ipt_profile_row(struct ipt_profile *profile, const struct ipt_function *function,
				const struct iptflow_thread *thread);

/**
 * ipt_profile_add_outside() - Add to a row's total for code that has run in another function's call
 * @profile: the profile
 * @row: that of the code
 * @stack: from ipt_profile_stack(). If the code's function has an open call there, that call's time
 *	has the code's already, and nothing is added.
 * @ticks: the code's own. It can have callees, whose time is then missing from the total.
 */
void ipt_profile_add_outside(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack,
			     uint64_t ticks);

/**
 * ipt_row_can_count() - Tell whether a row itself has the count of a stack's open calls
 * @row: the row
 * @stack: from ipt_profile_stack()
 *
 * Return: true if @stack is its owner, or if no stack has an open call of its function.
 */
static inline bool ipt_row_can_count(const struct ipt_row *row, uint64_t stack)
{
	return likely(!(row->other_stacks | (row->owner != stack ? row->owner_calls : 0))) ||
	       (row->owner_calls && row->owner == stack);
}

/**
 * ipt_profile_enter_other_stack() - Count an open call where ipt_row_can_count() is false
 * @profile: the profile
 * @row: the call's
 * @stack: likewise
 *
 * Return: How many calls of the row's function are now open on @stack, or 0 without memory.
 */
uint64_t ipt_profile_enter_other_stack(struct ipt_profile *profile, struct ipt_row *row,
				       uint64_t stack);

/**
 * ipt_profile_leave_other_stack() - Count the end of a call on a stack that does not own its row
 * @profile: the profile
 * @row: the call's
 * @stack: likewise
 */
void ipt_profile_leave_other_stack(struct ipt_profile *profile, struct ipt_row *row,
				   uint64_t stack);

/**
 * ipt_row_add_unsure() - Add a call whose end is not known
 * @row: the call's
 * @call: the call
 * @duration: how long it is known to have lasted
 */
void ipt_row_add_unsure(struct ipt_row *row, const struct ipt_profiled_call *call,
			uint64_t duration);

/**
 * ipt_profile_begin_call() - Count the start of a call
 * @profile: the profile
 * @call: is filled in, but for the sink's fields
 * @row: its function's
 * @stack: from ipt_profile_stack()
 *
 * Return: 0 or -ENOMEM.
 */
static inline int ipt_profile_begin_call(struct ipt_profile *profile,
					 struct ipt_profiled_call *call, struct ipt_row *row,
					 uint64_t stack)
{
	uint64_t open;

	if (ipt_row_can_count(row, stack)) {
		row->owner = stack;
		open = ++row->owner_calls;
	} else {
		open = ipt_profile_enter_other_stack(profile, row, stack);
	}
	call->row = row;
	call->ordinal = ++row->calls;
	call->instructions = 0;
	call->stack = stack;
	call->is_outermost = open == 1;
	return open ? 0 : ipt_fail_memory();
}

/**
 * ipt_profile_end_call() - Count the end of a call
 * @profile: the profile
 * @call: the call
 * @caller: its caller's slot
 * @start_tsc: when it began, or 0
 * @end_tsc: when it ends
 * @marks: its IPTFLOW_MARK_ bits
 *
 * Return: 0 or -ENOMEM.
 */
static inline int ipt_profile_end_call(struct ipt_profile *profile,
				       const struct ipt_profiled_call *call, uint32_t caller,
				       uint64_t start_tsc, uint64_t end_tsc, unsigned int marks)
{
	uint64_t ticks = start_tsc && end_tsc > start_tsc ? end_tsc - start_tsc : 0;
	uint64_t duration = profile->is_timed ? ticks : call->instructions;
	struct ipt_row *row = call->row;

	if (likely(row->owner_calls && row->owner == call->stack))
		row->owner_calls--;
	else
		ipt_profile_leave_other_stack(profile, row, call->stack);
	profile->calls[caller].instructions += call->instructions;
	row->total += call->is_outermost ? ticks : 0;
	if (unlikely(marks & (IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNSURE_END)))
		ipt_row_add_unsure(row, call, duration);
	else if (profile->is_timed || profile->compares_calls)
		return ipt_durations_add(&row->durations, duration, call->ordinal);
	return 0;
}

#endif
