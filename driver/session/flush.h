/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Looks at a session's unit when no interrupt says to: on request, on a timer, or for a peer.
 *
 * That delivers a trickle of trace, and finds what raises no PMI or has lost it: a stop range, an
 * operational error, output that has reached the guard, and room that a reader has made.
 */
#ifndef IPT_FLUSH_H
#define IPT_FLUSH_H

#include "session.h"

/**
 * ipt_flush_module_init() - Create the workqueue on which the timers run
 *
 * Context: Module load.
 * Return: 0 or -ENOMEM.
 */
int ipt_flush_module_init(void);

/**
 * ipt_flush_module_exit() - Destroy that workqueue
 *
 * Context: Module unload, when no session is left.
 */
void ipt_flush_module_exit(void);

/**
 * ipt_flush_init() - Set up a new session's timer and peer_work
 * @session: the session
 *
 * Context: Process.
 */
void ipt_flush_init(struct ipt_session *session);

/**
 * ipt_flush() - Publish all that the CPU has written, wake readers, and resume if there is room
 * @session: a configured session
 *
 * Context: Process. May wait for an IPI.
 */
void ipt_flush(struct ipt_session *session);

/**
 * ipt_flush_start_timer() - Flush a session regularly while it runs, unless it is to have no timer
 * @session: the session
 *
 * Context: Process.
 */
void ipt_flush_start_timer(struct ipt_session *session);

#endif
