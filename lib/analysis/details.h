/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the flags of a call reader add: items, call sites, inlined functions, the calls that are
 * open where a window begins, and distinct times.
 *
 * This stands between the tracker and the queue, and keeps its own record of each open call in a
 * slot of slots.h. The tracker knows nothing of inlined functions. They exist only as slots, in a
 * chain between the slot of a real call and that of its callee:
 *
 *   main <- handle <- find (inlined) <- hash (inlined) <- strlen
 */
#ifndef IPT_ANALYSIS_DETAILS_H
#define IPT_ANALYSIS_DETAILS_H

#include "queue.h"

struct ipt_details;

/**
 * ipt_details_new() - Take the place of a queue as the sink of its tracker
 * @queue: has not been read yet. It gets the calls, and any error.
 * @flow: the input
 * @selection: what the reader's caller has chosen
 * @flags: bits of enum iptflow_call_flag
 *
 * Return: The new sink, or NULL without memory.
 */
struct ipt_details *ipt_details_new(struct ipt_call_queue *queue, struct iptflow *flow,
				    const struct iptflow_selection *selection, uint32_t flags);

/**
 * ipt_details_free() - Free such a sink
 * @details: may be NULL. Its queue must not be read afterwards.
 */
void ipt_details_free(struct ipt_details *details);

#endif
