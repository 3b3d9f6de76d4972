// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "details.h"
#include "segments.h"
#include "thread.h"
#include "topa/types.h"

#define KHZ_PER_GHZ 1000000

/* A call that has not ended. A real one's frame has the number of its slot as its ticket. */
struct slot {
	struct iptflow_call call;
	/* It grows with each call, and is 0 in a free slot. */
	uint64_t serial;
	/* For a real call: the slot of the innermost inlined call in it, or else its own. */
	uint32_t innermost;
	/* How many inlined calls there are among this one and those around it. */
	uint32_t inlined_count;
	/* For a real call: its latest instruction. */
	uint64_t position;
	/* Its stack's untraced time when it began. */
	uint64_t untraced;
	/* The latest time that has been given to its start or to the end of a callee. */
	uint64_t told_tsc;
	/* Whether the queue has its start. */
	bool is_told;
	/* The next free slot; or for tell_start(), the callee. */
	uint32_t link;
	/* For the rankings, which know only frames. */
	struct ipt_frame frame;
};

struct thread_details {
	/* Its latest instruction outside of thunks, or 0 after a loss. */
	uint64_t position;
	uint64_t told_tsc;
	/* The remark that its depth is unknown, if that came before the window. */
	struct iptflow_call early_doubt;
	bool runs_after_window;
};

struct ipt_details {
	struct ipt_call_sink sink;
	struct ipt_call_queue *queue;
	struct iptflow *flow;
	struct iptflow_selection selection;
	uint32_t flags;
	/* Nothing is told that is over before this time. */
	uint64_t from_tsc;
	bool has_read_after_window;
	/* The least time between two starts or ends. */
	uint64_t spacing;
	/* Slot 0 stands for no call. It is also what any call gets without memory. */
	struct slot *slots;
	size_t slot_count;
	uint32_t first_free;
	uint64_t serials;
	struct thread_details *threads;
	size_t thread_count;
	struct ipt_segments segments;
};

static struct thread_details *thread_of(struct ipt_details *details,
					const struct iptflow_thread *who)
{
	struct thread_details *thread =
		IPT_ELEMENT(details->threads, details->thread_count, who->id);

	if (!thread)
		details->queue->error = ipt_fail_memory();
	return thread ?: details->threads;
}

/* Returns the slot of the innermost call that a frame is, or lies in. */
static uint32_t innermost_of(const struct ipt_details *details, const struct ipt_stack *stack,
			     const struct ipt_frame *frame)
{
	return frame->shown ? details->slots[stack->frames[frame->shown].ticket].innermost : 0;
}

/* Gives the time to tell for a start or an end that lies inside the call of @around. */
static uint64_t space_out(struct ipt_details *details, const struct iptflow_thread *who,
			  uint32_t around, uint64_t tsc)
{
	struct thread_details *thread;

	if (!details->spacing)
		return tsc;
	thread = thread_of(details, who);
	if (around)
		thread->told_tsc = topa_max(thread->told_tsc, details->slots[around].told_tsc);
	thread->told_tsc = topa_max(tsc ?: iptflow_info(details->flow)->first_tsc,
				    thread->told_tsc + details->spacing);
	return thread->told_tsc;
}

/* Tells of a call's start, after those of its callers that began before the window. */
static void tell_start(struct ipt_details *details, uint32_t number)
{
	struct slot *slot = &details->slots[number], *caller;

	/* A stack that is too deep forgets its outermost calls, and their slots are used again. */
	for (slot->link = 0;; slot = caller) {
		caller = &details->slots[slot->call.caller];
		if (!caller->serial || caller->serial > slot->serial || caller->is_told)
			break;
		caller->link = slot->call.slot;
	}
	for (; slot != details->slots; slot = &details->slots[slot->link]) {
		struct iptflow_call *doubt = &thread_of(details, slot->call.thread)->early_doubt;

		if (doubt->thread && (slot->call.marks & IPTFLOW_MARK_UNKNOWN_DEPTH)) {
			details->sink.next->remark(details->sink.next, doubt);
			doubt->thread = NULL;
		}
		ipt_call_queue_begin(details->queue, &slot->call);
		slot->is_told = true;
	}
}

