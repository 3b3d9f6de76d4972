/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Loads sessions onto CPUs, runs their writers there, and carries out the writers' actions.
 *
 * A session is loaded on a CPU while its writer is attached to that CPU's unit. Only that CPU may
 * then use the writer, between ipt_cpu_enter() and ipt_cpu_leave(). Any other context gets at it
 * through ipt_cpu_call().
 */
#ifndef IPT_CPU_H
#define IPT_CPU_H

#include "../hw/claim.h"
#include "session.h"

/**
 * struct ipt_cpu - What is loaded on one CPU. Only that CPU and its NMI handler use it.
 * @session: the loaded session, or NULL
 * @thread: the running task's record, if @session is loaded for that task and not for the whole CPU
 * @busy: the CPU is between ipt_cpu_enter() and ipt_cpu_leave()
 * @pmi_deferred: a PMI arrived while @busy, and has not been served
 * @hold_work: holds the running task, for a context that cannot
 * @load_work: loads the running task's session once a whole CPU's has stopped, perhaps in an NMI
 */
struct ipt_cpu {
	struct ipt_session *session;
	struct ipt_thread *thread;
	bool busy;
	bool pmi_deferred;
	struct irq_work hold_work;
	struct irq_work load_work;
};

DECLARE_PER_CPU(struct ipt_cpu, ipt_cpus);

/* These load and unload sessions as units come and go. */
extern const struct ipt_claim_ops ipt_cpu_claim_ops;

/**
 * typedef ipt_change_fn - A change to a writer, made while its output is off
 * @session: whose writer. The function owns it, and must not sleep.
 * @argument: the caller's
 *
 * Return: The IPT_ACTION_ bits of the writer's functions that it has called.
 */
typedef unsigned int (*ipt_change_fn)(struct ipt_session *session, void *argument);

/**
 * ipt_cpu_init() - Set up each CPU's load_work
 *
 * Context: Process, at module load.
 */
void ipt_cpu_init(void);

/**
 * ipt_cpu_exit() - Wait for each CPU's load_work
 *
 * Context: Process, at module unload, after the last session has closed.
 */
void ipt_cpu_exit(void);

/**
 * ipt_cpu_handle_pmi() - Refresh the loaded session now or, if the CPU is busy with it, afterwards
 * @is_certain: false if there may have been no PMI, which is then not counted
 *
 * Context: NMI.
 */
void ipt_cpu_handle_pmi(bool is_certain);

/**
 * ipt_cpu_serve_deferred() - Serve the PMIs that arrived while the CPU was busy
 * @cpu: the calling CPU
 *
 * Context: Only for ipt_cpu_leave().
 */
void ipt_cpu_serve_deferred(struct ipt_cpu *cpu);

/**
 * ipt_cpu_enter() - Keep the PMI handler away from the calling CPU's session
 *
 * An NMI cannot be masked, so the handler looks at a flag and puts off its work.
 *
 * Context: Any, with interrupts off until ipt_cpu_leave(). Calls do not nest.
 * Return: The calling CPU.
 */
static inline struct ipt_cpu *ipt_cpu_enter(void)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);

	lockdep_assert_irqs_disabled();
	WRITE_ONCE(cpu->busy, true);
	barrier();
	return cpu;
}

/**
 * ipt_cpu_leave() - Undo ipt_cpu_enter(), and serve any PMI that has arrived since
 * @cpu: what that returned
 *
 * Context: Any, with interrupts off.
 */
static inline void ipt_cpu_leave(struct ipt_cpu *cpu)
{
	barrier();
	WRITE_ONCE(cpu->busy, false);
	/* From here on, the handler serves a PMI itself. */
	if (unlikely(READ_ONCE(cpu->pmi_deferred)))
		ipt_cpu_serve_deferred(cpu);
}

