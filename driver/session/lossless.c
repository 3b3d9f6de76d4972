// SPDX-License-Identifier: GPL-2.0
#include "../compat.h"
#include "../task/hold.h"
#include "cpu.h"
#include "lossless.h"

/* The permission is checked again, since the task's credentials can change before it waits. */
static bool must_hold_current(const struct ipt_cpu *cpu)
{
	return cpu->thread && cpu->session->writer.holding &&
	       ipt_permit_hold(&cpu->session->follower.rights, current);
}

static struct ipt_follower *retry_session(struct ipt_thread *thread, u64 *hold)
{
	struct ipt_follower *follower = NULL;
	struct ipt_cpu *cpu;

	local_irq_disable();
	cpu = ipt_cpu_enter();
	if (cpu->thread == thread && cpu->session->writer.holding)
		ipt_cpu_change(cpu, NULL, NULL);
	if (cpu->thread == thread && must_hold_current(cpu)) {
		/* A loaded session has not been closed, so it still has a reference. */
		kref_get(&cpu->session->references);
		follower = &cpu->session->follower;
		*hold = cpu->session->writer.status->holds;
	} else {
		ipt_hold_clear(thread);
	}
	ipt_cpu_leave(cpu);
	local_irq_enable();
	return follower;
}

static void put_session(struct ipt_follower *follower)
{
	ipt_session_put(ipt_session_of(follower));
}

static const struct ipt_hold_ops hold_ops = { .retry = retry_session, .put = put_session };

/*
 * This interrupt follows an IPT_ACTION_HOLD that could not be carried out at once. The task may
 * have left the CPU since, or the reader may have made room. If not, the writer asks again when it
 * is updated here, and outside an NMI the task work can be queued.
 */
static void hold_current(struct irq_work *work)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	if (cpu->thread && cpu->session->writer.holding) {
		if (IPT_HOLDS_BY_SIGNAL && must_hold_current(cpu))
			ipt_hold_stop_current(&cpu->session->follower, cpu->thread);
		else
			ipt_cpu_change(cpu, NULL, NULL);
	}
	ipt_cpu_leave(cpu);
}

void ipt_lossless_init(void)
{
	int number;

	for_each_possible_cpu(number)
		init_irq_work(&per_cpu(ipt_cpus, number).hold_work, hold_current);
	ipt_hold_init(&hold_ops);
}

void ipt_lossless_exit(void)
{
	int number;

	for_each_possible_cpu(number)
		irq_work_sync(&per_cpu(ipt_cpus, number).hold_work);
	ipt_hold_exit();
}
