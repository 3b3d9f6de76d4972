/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Checks a configuration, and turns it into register values. */
#ifndef TOPA_CONFIG_H
#define TOPA_CONFIG_H

#include "types.h"

#define TOPA_CTL_TRACE_EN TOPA_BIT(0)
#define TOPA_CTL_CYC_EN TOPA_BIT(1)
#define TOPA_CTL_OS TOPA_BIT(2)
#define TOPA_CTL_USER TOPA_BIT(3)
#define TOPA_CTL_CR3_FILTER TOPA_BIT(7)
#define TOPA_CTL_MTC_EN TOPA_BIT(9)

enum topa_verdict {
	TOPA_ACCEPTED,
	/* Wrong on any CPU. */
	TOPA_INVALID,
	/* More than this CPU can do. */
	TOPA_UNSUPPORTED,
};

/* What to write to the registers that select the trace. */
struct topa_filter {
	/* With TraceEn set. */
	__u64 ctl;
	__u64 cr3;
	__u64 ranges[IPT_MAX_RANGES][2];
	__u32 range_count;
	bool has_stop_range;
};

/*
 * The registers of an accepted configuration raise no #GP on a CPU with @caps.
 * For any other, config->refusal names the field. Nothing else is changed.
 */
enum topa_verdict topa_config_check(struct ipt_config *config, const struct ipt_caps *caps);

void topa_config_encode(const struct ipt_config *config, struct topa_filter *filter);

/* The region size to try first, for a configuration that leaves it open. */
__u64 topa_region_size_for(__u64 ring_size);

/* A '#' in @field stands for the digit @index. */
void topa_refuse(struct ipt_refusal *refusal, const char *field, unsigned int index,
		 const char *reason);

#endif
