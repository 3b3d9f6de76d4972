// SPDX-License-Identifier: GPL-2.0
#include "../hw/claim.h"
#include "control.h"
#include "flush.h"
#include "join.h"
#include "lifetime.h"
#include "sched.h"

struct ipt_session *ipt_session_open(int cpu, const struct cred *opener)
{
	struct ipt_session *session = ipt_session_alloc(cpu, opener);

	if (session)
		ipt_flush_init(session);
	return session;
}

/*
 * Once the stop has returned, the session is loaded nowhere, TraceEn is clear on
 * the CPU that had it, and nothing can start it again. These may still reach it:
 *
 * - A scheduler probe that found the session earlier. It takes writer_lock, sees
 *   that the session is not running, and touches nothing else. Probes run with
 *   preemption off, so the RCU grace period before the free covers them.
 * - The other sessions of its target, which run its timer when they poll their
 *   peers. That ends when the target is left, so the timer is cancelled after that.
 * - A wake-up, from the stop or from the timer's last run. The stop's releases
 *   the held tasks, for which it needs the target, so it is awaited first.
 * - Held tasks on their way out, which have references.
 *
 * The registers still point at the tables, but with TraceEn clear. Whoever
 * enables next writes them, and the last release restores what perf had there.
 */
void ipt_session_close(struct ipt_session *session)
{
	ipt_control_stop(session);
	irq_work_sync(&session->wake_work);
	irq_work_sync(&session->peer_work);
	ipt_join_leave(session);
	cancel_delayed_work_sync(&session->timer);
	ipt_sched_unwatch(session);
	if (session->configured)
		ipt_claim_release(session->cpu);
	ipt_session_put(session);
}
