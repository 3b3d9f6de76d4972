/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Converts between values of the time-stamp counter (TSC) and nanoseconds. See docs/time.md. */
#ifndef IPTDEV_TIMEBASE_H
#define IPTDEV_TIMEBASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/**
 * struct ipt_time_pair - Two clocks, read at one moment
 * @tsc: the TSC
 * @ns: one of the kernel's clocks
 */
struct ipt_time_pair {
	uint64_t tsc;
	uint64_t ns;
};

/**
 * struct ipt_timebase - What is known of a TSC's relation to real time. All zero is nothing.
 * @tsc_khz: its frequency, or 0
 * @pairs: readings beside CLOCK_MONOTONIC, in order. The owner frees them.
 * @pair_count: their number
 * @zero: time_zero of struct perf_event_mmap_page
 * @mult: its time_mult, or 0
 * @shift: its time_shift
 *
 * With @mult, nanoseconds are those of perf's clock. Otherwise, with @pairs, they are those of
 * CLOCK_MONOTONIC: interpolated between two pairs, and extrapolated by @tsc_khz outside them.
 * With neither, they count from when the TSC was 0.
 */
struct ipt_timebase {
	uint32_t tsc_khz;
	struct ipt_time_pair *pairs;
	size_t pair_count;
	uint64_t zero;
	uint32_t mult;
	uint32_t shift;
};

/**
 * ipt_time_pair_now() - Read this CPU's TSC beside a clock of the kernel's
 * @clock: such as CLOCK_MONOTONIC
 *
 * Return: The two readings.
 */
struct ipt_time_pair ipt_time_pair_now(clockid_t clock);

/**
 * ipt_timebase_add() - Append a pair of readings
 * @base: the timebase
 * @pair: is ignored unless both its clocks are later than those of the last pair
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_timebase_add(struct ipt_timebase *base, struct ipt_time_pair pair);

/**
 * ipt_timebase_set_perf() - Use perf's conversion, unless its values are impossible
 * @base: also gets a tsc_khz from it, if it has none
 * @zero: time_zero of struct perf_event_mmap_page
 * @mult: its time_mult
 * @shift: its time_shift
 */
void ipt_timebase_set_perf(struct ipt_timebase *base, uint64_t zero, uint32_t mult, uint32_t shift);

/**
 * ipt_timebase_ns() - Convert a TSC value to nanoseconds
 * @base: must have a tsc_khz
 * @tsc: the value
 *
 * Return: The time on the clock that ipt_timebase_name() names.
 */
uint64_t ipt_timebase_ns(const struct ipt_timebase *base, uint64_t tsc);

/**
 * ipt_timebase_tsc() - Convert nanoseconds to a TSC value
 * @base: must have a tsc_khz
 * @ns: as from ipt_timebase_ns()
 *
 * Return: The value, to within the rounding of both conversions; or 0 for a time before that.
 */
uint64_t ipt_timebase_tsc(const struct ipt_timebase *base, uint64_t ns);

/**
 * ipt_timebase_name() - Name the clock whose nanoseconds a timebase gives
 * @base: the timebase
 *
 * Return: "monotonic", "perf" or "tsc".
 */
const char *ipt_timebase_name(const struct ipt_timebase *base);

#endif
