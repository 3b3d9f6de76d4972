// SPDX-License-Identifier: GPL-2.0
#include "../task/hold.h"
#include "configure.h"
#include "conflict.h"
#include "control.h"
#include "cpu.h"
#include "flush.h"
#include "join.h"

int ipt_control_configure(struct ipt_session *session, struct ipt_config *config)
{
	int error;

	mutex_lock(&session->control_lock);
	error = ipt_configure(session, config);
	if (!error)
		WRITE_ONCE(session->starts_on_read, false);
	mutex_unlock(&session->control_lock);
	return error;
}

static int refuse(struct ipt_refusal *refusal, int error, const char *field, const char *reason)
{
	topa_refuse(refusal, field, 0, reason);
	return error;
}

static int follow_task(struct ipt_session *session, struct ipt_follow *follow)
{
	struct ipt_refusal *refusal = &follow->refusal;
	int error;

	if (follow->flags & ~IPT_FOLLOW_FROM_EXEC)
		return refuse(refusal, -EINVAL, "flags", "has an unknown bit");
	if (follow->reserved)
		return refuse(refusal, -EINVAL, "reserved", "must be zero");
	if (follow->pid < 0)
		return refuse(refusal, -EINVAL, "pid", "is negative");
	if (ipt_session_is_running(session))
		return refuse(refusal, -EBUSY, "pid", "cannot change while the session runs");
	if (session->sideband)
		return refuse(refusal, -EBUSY, "pid", "cannot change once there is a sideband");
	error = ipt_join_target(session, follow->pid, follow->flags);
	switch (error) {
	case 0:
		return 0;
	case -ESRCH:
		return refuse(refusal, error, "pid", "there is no such task");
	case -EPERM:
		return refuse(
			refusal, error, "pid",
			"without CAP_PERFMON, only you and your own descendants can be traced");
	case -EACCES:
		return refuse(
			refusal, -EPERM, "pid",
			"lossless mode holds it, which needs the right to signal it (CAP_KILL)");
	case -EBUSY:
		return refuse(refusal, error, "pid", "another session follows it or a part of it");
	default:
		return refuse(refusal, error, "pid", "cannot be followed");
	}
}

int ipt_control_follow(struct ipt_session *session, struct ipt_follow *follow)
{
	int error;

	mutex_lock(&session->control_lock);
	error = follow_task(session, follow);
	mutex_unlock(&session->control_lock);
	return error;
}

/**
 * struct start - A request to start a writer, on its way through ipt_cpu_call()
 * @flags: IPT_START_ flags
 * @error: the result
 */
struct start {
	unsigned long flags;
	int error;
};

static unsigned int start_writer(struct ipt_session *session, void *argument)
{
	struct ipt_target *target = session->writer_target;
	struct start *start = argument;

	/*
	 * The last thread leaves its target before it stops the target's sessions. So either we see
	 * that it has left, or it finds this session running.
	 */
	if (target && !READ_ONCE(target->thread_count)) {
		start->error = -ESRCH;
		return 0;
	}
	start->error = ipt_conflict_enter(session, start->flags & IPT_START_TAKE_OVER);
	if (start->error)
		return 0;
	if (target)
		session->hits_at_start = atomic_read(&target->stop_range_hits);
	start->error = ipt_writer_start(&session->writer, start->flags & IPT_START_FRESH, target);
	if (start->error)
		ipt_conflict_leave(session);
	return 0;
}

static noinline_for_stack int configure_by_default(struct ipt_session *session)
{
	struct ipt_config config = {
		.size = sizeof(config),
		.flags = IPT_TRACE_USER | IPT_TRACE_TSC,
	};

	return ipt_configure(session, &config);
}

