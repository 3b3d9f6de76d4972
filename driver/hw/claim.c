// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <linux/sched/task.h>

#include "claim.h"
#include "../session/cpu.h"
#include "../session/session.h"

#define RETRY_DELAY (HZ / 4)
#define PMU_TYPE_FILE "/sys/bus/event_source/devices/intel_pt/type"

/* Nests inside the hotplug lock. */
static DEFINE_MUTEX(claim_lock);
/* The reasons for which no unit may be used. */
static unsigned int suspended;

static void retry(struct work_struct *work);
static DECLARE_DELAYED_WORK(retrying, retry);

static u32 pmu_type;
static struct ipt_caps common_caps;

static void find_registers(void *unused)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);

	ipt_msr_save(&cpu->found, &cpu->caps);
}

static void begin_use(void *unused)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	/* Sleep can wipe the registers, so they are read and not assumed. */
	ipt_msr_save(&cpu->now, &cpu->caps);
	WRITE_ONCE(cpu->usable, true);
	WRITE_ONCE(cpu->pmi_expected, true);
	ipt_msr_unmask_pmi();
	ipt_cpu_load(cpu, current);
	ipt_cpu_leave(cpu);
}

/*
 * perf skips writing a register whose value it believes it knows. Unless the
 * registers are put back, its next run would write through our freed tables.
 */
static void end_use(void *unused)
{
	struct ipt_cpu *cpu = ipt_cpu_enter();

	ipt_writer_unload(cpu, IPT_GAP_OFFLINE);
	WRITE_ONCE(cpu->usable, false);
	ipt_msr_restore(&cpu->found, &cpu->caps);
	ipt_cpu_leave(cpu);
}

/*
 * perf allows one event of this PMU on a CPU, even if that one is never enabled.
 * The event is the module's, so perf must not judge it by the caller's rights.
 */
static struct perf_event *create_idle_event(int number)
{
	struct perf_event_attr attr = {
		.type = pmu_type,
		.size = sizeof(attr),
		.disabled = true,
		.exclude_kernel = true,
	};
	struct cred *kernel = prepare_kernel_cred(&init_task);
	const struct cred *caller;
	struct perf_event *event;

	if (!kernel)
		return ERR_PTR(-ENOMEM);
	caller = override_creds(kernel);
	event = perf_event_create_kernel_counter(&attr, number, NULL, NULL, NULL);
	revert_creds(caller);
	put_cred(kernel);
	return event;
}

static int reserve(struct ipt_cpu *cpu)
{
	struct perf_event *event;

	if (cpu->support != TOPA_SUPPORTED)
		return -ENODEV;
	event = create_idle_event(cpu->number);
	if (IS_ERR(event))
		return PTR_ERR(event);
	smp_call_function_single(cpu->number, find_registers, NULL, true);
	if (cpu->found.ctl & TOPA_CTL_TRACE_EN) {
		perf_event_release_kernel(event);
		return -EBUSY;
	}
	cpu->reservation = event;
	return 0;
}

/* Brings the CPU's reservation and use in line with what is wanted of it. */
static int update(struct ipt_cpu *cpu)
{
	bool wanted = cpu->users && cpu->online;
	bool usable = wanted && !suspended;
	int error;

	lockdep_assert_held(&claim_lock);
	if (wanted && !cpu->reservation) {
		error = reserve(cpu);
		/* perf can take a unit while its CPU is offline, and tells nobody when it is done. */
		if (error && error != -ENODEV)
			queue_delayed_work(system_freezable_wq, &retrying, RETRY_DELAY);
		if (error)
			return error;
	}
	if (usable != READ_ONCE(cpu->usable))
		smp_call_function_single(cpu->number, usable ? begin_use : end_use, NULL, true);
	if (!wanted && cpu->reservation) {
		perf_event_release_kernel(cpu->reservation);
		cpu->reservation = NULL;
	}
	return 0;
}

/* Counts on all CPUs in any case. Only new users can be refused. */
static int count_users(int which, int change)
{
	int number, error = 0;

	for_each_possible_cpu(number) {
		struct ipt_cpu *cpu = per_cpu_ptr(&ipt_cpus, number);

		if (which != IPT_ANY_CPU && which != number)
			continue;
		cpu->users += change;
		if (!error || change <= 0)
			error = update(cpu);
	}
	return error;
}

