// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/topology.h>
#include <asm/tsc.h>

#include "../hw/claim.h"
#include "../compat.h"
#include "control.h"
#include "cpu.h"
#include "../task/follow.h"
#include "../task/hold.h"
#include "../task/permit.h"
#include "sched.h"

/* Running sessions: those that follow tasks count up, whole CPUs count down. */
static atomic_t running_kind;

static int refuse(struct ipt_refusal *refusal, int error, const char *field, const char *reason)
{
	topa_refuse(refusal, field, 0, reason);
	return error;
}

void ipt_control_caps(const struct ipt_session *session, struct ipt_caps *caps)
{
	ipt_claim_caps(session->cpu, caps);
	caps->driver_features = IPT_DRIVER_FOLLOW | IPT_DRIVER_SNAPSHOT | IPT_DRIVER_BLOCKS;
	if (caps->cpu_features & IPT_CPU_TOPA_MULTI)
		caps->driver_features |= IPT_DRIVER_LOSSLESS;
	if (IPT_HOLDS_BY_SIGNAL)
		caps->driver_features |= IPT_DRIVER_HOLDS_BY_SIGNAL;
	caps->tsc_khz = tsc_khz;
	caps->memory_limit = session->unlimited ? 0 : ipt_quota_limit();
}

static int watch_scheduler(struct ipt_session *session)
{
	int error = session->watches_scheduler ? 0 : ipt_sched_watch();

	session->watches_scheduler = !error;
	return error;
}

static int charge(struct ipt_session *session, struct ipt_config *config)
{
	u64 bytes = ipt_buffer_charge(config);
	char reason[sizeof(config->refusal.reason)];

	if (!session->unlimited &&
	    ipt_quota_charge(&session->charge, session->opener->uid, bytes)) {
		snprintf(
			reason, sizeof(reason),
			"would pass the limit of %llu MiB a user (module parameter user_limit_mib)",
			ipt_quota_limit() >> 20);
		return refuse(&config->refusal, -EDQUOT, "ring_size", reason);
	}
	if (bytes >> PAGE_SHIFT > totalram_pages() / 2) {
		ipt_quota_return(&session->charge);
		return refuse(&config->refusal, -ENOMEM, "ring_size",
			      "is more than half of this machine's memory");
	}
	return 0;
}

static const char *claim_failure(int error)
{
	if (error == -EBUSY)
		return "the trace unit is in use by perf or another driver";
	return error == -ENODEV ? "is offline" : "cannot be reserved";
}

static int create_ring(struct ipt_session *session, struct ipt_config *config,
		       const struct ipt_caps *caps)
{
	int node = session->cpu == IPT_ANY_CPU ? numa_node_id() : cpu_to_node(session->cpu);
	int error = charge(session, config);

	if (error)
		return error;
	error = ipt_claim_acquire(session->cpu);
	if (error) {
		refuse(&config->refusal, error, "cpu", claim_failure(error));
		goto uncharge;
	}
	error = ipt_buffer_create(&session->buffer, config, node);
	if (!error && !(caps->cpu_features & IPT_CPU_TOPA_MULTI))
		error = ipt_buffer_add_window(&session->buffer, node);
	if (error) {
		refuse(&config->refusal, error,
		       config->region_size > PAGE_SIZE ? "region_size" : "ring_size",
		       "there is not enough free memory, or not in such pieces");
		goto release;
	}
	config->region_size = topa_region_size(&session->buffer.chain);
	session->mode = config->mode;
	session->status = session->buffer.status.address;
	session->reader = session->buffer.reader.address;
	ipt_writer_init(session, config);
	return 0;

release:
	ipt_claim_release(session->cpu);
uncharge:
	ipt_quota_return(&session->charge);
	return error;
}

#define SETTING(name, while_stopped)                                                             \
	{                                                                                        \
#name, offsetof(struct ipt_config, name), sizeof_field(struct ipt_config, name), \
			while_stopped                                                            \
	}

