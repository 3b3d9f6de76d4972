// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists the CPUs that can be emulated, and answers CPUID for them. */
#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "profile.h"

#define CPUID_7_EDX_HYBRID BIT(15)
#define CORE_TYPE_ATOM 0x20
#define CORE_TYPE_CORE 0x40

/* Bit 5 says only that VM exits store EFER.LMA, as on all these parts. */
#define VMX_MISC_BASIC BIT(5)

#define SINCE_SKYLAKE .ranges = 2, .mtc_freqs = 0x0249, .psb_freqs = 0x003f

#define CLOCKS(crystal, numerator, denominator, base, core)                                \
	.crystal_hz = crystal, .tsc_numerator = numerator, .tsc_denominator = denominator, \
	.base_ratio = base, .core_ratio = core

#define CORE_I7_6700K .signature = 0x506e3, .last_leaf = 0x16, CLOCKS(24000000, 0x14e, 2, 40, 42)

#define ALDER_LAKE                                                                    \
	.name = "alderlake", .signature = 0x90672, .last_leaf = 0x20, .has_pt = true, \
	.features = 0x5f, .has_bdm70 = true, .tells_crystal = true, SINCE_SKYLAKE

static const struct pt_profile alderlake_e_core = {
	ALDER_LAKE,
	.core_type = CORE_TYPE_ATOM,
	.outputs = 0x80000007,
	.cyc_thresholds = 0x1fff,
	CLOCKS(38400000, 0xa6, 2, 32, 39),
};

static const struct pt_profile profiles[] = {
	{
		.name = "skylake",
		.has_pt = true,
		.features = 0xf,
		.outputs = 0x7,
		.cyc_thresholds = 0x3fff,
		.has_bdm70 = true,
		SINCE_SKYLAKE,
		CORE_I7_6700K,
	},
	{
		.name = "broadwell",
		.signature = 0x306d4,
		.last_leaf = 0x14,
		.has_pt = true,
		.features = 0x1,
		.outputs = 0x1,
		.has_bdm70 = true,
		.vmx_misc = VMX_MISC_BASIC,
		/* The bus clock drives the TSC and the APIC timer. */
		CLOCKS(100000000, 26, 1, 26, 32),
	},
	{
		.name = "goldmont-plus",
		.signature = 0x706a1,
		.last_leaf = 0x18,
		.has_pt = true,
		.features = 0x3f,
		.outputs = 0x80000007,
		.cyc_thresholds = 0xffff,
		.tells_crystal = true,
		SINCE_SKYLAKE,
		CLOCKS(19200000, 0xab, 3, 11, 27),
	},
	{
		ALDER_LAKE,
		.core_type = CORE_TYPE_CORE,
		.odd_cpus = &alderlake_e_core,
		.outputs = 0x7,
		.cyc_thresholds = 0x003f,
		CLOCKS(38400000, 0xa6, 2, 32, 51),
	},
	{
		.name = "alderlake-n",
		.signature = 0xb06e0,
		.last_leaf = 0x20,
		.core_type = CORE_TYPE_ATOM,
		.has_pt = true,
		.features = 0x1ff,
		.outputs = 0x80000007,
		.cyc_thresholds = 0xffff,
		.tells_crystal = true,
		SINCE_SKYLAKE,
		CLOCKS(38400000, 0x58, 2, 17, 34),
	},
	{
		.name = "sapphire-rapids",
		.signature = 0x806f8,
		.last_leaf = 0x20,
		.has_pt = true,
		.features = 0x5f,
		.outputs = 0x7,
		.cyc_thresholds = 0x003f,
		.has_bdm70 = true,
		.tells_crystal = true,
		.vmx_misc = VMX_MISC_BASIC | VMX_MISC_PT,
		SINCE_SKYLAKE,
		CLOCKS(25000000, 0xb0, 2, 22, 38),
	},
	{
		.name = "no-pt",
		CORE_I7_6700K,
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

const struct pt_profile *pt_profile_of(int cpu)
{
	return cpu % 2 && pt_profile()->odd_cpus ? pt_profile()->odd_cpus : pt_profile();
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

	if (leaf > p->last_leaf && leaf < 0x40000000) {
		answer(env, 0, 0, 0, 0);
		return;
	}
	switch (leaf) {
	case 0x0:
		env->regs[R_EAX] = p->last_leaf;
		break;
	case 0x1:
		env->regs[R_EAX] = p->signature;
		if (p->vmx_misc)
			env->regs[R_ECX] |= CPUID_EXT_VMX;
		break;
	case 0x7:
		if (pt_profile()->odd_cpus && !subleaf)
			env->regs[R_EDX] |= CPUID_7_EDX_HYBRID;
		if (p->has_pt && !subleaf)
			env->regs[R_EBX] |= CPUID_7_0_EBX_INTEL_PT;
		break;
	case 0xa:
		/* This is version 2 of perfmon, the first for which Linux routes the PMI. */
		answer(env, 2 | GENERAL_COUNTERS << 8 | 48 << 16 | 7 << 24, 0, 0,
		       FIXED_COUNTERS | 48 << 5);
		break;
	case 0x14:
		if (!p->has_pt || subleaf > 1)
			answer(env, 0, 0, 0, 0);
		else if (!subleaf)
			answer(env, !!p->ranges, p->features, p->outputs, 0);
		else
			answer(env, p->mtc_freqs << 16 | p->ranges,
			       p->psb_freqs << 16 | p->cyc_thresholds, 0, 0);
		break;
	case 0x15:
		answer(env, p->tsc_denominator, p->tsc_numerator,
		       p->tells_crystal ? p->crystal_hz : 0, 0);
		break;
	case 0x16:
		answer(env, p->base_ratio * 100, p->core_ratio * 100, 100, 0);
		break;
	case 0x1a:
		answer(env, p->core_type ? p->core_type << 24 | 1 : 0, 0, 0, 0);
		break;
	case 0x80000007:
		env->regs[R_EDX] |= CPUID_APM_INVTSC;
		break;
	default:
		break;
	}
}

bool pt_has_ptwrite(CPUX86State *env)
{
	return env->pt->profile->features & HAS_PTWRITE;
}
