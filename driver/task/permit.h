/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who may trace what. It is always the opener's credentials that count, so a
 * privileged program that is handed the descriptor adds nothing to them.
 */
#ifndef IPT_PERMIT_H
#define IPT_PERMIT_H

#include "../session/session.h"

struct linux_binprm;

void ipt_permit_open(struct ipt_session *session);

/* On failure fills in the refusal. */
int ipt_permit_config(const struct ipt_session *session, struct ipt_config *config);

/* The caller holds @task's exec_update_lock. */
bool ipt_permit_task(const struct ipt_session *session, struct task_struct *task);

/* Whether an unprivileged session may go on tracing the caller after this exec. */
bool ipt_permit_exec(const struct linux_binprm *program);

#endif
