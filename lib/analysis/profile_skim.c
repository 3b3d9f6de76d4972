// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rules here are a part of those in tracker.c and thread.c. A test compares the two. */
#include "arrival.h"
#include "profile_calls.h"
#include "profile_skim.h"
#include "topa/types.h"

#define MOST_CALLS 64

/* An open call. The first one stands for the tracker's innermost frame, and never ends here. */
struct call {
	/* These are as in struct ipt_frame. */
	uint64_t return_to;
	uint64_t low;
	uint64_t function;
	uint64_t address;
	uint32_t size;
	uint8_t flags;
	/* The tail calls in its activation, up to and with itself. */
	uint8_t tails;
	/*
	 * A range that ends within so many bytes from @address on is charged to @row without a look-up.
	 * They lie inside the frame if that has a size. It is 0 once the call has left its function.
	 */
	uint32_t own_size;
	struct ipt_row *row;
	/* The rest is only kept with durations. */
	uint64_t start;
	uint64_t ordinal;
	/* The instructions that had been skimmed when it began. */
	uint64_t instructions_before;
};

struct skim {
	struct ipt_profile *profile;
	struct ipt_thread *thread;
	struct ipt_metered_thread *metered;
	struct ipt_functions *functions;
	/* These three are the thread's, for looking up sites. */
	struct ipt_sites *sites;
	const struct iptflow_code *code;
	uint32_t program;
	/* From ipt_profile_stack(). */
	uint64_t stack;
	/* What the rows have as their thread. */
	const struct iptflow_thread *row_thread;
	/* The row that the latest range was charged to, or NULL. */
	const struct ipt_row *latest;
	uint64_t instructions;
	/* Only an item with a later time than this moves the thread's clock or the meter's. */
	uint64_t tsc;
	int error;
	struct call calls[MOST_CALLS];
};

static __always_inline struct ipt_site *site_at(const struct skim *skim, uint64_t address)
{
	return ipt_sites_find(skim->sites, skim->program, skim->code, address);
}

/* Gives the row for a call that begins at @site, or NULL if no such call is plain. */
static __attribute__((noinline)) struct ipt_row *find_row(struct skim *skim,
							  const struct ipt_site *site)
{
	const struct iptflow_call entry = { .code = skim->code, .address = site->address };
	const struct ipt_function *function;
	uint64_t start;

	if (site->function && !site->begins_function)
		return NULL;
	function = ipt_function_called(skim->functions, &entry, &start);
	if (!function || function->size != site->size)
		return NULL;
	return ipt_profile_row(skim->profile, function, skim->thread->who);
}

/* Tells whether @top may have a callee that begins at @site. The site's ticket is then its row. */
static __always_inline bool is_plain_callee(struct skim *skim, const struct call *top,
					    struct ipt_site *site, bool has_durations)
{
	const struct ipt_row *row = site->ticket;

	if (unlikely(site->role || top == &skim->calls[MOST_CALLS - 1]))
		return false;
	if (unlikely(!row || (has_durations && row->thread != skim->row_thread))) {
		row = site->ticket = find_row(skim, site);
		if (!row)
			return false;
	}
	return !has_durations || ipt_row_can_count(row, skim->stack);
}

/* Begins the call after @top, for which is_plain_callee() has held. Returns it. */
static __always_inline struct call *begin_call(struct skim *skim, struct call *top,
					       const struct ipt_site *site, uint64_t return_to,
					       unsigned int tails, bool has_durations)
{
	struct ipt_row *row = site->ticket;
	struct call *call = top + 1;

	call->return_to = return_to;
	call->low = call->address = site->address;
	call->function = site->function ?: site->address;
	call->size = site->size;
	call->flags = 0;
	call->tails = tails;
	call->own_size = site->size ?: site->nameless_size;
	call->row = row;
	row->calls++;
	if (has_durations) {
		call->start = skim->thread->tsc;
		call->ordinal = row->calls;
		call->instructions_before = skim->instructions;
		row->owner = skim->stack;
		row->owner_calls++;
	}
	return call;
}

static __always_inline void add_duration(struct skim *skim, const struct call *call)
{
	uint64_t ticks = call->start ? skim->thread->tsc - call->start : 0;
	uint64_t instructions = skim->instructions - call->instructions_before;
	const struct ipt_profile *profile = skim->profile;
	struct ipt_row *row = call->row;

	row->total += --row->owner_calls ? 0 : ticks;
	if ((profile->is_timed || profile->compares_calls) &&
	    ipt_durations_add(&row->durations, profile->is_timed ? ticks : instructions,
			      call->ordinal))
		skim->error = -ENOMEM;
}

