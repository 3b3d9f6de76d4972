/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads a stream's packets in order, with their times. After damage it goes on at a PSB. */
#ifndef IPTDEV_SCAN_H
#define IPTDEV_SCAN_H

#include "capture.h"
#include "lib/pt/tally.h"

/**
 * enum ipt_scan_result - What ipt_scan_next() has found
 * @SCAN_END: the end of the stream
 * @SCAN_PACKET: a packet
 * @SCAN_SKIP: bytes before the next PSB, seam or end, from which reading cannot start
 * @SCAN_UNKNOWN_PACKET: bytes that are no packet
 * @SCAN_CUT_PACKET: the stream ends inside a packet
 * @SCAN_SEAM: trace is missing here, although no OVF packet says so
 */
enum ipt_scan_result {
	SCAN_END,
	SCAN_PACKET,
	SCAN_SKIP,
	SCAN_UNKNOWN_PACKET,
	SCAN_CUT_PACKET,
	SCAN_SEAM,
};

/**
 * struct ipt_scan - A place in a stream. It is too large for a thread's stack.
 * @offset: where the latest result lies
 * @packet: the packet, after SCAN_PACKET
 * @skipped: the number of bytes, after SCAN_SKIP
 * @is_lead_in: whether those are only PADs and timing packets at the start, and so no loss
 * @clock: the time after that packet
 * @earlier_tsc: the time before it
 * @news: what the packet did to the clock
 * @flow_tsc: the time of the latest packet that tells of execution, or 0
 * @stream: the stream
 * @window: a window on its trace
 * @reader: reads the packets in @window
 * @base: the offset in the stream of @reader's data
 * @end: the next seam, or the end of the stream
 * @in_sync: whether the next byte is known to begin a packet
 * @is_at_damage: if not, whether that is because a malformed packet begins there
 * @has_ended: whether the end of the stream has been reached
 * @failed_whole: before this offset, ipt_scan_tally() has failed on a whole window
 * @failed_little: before this offset, it has failed on a small part too
 * @buffer: the memory of @window
 */
struct ipt_scan {
	uint64_t offset;
	struct ipt_packet packet;
	uint64_t skipped;
	bool is_lead_in;
	struct ipt_clock clock;
	uint64_t earlier_tsc;
	enum ipt_clock_news news;
	uint64_t flow_tsc;

	struct ipt_stream *stream;
	struct ipt_window window;
	struct ipt_packet_reader reader;
	uint64_t base;
	uint64_t end;
	bool in_sync;
	bool is_at_damage;
	bool has_ended;
	uint64_t failed_whole;
	uint64_t failed_little;
	uint8_t buffer[1 << 19];
};

/**
 * ipt_scan_begin() - Prepare to read a stream from the first PSB at or after an offset
 * @scan: receives the state. It needs no freeing.
 * @capture: the input, for its clock settings
 * @stream: one of its streams
 * @offset: no more than the size of the trace
 */
void ipt_scan_begin(struct ipt_scan *scan, const struct ipt_capture *capture,
		    struct ipt_stream *stream, uint64_t offset);

/**
 * ipt_scan_next() - Read the next packet, or pass the next damage
 * @scan: its first fields describe the result
 *
 * Each result begins where the one before has ended, but for a PSB that has cut a packet short. That
 * comes after the report of a malformed packet, and begins as early as ipt_resync_from() allows.
 *
 * Bytes that cannot be read from the file come as PAD packets, and set the trace's error.
 *
 * Return: What was found. Only SCAN_END is 0.
 */
enum ipt_scan_result ipt_scan_next(struct ipt_scan *scan);

/**
 * ipt_scan_tally() - Count and pass over whole PSB blocks, much faster than packet by packet
 * @scan: the state. Its time is unknown afterwards, until the next TSC packet.
 * @tally: the counts to add to
 *
 * Return: false if nothing was done, because the next packet is no PSB or the blocks ahead hold
 * something that ipt_scan_next() must report.
 */
bool ipt_scan_tally(struct ipt_scan *scan, struct ipt_tally *tally);

/**
 * ipt_scan_position() - Tell how far a scan has come
 * @scan: the state
 *
 * Return: The offset of the next byte to be read.
 */
static inline uint64_t ipt_scan_position(const struct ipt_scan *scan)
{
	return scan->base + scan->reader.offset;
}

#endif
