// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Freezes the rings of a recording in snapshot mode, and appends their history to the capture.
 *
 * With --rearm a stream is several snapshots in a row. What is lost between two of them gets
 * a gap event and an OVF packet, as the driver's own gaps do:
 *
 *   snapshot | frozen while it is saved | overwritten, if the ring wraps | next snapshot
 */
#include <stdlib.h>

#include "lib/pt/clock.h"
#include "record.h"

#define NEVER UINT64_MAX

/*
 * Reads @span until its time passes @limit, and leaves the time that it has reached in @tsc.
 * Returns the number of bytes before that point, after which the trace can be cut.
 */
static size_t run_clock(const struct iptdev_span *span, uint64_t limit, uint64_t *tsc)
{
	struct ipt_packet_reader reader = { .data = span->data, .size = span->size };
	struct ipt_clock clock = { .settings = ipt_clock_settings_of(&recording.caps,
								     &recording.config) };
	struct ipt_packet packet;
	bool in_psb = false, after_fup = false;
	size_t cut = 0;

	while (clock.tsc <= limit) {
		/* Neither a PSB+ nor a FUP with its TIP can be cut in two. */
		if (!in_psb && !after_fup)
			cut = reader.offset;
		if (ipt_packet_next(&reader, &packet) <= 0) {
			cut = span->size;
			break;
		}
		ipt_clock_step(&clock, &packet);
		if (packet.type == PACKET_PSB || packet.type == PACKET_PSBEND ||
		    packet.type == PACKET_OVF)
			in_psb = packet.type == PACKET_PSB;
		if (packet.type != PACKET_MTC && packet.type != PACKET_CYC &&
		    packet.type != PACKET_PAD)
			after_fup = packet.type == PACKET_FUP;
	}
	*tsc = clock.tsc;
	return cut;
}

static uint32_t stop_reason_of(const struct channel *channel)
{
	return iptdev_status(channel->session)->stop_reason;
}

/*
 * Returns the last time in the trace of the first CPU to reach a stop range; 0 if that trace
 * has no time; or NEVER. The driver's stop event is too late: the CPU halts without an interrupt.
 */
static uint64_t find_trigger_time(const struct iptdev_span *spans)
{
	uint64_t earliest = NEVER, tsc;

	for (size_t n = 0; n < recording.cpu_count; n++) {
		const struct channel *channel = &recording.channels[n];

		if (channel->is_drained || stop_reason_of(channel) != IPT_STOP_RANGE)
			continue;
		run_clock(&spans[n], NEVER, &tsc);
		if (tsc < earliest)
			earliest = tsc;
	}
	return earliest;
}

static void skip_to(struct iptdev_span *span, uint64_t position)
{
	size_t skipped = position > span->position ? position - span->position : 0;

	if (skipped > span->size)
		skipped = span->size;
	span->data += skipped;
	span->size -= skipped;
	span->position += skipped;
}

/* Gives all trace since the channel's latest start; or if the ring has wrapped, from a PSB on. */
static void take_history(struct channel *channel, struct iptdev_span *span)
{
	const struct ipt_status *status = iptdev_status(channel->session);

	if (status->oldest > status->run_start)
		succeeded(iptdev_snapshot(channel->session, span));
	else if (succeeded(iptdev_read(channel->session, span, 0)))
		skip_to(span, status->run_start);
}

static void write_gap(struct channel *channel, uint16_t cause, uint64_t from_tsc, uint64_t to_tsc)
{
	struct ipt_event gap = {
		.type = IPT_EVENT_GAP,
		.cause = cause,
		.cpu = channel->stream->cpu,
		.position = channel->stream->size,
		.tsc = from_tsc,
		.end_tsc = to_tsc,
	};

	channel_write_events(channel, &gap, 1);
	channel_write_ovf(channel);
}

/* The history from the channel's latest start up to @span is gone. */
static void mark_overwritten(struct channel *channel, const struct iptdev_span *span)
{
	uint64_t first_tsc;

	/* A first snapshot is meant to hold only the newest trace, so this is no gap. */
	if (!channel->rearmed_tsc) {
		channel->stream->overwritten = span->size ? span->position : 0;
		return;
	}
	run_clock(span, 0, &first_tsc);
	write_gap(channel, CAPTURE_GAP_OVERWRITTEN, channel->rearmed_tsc,
		  first_tsc ? first_tsc : ipt_tsc_now());
}

