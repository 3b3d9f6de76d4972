/* SPDX-License-Identifier: GPL-2.0 */
/* Opening and closing a session. This is the top of the layer, since closing undoes all of it. */
#ifndef IPT_LIFETIME_H
#define IPT_LIFETIME_H

#include "session.h"

/**
 * ipt_session_open() - Make a session that has no configuration and no target
 * @cpu: its CPU, or IPT_ANY_CPU
 * @opener: the caller's credentials
 *
 * Context: Process, in the opener.
 * Return: The session, or NULL if there is no memory.
 */
struct ipt_session *ipt_session_open(int cpu, const struct cred *opener);

/**
 * ipt_session_close() - Stop a session, and give up all that it has
 * @session: a session for which no other request is under way or will be made
 *
 * Context: Process. May take every lock of the driver, so the caller must hold none.
 */
void ipt_session_close(struct ipt_session *session);

#endif