static int check_changes(const struct ipt_session *session, struct ipt_config *config)
{
	static const struct {
		const char *name;
		size_t offset;
		size_t size;
		bool can_change_while_stopped;
	} settings[] = {
		SETTING(mode, false),		SETTING(ring_size, false),
		SETTING(region_size, false),	SETTING(event_count, false),
		SETTING(first_position, false), SETTING(flags, true),
		SETTING(watermark, true),	SETTING(cr3, true),
		SETTING(mtc_period, true),	SETTING(cyc_threshold, true),
		SETTING(psb_period, true),
	};

	for (size_t n = 0; n < ARRAY_SIZE(settings); n++) {
		if (!memcmp((const u8 *)config + settings[n].offset,
			    (const u8 *)&session->config + settings[n].offset, settings[n].size))
			continue;
		if (!settings[n].can_change_while_stopped)
			return refuse(&config->refusal, -EBUSY, settings[n].name,
				      "cannot change; open the device again for another ring");
		if (ipt_session_is_running(session))
			return refuse(&config->refusal, -EBUSY, settings[n].name,
				      "cannot change while the session runs");
	}
	return 0;
}

static void fill_in_sizes(const struct ipt_session *session, struct ipt_config *config)
{
	const struct ipt_config *old = &session->config;

	if (!config->ring_size)
		config->ring_size = old->ring_size ?: IPT_DEFAULT_RING_SIZE;
	if (!config->region_size)
		config->region_size = old->region_size;
	if (!config->event_count)
		config->event_count = old->event_count;
	if (!config->watermark)
		config->watermark = config->ring_size / 4;
}

static void apply(struct ipt_session *session, void *config)
{
	ipt_writer_configure(session, config);
}

static int configure(struct ipt_session *session, struct ipt_config *config)
{
	struct ipt_caps caps;
	int error;

	lockdep_assert_held(&session->control_lock);
	fill_in_sizes(session, config);
	ipt_claim_caps(session->cpu, &caps);
	switch (topa_config_check(config, &caps)) {
	case TOPA_ACCEPTED:
		break;
	case TOPA_INVALID:
		return -EINVAL;
	case TOPA_UNSUPPORTED:
		return -EOPNOTSUPP;
	}
	error = ipt_permit_config(session, config);
	if (!error && session->configured)
		error = check_changes(session, config);
	if (!error && (config->flags & IPT_TRACE_SWITCHES)) {
		error = watch_scheduler(session);
		if (error)
			refuse(&config->refusal, error, "flags", "cannot watch the scheduler");
	}
	if (!error && !session->configured)
		error = create_ring(session, config, &caps);
	if (error)
		return error;
	session->config = *config;
	ipt_cpu_call(session, apply, config);
	/* Pairs with ipt_session_is_configured(). */
	smp_store_release(&session->configured, true);
	return 0;
}

