// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "arrival.h"
#include "tracker.h"

/* Looking ahead may take this many steps for each item, and may save up so many. */
#define CREDIT_PER_ITEM 8
#define MOST_CREDIT (1 << 22)
#define YOUNG_THREADS 256

static inline void advance(struct ipt_thread *thread, uint64_t tsc)
{
	if (tsc > thread->tsc)
		thread->tsc = tsc;
}

static void defer(struct ipt_thread *thread, const struct iptflow_item *range,
		  enum ipt_arrival arrival)
{
	thread->arrival = arrival;
	thread->from = range->last;
	thread->isa = range->isa;
	thread->after = range->last + range->last_size;
	thread->target = range->next;
}

/*
 * A conditional branch has left the symbol, or the code has run on past its end. If that leads to
 * another function, it is a tail call.
 */
static void follow_conditional(struct ipt_thread *thread, uint64_t last)
{
	struct ipt_site site = *ipt_thread_site(thread, last);

	if (site.offset && site.function != thread->stack->top->function)
		site = *ipt_thread_site(thread, last - site.offset);
	ipt_thread_jump(thread, &site);
}

/* Code without a symbol, such as the padding after a function, can run on or branch into one. */
static void run_on(struct ipt_thread *thread, uint64_t next)
{
	struct ipt_site site = *ipt_thread_site(thread, next);

	if (site.begins_function)
		ipt_thread_jump(thread, &site);
}

static inline void take_jump(struct ipt_thread *thread, const struct iptflow_item *range)
{
	struct ipt_frame *top = thread->stack->top;
	struct ipt_site site;

	if (ipt_thread_stays_in_symbol(thread, range, top->low, top->size))
		return;
	if (!range->next) {
		defer(thread, range, IPT_BY_JUMP);
		return;
	}
	site = *ipt_thread_site(thread, range->next);
	if (range->branch != IPTFLOW_JUMP) {
		if (ipt_thread_may_leave(thread, top, range->last, range->isa, &site)) {
			defer(thread, range, IPT_BY_JUMP);
			return;
		}
		if (ipt_site_may_begin_function(&site))
			top->flags |= IPT_FRAME_HAS_JUMPED;
	}
	if (site.size | top->size)
		ipt_thread_jump(thread, &site);
}

static inline void show_item(const struct ipt_thread *thread, const struct iptflow_item *item)
{
	struct ipt_call_sink *sink = thread->tracker->sink;

	if (sink->item)
		sink->item(sink, thread, item);
}

static inline void take_range(struct ipt_thread *thread, const struct iptflow_item *range)
{
	const struct ipt_frame *top = thread->stack->top;

	if (range->last - top->low >= top->size && top->size) {
		follow_conditional(thread, range->last);
		top = thread->stack->top;
	}
	show_item(thread, range);
	advance(thread, range->tsc);
	switch (range->branch) {
	case IPTFLOW_NO_BRANCH:
	case IPTFLOW_CONDITIONAL:
		if (!top->size && range->next)
			run_on(thread, range->next);
		break;
	case IPTFLOW_CALL:
	case IPTFLOW_CALL_INDIRECT:
		if (range->next)
			ipt_thread_call(thread, range->next, range->last + range->last_size);
		else
			defer(thread, range, IPT_BY_CALL);
		break;
	case IPTFLOW_RETURN:
		if (top->return_to == range->next && range->next && !top->role)
			ipt_thread_return(thread);
		else
			defer(thread, range, IPT_BY_RETURN);
		break;
	case IPTFLOW_JUMP:
	case IPTFLOW_JUMP_INDIRECT:
	case IPTFLOW_FAR_JUMP:
		take_jump(thread, range);
		break;
	case IPTFLOW_FAR_CALL:
		defer(thread, range, IPT_BY_FAR_CALL);
		break;
	case IPTFLOW_FAR_RETURN:
		defer(thread, range, IPT_BY_FAR_RETURN);
		break;
	}
	thread->latest_branch = range->branch;
}

