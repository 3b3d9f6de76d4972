/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Probes on the scheduler's tracepoints for switch, fork, exec and exit. They load and unload the
 * sessions that follow tasks, and are registered only while a session needs them.
 */
#ifndef IPT_SCHED_H
#define IPT_SCHED_H

#include "session.h"

/**
 * ipt_sched_init() - Find the tracepoints
 *
 * Context: Module load.
 * Return: 0, or -ENODEV after logging which one is missing.
 */
int ipt_sched_init(void);

/**
 * ipt_sched_exit() - Wait until no probe is running
 *
 * Context: Module unload, when no session is left.
 */
void ipt_sched_exit(void);

/**
 * ipt_sched_watch() - Have the probes registered for as long as a session is open
 * @session: the session. A second call for it does nothing.
 *
 * Context: Process, with control_lock held. Takes the probes' users_lock.
 * Return: 0, or an error of tracepoint_probe_register().
 */
int ipt_sched_watch(struct ipt_session *session);

/**
 * ipt_sched_unwatch() - Undo ipt_sched_watch(), if it was called
 * @session: a session that is being closed
 *
 * Context: Process. Takes the probes' users_lock.
 */
void ipt_sched_unwatch(struct ipt_session *session);

#endif
