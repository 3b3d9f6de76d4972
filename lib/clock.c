// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../topa/types.h"
#include "clock.h"

#define TMA_CRYSTAL_BITS 16
#define MTC_BITS 8

static void step_mtc(struct ipt_clock *clock, uint64_t payload)
{
	unsigned int bits = clock->mtc_period + MTC_BITS;
	uint64_t crystal = payload << clock->mtc_period;

	clock->ticks += topa_delta(clock->crystal, crystal, topa_min(bits, clock->crystal_bits));
	clock->crystal = crystal;
	clock->crystal_bits = bits;
	clock->tsc = clock->edge_tsc + clock->ticks * clock->tsc_numerator / clock->tsc_denominator;
}

void ipt_clock_step(struct ipt_clock *clock, const struct ipt_packet *packet)
{
	switch (packet->type) {
	case PACKET_TSC:
		clock->tsc = packet->payload;
		clock->has_crystal = false;
		break;
	case PACKET_TMA:
		clock->has_crystal = clock->tsc && clock->tsc_denominator;
		clock->crystal = packet->payload & 0xffff;
		clock->crystal_bits = TMA_CRYSTAL_BITS;
		clock->edge_tsc = clock->tsc - (packet->payload >> 24 & 0x1ff);
		clock->ticks = 0;
		break;
	case PACKET_MTC:
		if (clock->has_crystal)
			step_mtc(clock, packet->payload);
		break;
	default:
		break;
	}
}
