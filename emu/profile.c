// SPDX-License-Identifier: GPL-2.0-or-later
/* The CPUs that can be emulated, and what CPUID says about them. */
#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "unit.h"

#define CORE_I7_6700K_CLOCKS                                                                  \
	.crystal_hz = 24000000, .tsc_numerator = 334, .tsc_denominator = 2, .base_ratio = 40, \
	.core_ratio = 42

static const struct pt_profile profiles[] = {
	{
		.name = "skylake",
		.has_pt = true,
		.features = 0xf,
		.outputs = 0x7,
		.ranges = 2,
		.mtc_freqs = 0x0249,
		.cyc_thresholds = 0x3fff,
		.psb_freqs = 0x003f,
		CORE_I7_6700K_CLOCKS,
	},
	{
		.name = "no-pt",
		CORE_I7_6700K_CLOCKS,
	},
};

const struct pt_profile *pt_profile(void)
{
	static const struct pt_profile *chosen;
	const char *name;

	if (chosen)
		return chosen;
	name = getenv("QEMU_PT_CPU");
	for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
		if (!name || !strcmp(name, profiles[i].name)) {
			chosen = &profiles[i];
			return chosen;
		}
	}
	error_report("pt: unknown CPU '%s'", name);
	exit(2);
}

static void answer(CPUX86State *env, uint32_t eax, uint32_t ebx, uint32_t ecx, uint32_t edx)
{
	env->regs[R_EAX] = eax;
	env->regs[R_EBX] = ebx;
	env->regs[R_ECX] = ecx;
	env->regs[R_EDX] = edx;
}

void pt_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf)
{
	const struct pt_profile *p = env->pt->profile;

	switch (leaf) {
	case 0x7:
		if (p->has_pt && !subleaf)
			env->regs[R_EBX] |= CPUID_7_0_EBX_INTEL_PT;
		break;
	case 0xa:
		/* Perfmon v2, the first for which Linux routes the PMI. */
		answer(env, 2 | GENERAL_COUNTERS << 8 | 48 << 16 | 7 << 24, 0, 0,
		       FIXED_COUNTERS | 48 << 5);
		break;
	case 0x14:
		if (!p->has_pt || subleaf > 1)
			answer(env, 0, 0, 0, 0);
		else if (!subleaf)
			answer(env, 1, p->features, p->outputs, 0);
		else
			answer(env, p->mtc_freqs << 16 | p->ranges,
			       p->psb_freqs << 16 | p->cyc_thresholds, 0, 0);
		break;
	case 0x15:
		answer(env, p->tsc_denominator, p->tsc_numerator, 0, 0);
		break;
	case 0x16:
		answer(env, p->base_ratio * 100, p->core_ratio * 100, 100, 0);
		break;
	case 0x80000007:
		env->regs[R_EDX] |= CPUID_APM_INVTSC;
		break;
	default:
		break;
	}
}
