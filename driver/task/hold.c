// SPDX-License-Identifier: GPL-2.0
#include <linux/hardirq.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "../compat.h"
#include "follow.h"
#include "hold.h"

/*
 * No signal but a fatal one may end the wait, since a handler is user code. The
 * wait adds nothing to the load average and does not count as a hung task.
 */
#define HELD_STATE (TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE)

static bool is_holding(const struct ipt_session *session)
{
	return READ_ONCE(session->writer.holding);
}

/* A later hold can be another task's, and is no reason to go on waiting. */
static bool is_over(const struct ipt_session *session, u64 hold)
{
	return !is_holding(session) || READ_ONCE(session->status->holds) != hold;
}

/*
 * Gives the caller's session one more try. If it is still full, returns it with a
 * reference, and the number of its @hold. If not, output is on and the hold is over.
 */
static struct ipt_session *still_full(struct ipt_thread *thread, u64 *hold)
{
	struct ipt_session *session = NULL;
	struct ipt_cpu *cpu;

	local_irq_disable();
	cpu = ipt_cpu_enter();
	if (cpu->thread == thread && cpu->session->writer.holding)
		ipt_writer_serve(cpu->session);
	/* A loaded session has not been closed, so it has a reference. */
	if (cpu->thread == thread && cpu->session->writer.holding) {
		session = cpu->session;
		*hold = session->status->holds;
		kref_get(&session->references);
	} else {
		thread->held = false;
	}
	ipt_cpu_leave(cpu);
	local_irq_enable();
	return session;
}

/*
 * Linux runs a task's newest work first. Older work can be the last close of the
 * very session, or another close that the reader waits for.
 */
static bool yield_to_other_work(struct callback_head *work)
{
	return (work->next || task_work_pending(current)) &&
	       !task_work_add(current, work, IPT_TWA_RESUME);
}

/* Runs in the task itself, on its way to user mode. It may wake on another CPU. */
static void wait_for_room(struct callback_head *work)
{
	struct ipt_thread *thread = container_of(work, typeof(*thread), hold);
	struct ipt_session *session;
	int killed = 0;
	u64 hold;

	/* A dying task stays marked as held, so that it is not held again. */
	while (!killed && !(current->flags & PF_EXITING) && (session = still_full(thread, &hold))) {
		if (yield_to_other_work(work)) {
			ipt_session_put(session);
			return;
		}
		killed = wait_event_state(session->holders, is_over(session, hold), HELD_STATE);
		ipt_session_put(session);
	}
	ipt_follow_put(thread);
	/* ipt_hold_exit() waits for the few instructions behind this. */
	module_put(THIS_MODULE);
}

static void queue_wait(struct ipt_thread *thread)
{
	refcount_inc(&thread->references);
	__module_get(THIS_MODULE);
	init_task_work(&thread->hold, wait_for_room);
	thread->held = true;
	/* This fails only for a task that will never see user mode again. */
	if (task_work_add(thread->task, &thread->hold, IPT_TWA_RESUME)) {
		module_put(THIS_MODULE);
		refcount_dec(&thread->references);
	}
}

bool ipt_hold_request(struct ipt_cpu *cpu)
{
	/* Its wait might never run, and so never let go of the module. */
	if (cpu->thread->task->flags & IPT_PF_NO_USER_CODE)
		return true;
	if (!IPT_HOLDS_BY_SIGNAL && !cpu->thread->held && !in_nmi())
		queue_wait(cpu->thread);
	if (!IPT_HOLDS_BY_SIGNAL && cpu->thread->held)
		return true;
	irq_work_queue(&cpu->hold_work);
	return false;
}

static bool any_holding(struct ipt_target *target)
{
	for (unsigned int n = 0; n < ipt_follow_slots(target); n++) {
		struct ipt_session *session = ipt_follow_session(target, n);

		if (session && READ_ONCE(session->has_stopped_tasks) && is_holding(session))
			return true;
	}
	return false;
}

void ipt_hold_let_go(struct ipt_thread *thread)
{
	lockdep_assert_held(&ipt_follow_lock);
	if (!IPT_HOLDS_BY_SIGNAL || !thread->held)
		return;
	thread->held = false;
	send_sig(SIGCONT, thread->task, 1);
}

bool ipt_hold_would_stop_caller(const struct ipt_session *session)
{
	struct task_struct *sibling;
	bool stops;

	if (session->mode != IPT_MODE_LOSSLESS)
		return false;
	rcu_read_lock();
	stops = ipt_follow_has(session, current);
	if (IPT_HOLDS_BY_SIGNAL)
		for_each_thread(current, sibling)
			stops |= ipt_follow_has(session, sibling);
	rcu_read_unlock();
	return stops;
}

/* SIGCONT continues a whole process, so it waits for the rings of all CPUs. */
void ipt_hold_release(struct ipt_session *session)
{
	struct ipt_thread *thread;
	unsigned long flags;

	if (!READ_ONCE(session->has_stopped_tasks))
		return;
	spin_lock_irqsave(&ipt_follow_lock, flags);
	if (!is_holding(session))
		WRITE_ONCE(session->has_stopped_tasks, false);
	if (session->target && !any_holding(session->target)) {
		list_for_each_entry(thread, &session->target->threads, link)
			ipt_hold_let_go(thread);
	}
	spin_unlock_irqrestore(&ipt_follow_lock, flags);
}

static void hold_current(struct irq_work *work)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();
	struct ipt_session *session = cpu->session;

	if (!cpu->thread || !session->writer.holding) {
		/* The task has left, or room was made. */
	} else if (IPT_HOLDS_BY_SIGNAL) {
		spin_lock(&ipt_follow_lock);
		WRITE_ONCE(session->has_stopped_tasks, true);
		cpu->thread->held = true;
		send_sig(SIGSTOP, current, 1);
		spin_unlock(&ipt_follow_lock);
	} else {
		ipt_writer_serve(session);
	}
	ipt_cpu_leave(cpu);
}

void ipt_hold_init(void)
{
	int number;

	for_each_possible_cpu(number)
		init_irq_work(&per_cpu(ipt_cpus, number).hold_work, hold_current);
}

void ipt_hold_exit(void)
{
	int number;

	for_each_possible_cpu(number)
		irq_work_sync(&per_cpu(ipt_cpus, number).hold_work);
	synchronize_rcu_tasks();
}