static void remark_event(struct ipt_thread *thread, const struct iptflow_item *item)
{
	struct iptflow_call remark = { .thread = thread->who,
				       .code = thread->code,
				       .event = *item,
				       .stack = thread->stack->number,
				       .kind = IPTFLOW_REMARK_EVENT };

	/* A gap's own time is part of its description, so none must stay none. */
	if (!item->tsc && item->kind != IPTFLOW_GAP)
		remark.event.tsc = thread->tsc;
	thread->tracker->sink->remark(thread->tracker->sink, &remark);
}

/* What ran unseen may have taken up any suspended stack. @who is NULL for every program's. */
static void forget_suspended(struct ipt_tracker *tracker, const struct iptflow_thread *who)
{
	for (struct ipt_stack *stack = tracker->suspended.oldest, *next; stack; stack = next) {
		next = stack->newer;
		if (!who || stack->program == who->program)
			ipt_tracker_forget(tracker, stack);
	}
}

static void take_gap(struct ipt_thread *thread, const struct iptflow_item *gap)
{
	struct ipt_tracker *tracker = thread->tracker;

	if (gap->cause == IPTFLOW_GAP_LEFT_OUT) {
		forget_suspended(tracker, thread->who);
	} else {
		tracker->gaps[tracker->gap_count++ % IPT_GAPS_KEPT] = *gap;
		thread->gaps_seen = tracker->gap_count;
		forget_suspended(tracker, NULL);
	}
	ipt_thread_lose(thread);
	remark_event(thread, gap);
}

/* Whether a thread that has been out of sight until @tsc can have run in a gap meanwhile. */
static bool has_met_gap(const struct ipt_thread *thread, uint64_t tsc)
{
	const struct ipt_tracker *tracker = thread->tracker;
	uint64_t count = tracker->gap_count;

	if (!tracker->feed.source->has_fine_time || !tsc || !thread->tsc ||
	    count - thread->gaps_seen > IPT_GAPS_KEPT)
		return count != thread->gaps_seen;
	for (uint64_t n = count > IPT_GAPS_KEPT ? count - IPT_GAPS_KEPT : 0; n < count; n++) {
		const struct iptflow_item *gap = &tracker->gaps[n % IPT_GAPS_KEPT];

		if (gap->tsc <= tsc &&
		    (gap->end_tsc ? gap->end_tsc > thread->tsc : n >= thread->gaps_seen))
			return true;
	}
	return false;
}

static void check_gaps(struct ipt_thread *thread, uint64_t tsc)
{
	/* Where streams stand for threads, one stream's gap is not another's. */
	if (!thread->tracker->gap_count || !thread->who->tid)
		return;
	if (thread->arrival != IPT_FROM_NOWHERE && has_met_gap(thread, tsc))
		ipt_thread_lose(thread);
	thread->gaps_seen = thread->tracker->gap_count;
}

static void take_error(struct ipt_thread *thread, const struct iptflow_item *error)
{
	if (error->cause != IPTFLOW_ERROR_NO_CODE) {
		forget_suspended(thread->tracker, thread->who);
		ipt_thread_lose(thread);
	} else {
		thread->arrival = IPT_FROM_UNKNOWN_CODE;
		thread->target = 0;
	}
	remark_event(thread, error);
}

static void take_exec(struct ipt_thread *thread, const struct iptflow_item *exec)
{
	ipt_thread_reset(thread);
	thread->stack->number = 0;
	thread->has_lost = false;
	thread->has_restored = false;
	remark_event(thread, exec);
}

static void take_migration(struct ipt_thread *thread, const struct iptflow_item *migration)
{
	if (thread->arrival == IPT_FROM_NOWHERE)
		return;
	forget_suspended(thread->tracker, thread->who);
	ipt_thread_lose(thread);
	remark_event(thread, migration);
}

