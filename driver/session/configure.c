// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/topology.h>
#include <asm/tsc.h>

#include "../compat.h"
#include "../hw/claim.h"
#include "configure.h"
#include "cpu.h"
#include "sched.h"

static int refuse(struct ipt_refusal *refusal, int error, const char *field, const char *reason)
{
	topa_refuse(refusal, field, 0, reason);
	return error;
}

void ipt_configure_caps(const struct ipt_session *session, struct ipt_caps *caps)
{
	ipt_claim_caps(session->cpu, caps);
	caps->driver_features = IPT_DRIVER_FOLLOW | IPT_DRIVER_SNAPSHOT | IPT_DRIVER_BLOCKS |
				IPT_DRIVER_SIDEBAND | IPT_DRIVER_NEXT_RUN |
				IPT_DRIVER_SWITCH_COUNTS;
	if (caps->cpu_features & IPT_CPU_TOPA_MULTI)
		caps->driver_features |= IPT_DRIVER_LOSSLESS;
	if (IPT_HOLDS_BY_SIGNAL)
		caps->driver_features |= IPT_DRIVER_HOLDS_BY_SIGNAL;
	caps->tsc_khz = tsc_khz;
	caps->memory_limit = session->follower.rights.unlimited ? 0 : ipt_quota_limit();
}

static int charge_quota(struct ipt_session *session, struct ipt_config *config)
{
	u64 bytes = ipt_buffer_charge(config);
	char reason[sizeof(config->refusal.reason)];

	if (!session->follower.rights.unlimited &&
	    ipt_quota_charge(&session->charge, session->follower.rights.opener->uid, bytes)) {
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

static void init_writer(struct ipt_session *session, const struct ipt_config *config)
{
	const struct ipt_buffer *buffer = &session->buffer;
	const struct ipt_writer_setup setup = {
		.chain = buffer->chain,
		.trace = buffer->trace.address,
		.records = buffer->events.address,
		.status = buffer->status.address,
		.reader = buffer->reader.address,
		.cpu = session->cpu,
		.holds_are_slow = IPT_HOLDS_BY_SIGNAL,
	};

	ipt_writer_init(&session->writer, &setup, config);
}

static int create_ring(struct ipt_session *session, struct ipt_config *config,
		       const struct ipt_caps *caps)
{
	int node = session->cpu == IPT_ANY_CPU ? numa_node_id() : cpu_to_node(session->cpu);
	int error = charge_quota(session, config);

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
	init_writer(session, config);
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

static unsigned int configure_writer(struct ipt_session *session, void *config)
{
	ipt_writer_configure(&session->writer, config);
	if (this_cpu_read(ipt_cpus.session) == session)
		ipt_cpu_place_ranges(this_cpu_ptr(&ipt_cpus));
	return 0;
}

int ipt_configure(struct ipt_session *session, struct ipt_config *config)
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
	error = ipt_permit_config(&session->follower.rights, config);
	if (!error && session->configured)
		error = check_changes(session, config);
	if (!error && (config->flags & IPT_TRACE_SWITCHES)) {
		error = ipt_sched_watch(session);
		if (error)
			refuse(&config->refusal, error, "flags", "cannot watch the scheduler");
	}
	if (!error && !session->configured)
		error = create_ring(session, config, &caps);
	if (error)
		return error;
	session->config = *config;
	ipt_cpu_call(session, configure_writer, config);
	/* Pairs with ipt_session_is_configured(). */
	smp_store_release(&session->configured, true);
	return 0;
}
