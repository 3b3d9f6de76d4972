// SPDX-License-Identifier: GPL-2.0
/* What is rare is noinline here, to keep a switch and a short run free of its stack frame. */
#include <linux/hardirq.h>
#include <linux/sched.h>
#include <asm/tsc.h>

#include "../compat.h"
#include "../session/control.h"
#include "../session/cpu.h"
#include "../task/follow.h"
#include "../task/hold.h"
#include "../session/session.h"

/* A running session always has room to report a gap and then its stop. */
#define CLOSING_EVENTS 2

void ipt_writer_init(struct ipt_session *session, const struct ipt_config *config)
{
	struct ipt_writer *w = &session->writer;
	struct ipt_status *status = session->status;

	w->ring.chain = session->buffer.chain;
	w->ring.data = session->buffer.trace.address;
	topa_ring_init(&w->ring, config->first_position);
	w->tail = config->first_position;
	w->events = (struct ipt_events){
		.records = session->buffer.events.address,
		.count = config->event_count,
		.overwrites = config->mode == IPT_MODE_SNAPSHOT,
		.status = status,
		.reader = session->reader,
	};
	*status = (struct ipt_status){
		.size = sizeof(*status),
		.event_count = config->event_count,
		.ring_size = topa_ring_size(&w->ring.chain),
		.region_size = topa_region_size(&w->ring.chain),
		.head = w->tail,
		.oldest = w->tail,
		.run_start = w->tail,
	};
	session->reader->tail = w->tail;
}

void ipt_writer_configure(struct ipt_session *session, const struct ipt_config *config)
{
	struct ipt_writer *w = &session->writer;

	topa_config_encode(config, &w->filter);
	w->flags = config->flags;
	WRITE_ONCE(w->watermark, config->watermark);
	w->needs_psb = true;
}

static void count(u64 *counter)
{
	WRITE_ONCE(*counter, *counter + 1);
}

static void publish_head(struct ipt_session *session)
{
	/* Pairs with the reader's acquire load of head. */
	smp_store_release(&session->status->head, session->writer.ring.head);
}

static void publish_state(struct ipt_session *session, u32 state)
{
	/* Pairs with the reader's acquire load of state. */
	smp_store_release(&session->status->state, state);
}

static noinline void add_event(struct ipt_session *session, struct ipt_event event)
{
	const struct ipt_cpu *cpu = session->writer.cpu;

	event.cpu = cpu ? cpu->number : session->cpu;
	ipt_events_add(&session->writer.events, &event);
}

void ipt_writer_ripen(struct ipt_session *session)
{
	WRITE_ONCE(session->writer.ripe, session->writer.ring.head);
	ipt_session_notify(session);
}

static noinline void open_gap(struct ipt_session *session, u16 cause, u64 since)
{
	struct ipt_writer *w = &session->writer;

	w->needs_psb = true;
	w->is_stranded |= cause == IPT_GAP_OFFLINE || cause == IPT_GAP_VMX;
	if (w->gap_cause) {
		/* These two outlast the gap, so they matter more than its first cause. */
		if (cause == IPT_GAP_PRIVILEGE || cause == IPT_GAP_NO_MEMORY)
			w->gap_cause = cause;
		return;
	}
	w->gap_cause = cause;
	w->gap_tsc = since;
	count(&session->status->gaps);
	count(&session->status->run_gaps);
	publish_state(session, IPT_STATE_PAUSED);
	ipt_writer_ripen(session);
}

void ipt_writer_lose(struct ipt_session *session, u16 cause)
{
	if (session->writer.running)
		open_gap(session, cause, rdtsc());
}

/* The event is published first, so no reader takes the OVF for the CPU's. */
static noinline void close_gap(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;

	add_event(session, (struct ipt_event){
				   .type = IPT_EVENT_GAP,
				   .cause = w->gap_cause,
				   .position = topa_ring_mark_gap(&w->ring),
				   .tsc = w->gap_tsc,
				   .end_tsc = rdtsc(),
			   });
	w->gap_cause = 0;
	w->is_stranded = false;
	publish_head(session);
}

