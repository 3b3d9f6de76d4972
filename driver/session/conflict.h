/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps two running sessions from wanting the same unit. A CPU has at most one session that traces
 * all of it, and while there is such a session on any CPU, none that follows tasks can start.
 * Those that run already keep a whole CPU's session from starting, unless it takes over.
 */
#ifndef IPT_CONFLICT_H
#define IPT_CONFLICT_H

#include "session.h"

/* The running session that traces all of a CPU, or NULL. Readers need preemption off. */
DECLARE_PER_CPU(struct ipt_session *, ipt_whole_cpu_session);

/**
 * ipt_conflict_enter() - Count a session as running, unless that conflicts with another
 * @session: a session that is about to start
 * @takes_over: for a whole CPU, whether it may start beside sessions that follow tasks
 *
 * Context: The writer's owner.
 * Return: 0 or -EBUSY.
 */
int ipt_conflict_enter(struct ipt_session *session, bool takes_over);

/**
 * ipt_conflict_leave() - Undo ipt_conflict_enter()
 * @session: a session whose output is off for good
 *
 * Context: The writer's owner, including NMI.
 */
void ipt_conflict_leave(struct ipt_session *session);

/**
 * ipt_conflict_has_followers() - Tell whether any session that follows tasks is running
 *
 * While a whole CPU is traced, the answer can only change to false.
 *
 * Context: Any.
 * Return: true if so.
 */
bool ipt_conflict_has_followers(void);

#endif
