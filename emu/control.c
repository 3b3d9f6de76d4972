// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a test can ask of the unit that silicon would not give: faults, a seed,
 * counters, the ground truth and violation reports. See docs/emulator.md.
 */
#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "unit.h"

/* In the range that Intel leaves to hypervisors. */
#define MSR_SIGNATURE 0x400000e0
#define MSR_FAULTS 0x400000e1
#define MSR_LOG 0x400000e2
#define MSR_COUNTER0 0x400000e8

#define SIGNATURE 0x756d652d7470 /* "pt-emu" */

static const char *const fault_names[FAULT_COUNT] = {
	[FAULT_LATE_PMI] = "late-pmi",	     [FAULT_MERGED_PMI] = "merged-pmi",
	[FAULT_LOST_PMI] = "lost-pmi",	     [FAULT_STOLEN_PMI] = "stolen-pmi",
	[FAULT_FULL_REGION] = "full-region", [FAULT_OVERFLOW] = "overflow",
	[FAULT_TOPA_ERROR] = "topa-error",   [FAULT_SKL014] = "skl014",
};

static int cpu_index(const struct pt_unit *u)
{
	return env_cpu(u->env)->cpu_index;
}

/* SplitMix64: any seed will do. */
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
	error_report("pt: violation on CPU %d: %s", cpu_index(u), text);
}

static void restart_log(struct pt_unit *u, FILE **log, const char *suffix, bool on)
{
	char *path = g_strdup_printf("%s/cpu%d.%s", getenv("QEMU_PT_LOG"), cpu_index(u), suffix);

	if (*log)
		fclose(*log);
	*log = on ? fopen(path, "we") : NULL;
	if (on && !*log) {
		error_report("pt: %s: %s", path, strerror(errno));
		exit(1);
	}
	g_free(path);
}

static bool restart_logs(struct pt_unit *u, bool on)
{
	if (!getenv("QEMU_PT_LOG"))
		return false;
	restart_log(u, &u->byte_log, "pt", on);
	restart_log(u, &u->time_log, "time", on);
	return true;
}

void pt_log_bytes(struct pt_unit *u, const uint8_t *bytes, size_t size)
{
	if (u->byte_log)
		fwrite(bytes, 1, size, u->byte_log);
}

/* For the packet that comes next, which may yet be lost at a STOP. */
void pt_log_time(struct pt_unit *u)
{
	if (u->time_log && !u->output.closed)
		fprintf(u->time_log, "%ld %" PRIu64 "\n", ftell(u->byte_log) + u->output.held_count,
			u->timing.now + u->env->tsc_offset);
}

void pt_log_flush(struct pt_unit *u)
{
	if (u->byte_log && (fflush(u->byte_log) || fflush(u->time_log))) {
		error_report("pt: cannot write the log: %s", strerror(errno));
		exit(1);
	}
}

static uint64_t parse_fault(const char *name)
{
	for (unsigned int n = 0; n < FAULT_COUNT; n++)
		if (!strcmp(name, fault_names[n]))
			return BIT_ULL(n);
	error_report("pt: unknown fault '%s'", name);
	exit(2);
}

void pt_control_init(struct pt_unit *u)
{
	const char *faults = getenv("QEMU_PT_FAULTS");
	const char *seed = getenv("QEMU_PT_SEED");
	char **names = g_strsplit(faults ? faults : "", ",", 0);

	for (char **name = names; *name; name++)
		u->faults |= parse_fault(*name);
	g_strfreev(names);
	u->random = (seed ? g_ascii_strtoull(seed, NULL, 10) : 0) ^ (uint64_t)cpu_index(u) << 48;
	restart_logs(u, true);
}

enum pt_access pt_control_read(struct pt_unit *u, uint32_t msr, uint64_t *value)
{
	if (msr == MSR_SIGNATURE)
		*value = SIGNATURE;
	else if (msr == MSR_FAULTS)
		*value = u->faults;
	else if (msr - MSR_COUNTER0 < COUNTER_COUNT)
		*value = u->counters[msr - MSR_COUNTER0];
	else
		return ACCESS_NOT_OURS;
	return ACCESS_DONE;
}

enum pt_access pt_control_write(struct pt_unit *u, uint32_t msr, uint64_t value)
{
	if (msr == MSR_LOG)
		return restart_logs(u, value) ? ACCESS_DONE : ACCESS_GP;
	if (msr != MSR_FAULTS)
		return ACCESS_NOT_OURS;
	if (value >> FAULT_COUNT)
		return ACCESS_GP;
	u->faults = value;
	return ACCESS_DONE;
}
