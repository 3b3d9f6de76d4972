// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Feeds a stream's file to the packet reader and the clock, one window at a time. */
#include <errno.h>
#include <string.h>

#include "topa/types.h"
#include "lib/pt/errata.h"
#include "scan.h"

/* The window is refilled when fewer bytes are left, so that ipt_clock_peek() can look ahead. */
#define AHEAD 4096
/* Near damage, blocks are tallied this many bytes at a time, so few are left to read slowly. */
#define SMALL_TALLY (16 << 10)

static void move_to(struct ipt_scan *scan, uint64_t offset, size_t least)
{
	size_t size;

	scan->reader.data = ipt_window_at(&scan->window, offset, least, &size);
	scan->reader.size = topa_min(size, scan->end - offset);
	scan->reader.offset = 0;
	scan->base = offset;
}

void ipt_scan_begin(struct ipt_scan *scan, const struct ipt_capture *capture,
		    struct ipt_stream *stream, uint64_t offset)
{
	memset(scan, 0, offsetof(struct ipt_scan, buffer));
	scan->clock.settings = capture->clock;
	ipt_errata_of(capture->family, capture->model, &scan->reader.errata);
	scan->stream = stream;
	scan->window = IPT_WINDOW(&stream->trace, scan->buffer);
	scan->base = offset;
	scan->end = ipt_stream_next_seam(stream, offset);
}

/* Moves to the PSB at which reading goes on, or to the OVF of a gap with which the stream begins. */
static void synchronize(struct ipt_scan *scan)
{
	uint64_t from = scan->is_at_damage ? ipt_resync_from(scan->offset) : scan->offset;
	uint64_t lead_in = 0, place;

	if (!scan->offset) {
		lead_in = ipt_window_skip_timing(&scan->window, 0, scan->end);
		move_to(scan, lead_in, 2 * AHEAD);
		scan->in_sync = scan->reader.size >= OVF_SIZE &&
				!memcmp(scan->reader.data, "\x02\xf3", OVF_SIZE);
	}
	place = scan->in_sync ? lead_in : ipt_window_next_psb(&scan->window, from, scan->end);
	move_to(scan, place, 2 * AHEAD);
	scan->in_sync = true;
	scan->is_at_damage = false;
	scan->offset = topa_min(scan->offset, place);
	scan->skipped = place - scan->offset;
	scan->is_lead_in = place == lead_in && place < scan->end;
}

static bool is_psb_left(struct ipt_packet_reader reader)
{
	ipt_packet_resync(&reader);
	return reader.offset < reader.size;
}

static enum ipt_scan_result read_packet(struct ipt_scan *scan)
{
	int result;

	if (scan->reader.size - scan->reader.offset < AHEAD &&
	    scan->base + scan->reader.size < scan->end)
		move_to(scan, scan->offset, 2 * AHEAD);
	result = ipt_packet_next(&scan->reader, &scan->packet);
	if (result < 0) {
		scan->in_sync = false;
		scan->is_at_damage = true;
		return result == -ENODATA && !is_psb_left(scan->reader) ? SCAN_CUT_PACKET :
									  SCAN_UNKNOWN_PACKET;
	}
	scan->earlier_tsc = scan->clock.tsc;
	scan->news = ipt_clock_read(&scan->clock, &scan->packet, &scan->reader);
	if (ipt_packet_is_flow(&scan->packet) || scan->packet.type == PACKET_PSBEND)
		scan->flow_tsc = scan->clock.tsc;
	return SCAN_PACKET;
}

enum ipt_scan_result ipt_scan_next(struct ipt_scan *scan)
{
	enum ipt_scan_result result;

	scan->offset = ipt_scan_position(scan);
	if (scan->offset == scan->stream->trace.size) {
		bool is_seam = !scan->has_ended && ipt_stream_ends_in_seam(scan->stream);

		scan->has_ended = true;
		return is_seam ? SCAN_SEAM : SCAN_END;
	}
	if (scan->offset == scan->end) {
		scan->end = ipt_stream_next_seam(scan->stream, scan->offset);
		scan->in_sync = false;
		scan->is_at_damage = false;
		return SCAN_SEAM;
	}
	if (!scan->in_sync) {
		synchronize(scan);
		if (scan->skipped)
			return SCAN_SKIP;
	}
	result = read_packet(scan);
	/* A packet that a seam has cut is part of that loss, and no error of its own. */
	if (result == SCAN_CUT_PACKET &&
	    (scan->end < scan->stream->trace.size || ipt_stream_ends_in_seam(scan->stream))) {
		scan->skipped = scan->end - scan->offset;
		scan->is_lead_in = false;
		move_to(scan, scan->end, 0);
		return SCAN_SKIP;
	}
	return result;
}

/* Returns the offset of a PSB near the end of @data, or 0. */
static size_t find_late_psb(const uint8_t *data, size_t size)
{
	for (size_t reach = 2 * AHEAD;; reach *= 4) {
		size_t from = size - topa_min(reach, size - PSB_SIZE);
		size_t found = from + ipt_find_psb(data + from, size - from);

		if (found + PSB_SIZE + 2 <= size)
			return found;
		if (from == PSB_SIZE)
			return 0;
	}
}

bool ipt_scan_tally(struct ipt_scan *scan, struct ipt_tally *tally)
{
	struct ipt_packet_reader *reader = &scan->reader;
	uint64_t offset = ipt_scan_position(scan);
	bool is_near_damage = offset < scan->failed_whole;
	size_t most = is_near_damage ? SMALL_TALLY : sizeof(scan->buffer), size;

	if (offset < scan->failed_little || !scan->in_sync ||
	    reader->size - reader->offset < PSB_SIZE ||
	    memcmp(reader->data + reader->offset, PSB_BYTES, PSB_SIZE) != 0)
		return false;
	move_to(scan, offset, most);
	most = topa_min(most, reader->size);
	size = find_late_psb(reader->data, most);
	if (!size || !ipt_tally_blocks(tally, reader->data, size)) {
		*(is_near_damage ? &scan->failed_little : &scan->failed_whole) =
			offset + (size ? size : most);
		return false;
	}
	reader->offset = size;
	scan->clock = (struct ipt_clock){ .settings = scan->clock.settings };
	scan->flow_tsc = 0;
	return true;
}
