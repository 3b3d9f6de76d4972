// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gives tests what silicon would not: faults, a seed, counters and reports of violations.
 * See docs/emulator.md.
 */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/error-report.h"
#include "control.h"
#include "log.h"
#include "registers.h"

/* These lie in the range that Intel leaves to hypervisors. */
#define MSR_SIGNATURE 0x400000e0
#define MSR_FAULTS 0x400000e1
#define MSR_LOG 0x400000e2
#define MSR_SEED 0x400000e3
#define MSR_ACCESSES_TO_PMI 0x400000e4
#define MSR_VMX 0x400000e5
#define MSR_COUNTER0 0x400000e8

#define SIGNATURE 0x756d652d7470 /* "pt-emu" */

static const char *const fault_names[FAULT_COUNT] = {
	[FAULT_LATE_PMI] = "late-pmi",
	[FAULT_MERGED_PMI] = "merged-pmi",
	[FAULT_LOST_PMI] = "lost-pmi",
	[FAULT_STOLEN_PMI] = "stolen-pmi",
	[FAULT_FULL_REGION] = "full-region",
	[FAULT_OVERFLOW] = "overflow",
	[FAULT_TOPA_ERROR] = "topa-error",
	[FAULT_SKL014] = "skl014",
	[FAULT_FREQUENCY_CHANGE] = "frequency-change",
	[FAULT_SLEEP] = "sleep",
	[FAULT_DROPPED_MTC] = "dropped-mtc",
	[FAULT_SLIPPED_TSC] = "slipped-tsc",
	[FAULT_PMI_AT_ACCESS] = "pmi-at-access",
	[FAULT_REGISTER_LOSS] = "register-loss",
	[FAULT_SHORT_IP_AFTER_OVF] = "short-ip-after-ovf",
	[FAULT_TSC_IN_EVENT] = "tsc-in-event",
};

/* This is SplitMix64, which works with any seed. */
uint64_t pt_random(struct pt_unit *u, uint64_t bound)
{
	uint64_t x = u->random += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return (x ^ x >> 31) % bound;
}

bool pt_inject(struct pt_unit *u, enum pt_fault fault, uint64_t one_in)
{
	if (!pt_has_fault(u, fault) || pt_random(u, one_in))
		return false;
	u->counters[COUNT_FAULTS]++;
	return true;
}

void pt_violation(struct pt_unit *u, const char *format, ...)
{
	char text[200];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	error_report("pt: violation on CPU %d: %s", pt_cpu_index(u), text);
}

static uint64_t parse_fault(const char *name)
{
	for (unsigned int n = 0; n < FAULT_COUNT; n++)
		if (!strcmp(name, fault_names[n]))
			return BIT_ULL(n);
	error_report("pt: unknown fault '%s'", name);
	exit(2);
}

static void set_seed(struct pt_unit *u, uint64_t seed)
{
	u->random = seed ^ (uint64_t)pt_cpu_index(u) << 48;
}

void pt_control_init(struct pt_unit *u)
{
	const char *faults = getenv("QEMU_PT_FAULTS");
	const char *seed = getenv("QEMU_PT_SEED");
	char **names = g_strsplit(faults ? faults : "", ",", 0);

	for (char **name = names; *name; name++) {
		const char *count;

		if (strstart(*name, "pmi-at-access:", &count))
			u->accesses_to_pmi = g_ascii_strtoull(count, NULL, 10);
		else
			u->faults |= parse_fault(*name);
	}
	g_strfreev(names);
	set_seed(u, seed ? g_ascii_strtoull(seed, NULL, 10) : 0);
	pt_log_restart(u, true);
}

enum pt_access pt_control_read(struct pt_unit *u, uint32_t msr, uint64_t *value)
{
	if (msr == MSR_SIGNATURE)
		*value = SIGNATURE;
	else if (msr == MSR_FAULTS)
		*value = u->faults;
	else if (msr == MSR_ACCESSES_TO_PMI)
		*value = u->accesses_to_pmi;
	else if (msr - MSR_COUNTER0 < COUNTER_COUNT)
		*value = u->counters[msr - MSR_COUNTER0];
	else
		return ACCESS_NOT_OURS;
	return ACCESS_DONE;
}

enum pt_access pt_control_write(struct pt_unit *u, uint32_t msr, uint64_t value)
{
	switch (msr) {
	case MSR_FAULTS:
		if (value >> FAULT_COUNT)
			return ACCESS_GP;
		u->faults = value;
		return ACCESS_DONE;
	case MSR_LOG:
		return pt_log_restart(u, value) ? ACCESS_DONE : ACCESS_GP;
	case MSR_SEED:
		set_seed(u, value);
		return ACCESS_DONE;
	case MSR_ACCESSES_TO_PMI:
		u->accesses_to_pmi = value;
		return ACCESS_DONE;
	case MSR_VMX:
		return pt_registers_set_vmx(u, value) ? ACCESS_DONE : ACCESS_GP;
	default:
		return ACCESS_NOT_OURS;
	}
}
