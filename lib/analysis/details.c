// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "details.h"
#include "segments.h"
#include "slots.h"
#include "thread.h"
#include "topa/types.h"

struct ipt_details {
	struct ipt_call_sink sink;
	uint32_t flags;
	struct ipt_slots slots;
	struct ipt_segments segments;
};

/* Returns the slot of the innermost call that a frame is, or lies in. */
static uint32_t innermost_of(const struct ipt_slots *slots, const struct ipt_stack *stack,
			     const struct ipt_frame *frame)
{
	return frame->shown ? slots->list[stack->frames[frame->shown].ticket].innermost : 0;
}

/*
 * The tracker charges runs and waits to a real call. This passes those of the run that has ended at
 * @tsc on to the innermost inlined call in it, if it has one. Only what ends in the window is ranked.
 */
static void take_runs(struct ipt_slots *slots, const struct ipt_stack *stack,
		      const struct ipt_frame *real, uint64_t tsc)
{
	struct ipt_slot *slot = &slots->list[slots->list[real->ticket].innermost];
	struct ipt_frame *inner = &slot->frame;

	inner->longest_run = topa_max(inner->longest_run, real->longest_run);
	if (tsc >= slots->from_tsc)
		slot->run_in_window = topa_max(slot->run_in_window, real->longest_run);
	if (stack->on_since >= slots->from_tsc)
		inner->longest_wait = topa_max(inner->longest_wait, real->longest_wait);
}

static void move_runs(struct ipt_slots *slots, const struct ipt_stack *stack,
		      struct ipt_frame *real, uint64_t tsc)
{
	if (!slots->queue->stalls)
		return;
	take_runs(slots, stack, real, tsc);
	real->longest_run = 0;
	real->longest_wait = 0;
}

/* Returns the instruction that led to @frame or that its signal interrupted, or 0 if none is known. */
static uint64_t origin_of(struct ipt_slots *slots, const struct ipt_frame *frame)
{
	const struct ipt_frame *under = frame - 1;

	if (frame->kind == IPT_FRAME_ENTRY && under->kind == IPT_FRAME_SUSPENDED)
		frame = under--;
	while (under->role == IPT_ROLE_THUNK)
		under--;
	if (!(under->flags & IPT_FRAME_HIDDEN))
		return slots->list[under->ticket].position;
	if (frame->kind == IPT_FRAME_SUSPENDED)
		return frame->return_to;
	return ipt_slots_thread(slots, frame->thread)->position;
}

static void begin_call(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		       struct ipt_frame *frame)
{
	struct ipt_slots *slots = &((struct ipt_details *)sink)->slots;
	struct iptflow_call call;

	/* This call ends a run of its caller. The frame keeps no time for that, so it is taken now. */
	if (frame[-1].shown)
		move_runs(slots, stack, &stack->frames[frame[-1].shown], frame->start);
	ipt_describe_frame(&call, frame, IPTFLOW_CALL_BEGINS);
	call.caller = innermost_of(slots, stack, frame - 1);
	call.from = origin_of(slots, frame);
	frame->ticket = ipt_slots_open(slots, stack, &call, frame->function);
}

static void leave_inlined(struct ipt_slots *slots, const struct ipt_stack *stack, uint32_t real,
			  uint64_t tsc, unsigned int marks)
{
	uint32_t number = slots->list[real].innermost;

	slots->list[real].innermost = slots->list[number].call.caller;
	ipt_slots_close(slots, stack, number, tsc, marks);
}

static void end_call(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		     const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc)
{
	const unsigned int of_end = IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNWOUND |
				    IPTFLOW_MARK_UNSURE_END | IPTFLOW_MARK_STILL_OPEN;
	struct ipt_slots *slots = &((struct ipt_details *)sink)->slots;
	unsigned int marks = frame->marks & of_end;
	uint32_t real = frame->ticket;

	if (slots->queue->stalls)
		take_runs(slots, stack, frame, tsc);
	while (slots->list[real].innermost != real)
		leave_inlined(slots, stack, real, tsc, marks);
	slots->list[real].call.caller = caller ? slots->list[caller->ticket].innermost : 0;
	ipt_slots_close(slots, stack, real, tsc, marks);
}

