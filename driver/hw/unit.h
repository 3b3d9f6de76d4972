/* SPDX-License-Identifier: GPL-2.0 */
/* What the driver knows about each CPU's trace unit. claim.c keeps it up to date. */
#ifndef IPT_UNIT_H
#define IPT_UNIT_H

#include "msr.h"

/* In place of a CPU's number, this stands for all of them, as /dev/ipt does. */
#define IPT_ANY_CPU (-1)

/**
 * struct ipt_unit - One CPU's trace unit
 * @now: what its registers hold, while @usable. Only its own CPU uses this.
 * @usable: the driver has claimed the unit, and may write its registers. Only its own CPU changes
 *	this, with interrupts off.
 * @pmi_expected: a PMI may be this driver's. This is set with @usable, and cleared by the first
 *	PMI that arrives after @usable is cleared.
 * @lacks_common_caps: the CPU came online late, and lacks something that /dev/ipt has offered
 * @cpu: the number of its CPU
 * @caps: what it can do
 * @support: whether the driver can use it at all
 *
 * The last four are written as the CPU comes online, before it is usable.
 */
struct ipt_unit {
	struct ipt_registers now;
	bool usable;
	bool pmi_expected;
	bool lacks_common_caps;
	int cpu;
	struct ipt_caps caps;
	enum topa_support support;
};

DECLARE_PER_CPU(struct ipt_unit, ipt_units);

#endif
