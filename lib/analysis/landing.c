// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "landing.h"
#include "turns.h"
#include "unwinder.h"

/* Of stacks that cannot be told apart, at most this many frames are kept. */
#define MOST_SHARED_FRAMES 64

bool ipt_thread_is_switching(const struct ipt_thread *thread)
{
	uint8_t role = thread->stack->top->role;

	if (role == IPT_ROLE_GO_RESUME)
		return !ipt_thread_find_role(thread, IPT_ROLE_GO_RECOVER) &&
		       !ipt_thread_find_role(thread, IPT_ROLE_GO_GROW);
	if (role == IPT_ROLE_ON_TOP)
		return thread->arrival == IPT_BY_RETURN;
	return role == IPT_ROLE_SWITCH || (thread->arrival != IPT_BY_ENABLE &&
					   ipt_thread_site(thread, thread->from)->switches);
}

/* The function's next return must be looked at, even if it goes where its call came from. */
static void learn_switch(const struct ipt_thread *thread)
{
	const struct ipt_frame *top = thread->stack->top;
	struct ipt_site *site;

	if (thread->arrival == IPT_BY_ENABLE || (top->role && top->role != IPT_ROLE_WATCHED))
		return;
	ipt_thread_site(thread, thread->from)->switches = true;
	if (top->kind == IPT_FRAME_ROOT)
		return;
	site = ipt_thread_site(thread, top->address);
	site->role = site->role ?: IPT_ROLE_WATCHED;
}

void ipt_thread_notice_switch(const struct ipt_thread *thread, const struct ipt_site *site)
{
	const struct ipt_frame *top = thread->stack->top;

	if (site->address == top->return_to && !(top->flags & IPT_FRAME_HAS_CALLED) &&
	    (thread->arrival == IPT_BY_JUMP || top->role == IPT_ROLE_WATCHED) &&
	    ipt_thread_loads_stack_at(thread, thread->from, thread->isa) &&
	    !ipt_thread_is_seen_whole(thread))
		learn_switch(thread);
}

static uint32_t find_jumper(const struct ipt_thread *thread, struct ipt_stack *stack)
{
	uint64_t function = stack->top->function;
	uint32_t level = IPT_NO_LEVEL;

	if (!ipt_tracker_check(thread->tracker, ipt_stack_index(stack)))
		return IPT_NO_LEVEL;
	for (int n = 0; n < 2; n++) {
		level = ipt_stack_find(stack, IPT_KEY_FUNCTION, function, level);
		if (level == IPT_NO_LEVEL)
			return IPT_NO_LEVEL;
	}
	return level && stack->frames[level].flags & IPT_FRAME_HAS_JUMPED ? level : IPT_NO_LEVEL;
}

/*
 * A switch that ends in a jump starts each fibre as if by a tail call. That comes to light when
 * it first resumes a fibre, while an earlier call of it is still on the stack.
 */
static void split_fibres(struct ipt_thread *thread)
{
	struct ipt_tracker *tracker = thread->tracker;
	struct ipt_stack *lower = thread->stack;

	for (uint32_t level; (level = find_jumper(thread, lower)) != IPT_NO_LEVEL;) {
		struct ipt_stack *upper;

		learn_switch(thread);
		upper = ipt_stack_split(lower, level, ++tracker->stacks_made);
		if (!upper) {
			ipt_tracker_check(tracker, ipt_fail_memory());
			break;
		}
		if (thread->stack == lower)
			thread->stack = upper;
		else
			ipt_thread_suspend(thread, upper);
	}
	if (thread->stack != lower)
		ipt_thread_suspend(thread, lower);
}

/* A fibre waits at a return address, or inside the function that has the switch as inline assembly. */
static bool may_resume_fibre(const struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;

	if (ipt_site_function(site) == stack->top->function && ipt_thread_jumps_off_frame(thread))
		return true;
	return ipt_tracker_check(thread->tracker, ipt_stack_index(stack)) &&
	       ipt_stack_find(stack, IPT_KEY_RETURN, site->address, IPT_NO_LEVEL) != IPT_NO_LEVEL;
}

static bool is_plain_return(const struct ipt_search *search, uint32_t level)
{
	const struct ipt_stack *stack = search->thread->stack;

	return stack->top->return_to == search->site->address &&
	       stack->top->role != IPT_ROLE_UNWINDER &&
	       level + 1 == ipt_stack_real(stack, ipt_stack_level(stack));
}

/* Whether a function that is known to leave frames is at work, or has called the one that is. */
static bool is_unwinding(const struct ipt_stack *stack)
{
	return ipt_frame_is_restoring(stack->top) || stack->top->role == IPT_ROLE_GO_RESUME ||
	       ipt_unwinder_is_at_work(stack);
}

