// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "../hw/claim.h"
#include "control.h"
#include "cpu.h"
#include "../task/follow.h"
#include "../task/hold.h"
#include "../task/permit.h"
#include "sched.h"
#include "session.h"

/* Half of the 100 ms within which a reader is promised what has arrived. */
#define TIMER_PERIOD_MS 50

static struct workqueue_struct *timer_queue;

u64 ipt_session_tail(const struct ipt_session *session, u64 head)
{
	return ipt_checked_tail(&session->reader->tail, READ_ONCE(session->writer.tail), head);
}

bool ipt_session_is_readable(const struct ipt_session *session)
{
	u32 state = ipt_session_state(session);
	u64 head = ipt_session_head(session);
	u64 tail = ipt_session_tail(session, head);

	if (tail >= head || (session->mode == IPT_MODE_SNAPSHOT && state != IPT_STATE_STOPPED))
		return false;
	return state == IPT_STATE_STOPPED || tail < READ_ONCE(session->writer.ripe) ||
	       head - tail >= READ_ONCE(session->writer.watermark);
}

bool ipt_session_has_events_due(const struct ipt_session *session)
{
	const struct ipt_status *status = session->status;
	bool paused = ipt_session_state(session) == IPT_STATE_PAUSED;
	u64 oldest = READ_ONCE(status->event_oldest), head;

	/* The head is the later reading, so that it is never below the oldest. */
	smp_rmb();
	head = READ_ONCE(status->event_head);
	return session->mode != IPT_MODE_SNAPSHOT &&
	       head - ipt_checked_tail(&session->reader->event_tail, oldest, head) >
		       (paused ? 0 : status->event_count / 2);
}

void ipt_session_notify(struct ipt_session *session)
{
	/* Its barrier pairs with those in prepare_to_wait() and ipt_poll(). */
	if (wq_has_sleeper(&session->readers) || wq_has_sleeper(&session->holders) ||
	    READ_ONCE(session->has_stopped_tasks))
		irq_work_queue(&session->notify_work);
}

void ipt_session_watch_peers(struct ipt_session *session)
{
	const struct ipt_writer *w = &session->writer;

	if (w->filter.has_stop_range && w->target && w->target->is_family)
		irq_work_queue(&session->peer_work);
}

static void poke_peers(struct irq_work *work)
{
	ipt_follow_poke_peers(container_of(work, struct ipt_session, peer_work));
}

static void wake_waiters(struct irq_work *work)
{
	struct ipt_session *session = container_of(work, typeof(*session), notify_work);

	wake_up_all(&session->readers);
	wake_up_all(&session->holders);
	ipt_hold_release(session);
}

static void ripen(struct ipt_session *session, void *unused)
{
	if (session->mode != IPT_MODE_SNAPSHOT && session->writer.ripe != session->writer.ring.head)
		ipt_writer_ripen(session);
}

void ipt_session_flush(struct ipt_session *session)
{
	ipt_cpu_call(session, ripen, NULL);
}

void ipt_session_start_timer(struct ipt_session *session)
{
	if (ipt_session_is_running(session) &&
	    !(READ_ONCE(session->config.flags) & IPT_TRACE_NO_TIMER))
		queue_delayed_work(timer_queue, &session->timer, msecs_to_jiffies(TIMER_PERIOD_MS));
}

void ipt_session_poke(struct ipt_session *session)
{
	mod_delayed_work(timer_queue, &session->timer, 0);
}

/*
 * Delivers a trickle of trace, and catches what no interrupt announces: a lost
 * PMI, a stop range, an error, and room that a reader has made. A stop leaves the
 * timer to run out, which keeps short runs cheap.
 */
static void tick(struct work_struct *work)
{
	struct ipt_session *session = container_of(work, typeof(*session), timer.work);

	ipt_session_flush(session);
	ipt_session_start_timer(session);
}

struct ipt_session *ipt_session_create(int cpu, const struct cred *opener)
{
	struct ipt_session *session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);

	if (!session)
		return NULL;
	session->cpu = cpu;
	session->opener = get_cred(opener);
	session->pid_ns = get_pid_ns(task_active_pid_ns(current));
	session->starts_itself = true;
	ipt_permit_open(session);
	mutex_init(&session->control_lock);
	mutex_init(&session->read_lock);
	raw_spin_lock_init(&session->writer_lock);
	init_waitqueue_head(&session->readers);
	init_waitqueue_head(&session->holders);
	init_irq_work(&session->peer_work, poke_peers);
	init_irq_work(&session->notify_work, wake_waiters);
	INIT_DELAYED_WORK(&session->timer, tick);
	kref_init(&session->references);
	return session;
}

static void destroy(struct kref *references)
{
	struct ipt_session *session = container_of(references, typeof(*session), references);

	/* The timer's last run may have left one. */
	irq_work_sync(&session->notify_work);
	ipt_buffer_destroy(&session->buffer);
	ipt_quota_return(&session->charge);
	put_pid_ns(session->pid_ns);
	put_cred(session->opener);
	kfree_rcu(session, rcu);
}

void ipt_session_put(struct ipt_session *session)
{
	kref_put(&session->references, destroy);
}

/*
 * Once the stop has returned, the session is loaded nowhere, TraceEn is clear on
 * the CPU that had it, and nothing can start it again. What may still come:
 *
 * - A scheduler probe that found the session earlier. It takes writer_lock, sees
 *   that the session is not running, and touches nothing else. Probes run with
 *   preemption off, so the RCU grace period before the free covers them.
 * - Pokes from the sessions of the same target. They end when it is left, so the
 *   timer is cancelled only after that.
 * - A notification, from the stop or the timer's last run. The stop's one
 *   releases the held tasks, and needs the target, so it is awaited first.
 * - Held tasks on their way out, which have references.
 *
 * The registers still point at the tables, but with TraceEn clear. Whoever
 * enables next writes them, and the last release restores what perf had there.
 */
void ipt_session_close(struct ipt_session *session)
{
	ipt_control_stop(session);
	irq_work_sync(&session->notify_work);
	irq_work_sync(&session->peer_work);
	ipt_follow_leave(session);
	cancel_delayed_work_sync(&session->timer);
	if (session->watches_scheduler)
		ipt_sched_unwatch();
	if (session->configured)
		ipt_claim_release(session->cpu);
	ipt_session_put(session);
}

int ipt_session_module_init(void)
{
	timer_queue = alloc_workqueue("ipt", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return timer_queue ? 0 : -ENOMEM;
}

void ipt_session_module_exit(void)
{
	destroy_workqueue(timer_queue);
}
