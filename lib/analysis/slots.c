// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "slots.h"
#include "topa/types.h"

#define KHZ_PER_GHZ 1000000

bool ipt_slots_init(struct ipt_slots *slots, struct ipt_call_queue *queue, struct iptflow *flow,
		    const struct iptflow_selection *selection, uint32_t flags)
{
	*slots = (struct ipt_slots){ .queue = queue, .flow = flow, .selection = *selection };
	if (flags & IPTFLOW_WITH_OPEN_CALLS)
		slots->from_tsc = selection->from_tsc;
	if (flags & IPTFLOW_WITH_DISTINCT_TIMES)
		slots->spacing = iptflow_info(flow)->tsc_khz / KHZ_PER_GHZ + 1;
	return IPT_APPEND(slots->list, slots->count) &&
	       IPT_APPEND(slots->threads, slots->thread_count);
}

/* Gives the time to tell for a start or an end that lies inside the call of @around. */
static uint64_t space_out(struct ipt_slots *slots, const struct iptflow_thread *who,
			  uint32_t around, uint64_t tsc)
{
	struct ipt_slot_thread *thread;

	if (!slots->spacing)
		return tsc;
	thread = ipt_slots_thread(slots, who);
	if (around)
		thread->told_tsc = topa_max(thread->told_tsc, slots->list[around].told_tsc);
	thread->told_tsc = topa_max(tsc ?: iptflow_info(slots->flow)->first_tsc,
				    thread->told_tsc + slots->spacing);
	return thread->told_tsc;
}

/* Tells of a call's start, after those of its callers that began before the window. */
static void tell_start(struct ipt_slots *slots, uint32_t number)
{
	struct ipt_slot *slot = &slots->list[number], *caller;

	/* A stack that is too deep forgets its outermost calls, and their slots are used again. */
	for (slot->link = 0;; slot = caller) {
		caller = &slots->list[slot->call.caller];
		if (!caller->serial || caller->serial > slot->serial || caller->is_told)
			break;
		caller->link = slot->call.slot;
	}
	for (; slot != slots->list; slot = &slots->list[slot->link]) {
		struct iptflow_call *doubt =
			&ipt_slots_thread(slots, slot->call.thread)->early_doubt;

		if (doubt->thread && (slot->call.marks & IPTFLOW_MARK_UNKNOWN_DEPTH)) {
			slots->queue->sink.remark(&slots->queue->sink, doubt);
			doubt->thread = NULL;
		}
		ipt_call_queue_begin(slots->queue, &slot->call);
		slot->is_told = true;
	}
}

uint32_t ipt_slots_open(struct ipt_slots *slots, const struct ipt_stack *stack,
			const struct iptflow_call *call, uint64_t function)
{
	uint32_t number = slots->first_free;
	struct ipt_slot *slot;

	if (!number) {
		number = slots->count;
		if (!IPT_APPEND(slots->list, slots->count)) {
			slots->queue->error = ipt_fail_memory();
			return 0;
		}
	}
	slot = &slots->list[number];
	slots->first_free = slot->link;
	slot->call = *call;
	slot->call.slot = number;
	slot->call.depth += slots->list[call->caller].inlined_count;
	slot->call.start_tsc = space_out(slots, call->thread, call->caller, call->start_tsc);
	slot->serial = ++slots->serials;
	slot->innermost = number;
	slot->inlined_count = slots->list[call->caller].inlined_count + !!call->inlined;
	slot->position = call->address;
	slot->untraced = stack->untraced;
	slot->told_tsc = slot->call.start_tsc;
	slot->run_in_window = 0;
	slot->is_told = false;
	if (slots->queue->stalls)
		slot->frame = (struct ipt_frame){ .function = function,
						  .code = call->code,
						  .address = call->address };
	if (call->start_tsc >= slots->from_tsc)
		tell_start(slots, number);
	return number;
}

/* A thread that is not seen in the window has either exited or is waiting. Later trace says which. */
static void read_after_window(struct ipt_slots *slots)
{
	struct iptflow_selection rest = slots->selection;
	struct iptflow_reader *reader = NULL;
	struct iptflow_batch batch;
	int result;

	slots->has_read_after_window = true;
	if (!rest.to_tsc)
		return;
	rest.from_tsc = rest.to_tsc;
	rest.to_tsc = 0;
	rest.progress = NULL;
	result = iptflow_reader_open(&reader, slots->flow, &rest, IPTFLOW_COUNTS);
	while (result >= 0 && (result = iptflow_read(reader, &batch)) > 0)
		for (size_t n = 0; n < batch.count; n++)
			if (batch.items[n].kind == IPTFLOW_COUNT)
				ipt_slots_thread(slots, batch.thread)->runs_after_window = true;
	iptflow_reader_close(reader);
	if (result < 0)
		slots->queue->error = result;
}

static bool waits_through_window(struct ipt_slots *slots, const struct iptflow_call *call)
{
	if (!(call->marks & IPTFLOW_MARK_STILL_OPEN))
		return false;
	if (!slots->has_read_after_window)
		read_after_window(slots);
	return ipt_slots_thread(slots, call->thread)->runs_after_window;
}

/* Calls before the window count for the usual durations, so stalls are as in the whole trace. */
static void rank_call(struct ipt_slots *slots, const struct ipt_stack *stack, struct ipt_slot *slot)
{
	struct ipt_stalls *stalls = slots->queue->stalls;
	struct iptflow_call *call = &slot->call;
	struct ipt_frame *caller = call->caller ? &slots->list[call->caller].frame : NULL;
	uint64_t stall;
	int error = ipt_stalls_measure(stalls, stack, call, &slot->frame, caller, &stall);

	if (error)
		slots->queue->error = error;
	if (error || !slot->is_told)
		return;
	/* What has made a call take longer than usual could lie before the window. */
	if (call->start_tsc < slots->from_tsc)
		stall = slot->run_in_window;
	call->kind = IPTFLOW_CALL_WHOLE;
	ipt_stalls_rank(stalls, stack, call, &slot->frame, caller, stall);
}

void ipt_slots_close(struct ipt_slots *slots, const struct ipt_stack *stack, uint32_t number,
		     uint64_t tsc, unsigned int marks)
{
	struct ipt_slot *slot = &slots->list[number], *caller = &slots->list[slot->call.caller];
	struct iptflow_call *call = &slot->call;

	if (!number)
		return;
	call->marks |= marks;
	if (!slot->is_told && (tsc >= slots->from_tsc || waits_through_window(slots, call)))
		tell_start(slots, number);
	call->end_tsc = space_out(slots, call->thread, number, tsc);
	call->untraced = stack->untraced - slot->untraced;
	caller->told_tsc = call->end_tsc;
	if (slots->queue->stalls)
		rank_call(slots, stack, slot);
	ipt_call_queue_end(slots->queue, call);
	slot->serial = 0;
	slot->link = slots->first_free;
	slots->first_free = number;
}

void ipt_slots_free(struct ipt_slots *slots)
{
	free(slots->threads);
	free(slots->list);
}
