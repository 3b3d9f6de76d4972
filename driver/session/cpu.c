// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/smp.h>

#include "cpu.h"
#include "../task/follow.h"
#include "session.h"

DEFINE_PER_CPU(struct ipt_cpu, ipt_cpus);

void ipt_cpu_serve_deferred(struct ipt_cpu *cpu)
{
	do {
		WRITE_ONCE(cpu->busy, true);
		WRITE_ONCE(cpu->pmi_deferred, false);
		barrier();
		if (cpu->session)
			ipt_writer_serve(cpu->session);
		barrier();
		WRITE_ONCE(cpu->busy, false);
	} while (READ_ONCE(cpu->pmi_deferred));
}

/* Out of line, so that a task that is not traced costs only its lookup. */
static noinline void load(struct ipt_cpu *cpu, struct task_struct *task,
			  struct ipt_session *session, struct ipt_thread *thread)
{
	/* Both were found without a lock, and may have parted since. */
	raw_spin_lock(&session->writer_lock);
	if (!ipt_writer_cpu(session) && session->writer.target == (thread ? thread->target : NULL))
		ipt_writer_load(session, cpu, task, thread);
	raw_spin_unlock(&session->writer_lock);
}

void ipt_cpu_load(struct ipt_cpu *cpu, struct task_struct *task)
{
	struct ipt_session *session = READ_ONCE(cpu->whole);
	struct ipt_thread *thread = NULL;

	if (cpu->session)
		return;
	if (!session) {
		thread = ipt_follow_find(task);
		if (!thread || READ_ONCE(thread->awaits_exec))
			return;
		session = ipt_follow_session(thread->target, smp_processor_id());
		if (!session)
			return;
	}
	load(cpu, task, session, thread);
}

static void load_for_current(void *unused)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	ipt_cpu_load(cpu, current);
	ipt_cpu_leave(cpu);
}

bool ipt_cpu_load_here(const struct ipt_session *session)
{
	bool is_loaded;

	local_irq_disable();
	load_for_current(NULL);
	is_loaded = this_cpu_read(ipt_cpus.session) == session;
	local_irq_enable();
	return is_loaded;
}

bool ipt_cpu_kick(int number)
{
	/* An offline CPU loads its session when it comes back. */
	return !smp_call_function_single(number, load_for_current, NULL, true);
}

struct call {
	struct ipt_session *session;
	ipt_writer_fn *fn;
	void *argument;
	bool done;
};

static __always_inline void run(struct call *call)
{
	ipt_writer_quiesce(call->session);
	if (call->fn)
		call->fn(call->session, call->argument);
	ipt_writer_proceed(call->session);
	call->done = true;
}

static void run_if_loaded_here(void *info)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();
	struct call *call = info;

	if (cpu->session == call->session)
		run(call);
	ipt_cpu_leave(cpu);
}

/* Returns the CPU that has the session, or NULL once the call is done. */
static struct ipt_cpu *run_if_unloaded(struct call *call)
{
	struct ipt_cpu *cpu;

	raw_spin_lock(&call->session->writer_lock);
	cpu = ipt_writer_cpu(call->session);
	if (!cpu)
		run(call);
	raw_spin_unlock(&call->session->writer_lock);
	return cpu;
}

void ipt_cpu_call(struct ipt_session *session, ipt_writer_fn *fn, void *argument)
{
	struct call call = { session, fn, argument, false };

	while (!call.done) {
		struct ipt_cpu *cpu = NULL;

		local_irq_disable();
		if (this_cpu_read(ipt_cpus.session) == session)
			run_if_loaded_here(&call);
		else
			cpu = run_if_unloaded(&call);
		local_irq_enable();
		/* The session may have left that CPU by the time this arrives. */
		if (cpu)
			smp_call_function_single(cpu->number, run_if_loaded_here, &call, true);
	}
}
