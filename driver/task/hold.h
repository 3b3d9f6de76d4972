/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps a task from running user code while its lossless ring is full.
 *
 * Where the kernel exports task_work_add(), the task waits in a task work on its way to user mode,
 * which nobody else can see. Elsewhere (IPT_HOLDS_BY_SIGNAL) its process gets SIGSTOP and SIGCONT.
 */
#ifndef IPT_HOLD_H
#define IPT_HOLD_H

#include "target.h"

/**
 * struct ipt_hold_ops - How a waiting task asks its session for room
 * @retry: update the writer that is loaded for the calling task, whose record is given. If it is
 *	still full, return its follower with a reference, and give the number of the hold. If not,
 *	call ipt_hold_clear() before the writer can change again, and return NULL.
 * @put: drop that reference
 *
 * Both run in the held task, and may sleep.
 */
struct ipt_hold_ops {
	struct ipt_follower *(*retry)(struct ipt_thread *thread, u64 *hold);
	void (*put)(struct ipt_follower *follower);
};

/**
 * ipt_hold_init() - Say how held tasks reach their sessions
 * @ops: must last as long as the module
 *
 * Context: Module load.
 */
void ipt_hold_init(const struct ipt_hold_ops *ops);

/**
 * ipt_hold_exit() - Wait until no task that was held is still executing the module's code
 *
 * Context: Module unload.
 */
void ipt_hold_exit(void);

/**
 * ipt_hold_try() - Make a thread wait before its next instruction in user mode, if that can be
 *	arranged from this context
 * @thread: the thread that runs on this CPU, or is being switched in. The caller has checked
 *	ipt_permit_hold().
 *
 * Context: Any, including NMI and the scheduler. Interrupts off, and the PMI handler kept out.
 * Return: true if it is certain to wait. If not, the caller must try again from an interrupt or,
 * with IPT_HOLDS_BY_SIGNAL, call ipt_hold_stop_current() there.
 */
bool ipt_hold_try(struct ipt_thread *thread);

/**
 * ipt_hold_clear() - Note that a thread's wait is ending, so that the next hold queues a new one
 * @thread: the calling task's record
 *
 * Context: &ipt_hold_ops.retry, with interrupts off and the PMI handler kept out.
 */
static inline void ipt_hold_clear(struct ipt_thread *thread)
{
	thread->held = false;
}

/**
 * ipt_hold_stop_current() - Send SIGSTOP to the interrupted task
 * @follower: whose ring is full
 * @thread: the task's record
 *
 * Context: A hard interrupt. Takes ipt_target_lock, and the task's siglock under it.
 */
void ipt_hold_stop_current(struct ipt_follower *follower, struct ipt_thread *thread);

/**
 * ipt_hold_has_waiters() - Tell whether ipt_hold_release() has anything to do
 * @follower: whose writer has just changed
 *
 * Context: Any, including NMI. This includes a full barrier.
 * Return: true if a task waits for the follower's ring.
 */
static inline bool ipt_hold_has_waiters(struct ipt_follower *follower)
{
	return wq_has_sleeper(&follower->held_tasks) || READ_ONCE(follower->has_stopped_tasks);
}

/**
 * ipt_hold_release() - Let held tasks go on, if the ring has room again or the session has stopped
 * @follower: whose tasks
 *
 * Context: Any but NMI and the scheduler. Takes ipt_target_lock.
 */
void ipt_hold_release(struct ipt_follower *follower);

/**
 * ipt_hold_continue() - Send SIGCONT to a thread, if a hold has stopped it
 * @thread: its record
 *
 * Context: ipt_target_lock held.
 */
void ipt_hold_continue(struct ipt_thread *thread);

/**
 * ipt_hold_is_permitted() - Check that the opener may hold every thread that is followed now
 * @follower: a follower that has a target
 *
 * Context: Process, with the session's control_lock held. Takes ipt_target_lock.
 * Return: true if ipt_permit_hold() allows each.
 */
bool ipt_hold_is_permitted(const struct ipt_follower *follower);

/**
 * ipt_hold_would_stop_caller() - Tell whether the caller could end up waiting for itself to read
 * @follower: of a configured session
 *
 * Context: Process.
 * Return: true if the session is lossless, and holding one of its threads would stop the caller.
 */
bool ipt_hold_would_stop_caller(const struct ipt_follower *follower);

#endif