static void detach(struct ipt_session *session)
{
	struct ipt_cpu *cpu = session->writer.cpu;

	cpu->session = NULL;
	cpu->thread = NULL;
	/* Hands the writer to whoever sees this in ipt_writer_cpu(). */
	smp_store_release(&session->writer.cpu, NULL);
}

static noinline void add_stop_event(struct ipt_session *session, u16 reason)
{
	add_event(session, (struct ipt_event){
				   .type = IPT_EVENT_STOP,
				   .cause = reason,
				   .position = session->writer.ring.head,
				   .tsc = rdtsc(),
			   });
}

/* The session stays loaded until ipt_writer_proceed(), so that it stays ours. */
void ipt_writer_stop(struct ipt_session *session, u16 reason)
{
	struct ipt_writer *w = &session->writer;

	if (!w->running)
		return;
	if (w->gap_cause)
		close_gap(session);
	if (w->events.count)
		add_stop_event(session, reason);
	if (reason == IPT_STOP_RANGE && session->mode == IPT_MODE_SNAPSHOT && w->target)
		WRITE_ONCE(w->target->triggered, true);
	w->running = false;
	WRITE_ONCE(w->holding, false);
	ipt_control_vacate(session);
	WRITE_ONCE(session->status->stop_reason, reason);
	publish_state(session, IPT_STATE_STOPPED);
	ipt_writer_ripen(session);
}

int ipt_writer_start(struct ipt_session *session, bool fresh)
{
	struct ipt_writer *w = &session->writer;
	struct ipt_status *status = session->status;

	if (fresh) {
		topa_ring_forget_gap(&w->ring);
		WRITE_ONCE(w->tail, w->ring.head);
		w->events.tail = w->events.head;
		WRITE_ONCE(status->oldest, w->tail);
		WRITE_ONCE(status->event_oldest, w->events.tail);
		WRITE_ONCE(session->reader->tail, w->tail);
		WRITE_ONCE(session->reader->event_tail, w->events.tail);
	} else if (ipt_events_room(&w->events) < CLOSING_EVENTS) {
		return -ENOSPC;
	}
	w->running = true;
	WRITE_ONCE(status->run_start, w->ring.head);
	WRITE_ONCE(status->run_gaps, 0);
	WRITE_ONCE(status->stop_reason, 0);
	publish_state(session, IPT_STATE_RUNNING);
	return 0;
}

/* The reader is at the writer's tail or past it, so false means that nothing is due. */
static bool may_be_due(const struct ipt_writer *w)
{
	return w->events.count || w->tail < w->ripe || w->ring.head - w->tail >= w->watermark;
}

void ipt_writer_quiesce(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;
	struct ipt_registers *now;
	enum topa_end end;
	bool was_on;

	if (!w->on)
		return;
	now = &w->cpu->now;
	was_on = ipt_msr_disable(now);
	w->on = false;
	end = topa_ring_collect(&w->ring, now->status, now->pointer, w->filter.has_stop_range);
	publish_head(session);
	switch (end) {
	case TOPA_END_DISABLED:
		if (!was_on)
			open_gap(session, IPT_GAP_VMX, w->enable_tsc);
		if (!may_be_due(w))
			break;
		if (w->events.count && ipt_events_room(&w->events) < w->events.count / 2)
			WRITE_ONCE(w->ripe, w->ring.head);
		if (ipt_session_is_readable(session) || ipt_session_has_events_due(session))
			ipt_session_notify(session);
		break;
	case TOPA_END_STOP_RANGE:
		ipt_writer_stop(session, IPT_STOP_RANGE);
		break;
	case TOPA_END_GUARD:
		open_gap(session, IPT_GAP_OVERRUN, w->enable_tsc);
		break;
	case TOPA_END_ERROR:
		open_gap(session, IPT_GAP_ERROR, w->enable_tsc);
		ipt_writer_stop(session, IPT_STOP_ERROR);
		break;
	}
}

void ipt_writer_announce(struct ipt_session *session, struct task_struct *task, u16 type)
{
	struct ipt_writer *w = &session->writer;

	w->task = task;
	w->announcement = type;
	w->needs_psb = true;
}

