/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Transfers that go to another frame than the caller's, or to another stack. */
#ifndef IPT_ANALYSIS_LANDING_H
#define IPT_ANALYSIS_LANDING_H

#include "thread.h"

enum ipt_landing {
	IPT_LANDED,
	/* No known frame fits, and nothing has changed. */
	IPT_NOWHERE,
	/* The thread has IPT_WAITS, and nothing else has changed. Ask again at its turn. */
	IPT_NOT_YET,
};

/**
 * ipt_thread_is_switching() - Tell whether the pending arrival is known to switch stacks
 * @thread: the thread
 *
 * Return: true by the name of its function, or because the same branch has done so before.
 */
bool ipt_thread_is_switching(const struct ipt_thread *thread);

/**
 * ipt_thread_notice_switch() - Learn of a switch of stacks that looks like a plain return
 * @thread: the thread, with a pending return or jump
 * @site: a copy of the place that it arrives at
 *
 * A short function that goes to its caller with a new stack pointer has resumed a fibre which waited
 * in the same call. ipt_thread_is_switching() is then true. This is not needed for a program that is
 * seen whole, where the start of the first fibre gives the switch away.
 */
void ipt_thread_notice_switch(const struct ipt_thread *thread, const struct ipt_site *site);

/**
 * ipt_thread_land() - Go to the frame to which the pending arrival leads
 * @thread: the thread of the tracker's current chunk
 * @site: a copy of the place that it arrives at
 *
 * Return: Whether it has gone there.
 */
enum ipt_landing ipt_thread_land(struct ipt_thread *thread, const struct ipt_site *site);

/**
 * ipt_thread_start_stack() - Move a thread to a stack that has not been seen before
 * @thread: the thread, whose pending arrival is now known to switch stacks
 * @site: a copy of the place that it arrives at
 * @may_be_new: whether a fibre may begin there, at depth 0, if the place allows it. Otherwise the
 *	depth is unknown.
 */
void ipt_thread_start_stack(struct ipt_thread *thread, const struct ipt_site *site,
			    bool may_be_new);

#endif