/* A gap's event is of no use without its OVF, which follows the event's position. */
static bool lies_in(const struct ipt_event *event, const struct iptdev_span *span)
{
	uint64_t end = span->position + span->size;

	return event->position > span->position &&
	       (event->type == IPT_EVENT_GAP ? event->position < end : event->position <= end);
}

/* Appends @span to the channel's stream, with the events that lie in it. */
static void save_channel(struct channel *channel, struct iptdev_span *span)
{
	struct ipt_event *events = NULL, event, first_task = {};
	size_t count = 0;

	while (iptdev_next_event(channel->session, &event)) {
		/* Trace older than the oldest task event cannot be attributed. */
		if (ipt_event_names_task(&event) && !first_task.type)
			skip_to(span, event.position);
		if (ipt_event_names_task(&event) && event.position <= span->position) {
			first_task = event;
			count = 0;
		} else if (lies_in(&event, span)) {
			*APPEND(events, count) = event;
		}
	}
	if (span->position != iptdev_status(channel->session)->run_start)
		mark_overwritten(channel, span);
	if (span->size) {
		/* An exec before the span only says who runs at its start. */
		if (first_task.position < span->position)
			first_task.type = IPT_EVENT_SWITCH;
		first_task.position = channel->stream->size;
		for (size_t n = 0; n < count; n++)
			events[n].position += channel->stream->size - span->position;
		channel_write_events(channel, &first_task, 1);
		channel_write_events(channel, events, count);
		channel_write(channel, span);
	}
	free(events);
}

/* Stops all channels and saves their rings. Returns when a stop range was reached, or NEVER. */
static uint64_t save_channels(void)
{
	struct iptdev_span *spans = must(calloc(recording.cpu_count, sizeof(*spans)));
	uint64_t trigger, unused;

	channels_stop();
	for (size_t n = 0; n < recording.cpu_count; n++) {
		struct channel *channel = &recording.channels[n];

		/* One that could not start again still holds the snapshot before. */
		if (!channel->is_drained)
			take_history(channel, &spans[n]);
	}
	trigger = find_trigger_time(spans);
	for (size_t n = 0; n < recording.cpu_count; n++) {
		struct channel *channel = &recording.channels[n];

		if (channel->is_drained)
			continue;
		/* The other CPUs have run on. Only MTC packets are fine enough to cut them back. */
		if (trigger != NEVER && trigger && (recording.config.flags & IPT_TRACE_MTC))
			spans[n].size = run_clock(&spans[n], trigger, &unused);
		save_channel(channel, &spans[n]);
		channel->is_drained = true;
	}
	free(spans);
	return trigger;
}

/* Whether the target can have run since the channels stopped. */
static bool target_outlived_freeze(void)
{
	for (size_t n = 0; n < recording.cpu_count; n++) {
		uint32_t reason = stop_reason_of(&recording.channels[n]);

		if (reason != IPT_STOP_EXIT && reason != IPT_STOP_PRIVILEGE)
			return true;
	}
	return false;
}

/* The target may have run on any CPU since @from_tsc, so every stream gets the gap. */
static void mark_frozen(uint64_t from_tsc)
{
	uint64_t to_tsc = ipt_tsc_now();

	for (size_t n = 0; n < recording.cpu_count; n++)
		write_gap(&recording.channels[n], CAPTURE_GAP_FROZEN, from_tsc, to_tsc);
}

void snapshot_save(void)
{
	uint64_t trigger = save_channels();

	/* The recording has ended before the trigger was noticed, and lacks what ran after it. */
	if (recording.rearms && trigger != NEVER)
		mark_frozen(trigger);
}

void snapshot_save_and_rearm(void)
{
	uint64_t stopped_tsc = ipt_tsc_now(), trigger = save_channels(), rearmed_tsc;

	if (recording.failure || !target_outlived_freeze())
		return;
	rearmed_tsc = ipt_tsc_now();
	channels_start();
	for (size_t n = 0; n < recording.cpu_count; n++)
		recording.channels[n].rearmed_tsc = rearmed_tsc;
	mark_frozen(trigger < stopped_tsc ? trigger : stopped_tsc);
}
