// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The iptdev_clock functions, which give the times in the trace of a running session. */
#include "topa/types.h"
#include "lib/base/array.h"
#include "clock.h"
#include "timebase.h"

#define PAIR_PERIOD_MS 100

/**
 * struct iptdev_clock - The time at the place that the caller has read up to
 * @clock: gives the TSC
 * @base: converts that to CLOCK_MONOTONIC, through @pair alone
 * @pair: a recent reading of both clocks
 * @ns: the latest result, which a new @pair must not make fall
 * @backward_steps: how many TSC packets have run backwards
 * @reader: keeps the packet reader's state from one span to the next
 */
struct iptdev_clock {
	struct ipt_clock clock;
	struct ipt_timebase base;
	struct ipt_time_pair pair;
	uint64_t ns;
	uint64_t backward_steps;
	struct ipt_packet_reader reader;
};

int iptdev_clock_open(struct iptdev_clock **clock, const struct ipt_caps *caps,
		      const struct ipt_config *config, double cycle_ratio)
{
	*clock = NULL;
	if (!caps->tsc_khz || config->mtc_period > 15 || !(cycle_ratio >= 0))
		return ipt_fail(
			-EINVAL,
			"a clock needs tsc_khz, an mtc_period up to 15 and a ratio from 0 up");
	*clock = calloc(1, sizeof(**clock));
	if (!*clock)
		return ipt_fail_memory();
	(*clock)->clock.settings = ipt_clock_settings_of(caps, config);
	(*clock)->clock.settings.cycle_ratio = cycle_ratio;
	(*clock)->pair = ipt_time_pair_now(CLOCK_MONOTONIC);
	(*clock)->base = (struct ipt_timebase){ .tsc_khz = caps->tsc_khz,
						.pairs = &(*clock)->pair,
						.pair_count = 1 };
	return 0;
}

void iptdev_clock_close(struct iptdev_clock *clock)
{
	free(clock);
}

static void give_time(struct iptdev_clock *clock, struct iptdev_time *time)
{
	const struct ipt_clock_counts *counts = &clock->clock.counts;
	uint64_t tsc = clock->clock.tsc;

	/* The kernel adjusts the rate of CLOCK_MONOTONIC, so an old pair has to be replaced. */
	if (tsc > clock->pair.tsc + (uint64_t)PAIR_PERIOD_MS * clock->base.tsc_khz)
		clock->pair = ipt_time_pair_now(CLOCK_MONOTONIC);
	clock->ns = topa_max(clock->ns, ipt_timebase_ns(&clock->base, tsc));
	*time = (struct iptdev_time){
		.tsc = tsc,
		.monotonic_ns = clock->ns,
		.lost_mtc = counts->mtc_without_settings + counts->mtc_without_tma,
		.lost_cyc = counts->cyc_without_tsc + counts->cyc_without_ratio,
		.backward_steps = clock->backward_steps,
	};
}

int iptdev_clock_next(struct iptdev_clock *clock, struct iptdev_span *span,
		      struct iptdev_time *time)
{
	struct ipt_packet_reader *reader = &clock->reader;
	uint64_t before = clock->clock.tsc;
	struct ipt_packet packet;
	int result = 1;

	clock->clock.settings.reference = ipt_tsc_now();
	reader->data = span->data;
	reader->size = span->size;
	reader->offset = 0;
	while (clock->clock.tsc == before && (result = ipt_packet_next(reader, &packet)) > 0) {
		if (ipt_clock_step(&clock->clock, &packet) == CLOCK_WENT_BACK) {
			clock->backward_steps++;
			clock->ns = clock->clock.tsc < before ? 0 : clock->ns;
		}
	}
	if (result < 0) {
		result = ipt_fail(-EILSEQ, "there is no whole packet at position %llu",
				  (unsigned long long)span->position + reader->offset);
		ipt_packet_resync(reader);
	}
	span->data += reader->offset;
	span->size -= reader->offset;
	span->position += reader->offset;
	if (result > 0)
		give_time(clock, time);
	return result;
}
