// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lookahead.h"

#define MOST_NESTED 512
#define MOST_JUMPED_CALLS 4
/* The last candidate may still be wrong, if the right stack is not known. So check it a little. */
#define ITEMS_FOR_LAST 2048

/* A rough model of the thread. It gives up at anything but calls, returns and signals. */
struct scout {
	struct ipt_thread *thread;
	const struct iptflow_code *code;
	struct ipt_candidate *candidates;
	size_t count;
	/* Where the thread should go on when tracing is off, and whether a handler runs meanwhile. */
	uint64_t resumes_at;
	bool is_in_handler;
	/* The return addresses of the calls that it has made since. */
	size_t nested;
	uint64_t returns[MOST_NESTED];
};

enum fit { FITS_NOT, MAY_FIT, FITS, FITS_ANYTHING };

static enum fit fit_of(const struct ipt_candidate *candidate, uint64_t target, uint32_t *cursor)
{
	uint32_t level = ipt_stack_real(candidate->stack, candidate->cursor);
	const struct ipt_frame *frame = &candidate->stack->frames[level];

	*cursor = 0;
	if (frame->kind == IPT_FRAME_ENTRY && frame[-1].kind == IPT_FRAME_SUSPENDED) {
		/* A signal's handler would return to a trampoline, whose address is not known. */
		if (frame[-1].return_to != target)
			return MAY_FIT;
		*cursor = level - 2;
		return FITS;
	}
	if (!frame->return_to)
		return FITS_ANYTHING;
	*cursor = level - 1;
	return frame->return_to == target ? FITS : FITS_NOT;
}

static void strike_out(struct scout *scout, uint64_t target)
{
	enum fit least = MAY_FIT;
	size_t kept = 0;
	uint32_t cursor;

	scout->thread->tracker->credit -= (int64_t)scout->count;
	for (size_t n = 0; n < scout->count; n++)
		if (fit_of(&scout->candidates[n], target, &cursor) == FITS)
			least = FITS;
	for (size_t n = 0; n < scout->count; n++) {
		if (fit_of(&scout->candidates[n], target, &cursor) < least)
			continue;
		scout->candidates[kept] = scout->candidates[n];
		scout->candidates[kept++].cursor = cursor;
	}
	scout->count = kept;
}

static const struct ipt_site *site_at(const struct scout *scout, uint64_t address)
{
	return ipt_sites_find(&scout->thread->tracker->sites, scout->thread->who->program,
			      scout->code, address);
}

static bool loads_stack(const struct scout *scout, const struct iptflow_item *range)
{
	return ipt_sites_loads_stack_at(&scout->thread->tracker->sites, scout->thread->who->program,
					scout->code, range->last, range->isa);
}

static bool may_leave_frames(const struct scout *scout, const struct iptflow_item *range)
{
	const struct ipt_site *site;

	if (range->branch == IPTFLOW_JUMP_INDIRECT || range->branch == IPTFLOW_RETURN) {
		site = site_at(scout, range->last);
		if (site->switches || site->unwinds)
			return true;
	}
	if (range->branch == IPTFLOW_RETURN || !range->next)
		return false;
	/* The returns after a bare longjmp would be matched against calls that it has left. */
	if (range->branch == IPTFLOW_JUMP_INDIRECT && loads_stack(scout, range) &&
	    !ipt_site_is_start(site_at(scout, range->next)))
		return true;
	switch (site_at(scout, range->next)->role) {
	case IPT_ROLE_RESTORE:
	case IPT_ROLE_SWITCH:
	case IPT_ROLE_TASK_SWITCH:
	case IPT_ROLE_ON_TOP:
	case IPT_ROLE_COPYING_SWITCH:
	case IPT_ROLE_UNWINDER:
	case IPT_ROLE_GO_LEAVE:
	case IPT_ROLE_GO_SCHEDULE:
		return true;
	default:
		return false;
	}
}

static bool nest(struct scout *scout, uint64_t return_to)
{
	if (scout->nested == MOST_NESTED)
		return false;
	scout->returns[scout->nested++] = return_to;
	return true;
}

/* Go grows a stack in a few calls, and then jumps to where the first of them would return. */
static bool jump_back(struct scout *scout, uint64_t target)
{
	for (size_t n = scout->nested; n-- && scout->nested - n <= MOST_JUMPED_CALLS;) {
		if (scout->returns[n] == target) {
			scout->nested = n;
			return true;
		}
	}
	return false;
}