/*
 * A task is named again behind every PSB that the driver asks for, so each
 * piece of trace from such an event to the next decodes alone.
 */
static bool owes_announcement(const struct ipt_writer *w)
{
	return w->needs_psb && (w->flags & IPT_TRACE_SWITCHES);
}

static noinline void announce(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;
	struct ipt_event event = {
		.type = w->announcement,
		.position = w->ring.head,
		.tsc = rdtsc(),
		.task.pid = task_tgid_nr_ns(w->task, session->pid_ns),
		.task.tid = task_pid_nr_ns(w->task, session->pid_ns),
	};

	add_event(session, event);
	w->announcement = IPT_EVENT_SWITCH;
	if (w->cpu->thread)
		w->cpu->thread->owes_exec = false;
}

static void move_tail(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;
	u64 tail;

	if (session->mode == IPT_MODE_SNAPSHOT) {
		tail = topa_ring_snapshot_tail(&w->ring, w->tail);
		if (tail != w->tail)
			ipt_session_watch_peers(session);
	} else {
		tail = ipt_checked_tail(&session->reader->tail, w->tail, w->ring.head);
	}
	WRITE_ONCE(w->tail, tail);
	/* The WRMSR that enables output orders this before any overwriting. */
	WRITE_ONCE(session->status->oldest, tail);
}

/* Why output cannot be on, as the cause of a gap, or 0. */
static u16 shortage(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;
	u64 least = 1;
	u32 events;

	if (session->mode == IPT_MODE_SNAPSHOT)
		return 0;
	/* Resuming for less than a region would give only gaps and PSBs. */
	if (w->gap_cause || w->holding)
		least = topa_region_size(&w->ring.chain);
	if (topa_ring_room(&w->ring, w->ring.head, w->tail) < least)
		return IPT_GAP_RING_FULL;
	if (!w->events.count)
		return 0;
	events = CLOSING_EVENTS + !!w->gap_cause + (w->holding || owes_announcement(w));
	/* A task that is being stopped by signal is still switched in and traced. */
	if (IPT_HOLDS_BY_SIGNAL && session->mode == IPT_MODE_LOSSLESS)
		events += w->events.count / 4;
	return ipt_events_room(&w->events) < events ? IPT_GAP_EVENTS_FULL : 0;
}

static u64 wake_position(struct ipt_session *session)
{
	const struct ipt_writer *w = &session->writer;

	if (session->mode == IPT_MODE_SNAPSHOT)
		return 0;
	if (w->ring.head - w->tail < w->watermark)
		return w->tail + w->watermark;
	return w->ring.head + w->watermark;
}

static __always_inline bool enable(struct ipt_session *session, u64 ctl)
{
	struct ipt_writer *w = &session->writer;
	struct topa_pointer pointer;

	if (!topa_ring_arm(&w->ring, w->tail, wake_position(session), &pointer))
		return false;
	if (owes_announcement(w))
		announce(session);
	w->enable_tsc = rdtsc();
	ipt_msr_enable(&w->cpu->now, &w->filter, ctl, pointer, w->needs_psb);
	w->needs_psb = false;
	w->on = true;
	return true;
}

/* Returns whether the session was not paused before, so that the tail needs another look. */
static noinline bool pause(struct ipt_session *session, u16 cause)
{
	struct ipt_writer *w = &session->writer;

	if (session->mode == IPT_MODE_LOSSLESS ? w->holding : w->gap_cause)
		return false;
	if (session->mode == IPT_MODE_LOSSLESS) {
		WRITE_ONCE(w->holding, true);
		count(&session->status->holds);
		publish_state(session, IPT_STATE_PAUSED);
		ipt_writer_ripen(session);
	} else {
		open_gap(session, cause, rdtsc());
	}
	/* Pairs with offer_room(): a reader that missed the pause has its tail seen. */
	smp_mb();
	return true;
}

/*
 * If the hold is certain to come before the task's next instruction, output can
 * be off from now. If not, it stays on in the reserve, where the worst case is a
 * gap that is reported. Timing packets are off there, since they would fill it
 * even while the task is in the kernel.
 */
