/* SPDX-License-Identifier: GPL-2.0 */
/* Each CPU's PT unit, and the session that is loaded on it. */
#ifndef IPT_CPU_H
#define IPT_CPU_H

#include <linux/irq_work.h>
#include <linux/percpu.h>

#include "../hw/msr.h"

struct ipt_session;
struct ipt_thread;

struct ipt_cpu {
	/* Used only by this CPU, between ipt_cpu_enter() and ipt_cpu_leave(). */
	struct ipt_session *session;
	/* The running task, if it is what the session is loaded for. */
	struct ipt_thread *thread;
	struct ipt_registers now;
	/* Whether sessions may use the registers. */
	bool usable;

	/* Shared between this CPU and its NMI handler. */
	bool busy;
	bool pmi_deferred;
	/* Set once the unit is in use, until a PMI arrives after it no longer is. */
	bool pmi_expected;
	/* Does for the NMI handler what it cannot: holding a task. */
	struct irq_work hold_work;

	/* The running session that traces all of this CPU. Set by cmpxchg(). */
	struct ipt_session *whole;

	/* Protected by claim.c's mutex. */
	unsigned int users;
	struct perf_event *reservation;
	struct ipt_registers found;
	bool online;

	/* Written as the CPU comes online. */
	int number;
	struct ipt_caps caps;
	enum topa_support support;
	/* Lacks something that sessions on /dev/ipt were promised. */
	bool is_lesser;
};

DECLARE_PER_CPU(struct ipt_cpu, ipt_cpus);

void ipt_cpu_serve_deferred(struct ipt_cpu *cpu);

/*
 * With interrupts off, these keep the NMI handler away from the calling CPU's
 * unit. A PMI that arrives in between is served on leaving.
 */
static inline struct ipt_cpu *ipt_cpu_enter(void)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);

	lockdep_assert_irqs_disabled();
	WRITE_ONCE(cpu->busy, true);
	barrier();
	return cpu;
}

static inline void ipt_cpu_leave(struct ipt_cpu *cpu)
{
	barrier();
	WRITE_ONCE(cpu->busy, false);
	/* From here on, the handler serves a PMI itself. */
	if (unlikely(READ_ONCE(cpu->pmi_deferred)))
		ipt_cpu_serve_deferred(cpu);
}

/* Loads the session that should trace @task here, if any and if none is loaded. */
void ipt_cpu_load(struct ipt_cpu *cpu, struct task_struct *task);

/* Does so for the caller, with interrupts on. Returns whether @session is loaded here then. */
bool ipt_cpu_load_here(const struct ipt_session *session);

/* Has CPU @number do so for whatever it is running. False if it is offline. */
bool ipt_cpu_kick(int number);

typedef void ipt_writer_fn(struct ipt_session *session, void *argument);

/*
 * Calls @fn with the session's writer to itself and its output off, and then
 * lets output go on. @fn, which may be NULL, runs with interrupts off, on the
 * CPU that the session is loaded on if there is one. Interrupts must be on.
 */
void ipt_cpu_call(struct ipt_session *session, ipt_writer_fn *fn, void *argument);

#endif
