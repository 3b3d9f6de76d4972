/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds out from CPUID what a CPU's trace unit can do. */
#ifndef TOPA_CAPS_H
#define TOPA_CAPS_H

#include "types.h"

/**
 * struct topa_leaf - The result of one CPUID instruction
 * @eax: that register
 * @ebx: that register
 * @ecx: that register
 * @edx: that register
 */
struct topa_leaf {
	__u32 eax;
	__u32 ebx;
	__u32 ecx;
	__u32 edx;
};

/**
 * typedef topa_cpuid_fn - Execute CPUID, on the same CPU each time
 * @leaf: the value for EAX
 * @subleaf: the value for ECX
 *
 * Return: The four registers.
 */
typedef struct topa_leaf topa_cpuid_fn(__u32 leaf, __u32 subleaf);

/**
 * enum topa_support - Whether a CPU can be traced
 * @TOPA_SUPPORTED: it can
 * @TOPA_NOT_INTEL: it is another maker's
 * @TOPA_HIDDEN_BY_HYPERVISOR: it is virtual, and offers no Processor Trace
 * @TOPA_NO_PT: it is real, and has no Processor Trace
 * @TOPA_NO_TOPA: it cannot write trace through ToPA tables
 * @TOPA_NO_PMI: it has no performance-monitoring unit that could report a PMI
 */
enum topa_support {
	TOPA_SUPPORTED,
	TOPA_NOT_INTEL,
	TOPA_HIDDEN_BY_HYPERVISOR,
	TOPA_NO_PT,
	TOPA_NO_TOPA,
	TOPA_NO_PMI,
};

/**
 * topa_caps_read() - Read a CPU's capabilities
 * @caps: receives the fields that CPUID gives, as far as the CPU has them. The others are zeroed.
 * @cpuid: asks the CPU
 *
 * Context: Any.
 * Return: TOPA_SUPPORTED, or why the CPU cannot be used.
 */
enum topa_support topa_caps_read(struct ipt_caps *caps, topa_cpuid_fn *cpuid);

/**
 * topa_support_text() - Put a result of topa_caps_read() into words
 * @support: the result
 *
 * Context: Any.
 * Return: One clause, without a capital or a full stop.
 */
const char *topa_support_text(enum topa_support support);

/**
 * topa_caps_restrict() - Reduce capabilities to those that another CPU has too
 * @caps: the capabilities to reduce
 * @other: the other CPU's
 *
 * Context: Any.
 * Return: true if @other lacks anything that a configuration for @caps could have asked for.
 */
bool topa_caps_restrict(struct ipt_caps *caps, const struct ipt_caps *other);

#endif
