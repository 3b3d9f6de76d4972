// SPDX-License-Identifier: GPL-2.0
/*
 * writer.h explains the protocol. The exhaustive check runs this very file on the host.
 *
 * Functions for rare cases are noinline, so that a task switch does not pay for their registers
 * and stack frames.
 */
#include "reader.h"
#include "writer.h"

/* A running writer always has room to report a gap and then its stop. */
#define CLOSING_EVENTS 2

/* Beside the IPT_ACTION_ bits, update_once() returns this if the state must be looked at again. */
#define UPDATE_AGAIN (1U << 31)

void ipt_writer_init(struct ipt_writer *w, const struct ipt_writer_setup *setup,
		     const struct ipt_config *config)
{
	w->status = setup->status;
	w->reader = setup->reader;
	w->mode = config->mode;
	w->home_cpu = setup->cpu;
	if (setup->holds_are_slow && w->mode == IPT_MODE_LOSSLESS)
		w->spare_events = config->event_count / 4;
	w->ring.chain = setup->chain;
	w->ring.data = setup->trace;
	topa_ring_init(&w->ring, config->first_position);
	w->tail = config->first_position;
	w->events = (struct ipt_events){
		.records = setup->records,
		.count = config->event_count,
		.overwrites = w->mode == IPT_MODE_SNAPSHOT,
		.status = w->status,
		.reader = w->reader,
	};
	*w->status = (struct ipt_status){
		.size = sizeof(*w->status),
		.event_count = config->event_count,
		.ring_size = topa_ring_size(&w->ring.chain),
		.region_size = topa_region_size(&w->ring.chain),
		.head = w->tail,
		.oldest = w->tail,
		.run_start = w->tail,
	};
	w->reader->tail = w->tail;
}

void ipt_writer_configure(struct ipt_writer *w, const struct ipt_config *config)
{
	topa_config_encode(config, &w->filter);
	w->flags = config->flags;
	WRITE_ONCE(w->watermark, config->watermark);
	w->needs_psb = true;
}

static void increment(u64 *counter)
{
	WRITE_ONCE(*counter, *counter + 1);
}

static void publish_head(struct ipt_writer *w)
{
	/* Pairs with the reader's acquire load of head. */
	smp_store_release(&w->status->head, w->ring.head);
}

static void publish_state(struct ipt_writer *w, u32 state)
{
	/* Pairs with the reader's acquire load of state. */
	smp_store_release(&w->status->state, state);
}

static noinline void add_event(struct ipt_writer *w, struct ipt_event event)
{
	event.cpu = w->unit ? w->unit->cpu : w->home_cpu;
	ipt_events_add(&w->events, &event);
}

static unsigned int mark_readable(struct ipt_writer *w)
{
	WRITE_ONCE(w->readable_end, w->ring.head);
	return IPT_ACTION_WAKE;
}

unsigned int ipt_writer_mark_readable(struct ipt_writer *w)
{
	if (w->mode == IPT_MODE_SNAPSHOT || w->readable_end == w->ring.head)
		return 0;
	return mark_readable(w);
}

static noinline unsigned int open_gap(struct ipt_writer *w, u16 cause, u64 since)
{
	w->needs_psb = true;
	w->gap_needs_unit |= cause == IPT_GAP_OFFLINE || cause == IPT_GAP_VMX ||
			     cause == IPT_GAP_TAKEN_OVER;
	if (w->gap_cause) {
		/* These two losses go on after the gap, so they replace its first cause. */
		if (cause == IPT_GAP_PRIVILEGE || cause == IPT_GAP_NO_MEMORY)
			w->gap_cause = cause;
		return 0;
	}
	w->gap_cause = cause;
	w->gap_tsc = since;
	increment(&w->status->gaps);
	increment(&w->status->run_gaps);
	publish_state(w, IPT_STATE_PAUSED);
	return mark_readable(w);
}

unsigned int ipt_writer_open_gap(struct ipt_writer *w, u16 cause)
{
	return w->running ? open_gap(w, cause, rdtsc()) : 0;
}

