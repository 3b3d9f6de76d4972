// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes the history that frozen rings hold. */
#include <stdlib.h>

#include "lib/pt/clock.h"
#include "record.h"

/* Reads @span until its time passes @limit. Returns how far that is. */
static size_t run_clock(const struct iptdev_span *span, uint64_t limit, uint64_t *tsc)
{
	struct ipt_packet_reader reader = { .data = span->data, .size = span->size };
	struct ipt_clock clock = { .settings = ipt_clock_settings_of(&recording.caps,
								     &recording.config) };
	struct ipt_packet packet;
	bool in_psb = false, in_event = false;
	size_t whole = 0;

	while (clock.tsc <= limit) {
		/* Neither a PSB+ nor a FUP with its TIP can be cut in two. */
		if (!in_psb && !in_event)
			whole = reader.offset;
		if (ipt_packet_next(&reader, &packet) <= 0) {
			whole = span->size;
			break;
		}
		ipt_clock_step(&clock, &packet);
		if (packet.type == PACKET_PSB || packet.type == PACKET_PSBEND ||
		    packet.type == PACKET_OVF)
			in_psb = packet.type == PACKET_PSB;
		if (packet.type != PACKET_MTC && packet.type != PACKET_CYC &&
		    packet.type != PACKET_PAD)
			in_event = packet.type == PACKET_FUP;
	}
	*tsc = clock.tsc;
	return whole;
}

/* When the first stop range was reached, to within an MTC period; or never. */
static uint64_t trigger_time(const struct iptdev_span *spans)
{
	uint64_t earliest = UINT64_MAX, tsc;

	if (!(recording.config.flags & IPT_TRACE_MTC))
		return UINT64_MAX;
	for (size_t n = 0; n < recording.cpu_count; n++) {
		if (iptdev_status(recording.channels[n].session)->stop_reason != IPT_STOP_RANGE)
			continue;
		run_clock(&spans[n], UINT64_MAX, &tsc);
		if (tsc && tsc < earliest)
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

/* The history before @span is gone. The stream says so, as the driver would. */
static void mark_overwritten(struct channel *channel, const struct iptdev_span *span)
{
	struct ipt_event gap = {
		.type = IPT_EVENT_GAP,
		.cause = CAPTURE_GAP_OVERWRITTEN,
		.cpu = channel->stream->cpu,
		.position = channel->stream->size,
		.tsc = channel->frozen_tsc,
	};

	if (!channel->stream->size) {
		channel->stream->overwritten = span->position;
		return;
	}
	run_clock(span, 0, (uint64_t *)&gap.end_tsc);
	channel_write_events(channel, &gap, 1);
	channel_write_ovf(channel);
}

static void save_channel(struct channel *channel, struct iptdev_span *span)
{
	struct ipt_event *events = NULL, event, runner = {};
	size_t count = 0;

	while (iptdev_next_event(channel->session, &event)) {
		/* Trace older than the oldest task event cannot be attributed. */
		if (ipt_event_names_task(&event) && !runner.type)
			skip_to(span, event.position);
		if (ipt_event_names_task(&event) && event.position <= span->position) {
			runner = event;
			count = 0;
		} else if (event.position > span->position &&
			   event.position <= span->position + span->size) {
			*APPEND(events, count) = event;
		}
	}
	if (span->size && span->position != channel->position)
		mark_overwritten(channel, span);
	if (span->size) {
		if (runner.position < span->position)
			runner.type = IPT_EVENT_SWITCH;
		runner.position = channel->stream->size;
		for (size_t n = 0; n < count; n++)
			events[n].position += channel->stream->size - span->position;
		channel_write_events(channel, &runner, 1);
		channel_write_events(channel, events, count);
		channel_write(channel, span);
		channel->position = span->position + span->size;
		channel->frozen_tsc = __builtin_ia32_rdtsc();
	}
	free(events);
}

void snapshot_save(void)
{
	struct iptdev_span *spans = must(calloc(recording.cpu_count, sizeof(*spans)));
	uint64_t trigger, unused;

	channels_stop();
	for (size_t n = 0; n < recording.cpu_count; n++) {
		struct channel *channel = &recording.channels[n];

		if (succeeded(iptdev_snapshot(channel->session, &spans[n])))
			skip_to(&spans[n], iptdev_status(channel->session)->run_start);
	}
	trigger = trigger_time(spans);
	for (size_t n = 0; n < recording.cpu_count; n++) {
		if (trigger != UINT64_MAX)
			spans[n].size = run_clock(&spans[n], trigger, &unused);
		save_channel(&recording.channels[n], &spans[n]);
		recording.channels[n].is_drained = true;
	}
	free(spans);
}
