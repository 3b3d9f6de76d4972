// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "caps.h"

#define LEAF_VENDOR 0x0
#define LEAF_MODEL 0x1
#define LEAF_FEATURES 0x7
#define LEAF_PERFMON 0xa
#define LEAF_PT 0x14
#define LEAF_TSC 0x15
#define LEAF_ADDRESSES 0x80000008

#define MODEL_ECX_HYPERVISOR TOPA_BIT(31)
#define FEATURES_EBX_PT TOPA_BIT(25)

static bool is_intel(struct topa_leaf vendor)
{
	return vendor.ebx == 0x756e6547 && vendor.edx == 0x49656e69 && vendor.ecx == 0x6c65746e;
}

static void read_model(struct ipt_caps *caps, __u32 signature)
{
	caps->stepping = signature & 0xf;
	caps->model = signature >> 4 & 0xf;
	caps->family = signature >> 8 & 0xf;
	if (caps->family == 0x6 || caps->family == 0xf)
		caps->model |= signature >> 12 & 0xf0;
	if (caps->family == 0xf)
		caps->family += signature >> 20 & 0xff;
}

static void read_unit(struct ipt_caps *caps, topa_cpuid_fn *cpuid)
{
	struct topa_leaf unit = cpuid(LEAF_PT, 0), limits;

	/* The IPT_CPU_ bits follow CPUID's order. */
	caps->cpu_features = (unit.ebx & 0x1ff) | (unit.ecx & 0x7) << 16 |
			     (unit.ecx & IPT_CPU_LINEAR_IP);
	if (!unit.eax)
		return;
	limits = cpuid(LEAF_PT, 1);
	if (caps->cpu_features & IPT_CPU_RANGES)
		caps->range_count = topa_min(limits.eax & 0x7, IPT_MAX_RANGES);
	if (caps->cpu_features & IPT_CPU_MTC)
		caps->mtc_periods = limits.eax >> 16;
	if (caps->cpu_features & IPT_CPU_CYC_PSB) {
		caps->cyc_thresholds = limits.ebx & 0xffff;
		caps->psb_periods = limits.ebx >> 16;
	}
}

enum topa_support topa_caps_read(struct ipt_caps *caps, topa_cpuid_fn *cpuid)
{
	struct topa_leaf vendor = cpuid(LEAF_VENDOR, 0);
	struct topa_leaf model = cpuid(LEAF_MODEL, 0), leaf;

	*caps = (struct ipt_caps){ .size = sizeof(*caps) };
	read_model(caps, model.eax);
	if (!is_intel(vendor))
		return TOPA_NOT_INTEL;
	if (vendor.eax < LEAF_PT || !(cpuid(LEAF_FEATURES, 0).ebx & FEATURES_EBX_PT))
		return model.ecx & MODEL_ECX_HYPERVISOR ? TOPA_HIDDEN_BY_HYPERVISOR : TOPA_NO_PT;
	read_unit(caps, cpuid);
	leaf = cpuid(LEAF_ADDRESSES, 0);
	caps->physical_bits = leaf.eax & 0xff;
	caps->virtual_bits = leaf.eax >> 8 & 0xff;
	if (vendor.eax >= LEAF_TSC) {
		leaf = cpuid(LEAF_TSC, 0);
		caps->tsc_numerator = leaf.ebx;
		caps->tsc_denominator = leaf.eax;
	}
	if (!(caps->cpu_features & IPT_CPU_TOPA))
		return TOPA_NO_TOPA;
	/* IA32_PERF_GLOBAL_STATUS, which reports the PMI, came with version 2. */
	if ((cpuid(LEAF_PERFMON, 0).eax & 0xff) < 2)
		return TOPA_NO_PMI;
	return TOPA_SUPPORTED;
}

const char *topa_support_text(enum topa_support support)
{
	switch (support) {
	case TOPA_SUPPORTED:
		break;
	case TOPA_NOT_INTEL:
		return "this CPU is not Intel's, and only Intel's have Processor Trace";
	case TOPA_HIDDEN_BY_HYPERVISOR:
		return "this virtual machine's CPU does not offer Intel Processor Trace";
	case TOPA_NO_PT:
		return "this CPU does not have Intel Processor Trace";
	case TOPA_NO_TOPA:
		return "this CPU's Processor Trace has no ToPA output";
	case TOPA_NO_PMI:
		return "this CPU has no performance-monitoring unit to raise the trace interrupt";
	}
	return "this CPU can be traced";
}

static bool lower(__u32 *field, __u32 value)
{
	bool changed = *field != value;

	*field = value;
	return changed;
}

bool topa_caps_restrict(struct ipt_caps *caps, const struct ipt_caps *other)
{
	bool lacks = false;

	/* IPT_CPU_LINEAR_IP only says how addresses are reported, so lacking it is no loss. */
	caps->cpu_features &= other->cpu_features | ~IPT_CPU_LINEAR_IP;
	lacks |= lower(&caps->cpu_features, caps->cpu_features & other->cpu_features);
	lacks |= lower(&caps->mtc_periods, caps->mtc_periods & other->mtc_periods);
	lacks |= lower(&caps->cyc_thresholds, caps->cyc_thresholds & other->cyc_thresholds);
	lacks |= lower(&caps->psb_periods, caps->psb_periods & other->psb_periods);
	lacks |= lower(&caps->range_count, topa_min(caps->range_count, other->range_count));
	return lacks;
}