/*
 * The thread may really be in the frame at @level. If that is in a recursion, it can return as far as
 * the recursion's start before a return address gives that away.
 */
static void doubt_recursion(struct ipt_thread *thread, uint32_t level, uint64_t address)
{
	struct ipt_stack *stack = thread->stack;

	if (!ipt_tracker_check(thread->tracker, ipt_stack_index(stack)))
		return;
	ipt_thread_doubt(thread, ipt_stack_recursion_start(stack, level), IPTFLOW_DOUBT_AMBIGUOUS,
			 address);
}

static void go_to_own(struct ipt_search *search)
{
	struct ipt_thread *thread = search->thread;
	uint32_t level = search->list[0].level, outermost = search->list[search->count - 1].level;
	uint64_t address = search->site->address;
	bool is_stray = thread->arrival == IPT_BY_RETURN && !is_unwinding(thread->stack);
	/* Only assembly skips frames on purpose. Other code shows that the stack has changed unseen. */
	bool is_other_stack = is_stray && thread->stack->top->size &&
			      thread->stack->top->flags & IPT_FRAME_HAS_CALLED;
	uint32_t left;

	if (is_plain_return(search, level)) {
		ipt_thread_return(thread);
		return;
	}
	if (thread->arrival != IPT_BY_ENABLE && level < ipt_stack_level(thread->stack))
		ipt_thread_site(thread, thread->from)->unwinds = true;
	if (is_stray)
		ipt_thread_remark(thread, IPTFLOW_REMARK_STRAY_RETURN, address, 0);
	left = ipt_thread_pop_to(thread, level, IPTFLOW_MARK_UNWOUND);
	ipt_frame_move(thread->stack->top, search->site);
	if (left)
		ipt_thread_remark(thread, IPTFLOW_REMARK_UNWIND, address, left);
	/* The root fits whatever no other frame does, but so would any call under it. */
	if (is_other_stack || (!level && search->is_by_function))
		search->unlisted = 0;
	if (search->unlisted != IPT_NO_LEVEL)
		outermost = search->unlisted;
	if (search->unlisted != IPT_NO_LEVEL || outermost < level ||
	    (is_stray && search->is_by_function))
		doubt_recursion(thread, outermost, address);
}

/* The thread may as well have left its stack waiting, for a suspended one that is not listed. */
static void go_to_own_in_doubt(struct ipt_search *search)
{
	struct ipt_thread *thread = search->thread;

	ipt_tracker_check(thread->tracker,
			  ipt_suspended_note_unseen(&thread->tracker->suspended,
						    thread->who->program, thread->stack));
	ipt_stack_mix_up(thread->stack);
	thread->stack->is_guess = true;
	go_to_own(search);
	ipt_thread_doubt(thread, 0, IPTFLOW_DOUBT_AMBIGUOUS, search->site->address);
}

/* Counts the frames, from the candidates' own outwards, in which all of them are alike. */
static uint32_t count_shared(const struct ipt_candidate *list, size_t count)
{
	uint32_t shared = 0;

	for (uint32_t down = 0; down < MOST_SHARED_FRAMES; down++) {
		const struct ipt_frame *model = list->stack->frames + list->level - down;

		for (size_t n = 0; n < count; n++) {
			const struct ipt_frame *frame =
				list[n].stack->frames + list[n].level - down;

			if (frame->kind == IPT_FRAME_ROOT || frame->return_to != model->return_to ||
			    frame->function != model->function || frame->kind != model->kind)
				return shared;
		}
		if (model->kind != IPT_FRAME_TAIL)
			shared = down + 1;
	}
	return shared;
}

/*
 * One of these stacks goes on, and it is unknown which. So it is also unknown which ones stay.
 * Each is cut down to the frames that all share, after which it does not matter. Returns the
 * candidate that has waited longest, as that is what most schedulers choose.
 */
static struct ipt_candidate merge_candidates(struct ipt_search *search)
{
	struct ipt_tracker *tracker = search->thread->tracker;
	uint32_t shared = count_shared(search->list, search->count);
	struct ipt_candidate chosen = search->list[0];
	struct ipt_stack *taken = NULL;
	bool has_one_depth = true;

