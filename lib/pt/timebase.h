/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* From TSC values to nanoseconds. */
#ifndef IPTDEV_TIMEBASE_H
#define IPTDEV_TIMEBASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Two clocks, read at one moment. */
struct ipt_time_pair {
	uint64_t tsc;
	uint64_t ns;
};

/*
 * With pairs, the result is CLOCK_MONOTONIC: it follows them, and beyond them the
 * TSC's frequency. With mult, it is perf's clock. Otherwise it counts from TSC 0.
 */
struct ipt_timebase {
	uint32_t tsc_khz;
	struct ipt_time_pair *pairs;
	size_t pair_count;
	uint64_t zero;
	uint32_t mult;
	uint32_t shift;
};

struct ipt_time_pair ipt_time_pair_now(clockid_t clock);

/* Leaves out a pair that is not later than the last. */
int ipt_timebase_add(struct ipt_timebase *base, struct ipt_time_pair pair);

/* Also sets tsc_khz, if that is not known. */
void ipt_timebase_set_perf(struct ipt_timebase *base, uint64_t zero, uint32_t mult, uint32_t shift);

/* These need tsc_khz. */
uint64_t ipt_timebase_ns(const struct ipt_timebase *base, uint64_t tsc);
uint64_t ipt_timebase_tsc(const struct ipt_timebase *base, uint64_t ns);

/* "monotonic", "perf" or "tsc". */
const char *ipt_timebase_name(const struct ipt_timebase *base);

#endif