static const struct iptflow_inlined *inlined_in(const struct ipt_slots *slots, uint32_t real)
{
	return slots->list[slots->list[real].innermost].call.inlined;
}

/* Returns the one of @inlined and those around it that has @depth, which is 1 or more. */
static const struct iptflow_inlined *at_depth(const struct iptflow_inlined *inlined, uint32_t depth)
{
	while (inlined && inlined->outer && inlined->depth > depth)
		inlined = inlined->outer;
	return inlined;
}

/* Ends and begins inlined calls in the innermost real call, until it is in those of @segment. */
static void move_to(struct ipt_slots *slots, const struct ipt_thread *thread,
		    const struct ipt_segment_of_range *segment, uint64_t tsc)
{
	struct ipt_stack *stack = thread->stack;
	const struct ipt_frame *frame = stack->top;
	const struct iptflow_inlined *now;
	uint32_t real = frame->ticket;

	ipt_stack_end_run(stack, tsc);
	move_runs(slots, stack, stack->top, tsc);
	while ((now = inlined_in(slots, real)) && at_depth(segment->inlined, now->depth) != now)
		leave_inlined(slots, stack, real, tsc, 0);
	while (segment->inlined && now != segment->inlined) {
		const struct iptflow_call call = {
			.thread = thread->who,
			.code = thread->code,
			.address = segment->range.address,
			.start_tsc = tsc,
			.inlined = at_depth(segment->inlined, now ? now->depth + 1 : 1),
			.caller = slots->list[real].innermost,
			.depth = frame->inner_depth,
			.stack = frame->stack,
			.marks = frame->marks & IPTFLOW_MARK_UNKNOWN_DEPTH,
			.kind = IPTFLOW_CALL_BEGINS,
		};
		uint32_t number =
			ipt_slots_open(slots, stack, &call, (uintptr_t)call.inlined->function);

		if (!number)
			return;
		slots->list[real].innermost = number;
		now = call.inlined;
	}
}

/* An item in a hidden frame lies outside the function of its call, so it says how it got there. */
static void describe_hidden(struct ipt_slots *slots, const struct ipt_frame *frame,
			    struct iptflow_call *entry)
{
	while (frame->kind == IPT_FRAME_CALL && (frame->flags & IPT_FRAME_LOCAL))
		frame--;
	if (frame->kind == IPT_FRAME_UNSEEN) {
		entry->marks = IPTFLOW_MARK_UNKNOWN_DEPTH;
	} else if (frame->kind != IPT_FRAME_ROOT && (frame->flags & IPT_FRAME_HIDDEN)) {
		entry->from = origin_of(slots, frame);
		entry->marks = frame->marks & (IPTFLOW_MARK_UNKNOWN_DEPTH | IPTFLOW_MARK_TAIL);
		if (frame->kind == IPT_FRAME_SUSPENDED)
			entry->marks |= IPTFLOW_MARK_ENTRY;
	}
}

static inline void tell_item(struct ipt_details *details, const struct ipt_thread *thread,
			     const struct iptflow_item *item)
{
	struct ipt_slots *slots = &details->slots;
	uint32_t slot = innermost_of(slots, thread->stack, thread->stack->top);
	struct iptflow_call *entry;

	if (!(details->flags & IPTFLOW_WITH_ITEMS))
		return;
	entry = ipt_call_queue_add(slots->queue);
	*entry = (struct iptflow_call){ .thread = thread->who,
					.code = thread->code,
					.event = *item,
					.inlined = slots->list[slot].call.inlined,
					.slot = slot,
					.stack = thread->stack->number,
					.kind = IPTFLOW_REMARK_ITEM };
	if (thread->stack->top->flags & IPT_FRAME_HIDDEN)
		describe_hidden(slots, thread->stack->top, entry);
}

