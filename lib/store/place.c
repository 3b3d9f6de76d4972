// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the place in a stream of each task event that has only a time. */
#include <iptflow.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "scan.h"

/* How far one stream's events have been placed. */
struct placing {
	struct ipt_scan *scan;
	size_t next;
	bool has_kernel;
	/* Where the next switch goes if tracing stays on up to its time. It is 0 after a loss. */
	uint64_t fallback;
	/* The time of the latest packet of execution, and how many with it could follow a switch. */
	uint64_t tsc;
	size_t choices;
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

/* A TSC packet that was written during a switch separates the two threads' trace. */
static void note_exact_time(const struct ipt_scan *scan)
{
	struct ipt_timed_event *timed = scan->stream->timed;
	size_t count = scan->stream->timed_count;
	size_t next = IPT_COUNT_BEFORE(count, n, timed[n].event.tsc < scan->clock.tsc);

	if (next < count && timed[next].earliest <= scan->clock.tsc)
		timed[next].is_doubtful = false;
}

/* Counts the packets so far that can have been written after @timed's task began to run. */
static size_t count_choices(const struct placing *placing, const struct ipt_timed_event *timed)
{
	uint64_t period = ipt_clock_mtc_ticks(&placing->scan->clock.settings);

	return period && placing->tsc + period <= timed->earliest ? 0 : placing->choices;
}

/*
 * Gives the position of a switch that is due. In a trace of user mode, it is certain if no other
 * TIP.PGE has a time that fits. No packet shows where the traced kernel changes stacks.
 */
static uint64_t locate_switch(const struct placing *placing, struct ipt_timed_event *timed,
			      bool resumes)
{
	/* The packet with which the trace resumes has not been counted yet. */
	size_t choices = count_choices(placing, timed) + resumes;

	if (placing->has_kernel && !resumes)
		timed->is_doubtful = !placing->next ||
				     timed->event.task.tid != timed[-1].event.task.tid;
	else if (choices <= 1)
		timed->is_doubtful = false;
	return placing->fallback;
}

/*
 * Adds the events that are due at the scan's packet, which leads to @arrival, and with which the
 * trace @resumes or only goes on. An overflow goes before them, since it hides trace of their tasks
 * too.
 */
static int add_due_events(struct placing *placing, uint64_t arrival, bool resumes)
{
	struct ipt_event *overflow = &placing->overflow;
	struct ipt_scan *scan = placing->scan;
	struct ipt_stream *stream = scan->stream;
	int error = 0;

	for (; !error && placing->next < stream->timed_count; placing->next++) {
		struct ipt_timed_event *timed = &stream->timed[placing->next];
		bool enters = arrival && arrival == timed->entry;
		bool is_switch = timed->event.type == IPT_EVENT_SWITCH;
		uint64_t due = is_switch && !resumes ? timed->event.tsc : timed->earliest;
		uint64_t position;

		if (due > scan->clock.tsc && !enters)
			break;
		if (timed->entry) {
			placing->exec = timed;
			placing->awaits_entry = !enters;
		}
		if (enters)
			arrival = 0;
		if (timed->earliest == IPT_TIMELESS)
			timed->event.tsc = scan->clock.tsc;
		position = is_switch ? locate_switch(placing, timed, resumes) : scan->offset;
		timed->event.position = timed->earliest ? position : 0;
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

/*
 * The kernel traces a task that it switches out until it stops the trace. So a switch waits for
 * tracing to come on again, up to the time by which the next task is known to run. If it stays on
 * for that long, the switch goes back: to the latest TIP.PGE in a trace of user mode, since threads
 * change only in the kernel, and otherwise to where the task before was switched out.
 */
static int take_flow(struct placing *placing, uint64_t arrival)
{
	const struct ipt_scan *scan = placing->scan;
	bool resumes = scan->packet.type == PACKET_TIP_PGE || !placing->fallback;
	int error;

	if (resumes ||
	    (placing->has_kernel && placing->tsc < scan->stream->timed[placing->next].earliest))
		placing->fallback = scan->offset;
	error = add_due_events(placing, arrival, resumes);
	if (placing->tsc != scan->clock.tsc)
		placing->choices = 0;
	placing->tsc = scan->clock.tsc;
	placing->choices += resumes || placing->has_kernel;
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
 * An event goes before the first packet of execution whose time is no earlier than its own, or
 * where take_flow() says for a switch. It never goes inside a PSB+, which only restates the state,
 * or between a FUP and its TIP.
 *
 * Without MTCs, the clock stands still from one PSB to the next, and an exec does not move it. So
 * an exec is also due where the new program's entry point is reached.
 */
static int place_stream_events(struct ipt_scan *scan, bool has_kernel)
{
	struct ipt_stream *stream = scan->stream;
	int error = ipt_file_create(&stream->events, stream->name);
	struct placing placing = { .scan = scan, .has_kernel = has_kernel };
	enum ipt_scan_result result;
	bool after_fup = false;

	while (!error && placing.next < stream->timed_count && (result = ipt_scan_next(scan))) {
		enum ipt_packet_type type = scan->packet.type;
		uint64_t arrival;

		if (result == SCAN_PACKET && type == PACKET_OVF)
			note_overflow(scan, &placing.overflow);
		if (result == SCAN_PACKET && type == PACKET_TSC)
			note_exact_time(scan);
		if (result != SCAN_PACKET || type == PACKET_OVF)
			placing.fallback = 0;
		if (result != SCAN_PACKET || !ipt_packet_is_flow(&scan->packet) ||
		    scan->clock.in_psb)
			continue;
		arrival = find_arrival(&placing);
		if (!after_fup || (type != PACKET_TIP && type != PACKET_TIP_PGD))
			error = take_flow(&placing, arrival);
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
		struct ipt_timed_event *timed = &stream->timed[placing.next];

		timed->is_doubtful &= count_choices(&placing, timed) > 0;
		timed->event.position = stream->trace.size;
		error = ipt_file_append(&stream->events, &timed->event, sizeof(timed->event));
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
		error = place_stream_events(scan, capture->flags & IPT_TRACE_KERNEL);
		if (error)
			ipt_file_close(&stream->events);
	}
	free(scan);
	return error;
}
