/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a test that runs on silicon may expect of PSBs. tests/host/psb_test.c holds each of these
 * against traces from real CPUs.
 */
#ifndef IPT_TESTS_PSB_H
#define IPT_TESTS_PSB_H

#include <intel-pt.h>

#include "check.h"

/* The distance between two PSBs can exceed the configured period by this many bytes. */
#define REAL_PSB_JITTER 1024

static inline struct pt_packet_decoder *packets_of(const uint8_t *bytes, size_t size)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = (uint8_t *)bytes,
				    .end = (uint8_t *)bytes + size };
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);

	CHECK(decoder);
	return decoder;
}

/* Return the offset of the PSB of an enable, before which only PAD, CYC and MTC may come; or -1. */
static inline long psb_of_enable(const uint8_t *bytes, size_t size)
{
	struct pt_packet_decoder *decoder = packets_of(bytes, size);
	struct pt_packet packet = {};
	long offset = 0;

	CHECK(pt_pkt_sync_set(decoder, 0) >= 0);

	while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0 &&
	       (packet.type == ppt_pad || packet.type == ppt_cyc || packet.type == ppt_mtc))
		offset += packet.size;
	pt_pkt_free_decoder(decoder);
	return packet.type == ppt_psb ? offset : -1;
}

/* Whether the first PSB+ has a TSC packet. Its packets come in any order, with PADs among them. */
static inline bool first_psb_has_tsc(const uint8_t *bytes, size_t size)
{
	struct pt_packet_decoder *decoder = packets_of(bytes, size);
	struct pt_packet packet = {};

	CHECK(pt_pkt_sync_forward(decoder) >= 0);
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0 && packet.type != ppt_tsc &&
	       packet.type != ppt_psbend)
		;
	pt_pkt_free_decoder(decoder);
	return packet.type == ppt_tsc;
}

#endif