	for (size_t n = 0; n < search->count; n++) {
		const struct ipt_candidate *other = &search->list[n];
		const struct ipt_frame *a = &other->stack->frames[other->level];
		const struct ipt_frame *b = &chosen.stack->frames[chosen.level];

		has_one_depth &= a->inner_depth == b->inner_depth && !(a->flags & IPT_FRAME_DOUBT);
		if (other->stack->off_since <= chosen.stack->off_since)
			chosen = *other;
	}
	for (size_t n = 0; n < search->count; n++) {
		struct ipt_wait *wait = search->list[n].wait;

		/* Stacks that were merged before have nothing more to lose. */
		if (wait->level == shared &&
		    (has_one_depth || wait->stack->frames->flags & IPT_FRAME_DOUBT)) {
			wait->group->is_mixed = true;
			continue;
		}
		for (struct ipt_wait *next; wait; wait = next) {
			struct ipt_stack *stack = wait->stack;

			if (ipt_rule_out_by_time(search, stack))
				break;
			next = wait->newer;
			ipt_suspended_remove(&tracker->suspended, stack);
			ipt_stack_cut(stack, tracker->sink, stack->off_since, wait->level - shared);
			if (!has_one_depth)
				ipt_stack_doubt(stack, 0, IPTFLOW_DOUBT_AMBIGUOUS);
			ipt_stack_mix_up(stack);
			stack->older = taken;
			taken = stack;
		}
	}
	for (struct ipt_stack *next; taken; taken = next) {
		next = taken->older;
		ipt_tracker_check(tracker, ipt_suspended_add(&tracker->suspended, taken));
	}
	chosen.level = shared;
	return chosen;
}

/*
 * Whether another thread may have run on @stack since it was last seen. That is usual for a
 * goroutine, and for a fibre that has changed threads.
 */
static bool may_have_run_unseen(const struct ipt_thread *thread, const struct ipt_stack *stack)
{
	const struct ipt_flow_source *source = thread->tracker->feed.source;
	const struct iptflow_thread *before = stack->top->thread;

	if (thread->stack->top->role != IPT_ROLE_GO_RESUME &&
	    (!before || before->id == thread->who->id))
		return false;
	return source->lacks_threads || (thread->tracker->has_rival && !source->has_fine_time);
}

/*
 * Whether @stack seems to be suspended only after the thread arrives, and so fits just because the
 * thread's clock may lag. Fine clocks may differ a little, but coarse ones get no such allowance.
 */
static bool is_suspended_later(const struct ipt_thread *thread, const struct ipt_stack *stack)
{
	if (!thread->tracker->feed.source->has_fine_time)
		return stack->off_since > thread->tsc;
	return ipt_is_surely_before(thread->tracker, ipt_thread_own_time(thread), stack->off_since);
}

/*
 * A guess must not move the thread's clock, and a call cannot end before it began. So the calls of
 * a stack that is suspended later end where they were last seen, and the thread gets a new stack.
 */
static void replace_stack(struct ipt_thread *thread, struct ipt_stack *stack)
{
	ipt_tracker_end_stack(thread->tracker, stack, IPTFLOW_MARK_UNFINISHED);
	ipt_thread_switch(thread, ipt_stack_new(++thread->tracker->stacks_made));
}

static void go_to_suspended(struct ipt_search *search)
{
	struct ipt_thread *thread = search->thread;
	struct ipt_candidate chosen = search->count > 1 ? merge_candidates(search) :
							  search->list[0];
	const struct ipt_site *site = search->site;
	struct ipt_wait_group *group = chosen.wait->group;
	struct ipt_stack *stack = chosen.stack;
	bool is_later = is_suspended_later(thread, stack);
	bool is_unsure;

	search->may_lack_stacks |= is_later;
	is_unsure = search->may_lack_stacks || may_have_run_unseen(thread, stack);
	if (is_unsure || search->count > 1 || group->is_mixed)
		ipt_stack_mix_up(stack);
	stack->is_guess |= is_unsure;
	if (thread->tracker->has_rival && ipt_latest_arrival(search) > group->taken_until)
		group->taken_until = ipt_latest_arrival(search);
	learn_switch(thread);
	ipt_tracker_take(thread->tracker, stack, thread->tsc, search->may_lack_stacks);
	if (is_later) {
		replace_stack(thread, stack);
	} else {
		ipt_thread_switch(thread, stack);
		ipt_thread_pop_to(thread, chosen.level,
				  chosen.wait == &stack->waits[0] ? 0 : IPTFLOW_MARK_UNWOUND);
	}
	ipt_frame_move(thread->stack->top, site);
	ipt_thread_remark(thread, IPTFLOW_REMARK_SWITCH, site->address, 0);
	if (is_unsure)
		ipt_thread_doubt(thread, 0, IPTFLOW_DOUBT_AMBIGUOUS, site->address);
}

static enum ipt_landing land(struct ipt_search *search, bool is_switching)
{
	struct ipt_thread *thread = search->thread;
	bool is_restoring = ipt_frame_is_restoring(thread->stack->top);
	bool may_switch = is_switching;
	size_t count, suspended = 0;

