// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "../task/hold.h"
#include "conflict.h"
#include "cpu.h"

DEFINE_PER_CPU(struct ipt_cpu, ipt_cpus);

/*
 * If the hold is certain to come before the task's next instruction in user mode, output can stay
 * off. If not, an interrupt tries again, and until then output goes on in the reserve, where the
 * worst that can happen is a gap that is reported.
 */
static noinline unsigned int hold_task(struct ipt_session *session)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);

	/* The task may have become another user's since the start. */
	if (!ipt_permit_hold(&session->follower.rights, cpu->thread->task))
		return ipt_writer_refuse_hold(&session->writer);
	if (ipt_hold_try(cpu->thread))
		return 0;
	irq_work_queue(&cpu->hold_work);
	return ipt_writer_use_reserve(&session->writer);
}

/*
 * One poll serves all the sessions of a target, so a session asks only if nobody has since it last
 * came here. The polls then keep pace with the fastest session, however many there are.
 */
static void request_peer_poll(struct ipt_session *session)
{
	struct ipt_target *target = session->writer_target;
	unsigned int round = READ_ONCE(target->poll_round);

	if (session->seen_poll_round == round) {
		WRITE_ONCE(target->poll_round, ++round);
		irq_work_queue(&session->peer_work);
	}
	session->seen_poll_round = round;
}

/*
 * The caller must still own the writer. That keeps the session from being closed, and
 * ipt_session_close() then finds any irq_work that is queued here.
 */
static void carry_out(struct ipt_session *session, unsigned int actions)
{
	if (actions & IPT_ACTION_HOLD)
		actions |= hold_task(session);
	if (actions & IPT_ACTION_EXEC_REPORTED) {
		struct ipt_thread *thread = this_cpu_read(ipt_cpus.thread);

		if (thread)
			thread->owes_exec_event = false;
	}
	if ((actions & IPT_ACTION_POLL_PEERS) && session->writer_target->is_tree)
		request_peer_poll(session);
	if (actions & IPT_ACTION_STOP_PEERS)
		atomic_inc(&session->writer_target->stop_range_hits);
	if (actions & IPT_ACTION_FINISH_STOP) {
		ipt_conflict_leave(session);
		ipt_writer_finish_stop(&session->writer);
	}
	if (actions & IPT_ACTION_WAKE)
		ipt_session_wake(session);
}

static void detach(struct ipt_cpu *cpu, struct ipt_session *session)
{
	cpu->session = NULL;
	cpu->thread = NULL;
	ipt_writer_detach(&session->writer);
}

static noinline void detach_stopped(struct ipt_cpu *cpu, struct ipt_session *session)
{
	/* The running task may have a session from which this one had taken the CPU. */
	if (!cpu->thread && ipt_conflict_has_followers())
		irq_work_queue(&cpu->load_work);
	detach(cpu, session);
}

static bool peer_hit_stop_range(const struct ipt_session *session)
{
	return session->writer.mode == IPT_MODE_SNAPSHOT && session->writer_target &&
	       atomic_read(&session->writer_target->stop_range_hits) != session->hits_at_start;
}

/*
 * End a change: update the writer, and carry out its actions along with the earlier @actions.
 * @cpu is the calling CPU if the session is loaded, and NULL if not.
 */
static __always_inline void update(struct ipt_cpu *cpu, struct ipt_session *session,
				   unsigned int actions)
{
	if (peer_hit_stop_range(session))
		actions |= ipt_writer_stop(&session->writer, IPT_STOP_PEER);
	if (session->writer.running)
		actions |= ipt_writer_update(&session->writer);
	if (!actions)
		return;
	carry_out(session, actions);
	if (cpu && (actions & IPT_ACTION_FINISH_STOP))
		detach_stopped(cpu, session);
}

static __always_inline void change_writer(struct ipt_cpu *cpu, struct ipt_session *session,
					  ipt_change_fn change, void *argument)
{
	unsigned int actions = cpu ? ipt_writer_stop_output(&session->writer) : 0;

	if (change)
		actions |= change(session, argument);
	update(cpu, session, actions);
}

void ipt_cpu_change(struct ipt_cpu *cpu, ipt_change_fn change, void *argument)
{
	change_writer(cpu, cpu->session, change, argument);
}

void ipt_cpu_serve_deferred(struct ipt_cpu *cpu)
{
	do {
		WRITE_ONCE(cpu->busy, true);
		WRITE_ONCE(cpu->pmi_deferred, false);
		barrier();
		if (cpu->session)
			ipt_cpu_change(cpu, NULL, NULL);
		barrier();
		WRITE_ONCE(cpu->busy, false);
	} while (READ_ONCE(cpu->pmi_deferred));
}

void ipt_cpu_handle_pmi(bool is_certain)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);
	struct ipt_status *status;

	if (READ_ONCE(cpu->busy)) {
		WRITE_ONCE(cpu->pmi_deferred, true);
		return;
	}
	if (!cpu->session)
		return;
	status = cpu->session->writer.status;
	WRITE_ONCE(status->interrupts, status->interrupts + is_certain);
	/* A machine check or a fault can interrupt even an NMI, and would freeze the recorder. */
	ipt_cpu_enter();
	ipt_cpu_change(cpu, NULL, NULL);
	ipt_cpu_leave(cpu);
}