/* These return whether to look any further. */
static bool scout_range(struct scout *scout, const struct iptflow_item *range)
{
	uint64_t after = range->last + range->last_size;

	if (range->branch == IPTFLOW_JUMP_INDIRECT && !scout->is_in_handler &&
	    !site_at(scout, range->last)->switches && jump_back(scout, range->next))
		return true;
	if (may_leave_frames(scout, range))
		return false;
	if (scout->is_in_handler)
		return true;
	scout->resumes_at = 0;
	switch (range->branch) {
	case IPTFLOW_CALL:
	case IPTFLOW_CALL_INDIRECT:
	case IPTFLOW_FAR_CALL:
		if (range->next)
			return range->next == after || nest(scout, after);
		scout->resumes_at = after;
		return true;
	case IPTFLOW_RETURN:
	case IPTFLOW_FAR_RETURN:
		if (scout->nested)
			return scout->returns[--scout->nested] == range->next;
		if (range->next)
			strike_out(scout, range->next);
		return range->next && scout->count;
	default:
		return true;
	}
}

static bool scout_enable(struct scout *scout, uint64_t address)
{
	if (scout->resumes_at) {
		scout->is_in_handler = !ipt_is_resumed(scout->resumes_at, address);
		return true;
	}
	return scout->nested && scout->returns[--scout->nested] == address;
}

static bool scout_item(struct scout *scout, const struct iptflow_item *item)
{
	switch (item->kind) {
	case IPTFLOW_RANGE:
		return scout_range(scout, item);
	case IPTFLOW_ENABLE:
		return scout_enable(scout, item->address);
	case IPTFLOW_INTERRUPT:
		if (scout->is_in_handler)
			return true;
		if (item->next)
			return nest(scout, item->address);
		scout->resumes_at = item->address;
		return true;
	case IPTFLOW_TRANSACTION_ABORT:
	case IPTFLOW_EXEC:
	case IPTFLOW_GAP:
	case IPTFLOW_ERROR:
	case IPTFLOW_MIGRATION:
	case IPTFLOW_GUEST_ENTRY:
		return false;
	default:
		return true;
	}
}

/* Reads further if it has to. Returns NULL at the end of what the feed can hold. */
static const struct ipt_chunk *next_chunk(struct ipt_tracker *tracker,
					  const struct ipt_chunk *chunk)
{
	if (!chunk->next)
		ipt_feed_extend(&tracker->feed);
	return chunk->next;
}

size_t ipt_look_ahead(struct ipt_thread *thread, struct ipt_candidate *candidates, size_t count)
{
	struct ipt_tracker *tracker = thread->tracker;
	size_t items_for_last = ITEMS_FOR_LAST;
	struct scout scout;

	/* No initializer, which would clear the array of returns each time. */
	scout.thread = thread;
	scout.candidates = candidates;
	scout.count = count;
	scout.resumes_at = 0;
	scout.is_in_handler = false;
	scout.nested = 0;
	for (size_t n = 0; n < count; n++)
		candidates[n].cursor = candidates[n].level;
	for (const struct ipt_chunk *chunk = tracker->chunk; chunk;
	     chunk = next_chunk(tracker, chunk)) {
		scout.code = chunk->code;
		for (const struct iptflow_item *item = chunk->at;
		     item < chunk->end && chunk->thread->id == thread->who->id; item++)
			if (--tracker->credit < 0 || !scout_item(&scout, item) ||
			    (scout.count == 1 && !--items_for_last))
				return scout.count;
	}
	return scout.count;
}

uint64_t ipt_look_for_next_time(struct ipt_thread *thread)
{
	struct ipt_tracker *tracker = thread->tracker;

	for (const struct ipt_chunk *chunk = tracker->chunk; chunk;
	     chunk = next_chunk(tracker, chunk)) {
		for (const struct iptflow_item *item = chunk->at;
		     item < chunk->end && chunk->thread->stream == thread->who->stream; item++) {
			if (item->tsc > thread->tsc)
				return item->tsc;
			if (--tracker->credit < 0)
				return 0;
		}
	}
	return 0;
}
