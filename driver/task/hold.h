/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a task from running user code while its lossless ring is full. */
#ifndef IPT_HOLD_H
#define IPT_HOLD_H

#include "../session/cpu.h"

void ipt_hold_init(void);
void ipt_hold_exit(void);

/*
 * Asks that the task for which @cpu's session is loaded be held. Returns whether
 * that is certain to happen before its next instruction in user mode.
 */
bool ipt_hold_request(struct ipt_cpu *cpu);

/* Continues the tasks that were stopped by signal, if the ring has room again. */
void ipt_hold_release(struct ipt_session *session);

/* For a thread that is followed no longer. The caller holds the follow lock. */
void ipt_hold_let_go(struct ipt_thread *thread);

/* Whether a hold of @session would stop the caller too. */
bool ipt_hold_would_stop_caller(const struct ipt_session *session);

#endif
