/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A stream's packets in order, with their times, from PSB to PSB past any damage. */
#ifndef IPTDEV_SCAN_H
#define IPTDEV_SCAN_H

#include "capture.h"
#include "lib/pt/tally.h"

enum ipt_scan_result {
	SCAN_END,
	SCAN_PACKET,
	/* There are bytes before the next PSB, or before the end, that cannot be read. */
	SCAN_SKIP,
	SCAN_UNKNOWN_PACKET,
	SCAN_CUT_PACKET,
	/* Trace is missing here, although no OVF says so. */
	SCAN_SEAM,
};

struct ipt_scan {
	/* Where the latest result lies, and its packet or the bytes that were skipped. */
	uint64_t offset;
	struct ipt_packet packet;
	uint64_t skipped;
	/* The clock behind that packet, its time before it, and what it made of it. */
	struct ipt_clock clock;
	uint64_t earlier_tsc;
	enum ipt_clock_news news;
	/* When the latest packet came that tells of execution. */
	uint64_t flow_tsc;

	struct ipt_stream *stream;
	struct ipt_window window;
	/* The reader's data begins at base. Reading stops at end, a seam or the stream's. */
	struct ipt_packet_reader reader;
	uint64_t base;
	uint64_t end;
	bool in_sync;
	/* Up to these, ipt_scan_tally() has failed with a whole window, and with a little. */
	uint64_t failed_whole;
	uint64_t failed_little;
	uint8_t buffer[1 << 18];
};

void ipt_scan_begin(struct ipt_scan *scan, const struct ipt_capture *capture,
		    struct ipt_stream *stream, uint64_t offset);
enum ipt_scan_result ipt_scan_next(struct ipt_scan *scan);

/* Counts and passes over some blocks ahead, if they hold nothing but ordinary packets. */
bool ipt_scan_tally(struct ipt_scan *scan, struct ipt_tally *tally);

/* The offset of the next byte to be read. */
static inline uint64_t ipt_scan_position(const struct ipt_scan *scan)
{
	return scan->base + scan->reader.offset;
}

#endif
