/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counts packets, many times faster than they can be read one by one. ipt check uses this. */
#ifndef IPTDEV_TALLY_H
#define IPTDEV_TALLY_H

#include "packet.h"

/**
 * struct ipt_tally - Statistics of some trace. Start with all zero.
 * @packets: how many there are of each type
 * @tnt_bits: the number of results in all TNTs
 * @first_tsc: the payload of the first TSC packet
 * @last_tsc: that of the last
 * @tsc_backward_steps: how many TSC packets are earlier than the one before them
 */
struct ipt_tally {
	uint64_t packets[PACKET_TYPES];
	uint64_t tnt_bits;
	uint64_t first_tsc;
	uint64_t last_tsc;
	uint64_t tsc_backward_steps;
};

/**
 * ipt_tally_packet() - Count one packet
 * @tally: the counts of the trace before it
 * @packet: the packet
 */
void ipt_tally_packet(struct ipt_tally *tally, const struct ipt_packet *packet);

/**
 * ipt_tally_blocks() - Count all packets of some whole PSB blocks
 * @tally: the counts of the trace before them
 * @data: begins with a PSB, and ends between two packets
 * @size: its length, which is at most 256 MiB
 *
 * Return: false, with @tally as it was, if the blocks hold an OVF, anything malformed, or bytes
 * whose meaning depends on an erratum. The caller then reads them one packet at a time.
 */
bool ipt_tally_blocks(struct ipt_tally *tally, const uint8_t *data, size_t size);

#endif
