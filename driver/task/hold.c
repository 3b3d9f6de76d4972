// SPDX-License-Identifier: GPL-2.0
#include <linux/hardirq.h>
#include <linux/module.h>
#include <linux/sched/signal.h>

#include "../compat.h"
#include "hold.h"

static const struct ipt_hold_ops *hold_ops __ro_after_init;

static bool is_holding(const struct ipt_follower *follower)
{
	return READ_ONCE(follower->writer->holding);
}

/* A later hold can be another task's, and is no reason to go on waiting. */
static bool is_over(const struct ipt_follower *follower, u64 hold)
{
	return !is_holding(follower) || READ_ONCE(follower->writer->status->holds) != hold;
}

/*
 * Queue @work again if the task has other work, and return whether that was done. Linux runs a
 * task's newest work first, and older work can be the last close of this very session, or another
 * close that the reader waits for.
 */
static bool yield_to_other_work(struct callback_head *work)
{
	return (work->next || READ_ONCE(current->task_works)) &&
	       !task_work_add(current, work, IPT_TWA_RESUME);
}

/* Return false if a fatal signal ended the sleep before @hold was over. */
static bool sleep_through(struct ipt_follower *follower, u64 hold)
{
	DEFINE_WAIT(wait);
	bool over;

	for (;;) {
		prepare_to_wait(&follower->held_tasks, &wait, IPT_TASK_HELD);
		over = is_over(follower, hold);
		if (over || fatal_signal_pending(current))
			break;
		freezable_schedule();
	}
	finish_wait(&follower->held_tasks, &wait);
	return over;
}

/*
 * This runs in the task itself, on its way to user mode. The task may wake on another CPU, whose
 * ring may be full too, so it asks again after each wait.
 */
static void wait_for_room(struct callback_head *work)
{
	struct ipt_thread *thread = container_of(work, typeof(*thread), hold_work);
	bool killed = false;

	/* A dying task stays marked as held, so that it is not held again. */
	while (!killed && !(current->flags & PF_EXITING)) {
		struct ipt_follower *follower;
		u64 hold;

		follower = hold_ops->retry(thread, &hold);
		if (!follower)
			break;
		if (yield_to_other_work(work)) {
			hold_ops->put(follower);
			return;
		}
		killed = !sleep_through(follower, hold);
		hold_ops->put(follower);
	}
	ipt_thread_put(thread);
	/* ipt_hold_exit() waits for the few instructions after this. */
	module_put(THIS_MODULE);
}

static void queue_wait(struct ipt_thread *thread)
{
	refcount_inc(&thread->references);
	__module_get(THIS_MODULE);
	init_task_work(&thread->hold_work, wait_for_room);
	thread->held = true;
	/* This fails only for a task that will never see user mode again. */
	if (task_work_add(thread->task, &thread->hold_work, IPT_TWA_RESUME)) {
		module_put(THIS_MODULE);
		refcount_dec(&thread->references);
	}
}

bool ipt_hold_try(struct ipt_thread *thread)
{
	/* Such a task needs no hold. Its task work might never run, and would pin the module. */
	if (thread->task->flags & IPT_PF_NO_USER_CODE)
		return true;
	if (IPT_HOLDS_BY_SIGNAL)
		return false;
	if (!thread->held && !in_nmi())
		queue_wait(thread);
	return thread->held;
}

void ipt_hold_stop_current(struct ipt_follower *follower, struct ipt_thread *thread)
{
	spin_lock(&ipt_target_lock);
	WRITE_ONCE(follower->has_stopped_tasks, true);
	thread->held = true;
	send_sig(SIGSTOP, current, 1);
	spin_unlock(&ipt_target_lock);
}

void ipt_hold_continue(struct ipt_thread *thread)
{
	lockdep_assert_held(&ipt_target_lock);
	if (!IPT_HOLDS_BY_SIGNAL || !thread->held)
		return;
	thread->held = false;
	send_sig(SIGCONT, thread->task, 1);
}

static bool any_follower_holds(struct ipt_target *target)
{
	for (unsigned int n = 0; n < ipt_target_slots(target); n++) {
		struct ipt_follower *follower = ipt_target_follower(target, n);

		if (follower && READ_ONCE(follower->has_stopped_tasks) && is_holding(follower))
			return true;
	}
	return false;
}

void ipt_hold_release(struct ipt_follower *follower)
{
	struct ipt_thread *thread;
	unsigned long flags;

	wake_up_all(&follower->held_tasks);
	if (!READ_ONCE(follower->has_stopped_tasks))
		return;
	spin_lock_irqsave(&ipt_target_lock, flags);
	if (!is_holding(follower))
		WRITE_ONCE(follower->has_stopped_tasks, false);
	/* SIGCONT continues a whole process, so it waits for the rings of all CPUs. */
	if (follower->target && !any_follower_holds(follower->target)) {
		list_for_each_entry(thread, &follower->target->threads, link)
			ipt_hold_continue(thread);
	}
	spin_unlock_irqrestore(&ipt_target_lock, flags);
}

bool ipt_hold_is_permitted(const struct ipt_follower *follower)
{
	struct ipt_thread *thread;
	bool permitted = true;

	spin_lock_irq(&ipt_target_lock);
	list_for_each_entry(thread, &follower->target->threads, link)
		permitted &= ipt_permit_hold(&follower->rights, thread->task);
	spin_unlock_irq(&ipt_target_lock);
	return permitted;
}

static bool is_traced_by(const struct ipt_follower *follower, struct task_struct *task)
{
	struct ipt_thread *thread = ipt_thread_find(task);

	return thread && thread->target == READ_ONCE(follower->target) &&
	       !ipt_follower_awaits_exec(follower, thread);
}

bool ipt_hold_would_stop_caller(const struct ipt_follower *follower)
{
	struct task_struct *sibling;
	bool stops;

	if (follower->writer->mode != IPT_MODE_LOSSLESS)
		return false;
	rcu_read_lock();
	stops = is_traced_by(follower, current);
	if (IPT_HOLDS_BY_SIGNAL)
		for_each_thread(current, sibling)
			stops |= is_traced_by(follower, sibling);
	rcu_read_unlock();
	return stops;
}

void ipt_hold_init(const struct ipt_hold_ops *ops)
{
	hold_ops = ops;
}

void ipt_hold_exit(void)
{
	synchronize_rcu_tasks();
}
