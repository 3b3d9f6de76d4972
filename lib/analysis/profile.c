// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "calls.h"
#include "profile.h"
#include "queue.h"
#include "thread.h"

#define CACHE_BITS 14

struct ipt_profiled_call {
	struct ipt_row *row;
	uint64_t ordinal;
	/* Those of its callees count too. */
	uint64_t instructions;
	uint64_t stack;
	/* Whether no other call of its function is open on its stack. */
	bool is_outermost;
	/* For the sink: whether a conditional branch may have led out of its function. */
	bool may_have_left;
	/* For the sink: once it has ended, the next slot that is free. */
	uint32_t next_free;
};

struct recursion {
	struct ipt_key key;
	uint64_t calls;
};

static struct ipt_row *row_of(struct ipt_profile *profile, const struct ipt_function *function,
			      const struct iptflow_thread *thread)
{
	struct ipt_row **latest =
		IPT_ELEMENT(profile->latest_rows, profile->function_count, function->number);
	struct ipt_key key = IPT_KEY(function);
	struct ipt_row *row;

	if (!latest)
		return NULL;
	if (likely(*latest && (!profile->is_by_thread || (*latest)->thread == thread)))
		return *latest;
	if (profile->is_by_thread)
		key = IPT_KEY(function, thread->id, thread->program);
	row = ipt_table_get(&profile->rows, key, sizeof(*row));
	if (!row)
		return NULL;
	row->function = function;
	row->thread = profile->is_by_thread ? thread : NULL;
	*latest = row;
	return row;
}

/* A fibre's stack can move between threads. Every thread has a stack 0 of its own. */
static uint64_t stack_of(const struct iptflow_thread *thread, uint32_t stack)
{
	return stack ? (uint64_t)stack << 32 : thread->id + 1ULL;
}

static uint64_t enter_other_stack(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack)
{
	struct recursion *recursion = ipt_table_find(&profile->recursions, IPT_KEY(row, stack));

	if (!recursion && !row->owner_calls) {
		row->owner = stack;
		return ++row->owner_calls;
	}
	recursion = ipt_table_get(&profile->recursions, IPT_KEY(row, stack), sizeof(*recursion));
	if (!recursion)
		return 0;
	row->other_stacks += !recursion->calls;
	return ++recursion->calls;
}

/* Returns how many calls of the row's function are now open on @stack, or 0 without memory. */
static inline uint64_t enter(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack)
{
	if (unlikely(row->other_stacks | (row->owner != stack ? row->owner_calls : 0)) &&
	    !(row->owner_calls && row->owner == stack))
		return enter_other_stack(profile, row, stack);
	row->owner = stack;
	return ++row->owner_calls;
}

static void leave_other_stack(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack)
{
	struct recursion *recursion = ipt_table_find(&profile->recursions, IPT_KEY(row, stack));

	if (recursion && !--recursion->calls) {
		ipt_table_remove(&profile->recursions, recursion);
		row->other_stacks--;
	}
}

static inline int begin_call(struct ipt_profile *profile, struct ipt_profiled_call *call,
			     struct ipt_row *row, uint64_t stack)
{
	uint64_t open = enter(profile, row, stack);

	call->row = row;
	call->ordinal = ++row->calls;
	call->instructions = 0;
	call->stack = stack;
	call->is_outermost = open == 1;
	return open ? 0 : ipt_fail_memory();
}

static void add_unsure(struct ipt_row *row, const struct ipt_profiled_call *call, uint64_t duration)
{
	struct ipt_bin *unsure = &row->longest_unsure;

	row->is_total_unsure |= call->is_outermost;
	unsure->count++;
	if (duration >= unsure->longest) {
		unsure->longest = duration;
		unsure->ordinal = call->ordinal;
	}
}

static inline int end_call(struct ipt_profile *profile, const struct ipt_profiled_call *call,
			   uint32_t caller, uint64_t start_tsc, uint64_t end_tsc,
			   unsigned int marks)
{
	uint64_t ticks = start_tsc && end_tsc > start_tsc ? end_tsc - start_tsc : 0;
	uint64_t duration = profile->is_timed ? ticks : call->instructions;
	struct ipt_row *row = call->row;

	if (likely(row->owner_calls && row->owner == call->stack))
		row->owner_calls--;
	else
		leave_other_stack(profile, row, call->stack);
	profile->calls[caller].instructions += call->instructions;
	row->total += call->is_outermost ? ticks : 0;
	if (unlikely(marks & (IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNSURE_END)))
		add_unsure(row, call, duration);
	else if (profile->is_timed || profile->compares_calls)
		return ipt_durations_add(&row->durations, duration, call->ordinal);
	return 0;
}

