// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "queue.h"
#include "tracker.h"

/* A call is waited for until so many have come after it. That takes 36 MiB. */
#define MOST_WAITING (1 << 19)
/* One step of the tracker seldom adds more than this. */
#define HEADROOM (4 * IPT_TRACKER_STEP)
#define RING_SIZE (MOST_WAITING + HEADROOM)

static struct ipt_call_queue *queue_of(struct ipt_call_sink *sink)
{
	return (struct ipt_call_queue *)sink;
}

static void grow_ready(struct ipt_call_queue *queue)
{
	struct iptflow_call *larger =
		reallocarray(queue->ready, 2 * queue->ready_room, sizeof(*larger));

	if (!larger) {
		queue->error = ipt_fail_memory();
		queue->ready_count = 0;
		return;
	}
	queue->ready = larger;
	queue->ready_room *= 2;
}

static inline struct iptflow_call *add_ready(struct ipt_call_queue *queue)
{
	if (queue->ready_count == queue->ready_room)
		grow_ready(queue);
	return &queue->ready[queue->ready_count++];
}

static inline struct iptflow_call *add(struct ipt_call_queue *queue)
{
	if (!queue->ring) {
		queue->next++;
		return add_ready(queue);
	}
	if (queue->next - queue->oldest == RING_SIZE)
		*add_ready(queue) = queue->ring[queue->oldest++ % RING_SIZE];
	return &queue->ring[queue->next++ % RING_SIZE];
}

static inline void describe_end(struct iptflow_call *call, const struct ipt_stack *stack,
				const struct ipt_frame *frame, uint64_t tsc)
{
	call->end_tsc = tsc;
	call->untraced = stack->untraced - frame->untraced;
	call->marks = frame->marks;
}

/* Returns the start of a call if that still waits for its end, or else NULL. */
static inline struct iptflow_call *waiting_start(struct ipt_call_queue *queue, uint64_t ticket)
{
	return queue->ring && ticket >= queue->oldest ? &queue->ring[ticket % RING_SIZE] : NULL;
}

static void begin_call(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		       struct ipt_frame *frame)
{
	struct ipt_call_queue *queue = queue_of(sink);

	if (frame->inner_depth > queue->depth_limit)
		return;
	frame->ticket = queue->next;
	ipt_describe_frame(add(queue), frame, IPTFLOW_CALL_BEGINS);
}

static void end_call(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		     const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc)
{
	struct ipt_call_queue *queue = queue_of(sink);
	struct iptflow_call *call, whole;

	if (queue->stalls) {
		uint64_t stall;
		int error;

		ipt_describe_frame(&whole, frame, IPTFLOW_CALL_WHOLE);
		describe_end(&whole, stack, frame, tsc);
		error = ipt_stalls_measure(queue->stalls, stack, &whole, frame, caller, &stall);
		if (error)
			queue->error = error;
		else
			ipt_stalls_rank(queue->stalls, stack, &whole, frame, caller, stall);
	}
	if (!frame->ticket || queue->order == IPTFLOW_STARTS_ONLY)
		return;
	call = waiting_start(queue, frame->ticket);
	if (call) {
		call->kind = IPTFLOW_CALL_WHOLE;
	} else {
		call = add(queue);
		ipt_describe_frame(call, frame, IPTFLOW_CALL_ENDS);
	}
	describe_end(call, stack, frame, tsc);
}

static void add_remark(struct ipt_call_sink *sink, const struct iptflow_call *remark)
{
	struct ipt_call_queue *queue = queue_of(sink);

	if (queue->order != IPTFLOW_EVENTS_ONLY || remark->kind == IPTFLOW_REMARK_EVENT)
		*add(queue) = *remark;
}

void ipt_call_queue_divert(struct ipt_call_queue *queue, struct ipt_call_sink *sink)
{
	sink->next = &queue->sink;
	queue->tracker->sink = sink;
}

void ipt_call_queue_begin(struct ipt_call_queue *queue, struct iptflow_call *call)
{
	if (call->depth >= queue->depth_limit)
		return;
	call->detail = queue->next;
	*add(queue) = *call;
}

void ipt_call_queue_end(struct ipt_call_queue *queue, const struct iptflow_call *call)
{
	struct iptflow_call *start, *end;

	if (!call->detail || queue->order == IPTFLOW_STARTS_ONLY)
		return;
	start = waiting_start(queue, call->detail);
	end = start ?: add(queue);
	*end = *call;
	end->kind = start ? IPTFLOW_CALL_WHOLE : IPTFLOW_CALL_ENDS;
}

struct iptflow_call *ipt_call_queue_add(struct ipt_call_queue *queue)
{
	return add(queue);
}

int ipt_call_queue_init(struct ipt_call_queue *queue, const struct ipt_flow_source *source,
			const struct iptflow_call_options *options)
{
	bool has_ring = options->order == IPTFLOW_WHOLE_CALLS;

	*queue = (struct ipt_call_queue){ .sink = { begin_call, end_call, add_remark },
					  .order = options->order,
					  .depth_limit = options->depth_limit ?: UINT32_MAX,
					  .status = 1,
					  .oldest = 1,
					  .next = 1,
					  .ready_room = HEADROOM };
	if (options->order == IPTFLOW_EVENTS_ONLY)
		queue->depth_limit = 0;
	if (options->order == IPTFLOW_STARTS_ONLY && !options->slowest)
		queue->sink.end = NULL;
	queue->tracker = ipt_tracker_new(source, &queue->sink);
	queue->ready = calloc(HEADROOM, sizeof(*queue->ready));
	queue->ring = has_ring ? calloc(RING_SIZE, sizeof(*queue->ring)) : NULL;
	queue->stalls = options->slowest ? ipt_stalls_new(options->slowest) : NULL;
	if (!queue->tracker || !queue->ready || (has_ring && !queue->ring) ||
	    (options->slowest && !queue->stalls))
		return ipt_fail_memory();
	return 0;
}

/* Takes the calls at the ring's start that have ended, or cannot be waited for any longer. */
static size_t take_from_ring(struct ipt_call_queue *queue, const struct iptflow_call **list)
{
	size_t first = queue->oldest % RING_SIZE, waiting = queue->next - queue->oldest, count = 0;

	*list = queue->ring + first;
	while (count < waiting && first + count < RING_SIZE && count < IPT_TRACKER_STEP &&
	       ((*list)[count].kind != IPTFLOW_CALL_BEGINS || waiting - count > MOST_WAITING))
		count++;
	queue->oldest += count;
	return count;
}

int ipt_call_queue_read(struct ipt_call_queue *queue, const struct iptflow_call **list)
{
	while (!queue->error) {
		size_t count = queue->ready_count;

		*list = queue->ready;
		queue->ready_count = 0;
		if (!count && queue->ring)
			count = take_from_ring(queue, list);
		if (count)
			return (int)count;
		if (queue->status <= 0)
			return queue->status;
		queue->status = ipt_tracker_step(queue->tracker);
	}
	return queue->error;
}

void ipt_call_queue_free(struct ipt_call_queue *queue)
{
	ipt_tracker_free(queue->tracker);
	ipt_stalls_free(queue->stalls);
	free(queue->ready);
	free(queue->ring);
}