/* The event is published before the OVF, so that no reader takes the OVF for the CPU's. */
static noinline void close_gap(struct ipt_writer *w)
{
	add_event(w, (struct ipt_event){
			     .type = IPT_EVENT_GAP,
			     .cause = w->gap_cause,
			     .position = topa_ring_mark_gap(&w->ring),
			     .tsc = w->gap_tsc,
			     .end_tsc = rdtsc(),
		     });
	w->gap_cause = 0;
	w->gap_needs_unit = false;
	publish_head(w);
}

static noinline void add_stop_event(struct ipt_writer *w, u16 reason)
{
	add_event(w, (struct ipt_event){
			     .type = IPT_EVENT_STOP,
			     .cause = reason,
			     .position = w->ring.head,
			     .tsc = rdtsc(),
		     });
}

unsigned int ipt_writer_stop(struct ipt_writer *w, u16 reason)
{
	unsigned int actions = IPT_ACTION_FINISH_STOP | IPT_ACTION_WAKE;

	if (!w->running)
		return 0;
	if (w->gap_cause)
		close_gap(w);
	if (w->events.count)
		add_stop_event(w, reason);
	if (reason == IPT_STOP_RANGE && w->mode == IPT_MODE_SNAPSHOT && w->follows_tasks)
		actions |= IPT_ACTION_STOP_PEERS;
	w->running = false;
	WRITE_ONCE(w->holding, false);
	w->stop_reason = reason;
	return actions;
}

void ipt_writer_finish_stop(struct ipt_writer *w)
{
	WRITE_ONCE(w->status->stop_reason, w->stop_reason);
	publish_state(w, IPT_STATE_STOPPED);
	mark_readable(w);
}

static void drop_unread(struct ipt_writer *w)
{
	topa_ring_forget_gap(&w->ring);
	WRITE_ONCE(w->tail, w->ring.head);
	w->events.tail = w->events.head;
	WRITE_ONCE(w->status->oldest, w->tail);
	WRITE_ONCE(w->status->event_oldest, w->events.tail);
	WRITE_ONCE(w->reader->tail, w->tail);
	WRITE_ONCE(w->reader->event_tail, w->events.tail);
}

int ipt_writer_start(struct ipt_writer *w, bool fresh, bool follows_tasks)
{
	if (fresh)
		drop_unread(w);
	else if (ipt_events_room(&w->events) < CLOSING_EVENTS)
		return -ENOSPC;
	w->running = true;
	w->follows_tasks = follows_tasks;
	WRITE_ONCE(w->status->run_start, w->ring.head);
	WRITE_ONCE(w->status->run_gaps, 0);
	WRITE_ONCE(w->status->stop_reason, 0);
	publish_state(w, IPT_STATE_RUNNING);
	return 0;
}

int ipt_writer_next_run(struct ipt_writer *w)
{
	if (w->mode == IPT_MODE_SNAPSHOT)
		return -EINVAL;
	if (w->status->run_gaps)
		return -EOVERFLOW;
	if (!w->running)
		return -ESHUTDOWN;
	w->needs_psb = true;
	WRITE_ONCE(w->status->run_start, w->ring.head);
	return 0;
}

/* This quick test can err towards true, since the reader may have passed the writer's tail. */
static bool may_be_due(const struct ipt_writer *w)
{
	return w->events.count || w->tail < w->readable_end ||
	       w->ring.head - w->tail >= w->watermark;
}

static unsigned int wake_if_due(struct ipt_writer *w)
{
	if (w->events.count && ipt_events_room(&w->events) < w->events.count / 2)
		WRITE_ONCE(w->readable_end, w->ring.head);
	return ipt_reader_has_trace_due(w) || ipt_reader_has_events_due(w) ? IPT_ACTION_WAKE : 0;
}

unsigned int ipt_writer_stop_output(struct ipt_writer *w)
{
	struct ipt_registers *now;
	unsigned int actions = 0;
	enum topa_end end;
	bool was_on;

	if (!w->output_on)
		return 0;
	now = &w->unit->now;
	was_on = ipt_msr_disable(now);
	w->output_on = false;
	end = topa_ring_collect(&w->ring, now->status, now->pointer, w->filter.has_stop_range);
	publish_head(w);
	switch (end) {
	case TOPA_END_DISABLED:
		if (!was_on)
			actions = open_gap(w, IPT_GAP_VMX, w->enable_tsc);
		if (may_be_due(w))
			actions |= wake_if_due(w);
		break;
	case TOPA_END_STOP_RANGE:
		actions = ipt_writer_stop(w, IPT_STOP_RANGE);
		break;
	case TOPA_END_GUARD:
		actions = open_gap(w, IPT_GAP_OVERRUN, w->enable_tsc);
		break;
	case TOPA_END_ERROR:
		actions = open_gap(w, IPT_GAP_ERROR, w->enable_tsc);
		actions |= ipt_writer_stop(w, IPT_STOP_ERROR);
		break;
	}
	return actions;
}