/* Charges @row with the time up to the end of a range, and returns those ticks. */
static uint64_t pass_time(struct skim *skim, struct ipt_row *row, const struct iptflow_item *range)
{
	uint64_t ticks = ipt_meter_pass(skim->metered, range->tsc);

	row->self.ticks += ticks;
	row->self.kernel += ipt_is_kernel(range->address) ? ticks : 0;
	skim->thread->tsc = topa_max(skim->thread->tsc, range->tsc);
	skim->tsc = topa_max(skim->tsc, range->tsc);
	return ticks;
}

/* Charges the time of a range that may lie outside its call's function. Returns the row. */
static __attribute__((noinline)) struct ipt_row *charge_elsewhere(struct skim *skim,
								  const struct call *top,
								  const struct iptflow_item *range)
{
	const struct ipt_function *function = top->row->function;
	const struct ipt_metered_call metered = { function, top->address, function->size };
	struct ipt_profile *profile = skim->profile;
	struct ipt_row *row = top->row;
	uint64_t ticks;

	function = ipt_meter_function_at(&profile->meter, &metered, skim->code, range->last);
	if (function != metered.function)
		row = function ? ipt_profile_row(profile, function, skim->thread->who) : NULL;
	if (!row) {
		skim->error = ipt_fail_memory();
		return top->row;
	}
	ticks = pass_time(skim, row, range);
	if (function != metered.function)
		ipt_profile_add_outside(profile, row, skim->stack, ticks);
	return row;
}

static __always_inline bool is_surely_own(const struct call *call, const struct iptflow_item *range)
{
	return range->last - call->address < call->own_size;
}

static __always_inline void charge(struct skim *skim, const struct call *top,
				   const struct iptflow_item *range, bool has_durations)
{
	struct ipt_row *row = top->row;

	if (unlikely(!is_surely_own(top, range)))
		row = charge_elsewhere(skim, top, range);
	else if (has_durations && unlikely(range->tsc > skim->tsc))
		pass_time(skim, row, range);
	row->self.instructions += range->count;
	skim->latest = row;
	if (has_durations)
		skim->instructions += range->count;
}

/* Tells whether jump() can follow a jump to @site. */
static __always_inline bool is_plain_jump(struct skim *skim, const struct call *top,
					  struct ipt_site *site, bool has_durations)
{
	return !site->begins_function ||
	       (site->function != top->function && top->tails < IPT_MOST_TAIL_CALLS &&
		is_plain_callee(skim, top, site, has_durations));
}

/* Does as ipt_thread_jump(), and returns the innermost call. */
static __always_inline struct call *jump(struct skim *skim, struct call *top,
					 const struct ipt_site *site, bool has_durations)
{
	if (site->begins_function)
		return begin_call(skim, top, site, top->return_to, top->tails + 1, has_durations);
	top->low = site->address - site->offset;
	top->size = site->size;
	top->function = site->function ?: top->function;
	top->own_size = 0;
	return top;
}

/*
 * Each of the next four follows a range of the innermost call, @top. It returns the innermost call
 * after that, or NULL if the range is not plain. The tracker then takes the whole range, so all that
 * is done before that is known must bear being done twice.
 */
static __always_inline struct call *take_return(struct skim *skim, struct call *top,
						const struct iptflow_item *range,
						bool has_durations)
{
	struct call *real;

	if (unlikely(top - skim->calls <= top->tails || top->return_to != range->next))
		return NULL;
	real = top - top->tails;
	charge(skim, top, range, has_durations);
	for (; has_durations && top >= real; top--)
		add_duration(skim, top);
	return real - 1;
}

static __always_inline struct call *take_call(struct skim *skim, struct call *top,
					      const struct iptflow_item *range, bool has_durations)
{
	uint64_t return_to = range->last + range->last_size;
	struct ipt_site *site;

	if (unlikely(!range->next || range->next == return_to))
		return NULL;
	if (!top->size)
		site_at(skim, return_to)->caller = top->function;
	site = site_at(skim, range->next);
	if (unlikely(!is_plain_callee(skim, top, site, has_durations)))
		return NULL;
	charge(skim, top, range, has_durations);
	top->flags |= IPT_FRAME_HAS_CALLED;
	return begin_call(skim, top, site, return_to, 0, has_durations);
}