/* Returns the slot of a new call. @call has its caller, and the depth that real calls give it. */
static uint32_t open_slot(struct ipt_details *details, const struct ipt_stack *stack,
			  const struct iptflow_call *call, uint64_t function)
{
	uint32_t number = details->first_free;
	struct slot *slot;

	if (!number) {
		number = details->slot_count;
		if (!IPT_APPEND(details->slots, details->slot_count)) {
			details->queue->error = ipt_fail_memory();
			return 0;
		}
	}
	slot = &details->slots[number];
	details->first_free = slot->link;
	slot->call = *call;
	slot->call.slot = number;
	slot->call.depth += details->slots[call->caller].inlined_count;
	slot->call.start_tsc = space_out(details, call->thread, call->caller, call->start_tsc);
	slot->serial = ++details->serials;
	slot->innermost = number;
	slot->inlined_count = details->slots[call->caller].inlined_count + !!call->inlined;
	slot->position = call->address;
	slot->untraced = stack->untraced;
	slot->told_tsc = slot->call.start_tsc;
	slot->is_told = false;
	if (details->queue->stalls)
		slot->frame = (struct ipt_frame){ .function = function,
						  .code = call->code,
						  .address = call->address };
	if (call->start_tsc >= details->from_tsc)
		tell_start(details, number);
	return number;
}

/* A thread that is not seen in the window has either exited or is waiting. Later trace says which. */
static void read_after_window(struct ipt_details *details)
{
	struct iptflow_selection rest = details->selection;
	struct iptflow_reader *reader = NULL;
	struct iptflow_batch batch;
	int result;

	details->has_read_after_window = true;
	if (!rest.to_tsc)
		return;
	rest.from_tsc = rest.to_tsc;
	rest.to_tsc = 0;
	rest.progress = NULL;
	result = iptflow_reader_open(&reader, details->flow, &rest, IPTFLOW_COUNTS);
	while (result >= 0 && (result = iptflow_read(reader, &batch)) > 0)
		for (size_t n = 0; n < batch.count; n++)
			if (batch.items[n].kind == IPTFLOW_COUNT)
				thread_of(details, batch.thread)->runs_after_window = true;
	iptflow_reader_close(reader);
	if (result < 0)
		details->queue->error = result;
}

static bool waits_through_window(struct ipt_details *details, const struct iptflow_call *call)
{
	if (!(call->marks & IPTFLOW_MARK_STILL_OPEN))
		return false;
	if (!details->has_read_after_window)
		read_after_window(details);
	return thread_of(details, call->thread)->runs_after_window;
}

static void close_slot(struct ipt_details *details, const struct ipt_stack *stack, uint32_t number,
		       uint64_t tsc, unsigned int marks)
{
	struct slot *slot = &details->slots[number], *caller = &details->slots[slot->call.caller];
	struct iptflow_call *call = &slot->call;

	if (!number)
		return;
	call->marks |= marks;
	if (!slot->is_told && (tsc >= details->from_tsc || waits_through_window(details, call)))
		tell_start(details, number);
	call->end_tsc = space_out(details, call->thread, number, tsc);
	call->untraced = stack->untraced - slot->untraced;
	caller->told_tsc = call->end_tsc;
	if (slot->is_told && details->queue->stalls) {
		call->kind = IPTFLOW_CALL_WHOLE;
		ipt_stalls_add(details->queue->stalls, call, &slot->frame,
			       call->caller ? &caller->frame : NULL);
	}
	ipt_call_queue_end(details->queue, call);
	slot->serial = 0;
	slot->link = details->first_free;
	details->first_free = number;
}

/* The tracker charges runs and waits to a real call. This passes them on to the innermost in it. */
static void take_runs(struct ipt_details *details, const struct ipt_frame *real)
{
	struct ipt_frame *inner = &details->slots[details->slots[real->ticket].innermost].frame;

	inner->longest_run = topa_max(inner->longest_run, real->longest_run);
	inner->longest_wait = topa_max(inner->longest_wait, real->longest_wait);
}

static void move_runs(struct ipt_details *details, struct ipt_frame *real)
{
	if (!details->queue->stalls)
		return;
	take_runs(details, real);
	real->longest_run = 0;
	real->longest_wait = 0;
}

