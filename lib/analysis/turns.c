// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "rivals.h"
#include "turns.h"

/* Fills the feed's window. Returns whether that gives the other threads more to catch up on. */
static bool move_horizon(struct ipt_tracker *tracker)
{
	struct ipt_feed *feed = &tracker->feed;
	uint64_t before = tracker->horizon;
	const struct ipt_chunk *last;

	while (ipt_feed_extend(feed))
		;
	last = ipt_feed_last_before_loss(feed);
	/* Later chunks may have been taken and dropped, and the horizon stays after those. */
	if (last->number > before) {
		tracker->horizon = last->number;
		tracker->horizon_time = last->complete_until;
	}
	if (!last->next && feed->has_ended)
		tracker->horizon_time = UINT64_MAX;
	return tracker->horizon > before;
}

static bool wait_for(struct ipt_thread *thread, enum ipt_waiting turn)
{
	thread->next_turn = turn;
	thread->asked_at = thread->tracker->switches;
	thread->turn = IPT_WAITS;
	return true;
}

/* Whether all trace has been taken, or waits, that may come before the arrival. */
static bool is_before_horizon(struct ipt_search *search)
{
	const struct ipt_tracker *tracker = search->thread->tracker;
	uint64_t slack = ipt_clock_slack(tracker);

	return tracker->horizon_time == UINT64_MAX ||
	       (tracker->horizon_time > slack &&
		tracker->horizon_time - slack > ipt_latest_arrival(search));
}

static bool has_other_switcher(const struct ipt_thread *thread)
{
	const struct ipt_switchers *switchers =
		ipt_suspended_switchers(&thread->tracker->suspended, thread->who->program);

	return switchers && (switchers->count > 1 || switchers->first != thread->who->id);
}

bool ipt_wait_for_earlier_trace(struct ipt_search *search)
{
	struct ipt_thread *thread = search->thread;
	struct ipt_tracker *tracker = thread->tracker;

	if (tracker->feed.source->stream_count < 2)
		return false;
	if (thread->turn == IPT_RUNS) {
		move_horizon(tracker);
		return wait_for(thread, IPT_MAY_YIELD);
	}
	if (is_before_horizon(search))
		return false;
	/* Without a later time in sight, the thread could wait for the whole input. */
	if (ipt_latest_arrival(search) != UINT64_MAX && move_horizon(tracker))
		return wait_for(thread, IPT_MAY_YIELD);
	if (!is_before_horizon(search) &&
	    (has_other_switcher(thread) ||
	     ipt_look_for_other_wait(thread, search->site->address, ipt_latest_arrival(search))))
		search->may_lack_stacks = true;
	return false;
}

/* Waiting without need does harm: the others would miss the stack that this thread will leave. */
bool ipt_wait_for_stack(struct ipt_search *search)
{
	struct ipt_thread *thread = search->thread;
	const struct ipt_tracker *tracker = thread->tracker;

	if (thread->turn == IPT_RUNS || thread->turn == IPT_MUST_GO)
		return false;
	/*
	 * Without a rival in sight, one may still be read while threads of other programs go. Without
	 * fine times, any rival may be in time.
	 */
	if (tracker->has_rival && tracker->feed.source->has_fine_time &&
	    !ipt_look_for_other_wait(thread, search->site->address, ipt_latest_arrival(search)))
		return false;
	return wait_for(thread, IPT_MUST_GO);
}

bool ipt_yield_to_rival(struct ipt_search *search, size_t count, bool may_switch)
{
	struct ipt_thread *thread = search->thread;
	const struct ipt_tracker *tracker = thread->tracker;

	if (thread->turn == IPT_RUNS || !tracker->has_rival ||
	    !ipt_may_miss_stack(thread, search->site->address, ipt_latest_arrival(search),
				search->list, count))
		return false;
	/*
	 * With coarse clocks, to let the rival go first only makes the guess worse. But if this looks
	 * like a plain longjmp, the rival's own switch may yet show that the program has fibres.
	 */
	if (thread->turn == IPT_MAY_YIELD && (tracker->feed.source->has_fine_time || !may_switch))
		return wait_for(thread, IPT_MAY_TRY);
	search->may_lack_stacks |= may_switch;
	return false;
}
