/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Follows libipt through the packets with our clock. libipt reads ahead, and fetches
 * an event before it has reached it, so branches and events are timed apart.
 */
#ifndef IPT_TRACKER_H
#define IPT_TRACKER_H

#include "lib/pt/clock.h"

struct mark {
	size_t offset;
	uint64_t tsc;
};

/* Start with the reader's data and size and the clock's settings, and the rest zero. */
struct tracker {
	struct ipt_packet_reader reader;
	struct ipt_clock clock;
	/* The latest packet of a branch, of an event, and the latest PSB. */
	struct mark branch;
	struct mark event;
	struct mark psb;
	/* The latest OVF, with the time of the last sign of life before it, and its end. */
	struct mark overflow;
	uint64_t overflow_end;
	bool after_fup;
};

/* Reads the packets before @offset. */
void tracker_advance(struct tracker *tracker, size_t offset);

#endif
