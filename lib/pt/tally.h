/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counts packets, many times faster than they can be read one by one. */
#ifndef IPTDEV_TALLY_H
#define IPTDEV_TALLY_H

#include "packet.h"

struct ipt_tally {
	uint64_t packets[PACKET_TYPES];
	uint64_t tnt_bits;
	/* Of the TSC packets: the first, the last, and those below the one before. */
	uint64_t first_tsc;
	uint64_t last_tsc;
	uint64_t tsc_backward_steps;
};

void ipt_tally_packet(struct ipt_tally *tally, const struct ipt_packet *packet);

/*
 * Adds whole PSB blocks, up to 256 MiB of them. Returns false, with @tally as it
 * was, if they hold an OVF or anything malformed.
 */
bool ipt_tally_blocks(struct ipt_tally *tally, const uint8_t *data, size_t size);

#endif