	if (is_switching)
		ipt_tracker_check(thread->tracker,
				  ipt_suspended_note_switcher(&thread->tracker->suspended,
							      thread->who));
	if (is_switching || thread->stack->top->role != IPT_ROLE_GO_RESUME)
		may_switch |= ipt_list_suspended(search);
	/*
	 * Most programs use longjmp() only to unwind. So until one is seen to have fibres, each thread
	 * waits only at its first longjmp(), in which time the others can show that it has.
	 */
	if (is_restoring &&
	    ipt_suspended_switchers(&thread->tracker->suspended, thread->who->program))
		may_switch = true;
	/* Any stack that the tracker has not seen may wait at the same address. */
	if (may_switch && !ipt_thread_is_seen_whole(thread))
		search->may_lack_stacks = true;
	if ((may_switch || (is_restoring && !thread->has_restored)) &&
	    ipt_wait_for_earlier_trace(search))
		return IPT_NOT_YET;
	ipt_list_own(search, is_switching);
	count = search->count;
	if (count > 1 || (count && may_switch))
		count = ipt_look_ahead(thread, search->list, count);
	if (!count && may_switch)
		return ipt_wait_for_stack(search) ? IPT_NOT_YET : IPT_NOWHERE;
	if (!search->count)
		return IPT_NOWHERE;
	if (!count) {
		search->unlisted = 0;
		count = 1;
	}
	if (ipt_yield_to_rival(search, count, may_switch))
		return IPT_NOT_YET;
	while (suspended < count && search->list[suspended].wait)
		suspended++;
	/* The thread's own calls are about to end as unwound, but it may be going to one of them. */
	if (suspended && suspended < count && !ipt_stack_can_go_on(thread->stack))
		ipt_stack_mix_up(thread->stack);
	search->count = suspended ?: count;
	if (suspended)
		go_to_suspended(search);
	else if (search->may_lack_stacks)
		go_to_own_in_doubt(search);
	else
		go_to_own(search);
	return IPT_LANDED;
}

/*
 * Boost destroys a fibre by throwing from a function on top of it. The trace does not show which
 * fibre that is, but the stack that made the switch waits as after any other.
 */
static bool unwind_other_stack(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	uint32_t level;

	if (!ipt_unwinder_is_at_work(stack))
		return false;
	level = ipt_stack_find_role(stack, stack->unwinder, IPT_ROLE_ON_TOP);
	if (!level)
		return false;
	ipt_thread_pop_to(thread, level, IPTFLOW_MARK_UNWOUND);
	ipt_thread_start_stack(thread, site, false);
	return true;
}

enum ipt_landing ipt_thread_land(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_tracker *tracker = thread->tracker;
	struct ipt_stack *stack = thread->stack;
	bool is_bare_jump = thread->arrival == IPT_BY_JUMP && !stack->top->role &&
			    !ipt_thread_is_switching(thread);
	bool is_restoring = ipt_frame_is_restoring(stack->top);
	struct ipt_search search;
	enum ipt_landing landing;

	if (unwind_other_stack(thread, site))
		return IPT_LANDED;
	/* No initializer, which would clear the whole list each time. */
	search.thread = thread;
	search.site = site;
	search.may_lack_stacks = false;
	search.has_sought_time = false;
	search.unlisted = IPT_NO_LEVEL;
	search.is_by_function = false;
	search.count = 0;
	if (is_bare_jump && may_resume_fibre(thread, site))
		split_fibres(thread);
	if (is_bare_jump)
		ipt_thread_notice_switch(thread, site);
	landing = land(&search, ipt_thread_is_switching(thread));
	thread->has_restored |= is_restoring && landing != IPT_NOT_YET;
	/* After a guess, it is no longer known which stacks still wait here. */
	if (landing != IPT_NOT_YET && search.may_lack_stacks)
		ipt_tracker_check(tracker,
				  ipt_suspended_note(&tracker->suspended, thread->who->program,
						     site->address, 0, true));
	return landing;
}

void ipt_thread_start_stack(struct ipt_thread *thread, const struct ipt_site *site, bool may_be_new)
{
	learn_switch(thread);
	ipt_thread_switch(thread, ipt_stack_new(++thread->tracker->stacks_made));
	ipt_thread_remark(thread, IPTFLOW_REMARK_SWITCH, site->address, 0);
	if (may_be_new && ipt_site_may_begin_function(site)) {
		ipt_thread_push(thread, site, IPT_FRAME_ENTRY, 0, 0, 0);
		return;
	}
	ipt_frame_move(thread->stack->top, site);
	ipt_thread_doubt(thread, 0, IPTFLOW_DOUBT_UNSEEN_CALLER, site->address);
}
