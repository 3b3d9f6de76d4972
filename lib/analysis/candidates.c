// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "candidates.h"
#include "unwinder.h"

uint64_t ipt_latest_arrival(struct ipt_search *search)
{
	struct ipt_thread *thread = search->thread;
	bool is_stale = thread->sought_at != thread->tsc || !thread->next_tsc;

	/* A fine time soon comes in sight. To look for a coarse one again would use up the credit. */
	if (thread->next_tsc == UINT64_MAX && thread->tracker->feed.source->has_fine_time)
		is_stale = !search->has_sought_time;
	if (is_stale)
		thread->next_tsc = ipt_look_for_next_time(thread) ?: UINT64_MAX;
	thread->sought_at = thread->tsc;
	search->has_sought_time = true;
	return thread->next_tsc;
}

bool ipt_rule_out_by_time(struct ipt_search *search, const struct ipt_stack *stack)
{
	const struct ipt_tracker *tracker = search->thread->tracker;

	if (!ipt_is_surely_before(tracker, search->thread->tsc, stack->off_since))
		return false;
	/* A clock lags if MTC packets are dropped or timestamps are rare, so take its next value. */
	if (ipt_latest_arrival(search) != UINT64_MAX)
		return ipt_is_surely_before(tracker, ipt_latest_arrival(search), stack->off_since);
	search->may_lack_stacks = true;
	return true;
}

/* Whether it is unknown which stacks waited at the address, or one was taken at a later time. */
static bool has_doubtful_history(const struct ipt_search *search)
{
	const struct ipt_thread *thread = search->thread;
	const struct ipt_wait_history *history = ipt_suspended_history(
		&thread->tracker->suspended, thread->who->program, search->site->address);

	return history && (history->is_unsure ||
			   ipt_is_surely_before(thread->tracker, ipt_thread_own_time(thread),
						history->resumed_tsc));
}

bool ipt_list_suspended(struct ipt_search *search)
{
	const struct ipt_thread *thread = search->thread;
	struct ipt_wait_group *group = NULL;
	size_t groups = 0;

	while ((group = ipt_suspended_find(&thread->tracker->suspended, thread->who->program,
					   search->site->address, group))) {
		struct ipt_wait *wait = group->oldest;

		if (groups++ == IPT_MOST_CANDIDATES) {
			search->may_lack_stacks = true;
			break;
		}
		if (ipt_rule_out_by_time(search, wait->stack)) {
			/* A thread that was given an older one may really have taken this one. */
			if (!ipt_is_surely_before(thread->tracker, group->taken_until,
						  wait->stack->off_since))
				search->may_lack_stacks = true;
			continue;
		}
		search->list[search->count++] = (struct ipt_candidate){ .stack = wait->stack,
									.wait = wait,
									.level = wait->level };
	}
	if (has_doubtful_history(search))
		search->may_lack_stacks = true;
	return groups > 0;
}

/*
 * Returns whether to look for more. Past the end of the list, frames are only marked as doubtful.
 * So the search can stop at one that is marked, and passes each frame once.
 */
static bool add_own(struct ipt_search *search, uint32_t level)
{
	struct ipt_stack *stack = search->thread->stack;

	if (search->count < 2 * IPT_MOST_CANDIDATES) {
		search->list[search->count++] =
			(struct ipt_candidate){ .stack = stack, .level = level };
		return true;
	}
	search->unlisted = level;
	return !(stack->frames[level].flags & IPT_FRAME_DOUBT);
}

static void list_saves(struct ipt_search *search)
{
	struct ipt_stack *stack = search->thread->stack;

	ipt_stack_prune_saves(stack);
	for (size_t n = stack->save_count; n--;) {
		const struct ipt_save *save = &stack->saves[n];

		if (save->address == search->site->address && !add_own(search, save->level))
			break;
		/* Without credit for the rest, any of them could be the one. */
		if (--search->thread->tracker->credit < 0 && search->count) {
			search->unlisted = stack->saves->level;
			break;
		}
	}
}

/*
 * Whether a frame runs in the function of the site. Without symbols, a frame keeps the function that
 * was called even after a tail call, but the call that it has made shows where it is.
 */
static bool runs_there(const struct ipt_search *search, uint32_t level)
{
	const struct ipt_stack *stack = search->thread->stack;
	const struct ipt_frame *frame = &stack->frames[level];
	uint64_t start = ipt_site_unwind_start(search->site);

	if (!start)
		return frame->function && frame->function == ipt_site_function(search->site);
	if (frame->function == start)
		return true;
	return frame < stack->top && frame[1].kind == IPT_FRAME_CALL &&
	       ipt_site_unwind_start(ipt_thread_site(search->thread, frame[1].return_to - 1)) ==
		       start;
}

static void list_unwound(struct ipt_search *search)
{
	const struct ipt_stack *stack = search->thread->stack;
	uint32_t level = ipt_unwinder_reached(stack);

	if (level == IPT_NO_LEVEL)
		return;
	/* libgcc jumps nowhere else, so only names can overrule its count. A helper can jump anywhere. */
	if (runs_there(search, level) ||
	    (!stack->has_cursor && !(search->site->function && stack->frames[level].size)))
		add_own(search, level);
}

static uint32_t lowest_searched(const struct ipt_stack *stack)
{
	uint32_t top = ipt_stack_level(stack);

	return top > IPT_MOST_CANDIDATES ? top - IPT_MOST_CANDIDATES : 0;
}

/*
 * Returns the function of the innermost frame that runs in the site's function, which has no symbol.
 * Without one in sight, it is the site's own.
 */
