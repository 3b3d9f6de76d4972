// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/tracepoint.h>

#include "../compat.h"
#include "cpu.h"
#include "../task/follow.h"
#include "../task/permit.h"
#include "sched.h"

static void announce(struct ipt_session *session, struct task_struct *task, u16 type)
{
	ipt_writer_quiesce(session);
	ipt_writer_announce(session, task, type);
	ipt_writer_proceed(session);
}

static noinline void switch_to_task(struct task_struct *next)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	if (cpu->thread)
		ipt_writer_unload(cpu, 0);
	if (!cpu->session)
		ipt_cpu_load(cpu, next);
	else if (cpu->session->writer.flags & IPT_TRACE_SWITCHES)
		announce(cpu->session, next, IPT_EVENT_SWITCH);
	ipt_cpu_leave(cpu);
}

/* Runs under the runqueue lock, with interrupts off. */
static void on_switch(void *unused, bool preempt, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	if (this_cpu_read(ipt_cpus.session) || ipt_follow_find(next))
		switch_to_task(next);
}

struct loss {
	struct ipt_target *target;
	u16 code;
};

static void stop_follower(struct ipt_session *session, void *argument)
{
	const struct loss *loss = argument;

	if (session->writer.target == loss->target)
		ipt_writer_stop(session, loss->code);
}

static void mark_follower(struct ipt_session *session, void *argument)
{
	const struct loss *loss = argument;

	if (session->writer.target == loss->target)
		ipt_writer_lose(session, loss->code);
}

static void tell_followers(struct ipt_target *target, ipt_writer_fn *fn, u16 code)
{
	struct loss loss = { target, code };

	for (unsigned int n = 0; n < ipt_follow_slots(target); n++) {
		struct ipt_session *session = ipt_follow_session(target, n);

		if (session)
			ipt_cpu_call(session, fn, &loss);
	}
}

/* Returns whether the target lives on without the caller. */
static bool let_go(struct ipt_thread *thread, u16 stop_reason)
{
	struct ipt_cpu *cpu;
	unsigned long flags;
	bool last;

	/* With interrupts off, nothing loads the session again in between. */
	local_irq_save(flags);
	cpu = ipt_cpu_enter();
	if (cpu->thread)
		ipt_writer_unload(cpu, 0);
	ipt_cpu_leave(cpu);
	last = ipt_follow_forget(thread);
	local_irq_restore(flags);

	if (last)
		tell_followers(thread->target, stop_follower, stop_reason);
	return !last;
}

/* Newer kernels call these three with preemption on. */
static void on_fork(void *unused, struct task_struct *parent, struct task_struct *child)
{
	struct ipt_thread *thread;

	preempt_disable();
	thread = ipt_follow_find(parent);
	if (thread && thread->target->is_family && !ipt_follow_inherit(thread, child))
		tell_followers(thread->target, mark_follower, IPT_GAP_NO_MEMORY);
	preempt_enable();
}

static void trace_new_program(struct task_struct *task)
{
	struct ipt_cpu *cpu;
	unsigned long flags;

	local_irq_save(flags);
	cpu = ipt_cpu_enter();
	if (!cpu->session)
		ipt_cpu_load(cpu, task);
	else if (cpu->session->writer.flags & IPT_TRACE_SWITCHES)
		announce(cpu->session, task, IPT_EVENT_EXEC);
	ipt_cpu_leave(cpu);
	local_irq_restore(flags);
}

static void on_exec(void *unused, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *program)
{
	struct ipt_thread *thread;

	preempt_disable();
	thread = ipt_follow_find(task);
	if (thread && !thread->target->privileged && !ipt_permit_exec(program)) {
		if (let_go(thread, IPT_STOP_PRIVILEGE))
			tell_followers(thread->target, mark_follower, IPT_GAP_PRIVILEGE);
	} else if (thread) {
		WRITE_ONCE(thread->awaits_exec, false);
		thread->owes_exec = true;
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
	thread = ipt_follow_find(task);
	if (thread)
		let_go(thread, IPT_STOP_EXIT);
	preempt_enable();
}

static struct probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint;
} probes[] = {
	{ .name = "sched_process_exit", .function = on_exit },
	{ .name = "sched_process_exec", .function = on_exec },
	{ .name = "sched_process_fork", .function = on_fork },
	{ .name = "sched_switch", .function = on_switch },
};

static DEFINE_MUTEX(watchers_lock);
static unsigned int watchers;

static void unregister_probes(size_t count)
{
	while (count--)
		tracepoint_probe_unregister(probes[count].tracepoint, probes[count].function, NULL);
}

static int register_probes(void)
{
	for (size_t n = 0; n < ARRAY_SIZE(probes); n++) {
		int error =
			tracepoint_probe_register(probes[n].tracepoint, probes[n].function, NULL);

		if (error) {
			unregister_probes(n);
			return error;
		}
	}
	return 0;
}

int ipt_sched_watch(void)
{
	int error = 0;

	mutex_lock(&watchers_lock);
	if (!watchers)
		error = register_probes();
	if (!error)
		watchers++;
	mutex_unlock(&watchers_lock);
	return error;
}

void ipt_sched_unwatch(void)
{
	mutex_lock(&watchers_lock);
	if (!--watchers)
		unregister_probes(ARRAY_SIZE(probes));
	mutex_unlock(&watchers_lock);
}

static void match_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	for (size_t n = 0; n < ARRAY_SIZE(probes); n++)
		if (!strcmp(tracepoint->name, probes[n].name))
			probes[n].tracepoint = tracepoint;
}

int ipt_sched_init(void)
{
	for_each_kernel_tracepoint(match_tracepoint, NULL);
	for (size_t n = 0; n < ARRAY_SIZE(probes); n++) {
		if (!probes[n].tracepoint) {
			pr_err("not loading: this kernel has no %s tracepoint\n", probes[n].name);
			return -ENODEV;
		}
	}
	return 0;
}

void ipt_sched_exit(void)
{
	tracepoint_synchronize_unregister();
}