static void begin_call(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		       struct ipt_frame *frame)
{
	struct ipt_details *details = (struct ipt_details *)sink;
	const struct ipt_frame *under = frame - 1;
	struct iptflow_call call;

	ipt_describe_frame(&call, frame, IPTFLOW_CALL_BEGINS);
	call.caller = innermost_of(details, stack, under);
	call.from = under->flags & IPT_FRAME_HIDDEN ? thread_of(details, frame->thread)->position :
						      details->slots[under->ticket].position;
	frame->ticket = open_slot(details, stack, &call, frame->function);
}

static void leave_inlined(struct ipt_details *details, const struct ipt_stack *stack, uint32_t real,
			  uint64_t tsc, unsigned int marks)
{
	uint32_t number = details->slots[real].innermost;

	details->slots[real].innermost = details->slots[number].call.caller;
	close_slot(details, stack, number, tsc, marks);
}

static void end_call(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		     const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc)
{
	const unsigned int of_end = IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNWOUND |
				    IPTFLOW_MARK_UNSURE_END | IPTFLOW_MARK_STILL_OPEN;
	struct ipt_details *details = (struct ipt_details *)sink;
	unsigned int marks = frame->marks & of_end;
	uint32_t real = frame->ticket;

	if (details->queue->stalls)
		take_runs(details, frame);
	while (details->slots[real].innermost != real)
		leave_inlined(details, stack, real, tsc, marks);
	details->slots[real].call.caller = caller ? details->slots[caller->ticket].innermost : 0;
	close_slot(details, stack, real, tsc, marks);
}

static const struct iptflow_inlined *inlined_in(const struct ipt_details *details, uint32_t real)
{
	return details->slots[details->slots[real].innermost].call.inlined;
}

/* Returns the one of @inlined and those around it that has @depth, which is 1 or more. */
static const struct iptflow_inlined *at_depth(const struct iptflow_inlined *inlined, uint32_t depth)
{
	while (inlined && inlined->outer && inlined->depth > depth)
		inlined = inlined->outer;
	return inlined;
}

/* Ends and begins inlined calls in the innermost real call, until it is in those of @segment. */
static void move_to(struct ipt_details *details, const struct ipt_thread *thread,
		    const struct ipt_segment_of_range *segment, uint64_t tsc)
{
	struct ipt_stack *stack = thread->stack;
	const struct ipt_frame *frame = stack->top;
	const struct iptflow_inlined *now;
	uint32_t real = frame->ticket;

	ipt_stack_end_run(stack, tsc);
	move_runs(details, stack->top);
	while ((now = inlined_in(details, real)) && at_depth(segment->inlined, now->depth) != now)
		leave_inlined(details, stack, real, tsc, 0);
	while (segment->inlined && now != segment->inlined) {
		const struct iptflow_call call = {
			.thread = thread->who,
			.code = thread->code,
			.address = segment->range.address,
			.start_tsc = tsc,
			.inlined = at_depth(segment->inlined, now ? now->depth + 1 : 1),
			.caller = details->slots[real].innermost,
			.depth = frame->inner_depth,
			.stack = frame->stack,
			.marks = frame->marks & IPTFLOW_MARK_UNKNOWN_DEPTH,
			.kind = IPTFLOW_CALL_BEGINS,
		};
		uint32_t number =
			open_slot(details, stack, &call, (uintptr_t)call.inlined->function);

		if (!number)
			return;
		details->slots[real].innermost = number;
		now = call.inlined;
	}
}

static inline void tell_item(struct ipt_details *details, const struct ipt_thread *thread,
			     const struct iptflow_item *item)
{
	uint32_t slot = innermost_of(details, thread->stack, thread->stack->top);

	if (details->flags & IPTFLOW_WITH_ITEMS)
		*ipt_call_queue_add(details->queue) =
			(struct iptflow_call){ .thread = thread->who,
					       .code = thread->code,
					       .event = *item,
					       .inlined = details->slots[slot].call.inlined,
					       .slot = slot,
					       .stack = thread->stack->number,
					       .kind = IPTFLOW_REMARK_ITEM };
}