/* The scheduler counts a switch for the task that it leaves, so the counts of @task stand still. */
static noinline void set_task(struct ipt_session *session, struct task_struct *task, u16 event)
{
	ipt_writer_set_task(&session->writer, event, task_tgid_nr_ns(task, session->pid_ns),
			    task_pid_nr_ns(task, session->pid_ns), task->nvcsw + task->nivcsw);
}

void ipt_cpu_report_switch(struct ipt_cpu *cpu, struct task_struct *task)
{
	struct ipt_session *session = cpu->session;
	unsigned int actions = ipt_writer_stop_output(&session->writer);

	set_task(session, task, IPT_EVENT_SWITCH);
	update(cpu, session, actions);
}

void ipt_cpu_report_exec(struct ipt_cpu *cpu, struct task_struct *task)
{
	struct ipt_session *session = cpu->session;
	bool has_events = session->writer.flags & IPT_TRACE_SWITCHES;
	unsigned int actions;

	if (!has_events && !session->writer.filter.ranges_in_files)
		return;
	actions = ipt_writer_stop_output(&session->writer);
	ipt_cpu_place_ranges(cpu);
	if (has_events)
		set_task(session, task, IPT_EVENT_EXEC);
	update(cpu, session, actions);
}

noinline void ipt_cpu_place_ranges(struct ipt_cpu *cpu)
{
	struct ipt_places places = {};

	if (cpu->thread)
		ipt_thread_get_places(cpu->thread, &places);
	for (unsigned int n = 0; n < IPT_MAX_RANGES; n++) {
		u64 end = places.slots[n].end;

		ipt_writer_place_range(&cpu->session->writer, n,
				       end ? places.slots[n].start : IPT_UNMAPPED,
				       end ? end - 1 : IPT_UNMAPPED);
	}
}

/* Give the loaded session's writer what depends on the task that runs. */
static __always_inline void describe_task(struct ipt_cpu *cpu, struct ipt_session *session,
					  struct task_struct *task, struct ipt_thread *thread)
{
	if (session->writer.filter.ranges_in_files)
		ipt_cpu_place_ranges(cpu);
	if (session->writer.flags & IPT_TRACE_SWITCHES)
		set_task(session, task,
			 thread && thread->owes_exec_event ? IPT_EVENT_EXEC : IPT_EVENT_SWITCH);
}

static void renew_if_running(void *process)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();
	struct ipt_session *session = cpu->session;

	if (session && current->signal == process) {
		unsigned int actions = ipt_writer_stop_output(&session->writer);

		describe_task(cpu, session, current, cpu->thread);
		update(cpu, session, actions);
	}
	ipt_cpu_leave(cpu);
}

/*
 * mm_cpumask() would not do: a CPU is added to it only after the switch probe has run there. A
 * thread is on a runqueue before that, and one that is on none gets its event when it next runs.
 */
void ipt_cpu_renew_process(struct task_struct *task)
{
	struct task_struct *thread;
	cpumask_var_t cpus;

	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL)) {
		on_each_cpu(renew_if_running, task->signal, true);
		return;
	}
	/* Pairs with the scheduler's barrier: we see the thread on its CPU, or it sees the change. */
	smp_mb();
	rcu_read_lock();
	for_each_thread(task, thread)
		if (READ_ONCE(thread->on_rq))
			__cpumask_set_cpu(task_cpu(thread), cpus);
	rcu_read_unlock();
	on_each_cpu_mask(cpus, renew_if_running, task->signal, true);
	free_cpumask_var(cpus);
}

static void attach(struct ipt_cpu *cpu, struct ipt_session *session, struct task_struct *task,
		   struct ipt_thread *thread)
{
	struct ipt_unit *unit = this_cpu_ptr(&ipt_units);

	lockdep_assert_held(&session->writer_lock);
	if (cpu->session) {
		carry_out(session, ipt_writer_open_gap(&session->writer, IPT_GAP_TAKEN_OVER));
		return;
	}
	if (!unit->usable || (unit->lacks_common_caps && session->cpu == IPT_ANY_CPU)) {
		carry_out(session, ipt_writer_open_gap(&session->writer, IPT_GAP_OFFLINE));
		return;
	}
	ipt_writer_attach(&session->writer, unit);
	cpu->session = session;
	cpu->thread = thread;
	describe_task(cpu, session, task, thread);
	update(cpu, session, 0);
}

/* @thread is NULL to ask whether the session traces a whole CPU. */
static bool traces(const struct ipt_session *session, const struct ipt_thread *thread)
{
	if (!thread)
		return !session->writer_target;
	return session->writer_target == thread->target &&
	       !ipt_follower_awaits_exec(&session->follower, thread);
}