/*
 * The task is named again at every PSB that the driver asks for, so that the
 * trace from one such event to the next decodes alone.
 */
static bool owes_task_event(const struct ipt_writer *w)
{
	return w->needs_psb && (w->flags & IPT_TRACE_SWITCHES);
}

static noinline unsigned int add_task_event(struct ipt_writer *w)
{
	u16 type = w->task_event;

	add_event(w, (struct ipt_event){
			     .type = type,
			     .cause = w->switch_count,
			     .position = w->ring.head,
			     .tsc = rdtsc(),
			     .task.pid = w->pid,
			     .task.tid = w->tid,
		     });
	w->task_event = IPT_EVENT_SWITCH;
	return type == IPT_EVENT_EXEC ? IPT_ACTION_EXEC_REPORTED : 0;
}

/* Follow the reader's tail or, in a snapshot, give up the oldest trace to make room. */
static unsigned int update_tail(struct ipt_writer *w)
{
	unsigned int actions = 0;
	u64 tail;

	if (w->mode == IPT_MODE_SNAPSHOT) {
		tail = topa_ring_snapshot_tail(&w->ring, w->tail);
		if (tail != w->tail && w->filter.has_stop_range && w->follows_tasks)
			actions = IPT_ACTION_POLL_PEERS;
	} else {
		tail = ipt_checked_tail(&w->reader->tail, w->tail, w->ring.head);
	}
	WRITE_ONCE(w->tail, tail);
	/* The WRMSR that enables output orders this before any overwriting. */
	WRITE_ONCE(w->status->oldest, tail);
	return actions;
}

/* Return the IPT_GAP_ cause that says which ring is too full for output to be on, or 0. */
static u16 find_full_ring(struct ipt_writer *w)
{
	u64 least = 1;
	u32 events;

	if (w->mode == IPT_MODE_SNAPSHOT)
		return 0;
	/* Resuming for less than a region would give only gaps and PSBs. */
	if (w->gap_cause || w->holding)
		least = topa_region_size(&w->ring.chain);
	if (topa_ring_room(&w->ring, w->ring.head, w->tail) < least)
		return IPT_GAP_RING_FULL;
	if (!w->events.count)
		return 0;
	/* Resuming adds an event for the gap, and one for the task. */
	events = CLOSING_EVENTS + !!w->gap_cause + (w->holding || owes_task_event(w));
	return ipt_events_room(&w->events) < events + w->spare_events ? IPT_GAP_EVENTS_FULL : 0;
}

/* Return the position at which a PMI should wake the reader, or 0 for none. */
static u64 wake_position(const struct ipt_writer *w)
{
	if (w->mode == IPT_MODE_SNAPSHOT)
		return 0;
	if (w->ring.head - w->tail < w->watermark)
		return w->tail + w->watermark;
	return w->ring.head + w->watermark;
}

/* Place the guard and write @ctl. If not even the reserve has room, output stays off. */
static __always_inline unsigned int enable_output(struct ipt_writer *w, u64 ctl)
{
	struct topa_pointer pointer;
	unsigned int actions = 0;

	if (!topa_ring_arm(&w->ring, w->tail, wake_position(w), &pointer))
		return 0;
	if (owes_task_event(w))
		actions = add_task_event(w);
	w->enable_tsc = rdtsc();
	ipt_msr_enable(&w->unit->now, &w->filter, ctl, pointer, w->needs_psb);
	w->needs_psb = false;
	w->output_on = true;
	return actions;
}