static void begin_transaction(struct ipt_thread *thread)
{
	struct ipt_transaction *saved = thread->transaction ?: malloc(sizeof(*saved));
	const size_t room = sizeof(saved->frames) / sizeof(*saved->frames);
	uint32_t frames = ipt_stack_level(thread->stack) + 1;

	thread->transaction = saved;
	if (!saved) {
		ipt_tracker_check(thread->tracker, ipt_fail_memory());
		return;
	}
	saved->stack = thread->stack;
	saved->count = frames < room ? frames : room;
	saved->level = frames - saved->count;
	memcpy(saved->frames, thread->stack->frames + saved->level,
	       saved->count * sizeof(*saved->frames));
}

/* An elided lock returns inside its transaction, so an abort can also bring calls back. */
static void abort_transaction(struct ipt_thread *thread, const struct iptflow_item *abort)
{
	struct ipt_transaction *saved = thread->transaction;
	struct ipt_stack *stack = thread->stack;
	uint32_t kept = 0;

	while (saved && saved->stack == stack && kept < saved->count &&
	       saved->level + kept <= ipt_stack_level(stack) &&
	       stack->frames[saved->level + kept].serial == saved->frames[kept].serial)
		kept++;
	if (!kept) {
		ipt_thread_clear(thread, IPTFLOW_MARK_UNFINISHED);
		ipt_thread_doubt(thread, 0, IPTFLOW_DOUBT_UNSEEN_CALLER, abort->address);
	} else {
		ipt_thread_pop_to(thread, saved->level + kept - 1, IPTFLOW_MARK_UNWOUND);
	}
	remark_event(thread, abort);
	for (uint32_t n = kept; kept && n < saved->count; n++) {
		const struct ipt_frame *frame = &saved->frames[n];

		ipt_thread_push(thread, ipt_thread_site(thread, frame->address), frame->kind,
				frame->return_to, frame->flags,
				frame->marks | IPTFLOW_MARK_RESTORED);
		ipt_frame_add_unsure_ends(stack->top, frame->unsure_ends);
	}
	if (saved)
		saved->stack = NULL;
	thread->is_aborting = true;
}

static void turn_off(struct ipt_thread *thread)
{
	thread->stack->off_since = thread->tsc;
	thread->left_for = 0;
}

static void turn_on(struct ipt_thread *thread, enum ipt_arrival arrival, uint64_t address)
{
	ipt_stack_end_wait(thread->stack, thread->tsc);
	thread->is_aborting = false;
	if (thread->arrival != IPT_FROM_NOWHERE && thread->arrival != IPT_FROM_UNKNOWN_CODE)
		thread->arrival = arrival;
	thread->target = address;
}

static void take_enable(struct ipt_thread *thread, const struct iptflow_item *enable)
{
	check_gaps(thread, enable->tsc);
	advance(thread, enable->tsc);
	turn_on(thread, IPT_BY_ENABLE, enable->address);
}

/* The host's calls stay open while its guest runs, and that time counts as untraced. */
static void enter_guest(struct ipt_thread *thread, const struct iptflow_item *entry)
{
	if (!thread->stack->off_since)
		turn_off(thread);
	remark_event(thread, entry);
}

static void leave_guest(struct ipt_thread *thread, const struct iptflow_item *exit)
{
	remark_event(thread, exit);
	if (exit->next)
		turn_on(thread, IPT_BY_VM_EXIT, exit->next);
}

static void take_interrupt(struct ipt_thread *thread, const struct iptflow_item *interrupt)
{
	if (!interrupt->next) {
		thread->resumes_at = thread->is_aborting ? 0 : interrupt->address;
		turn_off(thread);
	} else if (thread->is_aborting) {
		ipt_frame_move(thread->stack->top, ipt_thread_site(thread, interrupt->next));
	} else {
		ipt_thread_push(thread, ipt_thread_site(thread, interrupt->next), IPT_FRAME_FAR,
				interrupt->address, 0, IPTFLOW_MARK_ENTRY);
	}
	thread->is_aborting = false;
}

