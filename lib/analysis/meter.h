/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Says which function each instruction and each tick is to be charged to.
 *
 * It takes the entries of a call reader that has IPTFLOW_WITH_ITEMS. As a rule the cost is the
 * innermost call's. But code can run in no call of its own, as in a function whose start the trace
 * does not show, in a cold part or in a thunk. Then it is that of the symbol which holds it.
 */
#ifndef IPT_ANALYSIS_METER_H
#define IPT_ANALYSIS_METER_H

#include "functions.h"

/**
 * struct ipt_cost - What some code has taken
 * @instructions: how many ran
 * @conditions: how many of those were conditional branches, if the items are basic blocks
 * @ticks: all of its time, which includes the next three
 * @kernel: the time in the kernel, traced or not
 * @switched_out: the time in which its thread had no CPU
 * @untraced: the time outside of the address filters, or in a guest
 */
struct ipt_cost {
	uint64_t instructions;
	uint64_t conditions;
	uint64_t ticks;
	uint64_t kernel;
	uint64_t switched_out;
	uint64_t untraced;
};

/**
 * struct ipt_charge - What an entry means
 * @function: for a call's start or end, its function. For an item, the one that has @cost. NULL
 *	if there is nothing to charge.
 * @is_outside_call: whether an item's @function is not that of its innermost call
 * @cost: for an item
 */
struct ipt_charge {
	const struct ipt_function *function;
	bool is_outside_call;
	struct ipt_cost cost;
};

enum ipt_whereabouts { IPT_IN_TRACE, IPT_IN_KERNEL, IPT_IN_UNTRACED_CODE };

/**
 * struct ipt_metered_call - An open call
 * @function: its function
 * @start: where that begins in the call's process
 * @size: its bytes, or 0 if they are not known
 */
struct ipt_metered_call {
	const struct ipt_function *function;
	uint64_t start;
	uint64_t size;
};

/**
 * struct ipt_metered_thread - A thread
 * @tsc: the time up to which it has been charged, or 0 if that is not known
 * @wait: the time since its latest range. That is charged once it runs again.
 * @latest_function: the function of that range, or the one that has been interrupted since
 * @gaps: the meter's count of gaps at the first event after that range
 * @place: where it is
 * @latest_branch: the enum iptflow_branch of that range
 * @has_run_kernel_code: whether that range was the kernel's
 * @is_switched_out: whether it has no CPU
 * @is_running: whether its latest item was a range
 */
struct ipt_metered_thread {
	uint64_t tsc;
	struct ipt_cost wait;
	const struct ipt_function *latest_function;
	uint64_t gaps;
	enum ipt_whereabouts place;
	uint8_t latest_branch;
	bool has_run_kernel_code;
	bool is_switched_out;
	bool is_running;
};

/**
 * struct ipt_meter - The meter of one pass. Start with all zero but @functions.
 * @functions: names the functions. Several passes may share it.
 * @knows_switches: whether the input has told of task switches. If not, the time in which a thread
 *	was switched out passes for time in the kernel.
 * @calls: by slot
 * @call_count: their number
 * @threads: by their ids
 * @thread_count: their number
 * @gaps: how many there have been
 * @gap_end_tsc: the latest time at which one of them has ended
 */
struct ipt_meter {
	struct ipt_functions *functions;
	bool knows_switches;
	struct ipt_metered_call *calls;
	size_t call_count;
	struct ipt_metered_thread *threads;
	size_t thread_count;
	uint64_t gaps;
	uint64_t gap_end_tsc;
};

/**
 * ipt_meter_take() - Take the next entry
 * @meter: the meter
 * @entry: a call's start or end, or a remark
 * @charge: receives what it means
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_meter_take(struct ipt_meter *meter, const struct iptflow_call *entry,
		   struct ipt_charge *charge);

/**
 * ipt_meter_function_at() - Say which function a range is charged to
 * @meter: the meter
 * @call: the innermost call, or all zero if there is none
 * @code: what is mapped
 * @address: the range's last instruction
 *
 * Return: The function, or NULL without memory.
 */
const struct ipt_function *ipt_meter_function_at(struct ipt_meter *meter,
						 const struct ipt_metered_call *call,
						 const struct iptflow_code *code, uint64_t address);

/**
 * ipt_meter_note() - Take all but the time of a usual range, faster than ipt_meter_take() would
 * @thread: is running
 * @function: the one that the range has been charged to
 * @range: the range. Of several in a row, only the last matters.
 */
static inline void ipt_meter_note(struct ipt_metered_thread *thread,
				  const struct ipt_function *function,
				  const struct iptflow_item *range)
{
	thread->latest_function = function;
	thread->latest_branch = range->branch;
	thread->has_run_kernel_code = ipt_is_kernel(range->address);
}

/**
 * ipt_meter_pass() - Take the time of such a range
 * @thread: is running
 * @tsc: the range's
 *
 * Return: The ticks to charge to its function.
 */
static inline uint64_t ipt_meter_pass(struct ipt_metered_thread *thread, uint64_t tsc)
{
	uint64_t ticks = thread->tsc && tsc > thread->tsc ? tsc - thread->tsc : 0;

	thread->tsc = tsc > thread->tsc ? tsc : thread->tsc;
	return ticks;
}

/**
 * ipt_meter_free() - Free what a meter holds, but not its functions
 * @meter: must not be used afterwards
 */
void ipt_meter_free(struct ipt_meter *meter);

/**
 * ipt_cost_add() - Add one cost to another
 * @sum: the one that grows
 * @cost: the other
 */
static inline void ipt_cost_add(struct ipt_cost *sum, const struct ipt_cost *cost)
{
	sum->instructions += cost->instructions;
	sum->conditions += cost->conditions;
	sum->ticks += cost->ticks;
	sum->kernel += cost->kernel;
	sum->switched_out += cost->switched_out;
	sum->untraced += cost->untraced;
}

#endif
