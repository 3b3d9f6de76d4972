/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decides what a transfer means that is no plain call, return or jump. */
#ifndef IPT_ANALYSIS_ARRIVAL_H
#define IPT_ANALYSIS_ARRIVAL_H

#include "thread.h"
#include "unwinder.h"

/**
 * ipt_thread_arrive() - Settle a thread's pending arrival
 * @thread: the thread of the tracker's current chunk
 * @address: where it arrives, or 0 if that is not known
 * @is_traced: whether the trace goes on there
 *
 * This can look ahead, which moves the chunk's items.
 *
 * Return: false if the thread must wait for its turn. The arrival is still pending then.
 */
bool ipt_thread_arrive(struct ipt_thread *thread, uint64_t address, bool is_traced);

/**
 * ipt_thread_lose() - End a thread's calls as unfinished, because trace of it is missing
 * @thread: the thread. The depth of its later calls is unknown.
 */
void ipt_thread_lose(struct ipt_thread *thread);

/**
 * ipt_thread_may_leave() - Tell whether an indirect jump needs ipt_thread_arrive()
 * @thread: the thread
 * @top: its innermost frame. Only the role, the function, the size and the flags count.
 * @from: the jump
 * @site: a copy of the place that it leads to, which is not in its own symbol
 *
 * Return: false if ipt_thread_jump() will do.
 */
static inline bool ipt_thread_may_leave(const struct ipt_thread *thread,
					const struct ipt_frame *top, uint64_t from,
					const struct ipt_site *site)
{
	uint64_t start = ipt_site_unwind_start(site);

	if (top->role)
		return true;
	if (site->function)
		return !site->begins_function && site->function != top->function;
	/*
	 * By the unwind table, a jump to a function's start is a tail call, and one within a function is
	 * a switch statement. Any other goes to or from a cold part, or leaves calls.
	 */
	if (start) {
		const struct ipt_site *jump;

		if (start == site->address || start == top->function || site->is_case ||
		    (start <= from && from < site->address))
			return false;
		jump = ipt_thread_site(thread, from);
		return ipt_site_unwind_start(jump) != start && !jump->stays;
	}
	if (top->flags & IPT_FRAME_HAS_CALLED)
		return ipt_looks_like_unwinder(top, from, site->address) &&
		       !ipt_thread_site(thread, from)->stays;
	/*
	 * Without symbols, a case of a switch statement can be a return address too. But longjmp()
	 * makes no call before it jumps, and it lies outside the function that it goes to.
	 */
	return site->caller && site->caller != top->function &&
	       !(site->caller <= from && from <= site->address) &&
	       !(site->caller < top->function && top->function <= site->address);
}

#endif
