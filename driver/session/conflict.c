// SPDX-License-Identifier: GPL-2.0
#include "conflict.h"

DEFINE_PER_CPU(struct ipt_session *, ipt_whole_cpu_session);

/* The number of running sessions: positive if they follow tasks, negative for whole CPUs. */
static atomic_t running_sessions;

int ipt_conflict_enter(struct ipt_session *session)
{
	if (session->writer_target)
		return atomic_inc_unless_negative(&running_sessions) ? 0 : -EBUSY;
	if (!atomic_dec_unless_positive(&running_sessions))
		return -EBUSY;
	if (!cmpxchg(per_cpu_ptr(&ipt_whole_cpu_session, session->cpu), NULL, session))
		return 0;
	atomic_inc(&running_sessions);
	return -EBUSY;
}

void ipt_conflict_leave(struct ipt_session *session)
{
	if (session->writer_target) {
		atomic_dec(&running_sessions);
	} else {
		/* xchg() is fully ordered, so the CPU is free before a task's session can start. */
		xchg(per_cpu_ptr(&ipt_whole_cpu_session, session->cpu), NULL);
		atomic_inc(&running_sessions);
	}
}
