// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the place in a stream of each task event that has only a time. */
#include "lib/base/array.h"
#include "scan.h"

/*
 * An event goes before the first packet of execution whose time is no earlier than its own. It
 * never goes inside a PSB+, which only restates the state, or between a FUP and its TIP.
 */
static int place_stream_events(struct ipt_scan *scan)
{
	struct ipt_stream *stream = scan->stream;
	int error = ipt_file_create(&stream->events, stream->name);
	enum ipt_scan_result result;
	bool after_fup = false;
	size_t next = 0;

	while (!error && next < stream->timed_count && (result = ipt_scan_next(scan))) {
		bool follows_fup = after_fup;

		if (result != SCAN_PACKET || !ipt_packet_is_flow(&scan->packet) ||
		    scan->clock.in_psb)
			continue;
		after_fup = scan->packet.type == PACKET_FUP;
		if (follows_fup &&
		    (scan->packet.type == PACKET_TIP || scan->packet.type == PACKET_TIP_PGD))
			continue;
		for (; !error && next < stream->timed_count &&
		       stream->timed[next].earliest <= scan->clock.tsc;
		     next++) {
			struct ipt_event *event = &stream->timed[next].event;

			event->position = stream->timed[next].earliest ? scan->offset : 0;
			if (next && event->position < stream->timed[next - 1].event.position)
				event->position = stream->timed[next - 1].event.position;
			error = ipt_file_append(&stream->events, event, sizeof(*event));
		}
	}
	return error;
}

int ipt_capture_place_events(struct ipt_capture *capture)
{
	struct ipt_scan *scan = malloc(sizeof(*scan));
	int error = scan ? 0 : ipt_fail_memory();

	for (size_t n = 0; n < capture->stream_count && !error; n++) {
		struct ipt_stream *stream = &capture->streams[n];

		if (!stream->timed_count || stream->events.name)
			continue;
		ipt_scan_begin(scan, capture, stream, 0);
		error = place_stream_events(scan);
	}
	free(scan);
	return error;
}
