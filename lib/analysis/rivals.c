// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "rivals.h"

/* With more rivals than this at nearly the same time, a thread's stack counts as a guess. */
#define MOST_RIVALS 256

/* The threads that wait for their turn, and whose clocks allow that they switch first. */
struct rivals {
	size_t count;
	struct ipt_thread *list[MOST_RIVALS];
};

/* Once all bookmarks are in use, the last one is taken over. */
static struct ipt_bookmark *bookmark_for(struct ipt_chunk *chunk, uint64_t address)
{
	struct ipt_bookmark *mark = chunk->bookmarks;

	while (mark->address && mark->address != address &&
	       mark < chunk->bookmarks + IPT_BOOKMARKS - 1)
		mark++;
	if (mark->address != address)
		*mark = (struct ipt_bookmark){ address, SIZE_MAX };
	return mark;
}

/* Whether the chunk has a call by @tsc that returns to @address. Without credit, it may. */
static bool may_have_call(struct ipt_tracker *tracker, struct ipt_chunk *chunk, uint64_t address,
			  uint64_t tsc)
{
	struct ipt_bookmark *mark = bookmark_for(chunk, address);
	size_t untaken = chunk->end - chunk->at;

	if (mark->unsearched > untaken)
		mark->unsearched = untaken;
	for (; mark->unsearched; mark->unsearched--) {
		const struct iptflow_item *item = chunk->end - mark->unsearched;

		if (item->tsc > tsc)
			break;
		if (--tracker->credit < 0 ||
		    (item->kind == IPTFLOW_RANGE && item->last + item->last_size == address))
			return true;
	}
	return false;
}

/* Returns false if the list is full. */
static bool add_rival(struct rivals *rivals, struct ipt_thread *rival)
{
	if (rival->listed_in == rival->tracker->rival_lists)
		return true;
	rival->listed_in = rival->tracker->rival_lists;
	if (rivals->count == MOST_RIVALS)
		return false;
	rivals->list[rivals->count++] = rival;
	return true;
}

/*
 * Returns false if the stacks that the rivals run on may not be all that come to wait at @address
 * by @tsc. Of a stack that a thread leaves only after its next switch, nothing is known yet.
 */
static bool list_rivals(struct rivals *rivals, struct ipt_thread *thread, uint64_t address,
			uint64_t tsc)
{
	struct ipt_tracker *tracker = thread->tracker;

	if (__builtin_add_overflow(tsc, ipt_clock_slack(tracker), &tsc))
		tsc = UINT64_MAX;
	rivals->count = 0;
	tracker->rival_lists++;
	for (struct ipt_chunk *chunk = tracker->feed.first; chunk; chunk = chunk->next) {
		struct ipt_thread *other = ipt_tracker_thread_of(tracker, chunk);

		if (!ipt_chunk_is_of_sibling(chunk, thread))
			continue;
		if (other && other->turn == IPT_WAITS && ipt_thread_own_time(other) <= tsc &&
		    !add_rival(rivals, other))
			return false;
		/* A stack waits at the return address of a call, whichever way it is left. */
		if (may_have_call(tracker, chunk, address, tsc))
			return false;
	}
	return true;
}

bool ipt_look_for_other_wait(struct ipt_thread *thread, uint64_t address, uint64_t tsc)
{
	struct rivals rivals;

	if (!list_rivals(&rivals, thread, address, tsc))
		return true;
	for (size_t n = 0; n < rivals.count; n++)
		if (ipt_stack_wait_level(rivals.list[n]->stack, address) != IPT_NO_LEVEL)
			return true;
	return false;
}

/*
 * Whether the rivals that go to the same address would each find a stack alike, after @taken. The
 * waits are in order of time, so all have begun early enough if the last of them has.
 */
static bool leaves_enough(const struct ipt_wait *taken, const struct rivals *rivals)
{
	const struct ipt_wait *last = taken;
	const struct ipt_thread *earliest = NULL;

	for (size_t n = 0; n < rivals->count && last; n++) {
		const struct ipt_thread *rival = rivals->list[n];

		if (rival->target && rival->target != taken->group->address)
			continue;
		last = last->newer;
		if (!earliest || ipt_thread_own_time(rival) < ipt_thread_own_time(earliest))
			earliest = rival;
	}
	if (!last)
		return false;
	return !earliest || !ipt_is_surely_before(earliest->tracker, ipt_thread_own_time(earliest),
						  last->stack->off_since);
}

/* Returns the group of a candidate that can stand in for @leaving, or NULL. */
static struct ipt_wait_group *find_alike(const struct ipt_candidate *leaving,
					 const struct rivals *rivals,
					 const struct ipt_candidate *candidates, size_t count)
{
	uint64_t shape = ipt_wait_shape(leaving->stack, leaving->level);

	for (size_t n = 0; n < count; n++) {
		const struct ipt_wait *wait = candidates[n].wait;

		if (wait && wait->group->shape == shape)
			return leaves_enough(wait, rivals) ? wait->group : NULL;
	}
	return NULL;
}

bool ipt_may_miss_stack(struct ipt_thread *thread, uint64_t address, uint64_t tsc,
			const struct ipt_candidate *candidates, size_t count)
{
	struct ipt_candidate leaving[MOST_RIVALS];
	size_t leaving_count = 0;
	struct rivals rivals;

	if (!list_rivals(&rivals, thread, address, tsc))
		return true;
	for (size_t n = 0; n < rivals.count; n++) {
		struct ipt_thread *rival = rivals.list[n];
		uint32_t level = ipt_stack_wait_level(rival->stack, address);

		if (level == IPT_NO_LEVEL)
			continue;
		/* No return can rule out frames that are a guess. */
		if (rival->stack->is_guess)
			return true;
		leaving[leaving_count++] =
			(struct ipt_candidate){ .stack = rival->stack, .level = level };
	}
	if (leaving_count)
		leaving_count = ipt_look_ahead(thread, leaving, leaving_count);
	for (size_t n = 0; n < leaving_count; n++)
		if (!ipt_tracker_check(thread->tracker, ipt_stack_index(leaving[n].stack)) ||
		    !find_alike(&leaving[n], &rivals, candidates, count))
			return true;
	for (size_t n = 0; n < leaving_count; n++) {
		find_alike(&leaving[n], &rivals, candidates, count)->is_mixed = true;
		ipt_stack_mix_up(leaving[n].stack);
	}
	return false;
}
