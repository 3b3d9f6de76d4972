// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the place in a stream of each task event that has only a time. */
#include <iptflow.h>

#include "lib/base/array.h"
#include "scan.h"

/*
 * Adds the events that are due at the scan's packet, from number *@next on. If there are any and
 * @overflow has a type, it goes before them: the OVF hides trace of their tasks too.
 */
static int add_due_events(struct ipt_scan *scan, size_t *next, struct ipt_event *overflow)
{
	struct ipt_stream *stream = scan->stream;
	int error = 0;

	for (; !error && *next < stream->timed_count; ++*next) {
		struct ipt_timed_event *timed = &stream->timed[*next];

		if (timed->earliest > scan->clock.tsc)
			break;
		timed->event.position = timed->earliest ? scan->offset : 0;
		if (*next && timed->event.position < timed[-1].event.position)
			timed->event.position = timed[-1].event.position;
		if (overflow->type && timed->event.position > overflow->position) {
			error = ipt_file_append(&stream->events, overflow, sizeof(*overflow));
			overflow->type = 0;
		}
		if (!error)
			error = ipt_file_append(&stream->events, &timed->event,
						sizeof(timed->event));
	}
	return error;
}

/* OVFs with no packet of execution between them are one gap. */
static void note_overflow(const struct ipt_scan *scan, struct ipt_event *overflow)
{
	if (!overflow->type)
		*overflow = (struct ipt_event){ .type = IPT_EVENT_GAP,
						.cause = IPTFLOW_GAP_OVERFLOW,
						.cpu = scan->stream->cpu,
						.position = scan->offset,
						.tsc = scan->flow_tsc };
	overflow->end_tsc = ipt_clock_peek(&scan->clock, &scan->reader);
}

/*
 * An event goes before the first packet of execution whose time is no earlier than its own. It
 * never goes inside a PSB+, which only restates the state, or between a FUP and its TIP.
 */
static int place_stream_events(struct ipt_scan *scan)
{
	struct ipt_stream *stream = scan->stream;
	int error = ipt_file_create(&stream->events, stream->name);
	struct ipt_event overflow = {};
	enum ipt_scan_result result;
	bool after_fup = false;
	size_t next = 0;

	while (!error && next < stream->timed_count && (result = ipt_scan_next(scan))) {
		enum ipt_packet_type type = scan->packet.type;

		if (result == SCAN_PACKET && type == PACKET_OVF)
			note_overflow(scan, &overflow);
		if (result != SCAN_PACKET || !ipt_packet_is_flow(&scan->packet) ||
		    scan->clock.in_psb)
			continue;
		if (!after_fup || (type != PACKET_TIP && type != PACKET_TIP_PGD))
			error = add_due_events(scan, &next, &overflow);
		after_fup = type == PACKET_FUP;
		overflow.type = 0;
	}
	if (!error && overflow.type)
		error = ipt_file_append(&stream->events, &overflow, sizeof(overflow));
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
		if (error)
			ipt_file_close(&stream->events);
	}
	free(scan);
	return error;
}