/**
 * ipt_cpu_change() - Turn the loaded session's output off, make a change, and update its writer
 * @cpu: the calling CPU, which has a session loaded
 * @change: the change, or NULL just to publish the trace and move the guard
 * @argument: for @change
 *
 * If the session stops, it is unloaded, and another CPU may then free it.
 *
 * Context: After ipt_cpu_enter(), including NMI and the scheduler.
 */
void ipt_cpu_change(struct ipt_cpu *cpu, ipt_change_fn change, void *argument);

/**
 * ipt_cpu_call() - Do what ipt_cpu_change() does, wherever the session is
 * @session: the session, which need not be loaded, running or configured
 * @change: the change, or NULL. It runs once, with interrupts off: on the CPU where the session is
 *	loaded, or else here under writer_lock.
 * @argument: for @change
 *
 * Context: Interrupts on. It does not sleep, but may wait for an IPI. Takes writer_lock.
 */
void ipt_cpu_call(struct ipt_session *session, ipt_change_fn change, void *argument);

/**
 * ipt_cpu_load() - Load the running session that is to trace a task here, if there is one
 * @cpu: the calling CPU
 * @task: the task that runs here, or is being switched in
 *
 * A session for the whole CPU comes first. If @task has one of its own too, that gets a gap.
 *
 * Context: After ipt_cpu_enter(), but not in NMI. Takes writer_lock.
 */
void ipt_cpu_load(struct ipt_cpu *cpu, struct task_struct *task);

/**
 * ipt_cpu_unload() - Publish the loaded session's trace, and take it off the CPU
 * @cpu: the calling CPU, which has a session loaded
 * @gap_cause: the IPT_GAP_ cause if trace is missed from now on, or 0
 *
 * Context: After ipt_cpu_enter(), including the scheduler.
 */
void ipt_cpu_unload(struct ipt_cpu *cpu, u16 gap_cause);

/**
 * ipt_cpu_place_ranges() - Move the loaded session's ranges in files to the running thread's
 * @cpu: has a session loaded, whose output is off
 *
 * Context: Between ipt_cpu_enter() and ipt_cpu_leave().
 */
void ipt_cpu_place_ranges(struct ipt_cpu *cpu);

/**
 * ipt_cpu_renew_process() - Have each CPU that runs a process add a task event and load its ranges
 * @task: a thread of the process, with a reference
 *
 * Context: Process. May sleep.
 */
void ipt_cpu_renew_process(struct task_struct *task);

/**
 * ipt_cpu_report_switch() - Have the loaded session begin a PSB+ and add an event for a task
 * @cpu: the calling CPU, whose session traces switches
 * @task: the task that the following trace belongs to
 *
 * Context: After ipt_cpu_enter(), including the scheduler.
 */
void ipt_cpu_report_switch(struct ipt_cpu *cpu, struct task_struct *task);

/**
 * ipt_cpu_report_exec() - Tell the loaded session that the calling task has a new program
 * @cpu: the calling CPU, which has a session loaded
 * @task: the calling task
 *
 * The session drops the old program's ranges in files. If it traces switches, it begins a PSB+ and
 * adds an event.
 *
 * Context: The exec probe, after ipt_cpu_enter().
 */
void ipt_cpu_report_exec(struct ipt_cpu *cpu, struct task_struct *task);

/**
 * ipt_cpu_load_here() - Call ipt_cpu_load() for the calling task
 * @session: the session that the caller hopes for
 *
 * Context: Process, with interrupts on. Takes writer_lock.
 * Return: true if @session was then loaded on this CPU.
 */
bool ipt_cpu_load_here(const struct ipt_session *session);

/**
 * ipt_cpu_load_on() - Have a CPU call ipt_cpu_load() for whichever task it is running
 * @number: the CPU
 *
 * Context: Process, with interrupts on. Waits for an IPI.
 * Return: false if the CPU is offline. It will load its session when it comes back.
 */
bool ipt_cpu_load_on(int number);

#endif
