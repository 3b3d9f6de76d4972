// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "../task/hold.h"
#include "session.h"

void ipt_session_wake(struct ipt_session *session)
{
	/* The barrier in this pairs with those in prepare_to_wait() and ipt_poll(). */
	if (wq_has_sleeper(&session->readers) || ipt_hold_has_waiters(&session->follower))
		irq_work_queue(&session->wake_work);
}

static void wake_waiters(struct irq_work *work)
{
	struct ipt_session *session = container_of(work, typeof(*session), wake_work);

	wake_up_all(&session->readers);
	ipt_hold_release(&session->follower);
}

struct ipt_session *ipt_session_alloc(int cpu, const struct cred *opener)
{
	struct ipt_session *session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);

	if (!session)
		return NULL;
	session->follower.cpu = cpu;
	session->follower.writer = &session->writer;
	ipt_permit_init(&session->follower.rights, opener);
	init_waitqueue_head(&session->follower.held_tasks);
	session->cpu = cpu;
	session->pid_ns = get_pid_ns(task_active_pid_ns(current));
	session->starts_on_read = true;
	mutex_init(&session->control_lock);
	mutex_init(&session->read_lock);
	raw_spin_lock_init(&session->writer_lock);
	init_waitqueue_head(&session->readers);
	init_irq_work(&session->wake_work, wake_waiters);
	kref_init(&session->references);
	return session;
}

static void free_session(struct kref *references)
{
	struct ipt_session *session = container_of(references, typeof(*session), references);

	/* The timer's last run may have queued a wake-up. */
	irq_work_sync(&session->wake_work);
	ipt_buffer_destroy(&session->buffer);
	ipt_quota_return(&session->charge);
	put_pid_ns(session->pid_ns);
	put_cred(session->follower.rights.opener);
	kfree_rcu(session, rcu);
}

void ipt_session_put(struct ipt_session *session)
{
	kref_put(&session->references, free_session);
}
