// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <linux/sched/task.h>

#include "claim.h"

#define RETRY_DELAY (HZ / 4)
#define PMU_TYPE_FILE "/sys/bus/event_source/devices/intel_pt/type"

/**
 * struct claim - Who wants one CPU's unit. claim_lock protects it.
 * @users: the number of claims
 * @reservation: the perf event that keeps perf off the unit, or NULL
 * @found: the registers as they were when @reservation was made
 * @online: whether the CPU is between the driver's two hotplug callbacks
 */
struct claim {
	unsigned int users;
	struct perf_event *reservation;
	struct ipt_registers found;
	bool online;
};

DEFINE_PER_CPU(struct ipt_unit, ipt_units);
static DEFINE_PER_CPU(struct claim, claims);

/* This nests inside the CPU hotplug lock. */
static DEFINE_MUTEX(claim_lock);
/* The bits of enum ipt_suspension that hold now. */
static unsigned int suspended;

static void retry_claims(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, retry_claims);

static const struct ipt_claim_ops *claim_ops __ro_after_init;
static u32 pmu_type;
static struct ipt_caps common_caps;

static void save_found_registers(void *unused)
{
	ipt_msr_save(&this_cpu_ptr(&claims)->found, &this_cpu_ptr(&ipt_units)->caps);
}

static void begin_use(void *unused)
{
	struct ipt_unit *unit = this_cpu_ptr(&ipt_units);

	/* Sleep can wipe the registers, so they are read and not assumed. */
	ipt_msr_save(&unit->now, &unit->caps);
	WRITE_ONCE(unit->usable, true);
	WRITE_ONCE(unit->pmi_expected, true);
	ipt_msr_unmask_pmi();
	claim_ops->unit_added();
}

/*
 * perf skips writing a register whose value it believes it knows. Unless the
 * registers are put back, its next run would write through our freed tables.
 */
static void end_use(void *unused)
{
	struct ipt_unit *unit = this_cpu_ptr(&ipt_units);

	claim_ops->unit_removed();
	WRITE_ONCE(unit->usable, false);
	ipt_msr_restore(&this_cpu_ptr(&claims)->found, &unit->caps);
}

/*
 * perf allows one event of this PMU on a CPU, even if that one is never enabled.
 * The event is the module's, so perf must not judge it by the caller's rights.
 */
static struct perf_event *create_idle_event(int cpu)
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
	event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
	revert_creds(caller);
	put_cred(kernel);
	return event;
}

static int reserve(int cpu)
{
	struct claim *claim = per_cpu_ptr(&claims, cpu);
	struct perf_event *event;

	if (per_cpu(ipt_units, cpu).support != TOPA_SUPPORTED)
		return -ENODEV;
	event = create_idle_event(cpu);
	if (IS_ERR(event))
		return PTR_ERR(event);
	smp_call_function_single(cpu, save_found_registers, NULL, true);
	/* A debugger or a driver that does not go through perf is using the unit. */
	if (claim->found.ctl & TOPA_CTL_TRACE_EN) {
		perf_event_release_kernel(event);
		return -EBUSY;
	}
	claim->reservation = event;
	return 0;
}

/* Reserve, begin to use, stop using or release @cpu's unit, as its claim now requires. */
static int update_unit(int cpu)
{
	struct claim *claim = per_cpu_ptr(&claims, cpu);
	bool wanted = claim->users && claim->online;
	bool usable = wanted && !suspended;
	int error;

	lockdep_assert_held(&claim_lock);
	if (wanted && !claim->reservation) {
		error = reserve(cpu);
		/* perf can take a unit while its CPU is offline, and tells nobody when it is done. */
		if (error && error != -ENODEV)
			queue_delayed_work(system_freezable_wq, &retry_work, RETRY_DELAY);
		if (error)
			return error;
	}
	if (usable != READ_ONCE(per_cpu(ipt_units, cpu).usable))
		smp_call_function_single(cpu, usable ? begin_use : end_use, NULL, true);
	if (!wanted && claim->reservation) {
		perf_event_release_kernel(claim->reservation);
		claim->reservation = NULL;
	}
	return 0;
}

/*
 * Add @change to the number of claims on CPU @which, or on all. The numbers change even after an
 * error, so that the caller can undo them with the opposite call.
 */
static int count_users(int which, int change)
{
	int cpu, error = 0;

	for_each_possible_cpu(cpu) {
		if (which != IPT_ANY_CPU && which != cpu)
			continue;
		per_cpu(claims, cpu).users += change;
		if (!error || change <= 0)
			error = update_unit(cpu);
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
	if (cpu == IPT_ANY_CPU || per_cpu(claims, cpu).online) {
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

static void retry_claims(struct work_struct *work)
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
	*caps = cpu == IPT_ANY_CPU ? common_caps : per_cpu(ipt_units, cpu).caps;
	mutex_unlock(&claim_lock);
}

static void read_caps(void *unused)
{
	struct ipt_unit *unit = this_cpu_ptr(&ipt_units);

	unit->cpu = smp_processor_id();
	unit->support = ipt_msr_read_caps(&unit->caps);
}

void ipt_claim_cpu_online(unsigned int cpu)
{
	struct ipt_unit *unit = per_cpu_ptr(&ipt_units, cpu);
	struct ipt_caps common = common_caps;

	mutex_lock(&claim_lock);
	smp_call_function_single(cpu, read_caps, NULL, true);
	unit->lacks_common_caps = topa_caps_restrict(&common, &unit->caps);
	per_cpu(claims, cpu).online = true;
	/* The CPU comes up in any case, and sessions report a gap for it. */
	if (update_unit(cpu))
		pr_warn("CPU %u cannot be traced for now: its unit could not be reserved\n", cpu);
	mutex_unlock(&claim_lock);
}

int ipt_claim_cpu_offline(unsigned int cpu)
{
	mutex_lock(&claim_lock);
	per_cpu(claims, cpu).online = false;
	update_unit(cpu);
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
	int cpu;

	cpus_read_lock();
	on_each_cpu(read_caps, NULL, true);
	common_caps = per_cpu(ipt_units, cpumask_first(cpu_online_mask)).caps;
	for_each_online_cpu(cpu) {
		const struct ipt_unit *unit = per_cpu_ptr(&ipt_units, cpu);

		if (unit->support != TOPA_SUPPORTED)
			support = unit->support;
		topa_caps_restrict(&common_caps, &unit->caps);
	}
	cpus_read_unlock();
	return support;
}

int ipt_claim_init(const struct ipt_claim_ops *ops)
{
	enum topa_support support = survey_cpus();
	int error;

	if (support != TOPA_SUPPORTED) {
		pr_err("not loading: %s\n", topa_support_text(support));
		return -ENODEV;
	}
	error = read_pmu_type();
	if (error) {
		pr_err("not loading: cannot read %s; %s\n", PMU_TYPE_FILE,
		       error == -EINVAL ? "that needs Linux 5.10.11" :
					  "sysfs is not mounted, or tracing was on at boot");
		return -ENODEV;
	}
	claim_ops = ops;
	return 0;
}

void ipt_claim_exit(void)
{
	cancel_delayed_work_sync(&retry_work);
}