static void take_event(struct ipt_thread *thread, const struct iptflow_item *item)
{
	if (item->kind == IPTFLOW_ENABLE && thread->has_left_by_jump)
		ipt_thread_end_jumper(thread, item->address);
	show_item(thread, item);
	if (item->kind == IPTFLOW_SWITCH_IN || item->kind == IPTFLOW_SWITCH_OUT)
		return;
	/* The calls that a gap ends were last seen before it, and an enable has to look first. */
	if (item->kind != IPTFLOW_GAP && item->kind != IPTFLOW_ENABLE &&
	    item->kind != IPTFLOW_EXEC && item->kind != IPTFLOW_MIGRATION &&
	    item->kind != IPTFLOW_TRIGGER)
		advance(thread, item->tsc);
	switch (item->kind) {
	case IPTFLOW_ENABLE:
		take_enable(thread, item);
		break;
	case IPTFLOW_DISABLE:
		thread->has_left_by_jump = thread->latest_branch >= IPTFLOW_CONDITIONAL &&
					   thread->latest_branch <= IPTFLOW_JUMP_INDIRECT;
		turn_off(thread);
		thread->left_for = item->next;
		break;
	case IPTFLOW_INTERRUPT:
		take_interrupt(thread, item);
		break;
	case IPTFLOW_TRANSACTION_BEGIN:
		begin_transaction(thread);
		break;
	case IPTFLOW_TRANSACTION_COMMIT:
		if (thread->transaction)
			thread->transaction->stack = NULL;
		break;
	case IPTFLOW_TRANSACTION_ABORT:
		abort_transaction(thread, item);
		break;
	case IPTFLOW_EXEC:
		take_exec(thread, item);
		break;
	case IPTFLOW_GAP:
		take_gap(thread, item);
		break;
	case IPTFLOW_ERROR:
		take_error(thread, item);
		break;
	case IPTFLOW_MIGRATION:
		take_migration(thread, item);
		break;
	case IPTFLOW_GUEST_ENTRY:
		enter_guest(thread, item);
		break;
	case IPTFLOW_GUEST_EXIT:
		leave_guest(thread, item);
		break;
	case IPTFLOW_NOTE:
		if (item->cause == IPTFLOW_NOTE_SILENT_LOOP && item->value)
			ipt_thread_doubt(thread, ipt_stack_level(thread->stack), IPTFLOW_DOUBT_LOSS,
					 item->address);
		break;
	case IPTFLOW_VALUE:
	case IPTFLOW_SKIP:
	case IPTFLOW_TRIGGER:
		remark_event(thread, item);
		break;
	}
}

/* Settles the pending arrival, if @item tells enough. Returns false if the thread must wait. */
static bool settle(struct ipt_thread *thread, const struct iptflow_item *item)
{
	bool is_lost = thread->arrival == IPT_FROM_NOWHERE ||
		       thread->arrival == IPT_FROM_UNKNOWN_CODE;

	switch (item->kind) {
	case IPTFLOW_RANGE:
	case IPTFLOW_INTERRUPT:
		if (is_lost && !thread->target)
			advance(thread, item->tsc);
		return ipt_thread_arrive(thread, item->address, true);
	case IPTFLOW_DISABLE:
		return is_lost || ipt_thread_arrive(thread, item->next ?: thread->target, false);
	case IPTFLOW_ENABLE:
	case IPTFLOW_GAP:
	case IPTFLOW_ERROR:
		return (is_lost && !thread->target) || thread->arrival == IPT_FROM_UNKNOWN_CODE ||
		       ipt_thread_arrive(thread, thread->target, item->kind != IPTFLOW_ENABLE);
	case IPTFLOW_SWITCH_IN:
	case IPTFLOW_SWITCH_OUT:
		return true;
	default:
		return !thread->target || ipt_thread_arrive(thread, thread->target, true);
	}
}

