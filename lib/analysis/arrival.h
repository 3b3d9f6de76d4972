/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decides what a transfer means that is no plain call, return or jump. */
#ifndef IPT_ANALYSIS_ARRIVAL_H
#define IPT_ANALYSIS_ARRIVAL_H

#include "thread.h"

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
 * ipt_thread_reset() - End a thread's calls as unfinished, and forget where it was going
 * @thread: the thread. Its later calls count their depth from 0.
 */
void ipt_thread_reset(struct ipt_thread *thread);

/**
 * ipt_thread_lose() - Reset a thread because trace of it is missing
 * @thread: the thread. The depth of its later calls is unknown, and its program is no longer whole.
 */
void ipt_thread_lose(struct ipt_thread *thread);

/**
 * ipt_thread_stays_in_symbol() - Tell whether a jump leaves the innermost frame just as it is
 * @thread: the thread
 * @jump: a range that ends in a jump
 * @low: the start of the symbol in which that frame runs
 * @size: the symbol's size, or 0 without one
 *
 * Return: true if it stays in the symbol, and cannot go to an outer call of the same function.
 */
static inline bool ipt_thread_stays_in_symbol(const struct ipt_thread *thread,
					      const struct iptflow_item *jump, uint64_t low,
					      uint32_t size)
{
	return jump->next - low < size &&
	       (jump->branch == IPTFLOW_JUMP ||
		!ipt_thread_loads_stack_at(thread, jump->last, jump->isa));
}

/**
 * ipt_thread_may_leave() - Tell whether an indirect jump needs ipt_thread_arrive()
 * @thread: the thread
 * @top: its innermost frame. Only the role, the function and the return address count.
 * @from: the jump
 * @isa: its instruction set
 * @site: a copy of the place that it leads to
 *
 * Return: false if ipt_thread_jump() will do.
 */
static __always_inline bool ipt_thread_may_leave(const struct ipt_thread *thread,
						 const struct ipt_frame *top, uint64_t from,
						 unsigned int isa, const struct ipt_site *site)
{
	if (top->role)
		return true;
	if (ipt_site_is_start(site))
		return false;
	if (site->function && site->function != top->function)
		return true;
	/* A jump can serve as a return. But in a recursion, a case can lie at the return address too. */
	if (!site->function && site->address == top->return_to && site->caller != top->function &&
	    (!ipt_site_unwind_start(site) ||
	     ipt_site_unwind_start(site) != ipt_site_unwind_start(ipt_thread_site(thread, from))))
		return true;
	return ipt_thread_loads_stack_at(thread, from, isa);
}

/**
 * ipt_thread_end_jumper() - End a callback that has left the address filters by a tail call
 * @thread: a jump has turned its tracing off, and its clock still has the time of that
 * @address: where tracing is about to come on
 *
 * If untraced code has made the innermost call, that returns unseen at some time after the jump. So
 * it ends at the jump, as unfinished. Any other call stays open.
 */
void ipt_thread_end_jumper(struct ipt_thread *thread, uint64_t address);

#endif
