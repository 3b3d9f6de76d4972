/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The TSC at each place of a stream, from its timing packets. See docs/time.md. */
#ifndef IPTDEV_CLOCK_H
#define IPTDEV_CLOCK_H

#include <iptdev.h>
#include "packet.h"

/* Zero stands for what is not known. */
struct ipt_clock_settings {
	/* TSC ticks per crystal tick. MTCs need these and has_mtc_period. */
	uint32_t tsc_numerator;
	uint32_t tsc_denominator;
	bool has_mtc_period;
	uint32_t mtc_period;
	uint32_t nominal_ratio;
	/* TSC ticks per cycle, for when neither MTCs nor a CBR give them. */
	double cycle_ratio;
	/* A TSC value of about the trace's time, for the 8 bits that packets lack. */
	uint64_t reference;
};

struct ipt_clock_counts {
	/* Packets that could not be used, by reason. */
	uint64_t mtc_without_settings;
	uint64_t mtc_without_tma;
	uint64_t cyc_without_tsc;
	uint64_t cyc_without_ratio;
	/* MTCs that the CPU left out. */
	uint64_t mtc_dropped;
	uint64_t cycles;
};

/* Start with settings set and the rest zero. */
struct ipt_clock {
	struct ipt_clock_settings settings;
	/* The estimate; 0 up to the first TSC packet. */
	uint64_t tsc;
	/* The core:bus ratio, or 0. */
	unsigned int cbr;
	struct ipt_clock_counts counts;
	/* After CLOCK_WENT_BACK, by how many ticks. */
	uint64_t step_back;

	/* The latest TSC packet, and the latest time that one or an MTC gave. */
	uint64_t packet_tsc;
	uint64_t known_tsc;
	bool in_psb;

	/* The TSC at the latest TMA's crystal edge, and the crystal's ticks since. */
	bool has_crystal;
	uint64_t edge_tsc;
	int64_t ticks;
	/* The low bits of the crystal then, and whether they come from an MTC. */
	uint64_t crystal;
	bool has_mtc;

	/* The time of the latest CYC, and whether nothing has come since. */
	uint64_t cyc_tsc;
	double cyc_fraction;
	bool after_cyc;
	/* The lowest ratio that held since, if the frequency has changed; else 0. */
	double earlier_ratio;
	/* Whether cyc_tsc rests on a CYC that spanned such a change, and so may be behind. */
	bool may_lag;

	/* Calibration: where it began and the cycles then, its result, its latest sample. */
	uint64_t measure_tsc;
	uint64_t measure_cycles;
	double measured_ratio;
	double sampled_ratio;
};

/* What a TSC packet has shown. */
enum ipt_clock_news {
	CLOCK_STEADY,
	/* The clocks stood still up to here; or the packet is in a PSB+, and tracing was off. */
	CLOCK_SLEPT,
	CLOCK_RESUMED,
	/* The only case in which the estimate can fall: if it is by over an MTC period. */
	CLOCK_WENT_BACK,
};

enum ipt_clock_news ipt_clock_step(struct ipt_clock *clock, const struct ipt_packet *packet);

/* The time of the next TSC or MTC that @reader has close ahead, or 0. */
uint64_t ipt_clock_peek(const struct ipt_clock *clock, const struct ipt_packet_reader *reader);

/* TSC ticks between two MTCs, or 0. */
uint64_t ipt_clock_mtc_ticks(const struct ipt_clock_settings *settings);

/* The settings of a live session. */
struct ipt_clock_settings ipt_clock_settings_of(const struct ipt_caps *caps,
						const struct ipt_config *config);

#endif