static noinline void hold(struct ipt_session *session, u16 cause)
{
	struct ipt_writer *w = &session->writer;

	if (ipt_hold_request(w->cpu) || w->gap_cause)
		return;
	if (ipt_events_room(&w->events) < CLOSING_EVENTS + owes_announcement(w) ||
	    ipt_msr_is_blocked(&w->cpu->now) ||
	    !enable(session, w->filter.ctl & ~(TOPA_CTL_MTC_EN | TOPA_CTL_CYC_EN)))
		open_gap(session, cause, rdtsc());
}

/*
 * Erratum BDM70 puts a FUP in the PSB+ of an enable that traces the kernel, and
 * libipt cannot resume at such a PSB+ after an OVF. An enable that traces no
 * privilege level gives it one without.
 */
static bool needs_blank_psb(const struct ipt_writer *w)
{
	return w->ring.head == w->ring.gap_end && (w->filter.ctl & TOPA_CTL_OS);
}

/* Returns whether that has changed what the next step must do. */
static noinline bool write_blank_psb(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;

	if (!enable(session, w->filter.ctl & ~(TOPA_CTL_OS | TOPA_CTL_USER)))
		return false;
	ipt_writer_quiesce(session);
	return !needs_blank_psb(w) || !w->running || w->gap_cause;
}

/* A gap for want of a usable CPU lasts until the session is on one. */
static noinline void resume(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;

	if (w->gap_cause && (w->cpu || !w->is_stranded))
		close_gap(session);
	WRITE_ONCE(w->holding, false);
	if (!w->gap_cause)
		publish_state(session, IPT_STATE_RUNNING);
	ipt_session_notify(session);
}

/* Returns whether to go round once more. */
static __always_inline bool step(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;
	u16 lack;

	if (session->mode == IPT_MODE_SNAPSHOT && w->target && READ_ONCE(w->target->triggered))
		ipt_writer_stop(session, IPT_STOP_PEER);
	if (!w->running || (!w->cpu && !w->holding && (!w->target || w->is_stranded)))
		return false;
	move_tail(session);
	if (!w->cpu && !w->gap_cause && !w->holding)
		return false;
	lack = shortage(session);
	if (lack) {
		if (w->cpu && pause(session, lack))
			return true;
		if (w->cpu && w->holding)
			hold(session, lack);
		return false;
	}
	if (w->cpu && !w->holding && ipt_msr_is_blocked(&w->cpu->now)) {
		open_gap(session, IPT_GAP_VMX, rdtsc());
		return false;
	}
	if (w->gap_cause || w->holding) {
		resume(session);
		return true;
	}
	if (needs_blank_psb(w) && write_blank_psb(session))
		return true;
	WARN_ON_ONCE(!enable(session, w->filter.ctl));
	return false;
}

void ipt_writer_proceed(struct ipt_session *session)
{
	struct ipt_writer *w = &session->writer;

	while (step(session))
		;
	if (w->cpu && !w->running)
		detach(session);
}

void ipt_writer_serve(struct ipt_session *session)
{
	ipt_writer_quiesce(session);
	ipt_writer_proceed(session);
}

void ipt_writer_load(struct ipt_session *session, struct ipt_cpu *cpu, struct task_struct *task,
		     struct ipt_thread *thread)
{
	struct ipt_writer *w = &session->writer;

	lockdep_assert_held(&session->writer_lock);
	if (!w->running)
		return;
	if (!cpu->usable || (cpu->is_lesser && session->cpu == IPT_ANY_CPU)) {
		ipt_writer_lose(session, IPT_GAP_OFFLINE);
		return;
	}
	WRITE_ONCE(w->cpu, cpu);
	cpu->session = session;
	cpu->thread = thread;
	ipt_writer_announce(session, task,
			    thread && thread->owes_exec ? IPT_EVENT_EXEC : IPT_EVENT_SWITCH);
	ipt_writer_proceed(session);
}

void ipt_writer_unload(struct ipt_cpu *cpu, u16 gap_cause)
{
	struct ipt_session *session = cpu->session;

	if (!session)
		return;
	ipt_writer_quiesce(session);
	if (gap_cause)
		ipt_writer_lose(session, gap_cause);
	detach(session);
}
