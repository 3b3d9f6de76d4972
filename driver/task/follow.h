/* SPDX-License-Identifier: GPL-2.0 */
/* Builds targets from the tasks that exist, and keeps them whole as tasks fork and exit. */
#ifndef IPT_FOLLOW_H
#define IPT_FOLLOW_H

#include <linux/mutex.h>

#include "target.h"

/* Only one target is built, joined or left at a time, so none is joined while it is half built. */
extern struct mutex ipt_follow_mutex;

/**
 * ipt_follow_get_target() - Find or build the target for a task
 * @follower: who is to follow it. Its CPU decides between one thread and a process tree.
 * @pid: the task, as the caller numbers it; or 0 for the caller
 *
 * A new target has no follower yet, so the caller must pass it to ipt_follow_set_target() before
 * it drops the mutex.
 *
 * Context: Process, with ipt_follow_mutex held. Takes exec_update_lock and ipt_target_lock.
 * Return: The target, which may be the follower's present one; or an ERR_PTR() of -ESRCH, -EPERM,
 * -ENOMEM, -EINTR, -EBUSY if somebody else follows one of its threads, or -EACCES if a lossless
 * session may trace the task but not hold it.
 */
struct ipt_target *ipt_follow_get_target(const struct ipt_follower *follower, pid_t pid);

/**
 * ipt_follow_set_target() - Move a follower to another target. The last to leave one frees it.
 * @follower: of a session that is not running, and whose held tasks have been released
 * @target: from ipt_follow_get_target(), or NULL
 *
 * Context: Process, with ipt_follow_mutex held. Takes ipt_target_lock.
 */
void ipt_follow_set_target(struct ipt_follower *follower, struct ipt_target *target);

/**
 * ipt_follow_set_from_exec() - Say whether a follower is to wait for each thread's next exec
 * @follower: of a session that is not running, and has a target
 * @from_exec: whether to wait. The target's other followers are not affected.
 *
 * Context: Process, with ipt_follow_mutex held.
 */
void ipt_follow_set_from_exec(struct ipt_follower *follower, bool from_exec);

/**
 * ipt_follow_inherit() - Add a new task to its parent's target
 * @parent: the record of the calling task
 * @child: the task that it has just forked, which has not run yet
 *
 * Context: The fork probe, with preemption off. Takes ipt_target_lock.
 * Return: false if there is no memory for the child's record, or another target has the child.
 */
bool ipt_follow_inherit(struct ipt_thread *parent, struct task_struct *child);

/**
 * ipt_follow_exec() - Note that the calling thread has a new program, which maps no slot yet
 * @thread: its record
 *
 * Context: The exec probe. Takes ipt_target_lock.
 */
void ipt_follow_exec(struct ipt_thread *thread);

/**
 * ipt_follow_forget() - Stop following the calling task
 * @thread: its record, for which no session is loaded
 *
 * Context: The exit or exec probe, with interrupts off. Takes ipt_target_lock.
 * Return: true if it was the last thread of its target.
 */
bool ipt_follow_forget(struct ipt_thread *thread);

#endif
