// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "durations.h"

/* A bin's floor has so many significant bits. */
#define KEPT_BITS 8

static size_t find_bin(const struct ipt_durations *durations, uint64_t floor)
{
	return IPT_COUNT_BEFORE(floor ? durations->bin_count : 0, n,
				durations->bins[n].floor < floor);
}

int ipt_durations_add(struct ipt_durations *durations, uint64_t duration, uint64_t ordinal)
{
	int dropped = duration >> KEPT_BITS ? 64 - KEPT_BITS - __builtin_clzll(duration) : 0;
	uint64_t floor = duration >> dropped << dropped;
	size_t index = find_bin(durations, floor);
	struct ipt_bin *bin;

	if (index == durations->bin_count || durations->bins[index].floor != floor) {
		if (!IPT_APPEND(durations->bins, durations->bin_count))
			return ipt_fail_memory();
		bin = &durations->bins[index];
		memmove(bin + 1, bin, (durations->bin_count - 1 - index) * sizeof(*bin));
		*bin = (struct ipt_bin){ .floor = floor };
	}
	bin = &durations->bins[index];
	bin->count++;
	durations->count++;
	if (duration >= bin->longest) {
		bin->longest = duration;
		bin->ordinal = ordinal;
	}
	return 0;
}

const struct ipt_bin *ipt_durations_percentile(const struct ipt_durations *durations,
					       unsigned int percent)
{
	uint64_t rank = (durations->count * percent + 99) / 100;
	const struct ipt_bin *bin = durations->bins;

	for (; bin->count < rank; bin++)
		rank -= bin->count;
	return bin;
}
