// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>

#include "../compat.h"
#include "../session/configure.h"
#include "../session/control.h"
#include "../session/flush.h"
#include "../session/lifetime.h"
#include "code.h"
#include "crash.h"
#include "log.h"
#include "recorder.h"

/* Without RET compression a block needs no call stack to be followed. */
#define FLAGS (IPT_TRACE_KERNEL | IPT_TRACE_TSC | IPT_TRACE_NO_RET_COMPRESSION | IPT_TRACE_NO_TIMER)
#define LEAST_LOG_KIB 8
#define MOST_LOG_KIB 1024
/* Callers skip the ENDBR that a function may begin with. */
#define ENDBR_SIZE 4

static unsigned int recorder_kib;
module_param(recorder_kib, uint, 0444);
MODULE_PARM_DESC(recorder_kib, "KiB of kernel trace to keep on each CPU for a panic or oops");

static unsigned int recorder_log_kib = 32;
module_param(recorder_log_kib, uint, 0444);
MODULE_PARM_DESC(recorder_log_kib, "KiB of trace and code to print then, for all CPUs together");

static struct ipt_caps caps;

static void recorder_poll(struct work_struct *work);
static DECLARE_DELAYED_WORK(poll_work, recorder_poll);

static int begin_recording(int cpu, struct ipt_config *config)
{
	struct ipt_session *session = ipt_session_open(cpu, current_cred());
	struct ipt_caps own;
	int error;

	*config = (struct ipt_config){
		.size = sizeof(*config),
		.mode = IPT_MODE_SNAPSHOT,
		.flags = FLAGS,
		.ring_size = (u64)recorder_kib * SZ_1K,
	};
	if (!session)
		return -ENOMEM;
	session->follower.rights.privileged = true;
	session->follower.rights.unlimited = true;
	ipt_configure_caps(session, &own);
	/* A CPU counts as online before its capabilities are read. The next poll tries again. */
	if (!own.size) {
		ipt_session_close(session);
		return 0;
	}
	if (!caps.size)
		caps = own;
	/* This keeps the log from being spent on the formatting of panic()'s message. */
	if (own.range_count)
		config->ranges[config->range_count++] = (struct ipt_range){
			.first = (unsigned long)panic,
			.last = (unsigned long)panic + ENDBR_SIZE,
			.type = IPT_RANGE_STOP,
		};
	error = ipt_control_configure(session, config) ?: ipt_control_start(session, 0);
	if (error)
		ipt_session_close(session);
	else
		/* Pairs with the loads in crash.c and log.c, which can come at any moment. */
		smp_store_release(&per_cpu(ipt_streams, cpu).session, session);
	return error;
}

static void keep_recording(struct ipt_session *session)
{
	u32 reason;

	ipt_flush(session);
	/* In this order, a stop that a crash has just made is not undone. */
	if (ipt_session_is_running(session) || ipt_crash_in_progress())
		return;
	reason = READ_ONCE(session->writer.status->stop_reason);
	/* An error leaves a gap that is marked; the time since an oops would not be. */
	if (reason != IPT_STOP_RANGE)
		ipt_control_start(session, reason == IPT_STOP_ERROR ? 0 : IPT_START_FRESH);
}

/*
 * Once a second, record any new CPU, restart after an oops, and flush. The sessions' own timers
 * would wake idle CPUs twenty times as often.
 */
static void recorder_poll(struct work_struct *work)
{
	struct ipt_config config;
	int cpu;

	ipt_crash_recover();
	for_each_possible_cpu(cpu) {
		struct ipt_session *session = per_cpu(ipt_streams, cpu).session;

		if (session)
			keep_recording(session);
		else if (cpu_online(cpu) && !ipt_crash_in_progress() &&
			 begin_recording(cpu, &config))
			pr_warn_once("ipt: CPU %d cannot be recorded for now\n", cpu);
	}
	queue_delayed_work(system_freezable_wq, &poll_work, round_jiffies_relative(HZ));
}

static void print_log(const char *reason)
{
	ipt_log_print(reason, &caps, FLAGS, recorder_log_kib * SZ_1K);
}

static void end_recordings(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(ipt_streams, cpu).session)
			ipt_session_close(per_cpu(ipt_streams, cpu).session);
}

static int begin_recordings(void)
{
	struct ipt_config config;
	int cpu;

	for_each_online_cpu(cpu) {
		int error = begin_recording(cpu, &config);

		if (error) {
			pr_err("ipt: not loading: recorder_kib=%u fails on CPU %d with error %d: %s %s\n",
			       recorder_kib, cpu, error, config.refusal.field,
			       config.refusal.reason);
			return error;
		}
	}
	return 0;
}

int ipt_recorder_init(void)
{
	int error;

	if (!recorder_kib)
		return 0;
	if (!IPT_CAN_RECORD_CRASHES) {
		pr_err("ipt: not loading: recorder_kib needs base64_encode(), which came with Linux 6.0\n");
		return -EOPNOTSUPP;
	}
	if (recorder_log_kib < LEAST_LOG_KIB || recorder_log_kib > MOST_LOG_KIB) {
		pr_err("ipt: not loading: recorder_log_kib must be from %d to %d\n", LEAST_LOG_KIB,
		       MOST_LOG_KIB);
		return -EINVAL;
	}
	error = ipt_code_init(recorder_log_kib * SZ_1K);
	if (error)
		return error;
	error = begin_recordings() ?: ipt_crash_watch(print_log);
	if (error) {
		end_recordings();
		ipt_code_exit();
		return error;
	}
	queue_delayed_work(system_freezable_wq, &poll_work, HZ);
	return 0;
}

void ipt_recorder_exit(void)
{
	if (!recorder_kib)
		return;
	cancel_delayed_work_sync(&poll_work);
	ipt_crash_unwatch();
	end_recordings();
	ipt_code_exit();
}
