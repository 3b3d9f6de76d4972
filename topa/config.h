/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Checks a configuration, and turns it into register values. */
#ifndef TOPA_CONFIG_H
#define TOPA_CONFIG_H

#include "types.h"

/* Bits of IA32_RTIT_CTL. */
#define TOPA_CTL_TRACE_EN TOPA_BIT(0)
#define TOPA_CTL_CYC_EN TOPA_BIT(1)
#define TOPA_CTL_OS TOPA_BIT(2)
#define TOPA_CTL_USER TOPA_BIT(3)
#define TOPA_CTL_CR3_FILTER TOPA_BIT(7)
#define TOPA_CTL_MTC_EN TOPA_BIT(9)

/**
 * enum topa_verdict - The result of checking a configuration
 * @TOPA_ACCEPTED: it can be used
 * @TOPA_INVALID: it is wrong on any CPU
 * @TOPA_UNSUPPORTED: it asks for more than this CPU can do
 */
enum topa_verdict {
	TOPA_ACCEPTED,
	TOPA_INVALID,
	TOPA_UNSUPPORTED,
};

/**
 * struct topa_filter - The values of the registers that select what is traced
 * @ctl: IA32_RTIT_CTL, with TraceEn set
 * @cr3: IA32_RTIT_CR3_MATCH
 * @ranges: IA32_RTIT_ADDRn_A and IA32_RTIT_ADDRn_B
 * @range_count: how many of those are in use
 * @ranges_in_files: bit N is set if range N differs from process to process
 * @has_stop_range: one of them is a TraceStop range
 */
struct topa_filter {
	__u64 ctl;
	__u64 cr3;
	__u64 ranges[IPT_MAX_RANGES][2];
	__u32 range_count;
	__u8 ranges_in_files;
	bool has_stop_range;
};

/**
 * topa_config_check() - Check a configuration against the ABI and against a CPU
 * @config: the request. If it is refused, its refusal names the field. Nothing else is changed.
 * @caps: the CPU's capabilities
 *
 * Context: Any.
 * Return: The verdict. The registers of an accepted configuration raise no #GP on that CPU.
 */
enum topa_verdict topa_config_check(struct ipt_config *config, const struct ipt_caps *caps);

/**
 * topa_config_encode() - Work out the register values for a configuration
 * @config: an accepted configuration
 * @filter: receives the values
 *
 * Context: Any.
 */
void topa_config_encode(const struct ipt_config *config, struct topa_filter *filter);

/**
 * topa_region_size_for() - Choose a size of region for a configuration that leaves it open
 * @ring_size: the size of the whole ring
 *
 * Context: Any.
 * Return: The largest size up to 2 MiB that divides the ring into 16 or more, or else 4 KiB.
 */
__u64 topa_region_size_for(__u64 ring_size);

/**
 * topa_refuse() - Fill in a refusal. Text that is too long is cut.
 * @refusal: the refusal
 * @field: the name of the field, in which a '#' stands for @index
 * @index: a single digit
 * @reason: what is wrong with the field
 *
 * Context: Any.
 */
void topa_refuse(struct ipt_refusal *refusal, const char *field, unsigned int index,
		 const char *reason);

#endif