int ipt_control_configure(struct ipt_session *session, struct ipt_config *config)
{
	int error;

	mutex_lock(&session->control_lock);
	error = configure(session, config);
	if (!error)
		WRITE_ONCE(session->starts_itself, false);
	mutex_unlock(&session->control_lock);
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
	error = watch_scheduler(session);
	if (!error)
		error = ipt_follow_join(session, follow->pid, follow->flags);
	switch (error) {
	case 0:
		return 0;
	case -ESRCH:
		return refuse(refusal, error, "pid", "there is no such task");
	case -EPERM:
		return refuse(
			refusal, error, "pid",
			"without CAP_PERFMON, only you and your own descendants can be traced");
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

static int occupy(struct ipt_session *session)
{
	if (session->target)
		return atomic_inc_unless_negative(&running_kind) ? 0 : -EBUSY;
	if (!atomic_dec_unless_positive(&running_kind))
		return -EBUSY;
	if (!cmpxchg(&per_cpu(ipt_cpus, session->cpu).whole, NULL, session))
		return 0;
	atomic_inc(&running_kind);
	return -EBUSY;
}

void ipt_control_vacate(struct ipt_session *session)
{
	if (session->writer.target) {
		atomic_dec(&running_kind);
	} else {
		/* Being fully ordered, this comes before task sessions can start. */
		xchg(&per_cpu(ipt_cpus, session->cpu).whole, NULL);
		atomic_inc(&running_kind);
	}
}

struct start {
	bool fresh;
	int error;
};

static void start_writer(struct ipt_session *session, void *argument)
{
	struct ipt_target *target = session->writer.target;
	struct start *start = argument;

	/* The last thread leaves its target before it comes to stop us. */
	if (target && !READ_ONCE(target->thread_count)) {
		start->error = -ESRCH;
		return;
	}
	start->error = occupy(session);
	if (start->error)
		return;
	if (target)
		WRITE_ONCE(target->triggered, false);
	start->error = ipt_writer_start(session, start->fresh);
	if (start->error)
		ipt_control_vacate(session);
}

static noinline_for_stack int configure_by_default(struct ipt_session *session)
{
	struct ipt_config config = {
		.size = sizeof(config),
		.flags = IPT_TRACE_USER | IPT_TRACE_TSC,
	};

	return configure(session, &config);
}

static int prepare_start(struct ipt_session *session)
{
	bool whole_cpu = !session->target && session->cpu != IPT_ANY_CPU;
	int error = 0;

	if (whole_cpu && !session->privileged)
		return -EPERM;
	if (!session->configured)
		error = configure_by_default(session);
	if (!error && !session->target && !whole_cpu) {
		error = watch_scheduler(session);
		if (!error)
			error = ipt_follow_join(session, 0, 0);
	}
	if (error || session->mode != IPT_MODE_LOSSLESS)
		return error;
	if (whole_cpu)
		return -EINVAL;
	return ipt_hold_would_stop_caller(session) ? -EDEADLK : 0;
}

static void mark_offline(struct ipt_session *session, void *unused)
{
	ipt_writer_lose(session, IPT_GAP_OFFLINE);
}

static void load_elsewhere(struct ipt_session *session)
{
	if (session->cpu == IPT_ANY_CPU)
		ipt_follow_kick(session->target);
	else if (!ipt_cpu_kick(session->cpu) && !session->target)
		ipt_cpu_call(session, mark_offline, NULL);
}

static int start_session(struct ipt_session *session, bool fresh)
{
	struct start start = { .fresh = fresh };
	int error;

	lockdep_assert_held(&session->control_lock);
	if (ipt_session_is_running(session))
		return -EALREADY;
	error = prepare_start(session);
	if (error)
		return error;
	/* A fresh run and a snapshot both overwrite what read() may be copying. */
	if (mutex_lock_killable(&session->read_lock))
		return -EINTR;
	ipt_cpu_call(session, start_writer, &start);
	mutex_unlock(&session->read_lock);
	if (start.error)
		return start.error;
	WRITE_ONCE(session->starts_itself, false);
	if (!ipt_cpu_load_here(session))
		load_elsewhere(session);
	ipt_session_start_timer(session);
	return 0;
}

int ipt_control_start(struct ipt_session *session, unsigned long flags)
{
	int error;

	if (flags & ~(unsigned long)IPT_START_FRESH)
		return -EINVAL;
	mutex_lock(&session->control_lock);
	error = start_session(session, flags & IPT_START_FRESH);
	mutex_unlock(&session->control_lock);
	return error;
}

int ipt_control_start_default(struct ipt_session *session)
{
	int error = 0;

	if (!READ_ONCE(session->starts_itself) && ipt_session_is_configured(session))
		return 0;
	mutex_lock(&session->control_lock);
	if (session->starts_itself)
		error = start_session(session, false);
	mutex_unlock(&session->control_lock);
	return error;
}

static void stop_writer(struct ipt_session *session, void *unused)
{
	ipt_writer_stop(session, IPT_STOP_REQUEST);
}

void ipt_control_stop(struct ipt_session *session)
{
	mutex_lock(&session->control_lock);
	ipt_cpu_call(session, stop_writer, NULL);
	mutex_unlock(&session->control_lock);
}