static __always_inline struct call *take_jump(struct skim *skim, struct call *top,
					      const struct iptflow_item *range, bool has_durations)
{
	bool is_indirect = range->branch == IPTFLOW_JUMP_INDIRECT;
	struct ipt_site *site;

	if (ipt_thread_stays_in_symbol(skim->thread, range, top->low, top->size)) {
		charge(skim, top, range, has_durations);
		return top;
	}
	if (unlikely(!range->next))
		return NULL;
	site = site_at(skim, range->next);
	if (is_indirect && !site->begins_function) {
		const struct ipt_frame frame = { .function = top->function,
						 .return_to = top->return_to };
		const struct ipt_site copy = *site;

		if (ipt_thread_may_leave(skim->thread, &frame, range->last, range->isa, &copy))
			return NULL;
		site = site_at(skim, range->next);
	}
	if (unlikely(!is_plain_jump(skim, top, site, has_durations)))
		return NULL;
	charge(skim, top, range, has_durations);
	top->flags |= is_indirect && ipt_site_may_begin_function(site) ? IPT_FRAME_HAS_JUMPED : 0;
	return site->size | top->size ? jump(skim, top, site, has_durations) : top;
}

static __always_inline struct call *take_other(struct skim *skim, struct call *top,
					       const struct iptflow_item *range, bool has_durations)
{
	if (range->branch > IPTFLOW_CONDITIONAL || !top->size)
		return NULL;
	charge(skim, top, range, has_durations);
	return top;
}

/* Does as follow_conditional() in tracker.c. Returns as the four above. */
static __attribute__((noinline)) struct call *follow_conditional(struct skim *skim,
								 struct call *top, uint64_t last,
								 bool has_durations)
{
	struct ipt_site *site = site_at(skim, last);

	if (site->offset && site->function != top->function)
		site = site_at(skim, last - site->offset);
	/* The tracker must find the range inside its frame, or it would follow the branch again. */
	if (site->size && last - (site->address - site->offset) >= site->size)
		return NULL;
	return is_plain_jump(skim, top, site, has_durations) ?
		       jump(skim, top, site, has_durations) :
		       NULL;
}

/* Takes items from *@next on, and moves that past them. Returns the innermost call. */
static __always_inline struct call *take_items(struct skim *skim, const struct iptflow_item **next,
					       const struct iptflow_item *end, bool has_durations)
{
	const struct iptflow_item *item = *next;
	struct call *top = skim->calls, *after;

	for (; item < end && item->kind == IPTFLOW_RANGE; item++, top = after) {
		/* The first test is a short cut: a range that passes it lies inside the frame. */
		if (unlikely(!is_surely_own(top, item)) && top->size &&
		    item->last - top->low >= top->size) {
			after = follow_conditional(skim, top, item->last, has_durations);
			if (!after)
				break;
			top = after;
		}
		if (item->branch == IPTFLOW_RETURN)
			after = take_return(skim, top, item, has_durations);
		else if (item->branch == IPTFLOW_CALL || item->branch == IPTFLOW_CALL_INDIRECT)
			after = take_call(skim, top, item, has_durations);
		else if (item->branch == IPTFLOW_JUMP || item->branch == IPTFLOW_JUMP_INDIRECT)
			after = take_jump(skim, top, item, has_durations);
		else
			after = take_other(skim, top, item, has_durations);
		if (unlikely(!after))
			break;
	}
	*next = item;
	return top;
}

static __hot_loop struct call *take_with_durations(struct skim *skim,
						   const struct iptflow_item **next,
						   const struct iptflow_item *end)
{
	return take_items(skim, next, end, true);
}

static __hot_loop struct call *take_without_durations(struct skim *skim,
						      const struct iptflow_item **next,
						      const struct iptflow_item *end)
{
	return take_items(skim, next, end, false);
}