int ipt_profile_take(struct ipt_profile *profile, const struct iptflow_call *entry)
{
	struct ipt_profiled_call *call =
		IPT_ELEMENT(profile->calls, profile->call_count, entry->slot);
	struct ipt_charge charge;
	int error = call ? ipt_meter_take(&profile->meter, entry, &charge) : ipt_fail_memory();
	struct ipt_row *row;

	if (error || !charge.function)
		return error;
	if (entry->kind == IPTFLOW_CALL_ENDS)
		return end_call(profile, call, entry->caller, entry->start_tsc, entry->end_tsc,
				entry->marks);
	row = row_of(profile, charge.function, entry->thread);
	if (!row)
		return ipt_fail_memory();
	if (entry->kind == IPTFLOW_CALL_BEGINS)
		return begin_call(profile, call, row, stack_of(entry->thread, entry->stack));
	ipt_cost_add(&row->self, &charge.cost);
	call->instructions += charge.cost.instructions;
	/* Such code can have callees, whose time is then missing from its total. */
	if (unlikely(charge.is_outside_call) &&
	    !(row->owner_calls && row->owner == stack_of(entry->thread, entry->stack))) {
		row->total += charge.cost.ticks;
		row->is_total_unsure = true;
	}
	return 0;
}

/*
 * The rest is the short way from the tracker. It deals with the usual call and range itself, and
 * makes an entry of any other. A frame's ticket is its slot.
 */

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
	if (likely(slot)) {
		own->first_free = profile->calls[slot].next_free;
		profile->calls[slot].may_have_left = false;
	}
	if (unlikely(!slot || known->address != frame->address || known->code != frame->code ||
		     (profile->is_by_thread && known->row->thread != frame->thread))) {
		take_new_start(own, frame, known);
		return;
	}
	profile->meter.calls[slot] = known->metered;
	keep_error(sink, begin_call(profile, &profile->calls[slot], known->row,
				    stack_of(frame->thread, frame->stack)));
}

static void take_end(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		     const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc)
{
	struct ipt_profile_sink *own = (struct ipt_profile_sink *)sink;
	struct ipt_profiled_call *call = &own->profile->calls[frame->ticket];

	call->next_free = own->first_free;
	own->first_free = frame->ticket;
	keep_error(sink, end_call(own->profile, call, caller ? caller->ticket : 0, frame->start,
				  tsc, frame->marks));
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
	if (!own->profile->error && item->kind == IPTFLOW_RANGE &&
	    item->branch <= IPTFLOW_CONDITIONAL)
		own->profile->calls[entry.slot].may_have_left = true;
}

/* Without a symbol, the tracker notices each way out of a function but a conditional branch. */
static inline bool lies_in_call(const struct ipt_profile *profile, const struct ipt_frame *top,
				const struct iptflow_item *range)
{
	const struct ipt_metered_call *call = &profile->meter.calls[top->ticket];

	if (call->size)
		return range->last - call->start < call->size;
	return !top->size && !profile->calls[top->ticket].may_have_left &&
	       range->branch > IPTFLOW_CONDITIONAL;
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
		     !lies_in_call(profile, top, item) ||
		     (profile->is_by_thread && top->thread->id != id))) {
		take_rare_item(own, thread, item);
		return;
	}
	call = &profile->calls[top->ticket];
	ticks = ipt_meter_run(&meter->threads[id], &meter->calls[top->ticket], item);
	call->instructions += item->count;
	call->row->self.instructions += item->count;
	call->row->self.ticks += ticks;
	call->row->self.kernel += ipt_is_kernel(item->address) ? ticks : 0;
}

static void pass_remark(struct ipt_call_sink *sink, const struct iptflow_call *remark)
{
	sink->next->remark(sink->next, remark);
}

int ipt_profile_attach(struct ipt_profile *profile, struct iptflow_calls *calls)
{
	profile->sink = calloc(1, sizeof(*profile->sink));
	if (!profile->sink)
		return ipt_fail_memory();
	profile->sink->sink = (struct ipt_call_sink){
		.begin = take_start, .end = take_end, .remark = pass_remark, .item = take_item
	};
	profile->sink->profile = profile;
	ipt_calls_divert(calls, &profile->sink->sink);
	return 0;
}

const struct ipt_bin *ipt_row_longest(const struct ipt_row *row)
{
	const struct ipt_bin *known =
		row->durations.count ? &row->durations.bins[row->durations.bin_count - 1] : NULL;

	return known && known->longest >= row->longest_unsure.longest ? known :
									&row->longest_unsure;
}

void ipt_profile_free(struct ipt_profile *profile)
{
	size_t cursor = 0;

	for (struct ipt_row *row; (row = ipt_table_next(&profile->rows, &cursor));)
		free(row->durations.bins);
	ipt_table_free(&profile->rows);
	ipt_table_free(&profile->recursions);
	ipt_meter_free(&profile->meter);
	free(profile->latest_rows);
	free(profile->calls);
	free(profile->sink);
}
