// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "clock.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "timebase.h"

#define NS_PER_MS 1000000

/* The caller can be preempted between the two readings, so take the fastest of three tries. */
struct ipt_time_pair ipt_time_pair_now(clockid_t clock)
{
	struct ipt_time_pair pair = {};
	uint64_t closest = UINT64_MAX;

	for (int n = 0; n < 3; n++) {
		uint64_t before = ipt_tsc_now(), apart;
		struct timespec now;

		clock_gettime(clock, &now);
		apart = ipt_tsc_now() - before;
		if (apart < closest) {
			closest = apart;
			pair.ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
			pair.tsc = before + apart / 2;
		}
	}
	return pair;
}

int ipt_timebase_add(struct ipt_timebase *base, struct ipt_time_pair pair)
{
	struct ipt_time_pair *last = base->pair_count ? &base->pairs[base->pair_count - 1] : NULL;

	if (last && (pair.tsc <= last->tsc || pair.ns <= last->ns))
		return 0;
	last = IPT_APPEND(base->pairs, base->pair_count);
	if (!last)
		return ipt_fail_memory();
	*last = pair;
	return 0;
}

static uint64_t scale(uint64_t value, uint64_t times, uint64_t over)
{
	return over ? (uint64_t)((__uint128_t)value * times / over) : 0;
}

void ipt_timebase_set_perf(struct ipt_timebase *base, uint64_t zero, uint32_t mult, uint32_t shift)
{
	if (!mult || shift > 32)
		return;
	base->zero = zero;
	base->mult = mult;
	base->shift = shift;
	if (!base->tsc_khz)
		base->tsc_khz = (((uint64_t)NS_PER_MS << shift) + mult / 2) / mult;
}

static uint64_t side(const struct ipt_time_pair *pair, bool ns)
{
	return ns ? pair->ns : pair->tsc;
}

/* Converts either way, along the line through the two pairs that lie around @value. */
static uint64_t convert(const struct ipt_timebase *base, uint64_t value, bool from_ns)
{
	struct ipt_time_pair slope = { base->tsc_khz, NS_PER_MS }, origin = {};
	size_t before =
		IPT_COUNT_BEFORE(base->pair_count, n, side(&base->pairs[n], from_ns) <= value);
	uint64_t from, to, distance;

	if (base->pair_count)
		origin = base->pairs[before ? before - 1 : 0];
	if (before && before < base->pair_count)
		slope = (struct ipt_time_pair){ base->pairs[before].tsc - origin.tsc,
						base->pairs[before].ns - origin.ns };
	from = side(&origin, from_ns);
	to = side(&origin, !from_ns);
	distance = scale(value < from ? from - value : value - from, side(&slope, !from_ns),
			 side(&slope, from_ns));
	if (value >= from)
		return to + distance;
	return distance < to ? to - distance : 0;
}

uint64_t ipt_timebase_ns(const struct ipt_timebase *base, uint64_t tsc)
{
	if (base->mult)
		return base->zero + (uint64_t)((__uint128_t)tsc * base->mult >> base->shift);
	return convert(base, tsc, false);
}

uint64_t ipt_timebase_tsc(const struct ipt_timebase *base, uint64_t ns)
{
	if (base->mult)
		return (int64_t)(ns - base->zero) < 0 ?
			       0 :
			       scale(ns - base->zero, 1ULL << base->shift, base->mult);
	return convert(base, ns, true);
}

const char *ipt_timebase_name(const struct ipt_timebase *base)
{
	return base->mult ? "perf" : base->pair_count ? "monotonic" : "tsc";
}
