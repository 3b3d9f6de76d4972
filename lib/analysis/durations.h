/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The durations of one function's calls, in memory that does not grow with their number.
 * Durations that differ by less than 1 in 128 can share a bin.
 */
#ifndef IPT_ANALYSIS_DURATIONS_H
#define IPT_ANALYSIS_DURATIONS_H

#include <stddef.h>
#include <stdint.h>

/**
 * struct ipt_bin - Calls of about the same duration
 * @floor: no call in it is shorter
 * @count: their number
 * @longest: the duration of the longest
 * @ordinal: which call of the function that was
 */
struct ipt_bin {
	uint64_t floor;
	uint64_t count;
	uint64_t longest;
	uint64_t ordinal;
};

/**
 * struct ipt_durations - The durations. Start with all zero, and free @bins at the end.
 * @bins: those that are not empty, shortest first
 * @bin_count: their number
 * @count: the number of calls in all of them
 */
struct ipt_durations {
	struct ipt_bin *bins;
	size_t bin_count;
	uint64_t count;
};

/**
 * ipt_durations_add() - Add a call
 * @durations: the durations
 * @duration: the call's, in any unit
 * @ordinal: which call of the function it is
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_durations_add(struct ipt_durations *durations, uint64_t duration, uint64_t ordinal);

/**
 * ipt_durations_percentile() - Find the call that a share of all calls is no longer than
 * @durations: has at least one call
 * @percent: the share, from 1 to 100
 *
 * Return: That call's bin.
 */
const struct ipt_bin *ipt_durations_percentile(const struct ipt_durations *durations,
					       unsigned int percent);

#endif