/* The trace does not say in which part of a range the time has passed. The longest gets it. */
static void take_segments(struct ipt_details *details, const struct ipt_thread *thread,
			  const struct iptflow_item *range)
{
	struct ipt_segments *segments = &details->segments;
	struct ipt_slots *slots = &details->slots;
	int error = ipt_segments_cut(segments, slots->flow, thread->code, range);
	uint64_t tsc = thread->tsc;
	size_t longest = 0;

	if (error) {
		slots->queue->error = error;
		return;
	}
	for (size_t n = 1; n < segments->count; n++)
		if (segments->list[n].range.count > segments->list[longest].range.count)
			longest = n;
	for (size_t n = 0; n < segments->count; n++) {
		struct ipt_segment_of_range *segment = &segments->list[n];

		if (segment->inlined != inlined_in(slots, thread->stack->top->ticket))
			move_to(slots, thread, segment, tsc);
		if (n == longest)
			tsc = topa_max(tsc, range->tsc);
		segment->range.tsc = tsc;
		tell_item(details, thread, &segment->range);
	}
}

/* An instruction that faults can be the first of an inlined function, which no range has entered. */
static void move_to_interrupt(struct ipt_slots *slots, const struct ipt_thread *thread,
			      const struct iptflow_item *interrupt)
{
	const struct ipt_segment_of_range place = {
		iptflow_inlined(slots->flow, thread->code, interrupt->address, NULL), *interrupt
	};

	if (place.inlined != inlined_in(slots, thread->stack->top->ticket))
		move_to(slots, thread, &place, thread->tsc);
}

static void take_item(struct ipt_call_sink *sink, const struct ipt_thread *thread,
		      const struct iptflow_item *item)
{
	struct ipt_details *details = (struct ipt_details *)sink;
	struct ipt_slots *slots = &details->slots;
	const struct ipt_frame *top = thread->stack->top;
	bool is_shown = !(top->flags & IPT_FRAME_HIDDEN);

	/* A position of 0 means none, so after a call of the null pointer it stays at that call. */
	if (item->kind == IPTFLOW_RANGE || (item->kind == IPTFLOW_INTERRUPT && item->address)) {
		uint64_t position = item->kind == IPTFLOW_RANGE ? item->last : item->address;

		if (is_shown)
			slots->list[top->ticket].position = position;
		if (top->role != IPT_ROLE_THUNK)
			ipt_slots_thread(slots, thread->who)->position = position;
	} else if (ipt_breaks_flow(item) || (item->kind == IPTFLOW_DISABLE && !top->shown)) {
		ipt_slots_thread(slots, thread->who)->position = 0;
	}
	if (item->kind == IPTFLOW_INTERRUPT && is_shown && (details->flags & IPTFLOW_WITH_INLINED))
		move_to_interrupt(slots, thread, item);
	if (item->kind == IPTFLOW_RANGE && is_shown && (details->flags & IPTFLOW_WITH_INLINED))
		take_segments(details, thread, item);
	else
		tell_item(details, thread, item);
}

static bool is_before_window(const struct ipt_slots *slots, const struct iptflow_call *remark)
{
	const struct iptflow_item *event = &remark->event;

	if (remark->kind != IPTFLOW_REMARK_EVENT)
		return remark->start_tsc < slots->from_tsc;
	if (event->kind == IPTFLOW_GAP)
		return event->end_tsc && event->end_tsc < slots->from_tsc;
	return event->tsc < slots->from_tsc;
}

static void take_remark(struct ipt_call_sink *sink, const struct iptflow_call *remark)
{
	struct ipt_slots *slots = &((struct ipt_details *)sink)->slots;
	struct ipt_slot_thread *thread = ipt_slots_thread(slots, remark->thread);
	struct iptflow_call *doubt = &thread->early_doubt;
	bool is_early = is_before_window(slots, remark);

	/* What begins a new stack is not the caller of its first function. */
	if (remark->kind == IPTFLOW_REMARK_STRAY_RETURN || remark->kind == IPTFLOW_REMARK_SWITCH)
		thread->position = 0;
	if (remark->kind == IPTFLOW_REMARK_DEPTH_UNKNOWN ||
	    remark->kind == IPTFLOW_REMARK_DEPTH_KNOWN)
		doubt->thread = NULL;
	if (!is_early)
		sink->next->remark(sink->next, remark);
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
					 .flags = flags };
	if (!ipt_slots_init(&details->slots, queue, flow, selection, flags)) {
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
	ipt_slots_free(&details->slots);
	free(details);
}