static int prepare_start(struct ipt_session *session, bool takes_over)
{
	bool whole_cpu = !session->follower.target && session->cpu != IPT_ANY_CPU;
	int error = 0;

	if ((whole_cpu || takes_over) && !session->follower.rights.privileged)
		return -EPERM;
	if (takes_over && !whole_cpu)
		return -EINVAL;
	if (!session->configured)
		error = configure_by_default(session);
	if (!error && !session->follower.target && !whole_cpu)
		error = ipt_join_target(session, 0, 0);
	if (error || session->writer.mode != IPT_MODE_LOSSLESS)
		return error;
	if (whole_cpu)
		return -EINVAL;
	if (!ipt_hold_is_permitted(&session->follower))
		return -EPERM;
	return ipt_hold_would_stop_caller(&session->follower) ? -EDEADLK : 0;
}

static unsigned int open_offline_gap(struct ipt_session *session, void *unused)
{
	return ipt_writer_open_gap(&session->writer, IPT_GAP_OFFLINE);
}

/* Load a session that has just started on the CPU where it should be tracing by now, if any. */
static void load_elsewhere(struct ipt_session *session)
{
	struct ipt_target *target = session->follower.target;
	int cpu = session->cpu;

	if (cpu == IPT_ANY_CPU) {
		/*
		 * Pairs with the scheduler's barrier: a thread that was switched in too
		 * early to see the session running shows its CPU here.
		 */
		smp_mb();
		cpu = ipt_target_task_cpu(target);
	}
	if (cpu >= 0 && !ipt_cpu_load_on(cpu) && !target)
		ipt_cpu_call(session, open_offline_gap, NULL);
}

static int start_session(struct ipt_session *session, unsigned long flags)
{
	struct start start = { .flags = flags };
	int error;

	lockdep_assert_held(&session->control_lock);
	if (ipt_session_is_running(session))
		return -EALREADY;
	error = prepare_start(session, flags & IPT_START_TAKE_OVER);
	if (error)
		return error;
	/* A fresh run and a snapshot both overwrite what read() may be copying. */
	if (mutex_lock_killable(&session->read_lock))
		return -EINTR;
	ipt_cpu_call(session, start_writer, &start);
	mutex_unlock(&session->read_lock);
	if (start.error)
		return start.error;
	WRITE_ONCE(session->starts_on_read, false);
	if (!ipt_cpu_load_here(session))
		load_elsewhere(session);
	ipt_flush_start_timer(session);
	return 0;
}

int ipt_control_start(struct ipt_session *session, unsigned long flags)
{
	int error;

	if (flags & ~(unsigned long)(IPT_START_FRESH | IPT_START_TAKE_OVER))
		return -EINVAL;
	mutex_lock(&session->control_lock);
	error = start_session(session, flags);
	mutex_unlock(&session->control_lock);
	return error;
}

int ipt_control_start_on_read(struct ipt_session *session)
{
	int error = 0;

	if (!READ_ONCE(session->starts_on_read) && ipt_session_is_configured(session))
		return 0;
	mutex_lock(&session->control_lock);
	if (session->starts_on_read)
		error = start_session(session, 0);
	mutex_unlock(&session->control_lock);
	return error;
}

static unsigned int stop_writer(struct ipt_session *session, void *unused)
{
	return ipt_writer_stop(&session->writer, IPT_STOP_REQUEST);
}

void ipt_control_stop(struct ipt_session *session)
{
	mutex_lock(&session->control_lock);
	ipt_cpu_call(session, stop_writer, NULL);
	mutex_unlock(&session->control_lock);
}

/* The ring may still be full after a gap, so the next run would begin with one too. */
static unsigned int begin_next_run(struct ipt_session *session, void *argument)
{
	int *error = argument;

	*error = ipt_writer_next_run(&session->writer);
	return *error == -EOVERFLOW ? stop_writer(session, NULL) : 0;
}

int ipt_control_next_run(struct ipt_session *session)
{
	int error = -ESHUTDOWN;

	if (ipt_session_is_configured(session))
		ipt_cpu_call(session, begin_next_run, &error);
	return error;
}
