/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The stack tracker: turns ranges and events into calls that begin and end. docs/stacks.md
 * explains its rules.
 *
 * tracker.c takes the items in turn, and deals at once with plain calls, returns and jumps. Any
 * other transfer becomes the thread's pending arrival, which arrival.c settles at the thread's
 * next item. If that may lead to another frame or stack, candidates.c lists those that fit,
 * lookahead.c narrows them down by the returns that follow, and landing.c goes there. Before that,
 * turns.c can make the thread wait for the stacks that rivals.c expects other threads to leave.
 * thread.c has what they all do to a thread.
 */
#ifndef IPT_ANALYSIS_TRACKER_H
#define IPT_ANALYSIS_TRACKER_H

#include "thread.h"

/**
 * ipt_tracker_new() - Make a tracker
 * @source: gives the items and names. It must last as long as the tracker.
 * @sink: hears of the calls. Its end function may be NULL.
 *
 * Return: The tracker, or NULL without memory.
 */
struct ipt_tracker *ipt_tracker_new(const struct ipt_flow_source *source,
				    struct ipt_call_sink *sink);

/* The most items that one step takes, unless the sink skims. A step then takes a whole batch. */
#define IPT_TRACKER_STEP 1024

/**
 * ipt_tracker_step() - Take some more items; or after the last, end every call as unfinished
 * @tracker: the tracker
 *
 * Return: 1, 0 once the calls have been ended, or a negative errno.
 */
int ipt_tracker_step(struct ipt_tracker *tracker);

/**
 * ipt_tracker_lacks_starts() - Tell whether calls can have begun where the trace does not show it
 * @tracker: the tracker
 *
 * Return: true if a program so far was first seen midway, or trace of one of its threads is missing.
 */
bool ipt_tracker_lacks_starts(const struct ipt_tracker *tracker);

/**
 * ipt_tracker_free() - Free a tracker, without telling its sink any more
 * @tracker: may be NULL
 */
void ipt_tracker_free(struct ipt_tracker *tracker);

#endif