static void take_chunk(struct ipt_thread *thread, struct ipt_chunk *chunk)
{
	struct ipt_tracker *tracker = thread->tracker;
	struct ipt_call_sink *sink = tracker->sink;
	size_t left = chunk->end - chunk->at;

	/* At the end of each step, a sink that skims has to hand over its open calls. */
	if (left > IPT_TRACKER_STEP && !sink->skim)
		left = IPT_TRACKER_STEP;
	while (left) {
		const struct iptflow_item *item, *end;

		if (thread->arrival && !settle(thread, chunk->at))
			return;
		item = chunk->at;
		end = item + left;
		do {
			if (sink->skim) {
				item = sink->skim(sink, thread, item, end);
				if (item == end)
					break;
			}
			if (item->kind == IPTFLOW_RANGE)
				take_range(thread, item);
			else
				take_event(thread, item);
		} while (++item < end && !thread->arrival);
		if (tracker->credit < MOST_CREDIT)
			tracker->credit += CREDIT_PER_ITEM * (item - chunk->at);
		left = end - item;
		chunk->at = item;
	}
}

static struct ipt_thread *new_thread(struct ipt_tracker *tracker, const struct iptflow_thread *who)
{
	struct ipt_thread *thread;

	while (who->id >= tracker->thread_room)
		if (!IPT_APPEND(tracker->threads, tracker->thread_room))
			return NULL;
	thread = malloc(sizeof(*thread));
	if (!thread)
		return NULL;
	*thread = (struct ipt_thread){ .tracker = tracker,
				       .who = who,
				       .stack = ipt_stack_new(0),
				       .arrival = IPT_FROM_NOWHERE };
	if (!thread->stack) {
		free(thread);
		return NULL;
	}
	tracker->threads[who->id] = thread;
	/* The trace does not say when a thread exits, but most old ones have. */
	if (who->id >= YOUNG_THREADS && tracker->threads[who->id - YOUNG_THREADS])
		ipt_stack_shrink(tracker->threads[who->id - YOUNG_THREADS]->stack);
	return thread;
}

/* Once another thread has switched, more stacks may fit, so the turns begin again. */
static enum ipt_waiting turn_due_to(const struct ipt_thread *thread)
{
	return thread->asked_at == thread->tracker->switches ? thread->next_turn : IPT_MAY_YIELD;
}

static bool goes_before(const struct ipt_thread *a, const struct ipt_thread *b)
{
	if (turn_due_to(a) != turn_due_to(b))
		return turn_due_to(a) < turn_due_to(b);
	return a->tsc < b->tsc;
}

/* Whether another thread of the same program has a chunk up to the horizon. All of those wait. */
static bool has_rival(const struct ipt_thread *thread)
{
	for (const struct ipt_chunk *chunk = thread->tracker->feed.first;
	     chunk && chunk->number <= thread->tracker->horizon; chunk = chunk->next)
		if (ipt_chunk_is_of_sibling(chunk, thread))
			return true;
	return false;
}

/*
 * While threads wait, those that do not come first. Then the one that has waited since the
 * earliest time gets its turn; but one that has passed up a turn, only after the turn of
 * another that may really have come first.
 */
static struct ipt_chunk *choose_chunk(struct ipt_tracker *tracker)
{
	struct ipt_chunk *chosen = NULL, *earliest = NULL;
	struct ipt_thread *best = NULL;

