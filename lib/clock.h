/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The TSC at each place of a stream, from its TSC, TMA and MTC packets. */
#ifndef IPTDEV_CLOCK_H
#define IPTDEV_CLOCK_H

#include "packet.h"

/* Start with the first three set and the rest zero. */
struct ipt_clock {
	uint32_t tsc_numerator;
	uint32_t tsc_denominator;
	uint32_t mtc_period;

	/* 56 bits, as in the packets. 0 until the first of them. */
	uint64_t tsc;

	/* The crystal at the latest TMA, its TSC, and the ticks since. */
	bool has_crystal;
	uint64_t crystal;
	unsigned int crystal_bits;
	uint64_t edge_tsc;
	uint64_t ticks;
};

void ipt_clock_step(struct ipt_clock *clock, const struct ipt_packet *packet);

#endif
