// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The short way from the tracker to a profile. It deals with the usual call and range itself, and
 * makes an entry of any other. A frame's ticket is its slot.
 */
#include <stdlib.h>

#include "profile_calls.h"
#include "profile_skim.h"
#include "queue.h"

#define CACHE_BITS 14

/* What the start of a call has been found to mean. */
struct known_start {
	const struct iptflow_code *code;
	uint64_t address;
	struct ipt_row *row;
	struct ipt_metered_call metered;
};

struct ipt_profile_sink {
	struct ipt_call_sink sink;
	struct ipt_profile *profile;
	uint32_t first_free;
	struct known_start cache[1 << CACHE_BITS];
};

static void ignore_start(struct ipt_call_sink *sink, const struct ipt_stack *stack,
			 struct ipt_frame *frame)
{
}

/* After a failure, the sink only passes remarks on. */
static inline void keep_error(struct ipt_call_sink *sink, int error)
{
	if (likely(!error))
		return;
	((struct ipt_profile_sink *)sink)->profile->error = error;
	sink->begin = ignore_start;
	sink->end = NULL;
	sink->item = NULL;
	sink->skim = NULL;
}

static void take_new_start(struct ipt_profile_sink *own, struct ipt_frame *frame,
			   struct known_start *known)
{
	struct ipt_profile *profile = own->profile;
	struct iptflow_call entry;

	frame->ticket = frame->ticket ?: profile->call_count ?: 1;
	ipt_describe_frame(&entry, frame, IPTFLOW_CALL_BEGINS);
	entry.slot = frame->ticket;
	keep_error(&own->sink, ipt_profile_take(profile, &entry));
	if (!profile->error)
		*known = (struct known_start){ frame->code, frame->address,
					       profile->calls[entry.slot].row,
					       profile->meter.calls[entry.slot] };
}

static void take_start(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		       struct ipt_frame *frame)
{
	struct ipt_profile_sink *own = (struct ipt_profile_sink *)sink;
	struct known_start *known =
		&own->cache[ipt_cache_index(frame->code, frame->address, CACHE_BITS)];
	struct ipt_profile *profile = own->profile;
	uint32_t slot = own->first_free;

	frame->ticket = slot;
	if (likely(slot))
		own->first_free = profile->calls[slot].next_free;
	if (unlikely(!slot || known->address != frame->address || known->code != frame->code ||
		     (profile->is_by_thread && known->row->thread != frame->thread))) {
		take_new_start(own, frame, known);
		return;
	}
	profile->meter.calls[slot] = known->metered;
	keep_error(sink, ipt_profile_begin_call(profile, &profile->calls[slot], known->row,
						ipt_profile_stack(frame->thread, frame->stack)));
}

static void take_end(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		     const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc)
{
	struct ipt_profile_sink *own = (struct ipt_profile_sink *)sink;
	struct ipt_profiled_call *call = &own->profile->calls[frame->ticket];

	call->next_free = own->first_free;
	own->first_free = frame->ticket;
	keep_error(sink, ipt_profile_end_call(own->profile, call, caller ? caller->ticket : 0,
					      frame->start, tsc, frame->marks));
}

static __attribute__((noinline)) void take_rare_item(struct ipt_profile_sink *own,
						     const struct ipt_thread *thread,
						     const struct iptflow_item *item)
{
	const struct ipt_stack *stack = thread->stack;
	const struct iptflow_call entry = {
		.thread = thread->who,
		.code = thread->code,
		.event = *item,
		.slot = stack->top->shown ? stack->frames[stack->top->shown].ticket : 0,
		.stack = stack->number,
		.kind = IPTFLOW_REMARK_ITEM,
	};

	keep_error(&own->sink, ipt_profile_take(own->profile, &entry));
}

static inline bool lies_in_call(const struct ipt_meter *meter, const struct ipt_thread *thread,
				const struct iptflow_item *range)
{
	const struct ipt_metered_call *call = &meter->calls[thread->stack->top->ticket];

	if (call->function->symbol)
		return range->last - call->start < call->size;
	return ipt_is_known_as_rest(meter->functions, thread->code, range->last);
}

static void take_item(struct ipt_call_sink *sink, const struct ipt_thread *thread,
		      const struct iptflow_item *item)
{
	struct ipt_profile_sink *own = (struct ipt_profile_sink *)sink;
	struct ipt_profile *profile = own->profile;
	const struct ipt_frame *top = thread->stack->top;
	struct ipt_meter *meter = &profile->meter;
	uint32_t id = thread->who->id;
	struct ipt_profiled_call *call;
	uint64_t ticks;

	if (unlikely(item->kind != IPTFLOW_RANGE || (top->flags & IPT_FRAME_HIDDEN) ||
		     id >= meter->thread_count || !meter->threads[id].is_running ||
		     !lies_in_call(meter, thread, item) ||
		     (profile->is_by_thread && top->thread->id != id))) {
		take_rare_item(own, thread, item);
		return;
	}
	call = &profile->calls[top->ticket];
	ticks = ipt_meter_pass(&meter->threads[id], item->tsc);
	ipt_meter_note(&meter->threads[id], call->row->function, item);
	call->instructions += item->count;
	call->row->self.instructions += item->count;
	call->row->self.ticks += ticks;
	call->row->self.kernel += ipt_is_kernel(item->address) ? ticks : 0;
}

static void pass_remark(struct ipt_call_sink *sink, const struct iptflow_call *remark)
{
	sink->next->remark(sink->next, remark);
}

static const struct iptflow_item *skim(struct ipt_call_sink *sink, struct ipt_thread *thread,
				       const struct iptflow_item *item,
				       const struct iptflow_item *end)
{
	struct ipt_profile_sink *own = (struct ipt_profile_sink *)sink;

	keep_error(sink, ipt_profile_skim(own->profile, thread, &item, end));
	return item;
}

struct ipt_call_sink *ipt_profile_sink(struct ipt_profile *profile)
{
	profile->sink = calloc(1, sizeof(*profile->sink));
	if (!profile->sink)
		return NULL;
	profile->sink->sink = (struct ipt_call_sink){ .begin = take_start,
						      .end = take_end,
						      .remark = pass_remark,
						      .item = take_item,
						      .skim = skim };
	profile->sink->profile = profile;
	return &profile->sink->sink;
}
