// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Emulates the PMI (SDM, "ToPA PMI"), and as much of the performance-monitoring unit as Linux needs
 * to route it. The counters keep what is written to them and do not count.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "hw/i386/apic_internal.h"
#include "control.h"
#include "perfmon.h"

#define MSR_PMC0 0xc1
#define MSR_PLATFORM_INFO 0xce
#define MSR_PERFEVTSEL0 0x186
#define MSR_FIXED_CTR0 0x309
#define MSR_FIXED_CTR_CTRL 0x38d
#define MSR_GLOBAL_STATUS 0x38e
#define MSR_GLOBAL_CTRL 0x38f
#define MSR_GLOBAL_STATUS_RESET 0x390

#define GLOBAL_STATUS_TOPA BIT_ULL(55)
#define RDPMC_FIXED BIT(30)

/* A PMI arrives up to this many branches after its cause. The manual gives no bound. */
#define USUAL_SKID 48
#define EARLY_PMI_SKID 16
#define LONGEST_SKID 400000

/* The pmi-at-access fault is this rare, or a handler's own accesses would keep it running. */
#define ACCESS_ONE_IN 16

static uint64_t *find_register(struct pt_perfmon *pm, uint32_t msr)
{
	if (msr - MSR_PMC0 < GENERAL_COUNTERS)
		return &pm->general[msr - MSR_PMC0];
	if (msr - MSR_PERFEVTSEL0 < GENERAL_COUNTERS)
		return &pm->select[msr - MSR_PERFEVTSEL0];
	if (msr - MSR_FIXED_CTR0 < FIXED_COUNTERS)
		return &pm->fixed[msr - MSR_FIXED_CTR0];
	if (msr == MSR_FIXED_CTR_CTRL)
		return &pm->fixed_ctrl;
	return msr == MSR_GLOBAL_CTRL ? &pm->global_ctrl : NULL;
}

enum pt_access pt_perfmon_read(struct pt_unit *u, uint32_t msr, uint64_t *value)
{
	struct pt_perfmon *pm = &u->perfmon;
	const uint64_t *reg = find_register(pm, msr);

	if (reg) {
		*value = *reg;
	} else if (msr == MSR_PLATFORM_INFO) {
		*value = u->profile->base_ratio << 8;
	} else if (msr == MSR_GLOBAL_STATUS) {
		*value = pm->global_status;
		pm->global_status |= pm->hidden_status;
		pm->hidden_status = 0;
	} else {
		return ACCESS_NOT_OURS;
	}
	return ACCESS_DONE;
}

enum pt_access pt_perfmon_write(struct pt_unit *u, uint32_t msr, uint64_t value)
{
	uint64_t *reg = find_register(&u->perfmon, msr);

	if (reg)
		*reg = value;
	else if (msr == MSR_GLOBAL_STATUS_RESET)
		u->perfmon.global_status &= ~value;
	else
		return ACCESS_NOT_OURS;
	return ACCESS_DONE;
}

bool pt_perfmon_counter(struct pt_unit *u, uint32_t index, uint64_t *value)
{
	if (index < GENERAL_COUNTERS)
		*value = u->perfmon.general[index];
	else if (index - RDPMC_FIXED < FIXED_COUNTERS)
		*value = u->perfmon.fixed[index - RDPMC_FIXED];
	else
		return false;
	return true;
}

/* Delivery masks the LVT entry, and a masked one drops the PMI (SDM, "Local Vector Table"). */
static void signal_apic(struct pt_unit *u)
{
	APICCommonState *apic = APIC_COMMON(env_archcpu(u->env)->apic_state);
	uint32_t *lvt = &apic->lvt[APIC_LVT_PERFORM];
	bool locked = qemu_mutex_iothread_locked();

	if (!locked)
		qemu_mutex_lock_iothread();
	if (!(*lvt & APIC_LVT_MASKED)) {
		if (extract32(*lvt, 8, 3) == APIC_DM_NMI)
			cpu_interrupt(env_cpu(u->env), CPU_INTERRUPT_NMI);
		else
			pt_violation(u, "a PMI is routed as other than an NMI");
		*lvt |= APIC_LVT_MASKED;
		u->counters[COUNT_PMIS]++;
	}
	if (!locked)
		qemu_mutex_unlock_iothread();
}

static void deliver(struct pt_unit *u)
{
	struct pt_perfmon *pm = &u->perfmon;

	pm->pmi_pending = false;
	if (pt_inject(u, FAULT_LOST_PMI, 2)) {
		if (pt_random(u, 2))
			pm->global_status |= GLOBAL_STATUS_TOPA;
		return;
	}
	if (pt_inject(u, FAULT_STOLEN_PMI, 2)) {
		/*
		 * A counter overflows just ahead of the PMI. The first handler
		 * to look sees only that; the next acknowledges both.
		 */
		pm->global_status |= BIT_ULL(GENERAL_COUNTERS - 1);
		pm->hidden_status = GLOBAL_STATUS_TOPA;
	} else {
		pm->global_status |= GLOBAL_STATUS_TOPA;
	}
	signal_apic(u);
}

void pt_pmi_raise(struct pt_unit *u, uint64_t region_size)
{
	uint64_t skid = pt_is_single_entry(u) ? EARLY_PMI_SKID : USUAL_SKID;
	struct pt_perfmon *pm = &u->perfmon;

	if (u->regs.ctl & CTL_PRESERVE)
		u->pending = STATUS_PEND_PMI;
	if (pm->pmi_pending) {
		pm->pmi_transfers = MIN(pm->pmi_transfers, skid);
		return;
	}
	pm->pmi_pending = true;
	pm->pmi_transfers = 1 + pt_random(u, skid);
	pm->pmi_byte = UINT64_MAX;
	if (pt_inject(u, FAULT_MERGED_PMI, 2)) {
		pm->pmi_transfers = LONGEST_SKID;
	} else if (pt_inject(u, FAULT_LATE_PMI, 1)) {
		pm->pmi_transfers = LONGEST_SKID;
		pm->pmi_byte = u->counters[COUNT_BYTES] + pt_random(u, 3 * region_size);
	}
}

void pt_pmi_at_access(struct pt_unit *u)
{
	if (u->accesses_to_pmi) {
		if (--u->accesses_to_pmi)
			return;
		u->counters[COUNT_FAULTS]++;
	} else if (!pt_inject(u, FAULT_PMI_AT_ACCESS, ACCESS_ONE_IN)) {
		return;
	}
	u->perfmon.global_status |= GLOBAL_STATUS_TOPA;
	signal_apic(u);
}

void pt_pmi_advance(struct pt_unit *u)
{
	struct pt_perfmon *pm = &u->perfmon;

	if (pm->pmi_pending && (!--pm->pmi_transfers || u->counters[COUNT_BYTES] >= pm->pmi_byte))
		deliver(u);
}

void pt_pmi_limit_delay(struct pt_unit *u, uint64_t transfers)
{
	struct pt_perfmon *pm = &u->perfmon;

	pm->pmi_transfers = MIN(pm->pmi_transfers, transfers);
	if (pm->pmi_pending && !pm->pmi_transfers)
		deliver(u);
}