static uint64_t find_owner(const struct ipt_search *search)
{
	const struct ipt_stack *stack = search->thread->stack;

	for (uint32_t level = ipt_stack_level(stack) + 1; level-- > lowest_searched(stack);)
		if (runs_there(search, level))
			return stack->frames[level].function;
	return ipt_site_function(search->site);
}

/* Lists the frames of @owner, and others that the unwind table shows to run in the same code. */
static void list_by_table(struct ipt_search *search, uint64_t owner)
{
	const struct ipt_stack *stack = search->thread->stack;
	uint32_t lowest = lowest_searched(stack), level;

	for (level = ipt_stack_level(stack) + 1; level-- > lowest;)
		if ((owner && stack->frames[level].function == owner) || runs_there(search, level))
			add_own(search, level);
	level = IPT_NO_LEVEL;
	while (lowest && owner &&
	       (level = ipt_stack_find(stack, IPT_KEY_FUNCTION, owner, level)) != IPT_NO_LEVEL)
		if (level < lowest && !add_own(search, level))
			break;
}

/*
 * A landing pad can lie at the return address of a call that throws. It then serves all calls of its
 * function, and not only the one that made that call. Without symbols, no unwinder can be ruled out.
 */
static bool may_be_landing_pad(const struct ipt_search *search)
{
	const struct ipt_thread *thread = search->thread;

	if (ipt_unwinder_is_at_work(thread->stack) || thread->stack->top->role == IPT_ROLE_UNWINDER)
		return true;
	return search->site->caller && !search->site->function && thread->arrival != IPT_BY_ENABLE;
}

static void list_found(struct ipt_search *search, enum ipt_stack_key key, uint64_t value)
{
	const struct ipt_stack *stack = search->thread->stack;
	uint32_t level = IPT_NO_LEVEL;

	while (value && (level = ipt_stack_find(stack, key, value, level)) != IPT_NO_LEVEL) {
		if (key == IPT_KEY_RETURN && !add_own(search, level - 1))
			break;
		/* A function that has made a tail call is gone. */
		if (key == IPT_KEY_FUNCTION &&
		    (level == ipt_stack_level(stack) ||
		     stack->frames[level + 1].kind != IPT_FRAME_TAIL) &&
		    !add_own(search, level))
			break;
	}
}

/* The target is in a cold part, or in code without an unwind table, so it may be any function's. */
static void list_all(struct ipt_search *search)
{
	const struct ipt_stack *stack = search->thread->stack;
	uint32_t lowest = lowest_searched(stack);

	for (uint32_t level = ipt_stack_level(stack); level-- > lowest;)
		add_own(search, level);
	if (lowest)
		search->unlisted = 0;
}

/* Lists frames that only the address speaks for: by their return address, or else their function. */
static void list_by_address(struct ipt_search *search)
{
	const struct ipt_site *site = search->site;

	if (!may_be_landing_pad(search))
		list_found(search, IPT_KEY_RETURN, site->address);
	if (search->count || ipt_site_is_start(site))
		return;
	search->is_by_function = true;
	if (ipt_site_unwind_start(site))
		list_by_table(search, find_owner(search));
	else
		list_found(search, IPT_KEY_FUNCTION, ipt_site_function(site));
	if (!search->count && !site->function && (!site->caller || ipt_site_unwind_start(site)) &&
	    !search->thread->stack->top->role && ipt_thread_jumps_off_frame(search->thread))
		list_all(search);
}

/* Whether a call whose start the trace does not show may fit as well as those that are listed. */
static bool may_fit_unseen_call(const struct ipt_search *search)
{
	const struct ipt_thread *thread = search->thread;
	struct ipt_stack *stack = thread->stack;
	uint32_t outermost = ipt_stack_real(stack, search->list[search->count - 1].level);

	if (runs_there(search, 0) || ipt_unwinder_has_passed_root(stack))
		return true;
	if (outermost && stack->frames[outermost - 1].kind == IPT_FRAME_UNSEEN &&
	    runs_there(search, outermost - 1))
		return true;
	if (ipt_thread_is_seen_whole(thread))
		return false;
	/* Nothing but their function speaks for the listed calls, and it may have older ones. */
	if (search->is_by_function)
		return true;
	/* A recursion that takes in the outermost known call may go on under it. */
	return search->count > 1 && stack->frames[1].function &&
	       ipt_tracker_check(thread->tracker, ipt_stack_index(stack)) &&
	       ipt_stack_find(stack, IPT_KEY_FUNCTION, stack->frames[1].function, IPT_NO_LEVEL) > 1;
}

/* The surer kinds of evidence come first, and rule out the others. */
void ipt_list_own(struct ipt_search *search, bool is_switching)
{
	struct ipt_stack *stack = search->thread->stack;
	const struct ipt_site *site = search->site;
	uint32_t grower = ipt_thread_find_role(search->thread, IPT_ROLE_GO_GROW);
	size_t suspended = search->count;

	if (grower && stack->frames[grower].return_to == site->address) {
		add_own(search, ipt_stack_real(stack, grower) - 1);
		return;
	}
	/* An unwinder's call never returns, even if a landing pad lies at its return address. */
	if (stack->top->return_to == site->address && stack->top->role != IPT_ROLE_UNWINDER) {
		add_own(search, ipt_stack_real(stack, ipt_stack_level(stack)) - 1);
		return;
	}
	list_saves(search);
	if (!search->count) {
		list_unwound(search);
		if (search->count)
			return;
	}
	if (!search->count && !is_switching &&
	    ipt_tracker_check(search->thread->tracker, ipt_stack_index(stack)))
		list_by_address(search);
	if (search->count > suspended && may_fit_unseen_call(search))
		search->unlisted = 0;
}