/* Makes frames of the calls above the first. They are taken back, and begun again the usual way. */
static void hand_over(struct skim *skim, const struct call *top, bool has_durations)
{
	struct ipt_profile *profile = skim->profile;
	struct ipt_thread *thread = skim->thread;
	uint64_t now = thread->tsc;

	for (const struct call *call = top; call > skim->calls; call--) {
		call->row->calls--;
		call->row->owner_calls -= has_durations;
	}
	for (const struct call *call = skim->calls; call <= top; call++) {
		struct ipt_profiled_call *profiled;
		struct ipt_frame *frame;

		if (call > skim->calls) {
			thread->tsc = has_durations ? call->start : now;
			ipt_thread_push(thread, site_at(skim, call->address),
					call->tails ? IPT_FRAME_TAIL : IPT_FRAME_CALL,
					call->return_to, 0, call->tails ? IPTFLOW_MARK_TAIL : 0);
		}
		if (profile->error)
			break;
		frame = thread->stack->top;
		frame->low = call->low;
		frame->size = call->size;
		frame->function = call->function;
		frame->flags |= call->flags;
		if (!has_durations)
			continue;
		profiled = &profile->calls[frame->ticket];
		profiled->ordinal = call->ordinal;
		profiled->instructions +=
			(call < top ? call[1].instructions_before : skim->instructions) -
			call->instructions_before;
	}
	thread->tsc = now;
}

/* Tells whether the tracker's innermost frame can serve as the first call. */
static bool can_begin(const struct ipt_profile *profile, const struct ipt_thread *thread)
{
	const struct ipt_frame *top = thread->stack->top;
	uint32_t id = thread->who->id;

	return !top->role && !(top->flags & IPT_FRAME_HIDDEN) &&
	       (top->flags & IPT_FRAME_DOUBT) == thread->told && id < profile->meter.thread_count &&
	       profile->meter.threads[id].is_running &&
	       (!profile->is_by_thread || top->thread->id == id);
}

/* Gives call.own_size for the tracker's innermost frame, @top, whose call is @metered. */
static uint32_t own_size_of(const struct skim *skim, const struct ipt_frame *top,
			    const struct ipt_metered_call *metered)
{
	if (!top->size)
		return metered->function->symbol ? 0 : site_at(skim, metered->start)->nameless_size;
	return metered->size == top->size && metered->start == top->low ? top->size : 0;
}

static struct call first_call(const struct skim *skim, const struct ipt_stack *stack)
{
	const struct ipt_profile *profile = skim->profile;
	const struct ipt_frame *top = stack->top;
	const struct ipt_metered_call *metered = &profile->meter.calls[top->ticket];
	const struct ipt_profiled_call *profiled = &profile->calls[top->ticket];
	uint32_t level = ipt_stack_level(stack);

	return (struct call){
		.return_to = top->return_to,
		.low = top->low,
		.function = top->function,
		.address = metered->start,
		.size = top->size,
		.flags = top->flags,
		.tails = level - ipt_stack_real(stack, level),
		.own_size = own_size_of(skim, top, metered),
		.row = profiled->row,
		.ordinal = profiled->ordinal,
	};
}

int ipt_profile_skim(struct ipt_profile *profile, struct ipt_thread *thread,
		     const struct iptflow_item **item, const struct iptflow_item *end)
{
	/* Rows by thread need no durations, but only the loop with those checks the thread of a row. */
	bool has_durations = profile->is_timed || profile->compares_calls || profile->is_by_thread;
	const struct call *top;
	struct skim skim;

	if ((*item)->kind != IPTFLOW_RANGE || !can_begin(profile, thread))
		return 0;
	skim.profile = profile;
	skim.thread = thread;
	skim.metered = &profile->meter.threads[thread->who->id];
	skim.functions = profile->meter.functions;
	skim.sites = &thread->tracker->sites;
	skim.code = thread->code;
	skim.program = thread->who->program;
	skim.stack = ipt_profile_stack(thread->who, thread->stack->number);
	skim.row_thread = profile->is_by_thread ? thread->who : NULL;
	skim.latest = NULL;
	skim.instructions = 0;
	skim.tsc = topa_min(thread->tsc, skim.metered->tsc);
	skim.error = 0;
	skim.calls[0] = first_call(&skim, thread->stack);
	top = has_durations ? take_with_durations(&skim, item, end) :
			      take_without_durations(&skim, item, end);
	if (skim.latest) {
		thread->latest_branch = (*item)[-1].branch;
		ipt_meter_note(skim.metered, skim.latest->function, *item - 1);
	}
	hand_over(&skim, top, has_durations);
	return skim.error;
}