static void lock_claims(void)
{
	cpus_read_lock();
	mutex_lock(&claim_lock);
}

static void unlock_claims(void)
{
	mutex_unlock(&claim_lock);
	cpus_read_unlock();
}

int ipt_claim_acquire(int cpu)
{
	int error = -ENODEV;

	lock_claims();
	if (cpu == IPT_ANY_CPU || per_cpu(ipt_cpus, cpu).online) {
		error = count_users(cpu, 1);
		if (error)
			count_users(cpu, -1);
	}
	unlock_claims();
	return error;
}

void ipt_claim_release(int cpu)
{
	lock_claims();
	count_users(cpu, -1);
	unlock_claims();
}

static void retry(struct work_struct *work)
{
	lock_claims();
	count_users(IPT_ANY_CPU, 0);
	unlock_claims();
}

void ipt_claim_suspend(enum ipt_suspension reason, bool suspend)
{
	lock_claims();
	suspended = suspend ? suspended | reason : suspended & ~reason;
	count_users(IPT_ANY_CPU, 0);
	unlock_claims();
}

void ipt_claim_caps(int cpu, struct ipt_caps *caps)
{
	mutex_lock(&claim_lock);
	*caps = cpu == IPT_ANY_CPU ? common_caps : per_cpu(ipt_cpus, cpu).caps;
	mutex_unlock(&claim_lock);
}

static void read_caps(void *unused)
{
	struct ipt_cpu *cpu = this_cpu_ptr(&ipt_cpus);

	cpu->number = smp_processor_id();
	cpu->support = ipt_msr_read_caps(&cpu->caps);
}

void ipt_claim_cpu_online(unsigned int number)
{
	struct ipt_cpu *cpu = per_cpu_ptr(&ipt_cpus, number);
	struct ipt_caps common = common_caps;

	mutex_lock(&claim_lock);
	smp_call_function_single(number, read_caps, NULL, true);
	cpu->is_lesser = topa_caps_restrict(&common, &cpu->caps);
	cpu->online = true;
	/* The CPU comes up in any case; sessions report a gap for it. */
	if (update(cpu))
		pr_warn("CPU %u cannot be traced for now: its unit could not be reserved\n",
			number);
	mutex_unlock(&claim_lock);
}

int ipt_claim_cpu_offline(unsigned int number)
{
	struct ipt_cpu *cpu = per_cpu_ptr(&ipt_cpus, number);

	mutex_lock(&claim_lock);
	cpu->online = false;
	update(cpu);
	mutex_unlock(&claim_lock);
	return 0;
}

/* perf numbers its PMUs as they register, and tells the numbers only to sysfs. */
static int read_pmu_type(void)
{
	struct file *file = filp_open(PMU_TYPE_FILE, O_RDONLY, 0);
	char text[16] = "";
	loff_t position = 0;
	ssize_t length;

	if (IS_ERR(file))
		return PTR_ERR(file);
	length = kernel_read(file, text, sizeof(text) - 1, &position);
	filp_close(file, NULL);
	return length < 0 ? length : kstrtou32(text, 10, &pmu_type);
}

static enum topa_support survey_cpus(void)
{
	enum topa_support support = TOPA_SUPPORTED;
	int number;

	cpus_read_lock();
	on_each_cpu(read_caps, NULL, true);
	common_caps = per_cpu(ipt_cpus, cpumask_first(cpu_online_mask)).caps;
	for_each_online_cpu(number) {
		const struct ipt_cpu *cpu = per_cpu_ptr(&ipt_cpus, number);

		if (cpu->support != TOPA_SUPPORTED)
			support = cpu->support;
		topa_caps_restrict(&common_caps, &cpu->caps);
	}
	cpus_read_unlock();
	return support;
}

int ipt_claim_init(void)
{
	enum topa_support support = survey_cpus();

	if (support != TOPA_SUPPORTED) {
		pr_err("not loading: %s\n", topa_support_text(support));
		return -ENODEV;
	}
	if (read_pmu_type()) {
		pr_err("not loading: cannot read %s; sysfs is not mounted, or tracing was on at boot\n",
		       PMU_TYPE_FILE);
		return -ENODEV;
	}
	return 0;
}

void ipt_claim_exit(void)
{
	cancel_delayed_work_sync(&retrying);
}
