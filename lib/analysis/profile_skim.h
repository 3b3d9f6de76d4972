/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Nearly all calls are plain: they enter a function at its start, and soon return to their caller.
 * A profile needs little of such a call, so it skims them: it follows them on a small stack of its
 * own, and the tracker never hears of them. At the first item that is not plain, the calls that are
 * still open become the tracker's frames.
 */
#ifndef IPT_ANALYSIS_PROFILE_SKIM_H
#define IPT_ANALYSIS_PROFILE_SKIM_H

#include "profile.h"
#include "thread.h"

/**
 * ipt_profile_skim() - Take a thread's items for as long as they are plain
 * @profile: its sink is the tracker's, and a frame's ticket is its slot
 * @thread: has no pending arrival
 * @item: the next item, which is moved past those that are taken
 * @end: the place after the last
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_profile_skim(struct ipt_profile *profile, struct ipt_thread *thread,
		     const struct iptflow_item **item, const struct iptflow_item *end);

#endif