/* This is out of line, so that a task that is not traced costs only its lookup. */
static noinline void load_session(struct ipt_cpu *cpu, struct task_struct *task,
				  struct ipt_session *session, struct ipt_thread *thread)
{
	/* The session was found without a lock, and may have stopped or changed its target since. */
	raw_spin_lock(&session->writer_lock);
	if (!ipt_writer_unit(&session->writer) && session->writer.running &&
	    traces(session, thread))
		attach(cpu, session, task, thread);
	raw_spin_unlock(&session->writer_lock);
}

static noinline void load_whole_cpu(struct ipt_cpu *cpu, struct task_struct *task,
				    struct ipt_session *session)
{
	if (cpu->thread)
		ipt_cpu_unload(cpu, IPT_GAP_TAKEN_OVER);
	if (!cpu->session)
		load_session(cpu, task, session, NULL);
}

void ipt_cpu_load(struct ipt_cpu *cpu, struct task_struct *task)
{
	struct ipt_session *session = this_cpu_read(ipt_whole_cpu_session);
	struct ipt_thread *thread;

	if (session) {
		load_whole_cpu(cpu, task, session);
		if (!ipt_conflict_has_followers())
			return;
	}
	thread = cpu->thread ? NULL : ipt_thread_find(task);
	if (!thread)
		return;
	session = ipt_session_of(ipt_target_follower(thread->target, smp_processor_id()));
	if (session)
		load_session(cpu, task, session, thread);
}

void ipt_cpu_unload(struct ipt_cpu *cpu, u16 gap_cause)
{
	struct ipt_session *session = cpu->session;
	unsigned int actions = ipt_writer_stop_output(&session->writer);

	if (gap_cause)
		actions |= ipt_writer_open_gap(&session->writer, gap_cause);
	if (actions)
		carry_out(session, actions);
	detach(cpu, session);
}

static __always_inline void load_for_current(void *unused)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	ipt_cpu_load(cpu, current);
	ipt_cpu_leave(cpu);
}

static void load_after_stop(struct irq_work *work)
{
	load_for_current(NULL);
}

void ipt_cpu_init(void)
{
	int number;

	for_each_possible_cpu(number)
		init_irq_work(&per_cpu(ipt_cpus, number).load_work, load_after_stop);
}

void ipt_cpu_exit(void)
{
	int number;

	for_each_possible_cpu(number)
		irq_work_sync(&per_cpu(ipt_cpus, number).load_work);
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

bool ipt_cpu_load_on(int number)
{
	return !smp_call_function_single(number, load_for_current, NULL, true);
}

static void on_unit_added(void)
{
	load_for_current(NULL);
}

static void on_unit_removed(void)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	if (cpu->session)
		ipt_cpu_unload(cpu, IPT_GAP_OFFLINE);
	ipt_cpu_leave(cpu);
}

const struct ipt_claim_ops ipt_cpu_claim_ops = {
	.unit_added = on_unit_added,
	.unit_removed = on_unit_removed,
};

/* Make the change and return true, unless the session is not loaded on the calling CPU. */
static __always_inline bool change_if_loaded_here(struct ipt_session *session, ipt_change_fn change,
						  void *argument)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();
	bool is_here = cpu->session == session;

	if (is_here)
		change_writer(cpu, session, change, argument);
	ipt_cpu_leave(cpu);
	return is_here;
}

/* Make the change and return NULL, or return the unit on which the session is loaded. */
static __always_inline struct ipt_unit *change_if_unloaded(struct ipt_session *session,
							   ipt_change_fn change, void *argument)
{
	struct ipt_unit *unit;

	raw_spin_lock(&session->writer_lock);
	unit = ipt_writer_unit(&session->writer);
	if (!unit)
		change_writer(NULL, session, change, argument);
	raw_spin_unlock(&session->writer_lock);
	return unit;
}

/**
 * struct call - An ipt_cpu_call() that is on its way to another CPU
 * @session: whose writer is to be changed
 * @change: how, or NULL
 * @argument: for @change
 * @done: whether the change has been made
 */
struct call {
	struct ipt_session *session;
	ipt_change_fn change;
	void *argument;
	bool done;
};

static void answer_call(void *info)
{
	struct call *call = info;

	call->done = change_if_loaded_here(call->session, call->change, call->argument);
}

/*
 * Return false if the session has left that CPU by the time the IPI arrives. This is out of line,
 * so that a thread that controls its own session does not pay for its stack frame.
 */
static noinline bool change_on(int number, struct ipt_session *session, ipt_change_fn change,
			       void *argument)
{
	struct call call = { session, change, argument, false };

	smp_call_function_single(number, answer_call, &call, true);
	return call.done;
}

void ipt_cpu_call(struct ipt_session *session, ipt_change_fn change, void *argument)
{
	struct ipt_unit *unit;

	do {
		unit = NULL;
		local_irq_disable();
		/* The first test is only a hint, since a PMI can still unload the session. */
		if (this_cpu_read(ipt_cpus.session) != session ||
		    !change_if_loaded_here(session, change, argument))
			unit = change_if_unloaded(session, change, argument);
		local_irq_enable();
	} while (unit && !change_on(unit->cpu, session, change, argument));
}
