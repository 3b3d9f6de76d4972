/* SPDX-License-Identifier: GPL-2.0 */
/* What a session's owner can ask for. docs/abi.md lists the errors of each request. */
#ifndef IPT_CONTROL_H
#define IPT_CONTROL_H

#include "session.h"

/**
 * ipt_control_configure() - Carry out IPT_IOC_CONFIGURE
 * @session: the session
 * @config: the request. It receives the sizes that were chosen, or else a refusal.
 *
 * Context: Process. Takes control_lock.
 * Return: 0, or a negative errno with nothing changed.
 */
int ipt_control_configure(struct ipt_session *session, struct ipt_config *config);

/**
 * ipt_control_follow() - Carry out IPT_IOC_FOLLOW
 * @session: the session
 * @follow: the request. On failure its refusal is filled in.
 *
 * Context: Process. Takes control_lock.
 * Return: 0, or a negative errno with nothing changed.
 */
int ipt_control_follow(struct ipt_session *session, struct ipt_follow *follow);

/**
 * ipt_control_start() - Carry out IPT_IOC_START
 * @session: the session. If it has no configuration, it gets the default one; and if it is on
 *	/dev/ipt and has no target, it follows the caller.
 * @flags: IPT_START_ bits
 *
 * Context: Process. Takes control_lock and read_lock.
 * Return: 0 once the session is loaded wherever its tasks run, or a negative errno.
 */
int ipt_control_start(struct ipt_session *session, unsigned long flags);

/**
 * ipt_control_start_on_read() - Start a session, if its owner has never configured or started it
 * @session: the session
 *
 * Context: Process, in read() or poll(). May take control_lock and read_lock.
 * Return: 0, after which the session is configured; or an error of ipt_control_start().
 */
int ipt_control_start_on_read(struct ipt_session *session);

/**
 * ipt_control_stop() - Carry out IPT_IOC_STOP
 * @session: the session, in any state. Afterwards it is loaded nowhere, and its head is final.
 *
 * Context: Process. Takes control_lock.
 */
void ipt_control_stop(struct ipt_session *session);

/**
 * ipt_control_next_run() - Carry out IPT_IOC_NEXT_RUN
 * @session: the session, in any state
 *
 * It drops no trace and starts nothing, so like a flush it needs neither of the mutexes.
 *
 * Context: Process.
 * Return: 0, or an error of ipt_writer_next_run(). After -EOVERFLOW the session is stopped.
 */
int ipt_control_next_run(struct ipt_session *session);

#endif
