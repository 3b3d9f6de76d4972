/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Takes calls from the stack tracker as they begin and end, and hands them out in an order. */
#ifndef IPT_ANALYSIS_QUEUE_H
#define IPT_ANALYSIS_QUEUE_H

#include "stalls.h"

/**
 * struct ipt_call_queue - A stack tracker, and what it has told that has not been read yet
 * @sink: the tracker's
 * @tracker: the tracker
 * @order: an enum iptflow_call_order
 * @depth_limit: calls this deep or deeper are left out
 * @status: the result of the tracker's latest step
 * @ring: for IPTFLOW_WHOLE_CALLS, where calls wait for the end of the oldest among them
 * @oldest: the ticket of the first call in @ring. Tickets count from 1 up.
 * @next: the ticket of the next call
 * @ready: calls that come before all in @ring
 * @ready_count: their number
 * @ready_room: how many fit
 * @error: -ENOMEM if one did not
 * @stalls: the rankings, or NULL
 */
struct ipt_call_queue {
	struct ipt_call_sink sink;
	struct ipt_tracker *tracker;
	uint32_t order;
	uint32_t depth_limit;
	int status;
	struct iptflow_call *ring;
	uint64_t oldest;
	uint64_t next;
	struct iptflow_call *ready;
	size_t ready_count;
	size_t ready_room;
	int error;
	struct ipt_stalls *stalls;
};

/**
 * ipt_call_queue_init() - Begin to follow the calls of a source
 * @queue: must not move afterwards. Free it even after a failure.
 * @source: must last as long as @queue
 * @options: valid ones
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_call_queue_init(struct ipt_call_queue *queue, const struct ipt_flow_source *source,
			const struct iptflow_call_options *options);

/**
 * ipt_describe_frame() - Fill in a call from its frame, all but its end
 * @call: the call
 * @frame: the frame
 * @kind: for @call
 */
static inline void ipt_describe_frame(struct iptflow_call *call, const struct ipt_frame *frame,
				      enum iptflow_call_kind kind)
{
	*call = (struct iptflow_call){ .thread = frame->thread,
				       .code = frame->code,
				       .address = frame->address,
				       .start_tsc = frame->start,
				       .detail = frame->ticket,
				       .depth = frame->inner_depth - 1,
				       .stack = frame->stack,
				       .marks = frame->marks,
				       .kind = kind };
}

/**
 * ipt_call_queue_divert() - Give the tracker another sink
 * @queue: has not been read yet
 * @sink: may pass calls on through the next three functions, and remarks to its next sink
 */
void ipt_call_queue_divert(struct ipt_call_queue *queue, struct ipt_call_sink *sink);

/**
 * ipt_call_queue_begin() - Add the start of a call, for a sink that stands in for the queue's own
 * @queue: the queue
 * @call: an IPTFLOW_CALL_BEGINS. It gets its detail, unless it is too deep.
 */
void ipt_call_queue_begin(struct ipt_call_queue *queue, struct iptflow_call *call);

/**
 * ipt_call_queue_end() - Add the end of such a call
 * @queue: the queue
 * @call: as ipt_call_queue_begin() has left it, and with its end filled in
 */
void ipt_call_queue_end(struct ipt_call_queue *queue, const struct iptflow_call *call);

/**
 * ipt_call_queue_add() - Add an entry that is no call
 * @queue: the queue
 *
 * Return: The entry, for the caller to fill in at once.
 */
struct iptflow_call *ipt_call_queue_add(struct ipt_call_queue *queue);

/**
 * ipt_call_queue_read() - Do the work of iptflow_calls_read()
 * @queue: the queue
 * @list: receives the array
 *
 * Return: Its length, 0 at the end, or a negative errno.
 */
int ipt_call_queue_read(struct ipt_call_queue *queue, const struct iptflow_call **list);

/**
 * ipt_call_queue_free() - Free what a queue holds
 * @queue: the queue, or all zero
 */
void ipt_call_queue_free(struct ipt_call_queue *queue);

#endif
