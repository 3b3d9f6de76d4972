/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sums up the calls and the cost of each function, for ipt report. */
#ifndef IPT_ANALYSIS_PROFILE_H
#define IPT_ANALYSIS_PROFILE_H

#include "durations.h"
#include "meter.h"

/**
 * struct ipt_row - One function's figures, in all threads or in one
 * @key: private to the profile
 * @function: the function
 * @thread: the thread, or NULL for all
 * @calls: how many began
 * @self: the cost of its own code, and of the waits in it
 * @total: the ticks of its calls, without those that lie inside another of them
 * @durations: of the calls whose ends are known. They are in ticks if the profile is timed, and
 *	otherwise in instructions.
 * @longest_unsure: the longest of the other calls, in a bin whose count is their number
 * @shortest_unsure: the length of the shortest of them
 * @is_total_unsure: whether one of those is part of @total. This and the length of
 *	@longest_unsure mean nothing unless the profile is timed or compares calls.
 * @owner: private to the profile, as are the rest: a stack that has open calls of it
 * @owner_calls: their number
 * @other_stacks: how many other stacks have any
 */
struct ipt_row {
	struct ipt_key key;
	const struct ipt_function *function;
	const struct iptflow_thread *thread;
	uint64_t calls;
	struct ipt_cost self;
	uint64_t total;
	struct ipt_durations durations;
	struct ipt_bin longest_unsure;
	uint64_t shortest_unsure;
	bool is_total_unsure;

	uint64_t owner;
	uint64_t owner_calls;
	uint64_t other_stacks;
};

/**
 * struct ipt_profile - A profile. Start with all zero but @meter.functions and the three choices.
 * @meter: the meter
 * @is_timed: whether the entries have times that are fine enough for durations
 * @compares_calls: whether calls are to have durations even without times
 * @is_by_thread: whether each thread has rows of its own
 * @error: with ipt_profile_sink(), 0 or -ENOMEM
 * @rows: the result, as entries of struct ipt_row
 * @latest_rows: private to the profile, as are the rest: by function, the row that it last used
 * @function_count: the length of that array
 * @calls: the open calls, by slot
 * @call_count: the length of that array
 * @sink: see ipt_profile_sink()
 * @recursions: by row and stack, the open calls that a row has no room for
 */
struct ipt_profile {
	struct ipt_meter meter;
	bool is_timed;
	bool compares_calls;
	bool is_by_thread;
	int error;
	struct ipt_table rows;

	struct ipt_row **latest_rows;
	size_t function_count;
	struct ipt_profiled_call *calls;
	size_t call_count;
	struct ipt_profile_sink *sink;
	struct ipt_table recursions;
};

/**
 * ipt_profile_take() - Take the next entry of a call reader that has IPTFLOW_WITH_ITEMS
 * @profile: the profile
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_profile_take(struct ipt_profile *profile, const struct iptflow_call *entry);

/**
 * ipt_profile_sink() - Make a sink for a tracker, which is many times faster than ipt_profile_take()
 * @profile: an empty profile, which owns the sink. Check its error once the tracker has ended.
 *
 * Return: The sink, which passes on only remarks; or NULL without memory.
 */
struct ipt_call_sink *ipt_profile_sink(struct ipt_profile *profile);

/**
 * ipt_row_longest() - Find a function's longest call, whether or not its end is known
 * @row: has at least one call
 *
 * Return: The call's bin, which is &@row->longest_unsure if its end is not known.
 */
const struct ipt_bin *ipt_row_longest(const struct ipt_row *row);

/**
 * ipt_profile_free() - Free what a profile holds, but not its functions
 * @profile: must not be used afterwards
 */
void ipt_profile_free(struct ipt_profile *profile);

#endif
