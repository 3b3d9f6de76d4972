// SPDX-License-Identifier: GPL-2.0
#include "cpu.h"
#include "flush.h"

/* This is half of the 100 ms within which a reader is promised what has arrived. */
#define TIMER_PERIOD_MS 50

static struct workqueue_struct *timer_queue;

static unsigned int mark_readable(struct ipt_session *session, void *unused)
{
	return ipt_writer_mark_readable(&session->writer);
}

void ipt_flush(struct ipt_session *session)
{
	ipt_cpu_call(session, mark_readable, NULL);
}

static bool has_timer(const struct ipt_session *session)
{
	return !(READ_ONCE(session->config.flags) & IPT_TRACE_NO_TIMER);
}

void ipt_flush_start_timer(struct ipt_session *session)
{
	if (!ipt_session_is_running(session) || !has_timer(session))
		return;
	/*
	 * Pairs with the workqueue's barrier after it clears the pending bit. Either we see that bit
	 * clear, or on_timer() sees the session running and queues itself again.
	 */
	smp_mb();
	if (!delayed_work_pending(&session->timer))
		queue_delayed_work(timer_queue, &session->timer, msecs_to_jiffies(TIMER_PERIOD_MS));
}

/* A stop does not cancel the timer but lets it run out, which keeps short runs cheap. */
static void on_timer(struct work_struct *work)
{
	struct ipt_session *session = container_of(work, typeof(*session), timer.work);

	ipt_flush(session);
	ipt_flush_start_timer(session);
}

/*
 * Run the timers of the target's other sessions now. One that is not loaded has nothing new, and
 * one without a timer has asked that its CPU be left alone.
 */
static void poll_peers(struct irq_work *work)
{
	struct ipt_session *session = container_of(work, typeof(*session), peer_work);
	struct ipt_target *target;
	unsigned long flags;

	spin_lock_irqsave(&ipt_target_lock, flags);
	target = session->follower.target;
	for (unsigned int n = 0; target && n < ipt_target_slots(target); n++) {
		struct ipt_session *peer = ipt_session_of(ipt_target_follower(target, n));

		if (peer && peer != session && ipt_writer_unit(&peer->writer) && has_timer(peer))
			mod_delayed_work(timer_queue, &peer->timer, 0);
	}
	spin_unlock_irqrestore(&ipt_target_lock, flags);
}

void ipt_flush_init(struct ipt_session *session)
{
	INIT_DELAYED_WORK(&session->timer, on_timer);
	init_irq_work(&session->peer_work, poll_peers);
}

int ipt_flush_module_init(void)
{
	timer_queue = alloc_workqueue("ipt", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return timer_queue ? 0 : -ENOMEM;
}

void ipt_flush_module_exit(void)
{
	destroy_workqueue(timer_queue);
}