/* A ring is full, so a stream opens a gap and a lossless writer asks for a hold. */
static noinline unsigned int pause_output(struct ipt_writer *w, u16 cause)
{
	unsigned int actions;

	if (w->mode == IPT_MODE_LOSSLESS) {
		w->hold_cause = cause;
		if (w->holding)
			return IPT_ACTION_HOLD;
		WRITE_ONCE(w->holding, true);
		increment(&w->status->holds);
		publish_state(w, IPT_STATE_PAUSED);
		actions = mark_readable(w);
	} else {
		if (w->gap_cause)
			return 0;
		actions = open_gap(w, cause, rdtsc());
	}
	/*
	 * Pairs with resume_if_paused() and with step 4 in uapi/ipt.h. Either the reader sees the
	 * pause, or the next round here sees the room that it has made.
	 */
	smp_mb();
	return actions | UPDATE_AGAIN;
}

unsigned int ipt_writer_refuse_hold(struct ipt_writer *w)
{
	return open_gap(w, w->hold_cause, rdtsc());
}

/* MTC and CYC packets are off in the reserve, which they would fill even in a system call. */
unsigned int ipt_writer_use_reserve(struct ipt_writer *w)
{
	unsigned int actions = 0;

	if (w->gap_cause)
		return 0;
	if (ipt_events_room(&w->events) >= CLOSING_EVENTS + (u32)owes_task_event(w) &&
	    !ipt_msr_is_blocked(&w->unit->now))
		actions = enable_output(w, w->filter.ctl & ~(TOPA_CTL_MTC_EN | TOPA_CTL_CYC_EN));
	return w->output_on ? actions : ipt_writer_refuse_hold(w);
}

/*
 * Erratum BDM70 puts a FUP in the PSB+ of an enable that traces the kernel, and
 * libipt cannot resume at such a PSB+ after an OVF. An enable that traces no
 * privilege level writes a blank PSB+, without the FUP, at which it can.
 */
static bool needs_blank_psb(const struct ipt_writer *w)
{
	return w->ring.head == w->ring.gap_end && (w->filter.ctl & TOPA_CTL_OS);
}

static noinline unsigned int write_blank_psb(struct ipt_writer *w)
{
	unsigned int actions = enable_output(w, w->filter.ctl & ~(TOPA_CTL_OS | TOPA_CTL_USER));

	if (!w->output_on)
		return actions;
	actions |= ipt_writer_stop_output(w);
	/* If the CPU wrote nothing and reported nothing, another try would do no better. */
	if (needs_blank_psb(w) && w->running && !w->gap_cause)
		return actions;
	return actions | UPDATE_AGAIN;
}

static noinline unsigned int end_pause(struct ipt_writer *w)
{
	if (w->gap_cause && (w->unit || !w->gap_needs_unit))
		close_gap(w);
	WRITE_ONCE(w->holding, false);
	if (!w->gap_cause)
		publish_state(w, IPT_STATE_RUNNING);
	return IPT_ACTION_WAKE | UPDATE_AGAIN;
}

/*
 * A detached writer has work only if it may be able to end a pause: a held task does not run until
 * its hold ends, and a gap can close while the followed tasks sleep.
 */
static bool must_wait_for_unit(const struct ipt_writer *w)
{
	return !w->unit && !w->holding && (!w->follows_tasks || w->gap_needs_unit);
}

/* Make one move between the states. */
static __always_inline unsigned int update_once(struct ipt_writer *w)
{
	unsigned int actions;
	u16 full;

	if (!w->running || must_wait_for_unit(w))
		return 0;
	actions = update_tail(w);
	if (!w->unit && !w->gap_cause && !w->holding)
		return actions;
	full = find_full_ring(w);
	if (full)
		return w->unit ? actions | pause_output(w, full) : actions;
	if (w->unit && !w->holding && ipt_msr_is_blocked(&w->unit->now))
		return actions | open_gap(w, IPT_GAP_VMX, rdtsc());
	if (w->gap_cause || w->holding)
		return actions | end_pause(w);
	if (needs_blank_psb(w)) {
		actions |= write_blank_psb(w);
		if (actions & UPDATE_AGAIN)
			return actions;
	}
	actions |= enable_output(w, w->filter.ctl);
	WARN_ON_ONCE(!w->output_on);
	return actions;
}

unsigned int ipt_writer_update(struct ipt_writer *w)
{
	unsigned int actions = 0;

	do
		actions = (actions & ~UPDATE_AGAIN) | update_once(w);
	while (actions & UPDATE_AGAIN);
	return actions;
}
