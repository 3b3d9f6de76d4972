/* SPDX-License-Identifier: GPL-2.0 */
/* Points a session that is not running at the tasks that it is to trace. */
#ifndef IPT_JOIN_H
#define IPT_JOIN_H

#include "session.h"

/**
 * ipt_join_target() - Follow a task in place of any earlier one, or change nothing
 * @session: a session that is not running
 * @pid: the task, as the caller numbers it; or 0 for the caller
 * @flags: IPT_FOLLOW_ bits
 *
 * Context: Process, with control_lock held. Takes ipt_follow_mutex.
 * Return: 0, or an error of ipt_sched_watch() or ipt_follow_get_target().
 */
int ipt_join_target(struct ipt_session *session, pid_t pid, u32 flags);

/**
 * ipt_join_leave() - Follow nothing any more
 * @session: a stopped session that is being closed
 *
 * Context: Process. Takes ipt_follow_mutex.
 */
void ipt_join_leave(struct ipt_session *session);

#endif