	for (struct ipt_chunk *chunk = tracker->feed.first;
	     chunk && (!best || chunk->number <= tracker->horizon); chunk = chunk->next) {
		struct ipt_thread *thread = ipt_tracker_thread_of(tracker, chunk);

		if (!thread || thread->turn != IPT_WAITS)
			return chunk;
		if (thread == best)
			continue;
		if (!earliest || thread->tsc < ipt_tracker_thread_of(tracker, earliest)->tsc)
			earliest = chunk;
		if (!best || goes_before(thread, best)) {
			best = thread;
			chosen = chunk;
		}
	}
	if (!best)
		return NULL;
	if (ipt_is_surely_before(tracker, ipt_tracker_thread_of(tracker, earliest)->tsc,
				 best->tsc)) {
		chosen = earliest;
		best = ipt_tracker_thread_of(tracker, earliest);
	}
	best->turn = turn_due_to(best);
	tracker->has_rival = has_rival(best);
	return chosen;
}

static void finish(struct ipt_tracker *tracker)
{
	tracker->unfinished |= IPTFLOW_MARK_STILL_OPEN;
	for (size_t n = 0; n < tracker->thread_room; n++)
		if (tracker->threads[n])
			ipt_thread_pop_to(tracker->threads[n], 0, tracker->unfinished);
	forget_suspended(tracker, NULL);
}

int ipt_tracker_step(struct ipt_tracker *tracker)
{
	struct ipt_thread *thread, **latest;
	struct ipt_chunk *chunk;

	if (!tracker->feed.first && !ipt_feed_extend(&tracker->feed)) {
		finish(tracker);
		return tracker->feed.error;
	}
	chunk = choose_chunk(tracker);
	thread = ipt_tracker_thread_of(tracker, chunk) ?: new_thread(tracker, chunk->thread);
	if (!thread)
		return ipt_fail_memory();
	latest = &tracker->latest[chunk->thread->stream];
	/* With the kernel traced, a thread can come back on a CPU without an enable. */
	if (thread->turn == IPT_RUNS && (*latest != thread || thread->who != chunk->thread))
		check_gaps(thread, chunk->at->tsc);
	*latest = thread;
	if (thread->who != chunk->thread)
		thread->next_tsc = 0;
	thread->who = chunk->thread;
	thread->code = chunk->code;
	tracker->chunk = chunk;
	take_chunk(thread, chunk);
	if (chunk->at == chunk->end)
		ipt_feed_drop(&tracker->feed, chunk);
	return tracker->error ?: 1;
}

struct ipt_tracker *ipt_tracker_new(const struct ipt_flow_source *source,
				    struct ipt_call_sink *sink)
{
	struct ipt_tracker *tracker = calloc(1, sizeof(*tracker));

	if (!tracker)
		return NULL;
	tracker->sink = sink;
	tracker->feed.source = source;
	tracker->switches = 1;
	tracker->unfinished = IPTFLOW_MARK_UNFINISHED;
	tracker->credit = MOST_CREDIT;
	tracker->latest = calloc(source->stream_count + 1, sizeof(struct ipt_thread *));
	if (!tracker->latest || ipt_sites_init(&tracker->sites, source)) {
		ipt_tracker_free(tracker);
		return NULL;
	}
	return tracker;
}

bool ipt_tracker_lacks_starts(const struct ipt_tracker *tracker)
{
	const struct ipt_program_view *view;

	for (size_t cursor = 0; (view = ipt_table_next(&tracker->views, &cursor));)
		if (view->is_partial)
			return true;
	return false;
}

void ipt_tracker_free(struct ipt_tracker *tracker)
{
	if (!tracker)
		return;
	ipt_suspended_free(&tracker->suspended);
	for (size_t n = 0; n < tracker->thread_room; n++) {
		if (!tracker->threads[n])
			continue;
		ipt_stack_free(tracker->threads[n]->stack);
		free(tracker->threads[n]->transaction);
		free(tracker->threads[n]);
	}
	while (tracker->feed.first)
		ipt_feed_drop(&tracker->feed, tracker->feed.first);
	ipt_sites_free(&tracker->sites);
	ipt_table_free(&tracker->views);
	free(tracker->threads);
	free(tracker->latest);
	free(tracker);
}
