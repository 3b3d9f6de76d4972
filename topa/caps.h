/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a CPU's PT unit can do, from CPUID. */
#ifndef TOPA_CAPS_H
#define TOPA_CAPS_H

#include "types.h"

struct topa_leaf {
	__u32 eax;
	__u32 ebx;
	__u32 ecx;
	__u32 edx;
};

typedef struct topa_leaf topa_cpuid_fn(__u32 leaf, __u32 subleaf);

enum topa_support {
	TOPA_SUPPORTED,
	TOPA_NOT_INTEL,
	TOPA_HIDDEN_BY_HYPERVISOR,
	TOPA_NO_PT,
	TOPA_NO_TOPA,
	TOPA_NO_PMI,
};

/*
 * Sets the fields of @caps that CPUID gives, as far as the CPU has them, and
 * zeroes the others.
 */
enum topa_support topa_caps_read(struct ipt_caps *caps, topa_cpuid_fn *cpuid);

/* One clause that says why the CPU cannot be used. */
const char *topa_support_text(enum topa_support support);

/* Takes from @caps what @other lacks. Returns whether there was any. */
bool topa_caps_restrict(struct ipt_caps *caps, const struct ipt_caps *other);

#endif
