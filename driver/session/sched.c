// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <trace/events/sched.h>

#include "../compat.h"
#include "../task/follow.h"
#include "../task/tracepoints.h"
#include "cpu.h"
#include "sched.h"

static noinline void switch_to_task(struct task_struct *next)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	if (cpu->thread)
		ipt_cpu_unload(cpu, 0);
	else if (cpu->session && (cpu->session->writer.flags & IPT_TRACE_SWITCHES))
		ipt_cpu_report_switch(cpu, next);
	ipt_cpu_load(cpu, next);
	ipt_cpu_leave(cpu);
}

/* This runs under the runqueue lock, with interrupts off. */
static IPT_SWITCH_PROBE(on_switch)
{
	if (this_cpu_read(ipt_cpus.session) || ipt_thread_find(next))
		switch_to_task(next);
}

/**
 * struct notice - Why the sessions of a target must stop or open a gap
 * @target: the target. A session that has moved on to another ignores the notice.
 * @code: an IPT_STOP_ reason or an IPT_GAP_ cause
 */
struct notice {
	struct ipt_target *target;
	u16 code;
};

static unsigned int stop_session(struct ipt_session *session, void *argument)
{
	const struct notice *notice = argument;

	if (session->writer_target != notice->target)
		return 0;
	return ipt_writer_stop(&session->writer, notice->code);
}

static unsigned int open_gap(struct ipt_session *session, void *argument)
{
	const struct notice *notice = argument;

	if (session->writer_target != notice->target)
		return 0;
	return ipt_writer_open_gap(&session->writer, notice->code);
}

static void tell_sessions(struct ipt_target *target, ipt_change_fn change, u16 code)
{
	struct notice notice = { target, code };

	for (unsigned int n = 0; n < ipt_target_slots(target); n++) {
		struct ipt_session *session = ipt_session_of(ipt_target_follower(target, n));

		if (session)
			ipt_cpu_call(session, change, &notice);
	}
}

/*
 * Stop following the calling task. If it was its target's last, stop the target's sessions with
 * @stop_reason and return false.
 */
static bool drop_current(struct ipt_thread *thread, u16 stop_reason)
{
	struct ipt_cpu *cpu;
	unsigned long flags;
	bool last;

	/* With interrupts off, nothing loads the session again in between. */
	local_irq_save(flags);
	cpu = ipt_cpu_enter();
	if (cpu->thread)
		ipt_cpu_unload(cpu, 0);
	ipt_cpu_leave(cpu);
	last = ipt_follow_forget(thread);
	local_irq_restore(flags);

	if (last)
		tell_sessions(thread->target, stop_session, stop_reason);
	return !last;
}

/*
 * Newer kernels call the probes for fork, exec and exit with preemption on. Each turns it off,
 * which keeps the records and sessions that it finds from being freed.
 */
static void on_fork(void *unused, struct task_struct *parent, struct task_struct *child)
{
	struct ipt_thread *thread;

	preempt_disable();
	thread = ipt_thread_find(parent);
	if (thread && thread->target->is_tree && !ipt_follow_inherit(thread, child))
		tell_sessions(thread->target, open_gap, IPT_GAP_NO_MEMORY);
	preempt_enable();
}

static void trace_new_program(struct task_struct *task)
{
	struct ipt_cpu *cpu;
	unsigned long flags;

	local_irq_save(flags);
	cpu = ipt_cpu_enter();
	if (cpu->session)
		ipt_cpu_report_exec(cpu, task);
	ipt_cpu_load(cpu, task);
	ipt_cpu_leave(cpu);
	local_irq_restore(flags);
}

static void on_exec(void *unused, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *program)
{
	struct ipt_thread *thread;

	preempt_disable();
	thread = ipt_thread_find(task);
	if (thread && !thread->target->privileged && !ipt_permit_exec(program)) {
		if (drop_current(thread, IPT_STOP_PRIVILEGE))
			tell_sessions(thread->target, open_gap, IPT_GAP_PRIVILEGE);
	} else if (thread) {
		ipt_follow_exec(thread);
	}
	trace_new_program(task);
	preempt_enable();
}

static IPT_EXIT_PROBE(on_exit)
{
	struct ipt_thread *thread;

	preempt_disable();
	/* Orders PF_EXITING before the lookup; pairs with insert_unless_exiting(). */
	smp_mb();
	thread = ipt_thread_find(task);
	if (thread)
		drop_current(thread, IPT_STOP_EXIT);
	preempt_enable();
}

static struct ipt_probe probe_list[] = {
	{ .name = "sched_process_exit", .function = on_exit },
	{ .name = "sched_process_exec", .function = on_exec },
	{ .name = "sched_process_fork", .function = on_fork },
	{ .name = "sched_switch", .function = on_switch },
};

static struct ipt_probes probes = { probe_list, ARRAY_SIZE(probe_list), TRACEPOINT_DEFAULT_PRIO };

int ipt_sched_watch(struct ipt_session *session)
{
	int error;

	lockdep_assert_held(&session->control_lock);
	error = session->watches_scheduler ? 0 : ipt_probes_get(&probes);
	session->watches_scheduler = !error;
	return error;
}

void ipt_sched_unwatch(struct ipt_session *session)
{
	if (session->watches_scheduler)
		ipt_probes_put(&probes);
}

int ipt_sched_init(void)
{
	/* These stop the build on a kernel whose tracepoints have other parameters. */
	check_trace_callback_type_sched_process_exit(on_exit);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_sched_process_fork(on_fork);
	check_trace_callback_type_sched_switch(on_switch);
	return ipt_probes_find(&probes);
}

void ipt_sched_exit(void)
{
	tracepoint_synchronize_unregister();
}
