// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the place in a stream of each task event that has only a time. */
#include <iptflow.h>

#include "lib/base/array.h"
#include "scan.h"

/* How far one stream's events have been placed. */
struct placing {
	struct ipt_scan *scan;
	size_t next;
	/* If it has a type, the OVF since the latest packet of execution. */
	struct ipt_event overflow;
	/* The latest exec that has been placed, and whether its entry point has yet to run. */
	const struct ipt_timed_event *exec;
	bool awaits_entry;
};

/*
 * Gives the address to which the scan's packet leads, or 0. The way back to an entry point after a
 * fault does not count, since the next program of that process can have the same one.
 */
static uint64_t find_arrival(struct placing *placing)
{
	const struct ipt_packet *packet = &placing->scan->packet;
	const struct ipt_timed_event *next = &placing->scan->stream->timed[placing->next];
	bool is_entry = placing->exec && packet->payload == placing->exec->entry;

	if (packet->type == PACKET_FUP && is_entry)
		placing->awaits_entry = true;
	if (packet->type != PACKET_TIP && packet->type != PACKET_TIP_PGE)
		return 0;
	if (is_entry && placing->awaits_entry &&
	    next->event.task.pid == placing->exec->event.task.pid) {
		placing->awaits_entry = false;
		return 0;
	}
	return packet->payload;
}

/*
 * Adds the events that are due at the scan's packet, which leads to @arrival. An overflow goes
 * before them, since it hides trace of their tasks too.
 */
static int add_due_events(struct placing *placing, uint64_t arrival)
{
	struct ipt_event *overflow = &placing->overflow;
	struct ipt_scan *scan = placing->scan;
	struct ipt_stream *stream = scan->stream;
	int error = 0;

	for (; !error && placing->next < stream->timed_count; placing->next++) {
		struct ipt_timed_event *timed = &stream->timed[placing->next];
		bool enters = arrival && arrival == timed->entry;

		if (timed->earliest > scan->clock.tsc && !enters)
			break;
		if (timed->entry) {
			placing->exec = timed;
			placing->awaits_entry = !enters;
		}
		if (enters)
			arrival = 0;
		if (timed->earliest == IPT_TIMELESS)
			timed->event.tsc = scan->clock.tsc;
		timed->event.position = timed->earliest ? scan->offset : 0;
		if (placing->next && timed->event.position < timed[-1].event.position)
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
 *
 * Without MTCs, the clock stands still from one PSB to the next, and an exec does not move it. So
 * an exec is also due where the new program's entry point is reached.
 */
static int place_stream_events(struct ipt_scan *scan)
{
	struct ipt_stream *stream = scan->stream;
	int error = ipt_file_create(&stream->events, stream->name);
	struct placing placing = { .scan = scan };
	enum ipt_scan_result result;
	bool after_fup = false;

	while (!error && placing.next < stream->timed_count && (result = ipt_scan_next(scan))) {
		enum ipt_packet_type type = scan->packet.type;
		uint64_t arrival;

		if (result == SCAN_PACKET && type == PACKET_OVF)
			note_overflow(scan, &placing.overflow);
		if (result != SCAN_PACKET || !ipt_packet_is_flow(&scan->packet) ||
		    scan->clock.in_psb)
			continue;
		arrival = find_arrival(&placing);
		if (!after_fup || (type != PACKET_TIP && type != PACKET_TIP_PGD))
			error = add_due_events(&placing, arrival);
		after_fup = type == PACKET_FUP;
		placing.overflow.type = 0;
	}
	/* With an exec left out, all trace after it would get the code of the program before. */
	if (!error && placing.next < stream->timed_count && ipt_stream_is_timeless(stream)) {
		ipt_file_close(&stream->events);
		return ipt_file_create(&stream->events, stream->name);
	}
	if (!error && placing.overflow.type)
		error = ipt_file_append(&stream->events, &placing.overflow,
					sizeof(placing.overflow));
	/* No trace follows these, but the thread of an exec can go on in another stream. */
	for (; !error && placing.next < stream->timed_count; placing.next++) {
		struct ipt_event *event = &stream->timed[placing.next].event;

		event->position = stream->trace.size;
		error = ipt_file_append(&stream->events, event, sizeof(*event));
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
		if (error)
			ipt_file_close(&stream->events);
	}
	free(scan);
	return error;
}