/* The trace does not say in which part of a range the time has passed. The longest gets it. */
static void take_segments(struct ipt_details *details, const struct ipt_thread *thread,
			  const struct iptflow_item *range)
{
	struct ipt_segments *segments = &details->segments;
	int error = ipt_segments_cut(segments, details->flow, thread->code, range);
	uint64_t tsc = thread->tsc;
	size_t longest = 0;

	if (error) {
		details->queue->error = error;
		return;
	}
	for (size_t n = 1; n < segments->count; n++)
		if (segments->list[n].range.count > segments->list[longest].range.count)
			longest = n;
	for (size_t n = 0; n < segments->count; n++) {
		struct ipt_segment_of_range *segment = &segments->list[n];

		if (segment->inlined != inlined_in(details, thread->stack->top->ticket))
			move_to(details, thread, segment, tsc);
		if (n == longest)
			tsc = topa_max(tsc, range->tsc);
		segment->range.tsc = tsc;
		tell_item(details, thread, &segment->range);
	}
}

static void take_item(struct ipt_call_sink *sink, const struct ipt_thread *thread,
		      const struct iptflow_item *item)
{
	struct ipt_details *details = (struct ipt_details *)sink;
	const struct ipt_frame *top = thread->stack->top;
	bool is_shown = !(top->flags & IPT_FRAME_HIDDEN);

	if (item->kind == IPTFLOW_RANGE || item->kind == IPTFLOW_INTERRUPT) {
		uint64_t position = item->kind == IPTFLOW_RANGE ? item->last : item->address;

		if (is_shown)
			details->slots[top->ticket].position = position;
		if (top->role != IPT_ROLE_THUNK)
			thread_of(details, thread->who)->position = position;
	} else if (ipt_breaks_flow(item) || (item->kind == IPTFLOW_DISABLE && !top->shown)) {
		thread_of(details, thread->who)->position = 0;
	}
	if (item->kind == IPTFLOW_RANGE && is_shown && (details->flags & IPTFLOW_WITH_INLINED))
		take_segments(details, thread, item);
	else
		tell_item(details, thread, item);
}

static bool is_before_window(const struct ipt_details *details, const struct iptflow_call *remark)
{
	const struct iptflow_item *event = &remark->event;

	if (remark->kind != IPTFLOW_REMARK_EVENT)
		return remark->start_tsc < details->from_tsc;
	if (event->kind == IPTFLOW_GAP)
		return event->end_tsc && event->end_tsc < details->from_tsc;
	return event->tsc < details->from_tsc;
}

static void take_remark(struct ipt_call_sink *sink, const struct iptflow_call *remark)
{
	struct ipt_details *details = (struct ipt_details *)sink;
	struct thread_details *thread = thread_of(details, remark->thread);
	struct iptflow_call *doubt = &thread->early_doubt;
	bool is_early = is_before_window(details, remark);

	/* What begins a new stack is not the caller of its first function. */
	if (remark->kind == IPTFLOW_REMARK_STRAY_RETURN || remark->kind == IPTFLOW_REMARK_SWITCH)
		thread->position = 0;
	if (remark->kind == IPTFLOW_REMARK_DEPTH_UNKNOWN ||
	    remark->kind == IPTFLOW_REMARK_DEPTH_KNOWN)
		doubt->thread = NULL;
	if (!is_early)
		details->sink.next->remark(details->sink.next, remark);
	else if (remark->kind == IPTFLOW_REMARK_DEPTH_UNKNOWN)
		*doubt = *remark;
}

struct ipt_details *ipt_details_new(struct ipt_call_queue *queue, struct iptflow *flow,
				    const struct iptflow_selection *selection, uint32_t flags)
{
	struct ipt_details *details = malloc(sizeof(*details));

	if (!details)
		return NULL;
	*details = (struct ipt_details){ .sink = { begin_call, end_call, take_remark, take_item },
					 .queue = queue,
					 .flow = flow,
					 .selection = *selection,
					 .flags = flags };
	if (flags & IPTFLOW_WITH_OPEN_CALLS)
		details->from_tsc = selection->from_tsc;
	if (flags & IPTFLOW_WITH_DISTINCT_TIMES)
		details->spacing = iptflow_info(flow)->tsc_khz / KHZ_PER_GHZ + 1;
	if (!IPT_APPEND(details->slots, details->slot_count) ||
	    !IPT_APPEND(details->threads, details->thread_count)) {
		ipt_details_free(details);
		return NULL;
	}
	ipt_call_queue_divert(queue, &details->sink);
	return details;
}

void ipt_details_free(struct ipt_details *details)
{
	if (!details)
		return;
	ipt_segments_free(&details->segments);
	free(details->threads);
	free(details->slots);
	free(details);
}
