// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Appends the history in the rings of a recording in snapshot mode to the capture.
 *
 * A stream can be several snapshots in a row. One that is taken while tracing goes on continues
 * the one before, unless the ring has wrapped since. What is lost between two gets a gap event and
 * an OVF packet, as the driver's own gaps do:
 *
 *   snapshot | frozen, after a stop range | overwritten, if the ring wraps | next snapshot
 */
#include <stdlib.h>

#include "lib/dev/session.h"
#include "lib/pt/clock.h"
#include "record.h"
#include "topa/types.h"

#define NEVER UINT64_MAX

/* The time of the latest snapshot_copy(). */
static uint64_t copied_tsc;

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
static uint64_t find_stop_time(void)
{
	uint64_t earliest = NEVER, tsc;

	for_each_channel(channel) {
		if (channel->is_drained || stop_reason_of(channel) != IPT_STOP_RANGE)
			continue;
		run_clock(&channel->history.span, NEVER, &tsc);
		earliest = topa_min(earliest, tsc);
	}
	return earliest;
}

static void skip_to(struct iptdev_span *span, uint64_t position)
{
	size_t skipped = position > span->position ? position - span->position : 0;

	skipped = topa_min(skipped, span->size);
	span->data += skipped;
	span->size -= skipped;
	span->position += skipped;
}

/* Takes the session's new events. If some have been overwritten, the older ones are of no use. */
static void take_events(struct channel *channel)
{
	const struct ipt_reader *reader = channel->session->reader;
	struct history *history = &channel->history;
	struct ipt_event event;

	for (uint64_t next = reader->event_tail; iptdev_next_event(channel->session, &event);
	     next = reader->event_tail) {
		if (reader->event_tail != next + 1) {
			history->event_count = 0;
			history->task.type = 0;
			history->is_broken = true;
		}
		*APPEND(history->events, history->event_count) = event;
	}
}

/* Drops the events before @position, and keeps who runs there. */
static void pass_events(struct history *history, uint64_t position)
{
	size_t passed = 0;

	for (; passed < history->event_count && history->events[passed].position < position;
	     passed++)
		if (ipt_event_names_task(&history->events[passed]))
			history->task = history->events[passed];
	history->event_count -= passed;
	if (passed)
		memmove(history->events, history->events + passed,
			history->event_count * sizeof(*history->events));
}

/* After a break, the span must begin at a PSB and in a known task. */
static void find_start(struct history *history)
{
	struct iptdev_span *span = &history->span;
	size_t first = 0;

	pass_events(history, span->position);
	while (first < history->event_count && !ipt_event_names_task(&history->events[first]))
		first++;
	if (!history->task.type)
		skip_to(span,
			first < history->event_count ? history->events[first].position : NEVER);
	else if (first == history->event_count || history->events[first].position > span->position)
		skip_to(span, span->position + ipt_find_psb(span->data, span->size));
	pass_events(history, span->position);
}

/* Takes the trace that has not been saved, and its events. A running ring is copied. */
static void take_history(struct channel *channel, bool is_running)
{
	const struct ipt_status *status = iptdev_status(channel->session);
	struct history *history = &channel->history;
	uint64_t head = load_acquire(&status->head);
	uint64_t from = topa_min(topa_max(history->end, load_acquire(&status->oldest)), head);

	history->span = ipt_session_span(channel->session, from, head);
	if (is_running && from < head) {
		history->copy = copy_of(history->span.data, history->span.size);
		history->span.data = history->copy;
		/* Only what the driver has not given up by the end of the copy was intact. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		skip_to(&history->span, load_acquire(&status->oldest));
	}
	take_events(channel);
	history->is_broken |= history->span.position != history->end;
	history->end = head;
	if (history->is_broken)
		find_start(history);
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
	static const uint8_t ovf[OVF_SIZE] = { 0x02, 0xf3 };

	channel_write_events(channel, &gap, 1);
	channel_write_bytes(channel, ovf, sizeof(ovf));
}

/* Marks that the history before the span is gone, and says who runs at its start. */
static void mend_break(struct channel *channel)
{
	struct history *history = &channel->history;
	struct ipt_event task = history->task;
	uint64_t first_tsc;

	/* A first snapshot is meant to hold only the newest trace, so this is no gap. */
	if (!history->saved_tsc) {
		channel->stream->overwritten = history->span.position;
	} else {
		run_clock(&history->span, 0, &first_tsc);
		write_gap(channel, CAPTURE_GAP_OVERWRITTEN, history->saved_tsc,
			  first_tsc ? first_tsc : ipt_tsc_now());
	}
	history->is_broken = !history->span.size;
	/* An exec before the span only says who runs at its start. */
	task.type = IPT_EVENT_SWITCH;
	task.position = channel->stream->size;
	if (history->span.size && history->task.type)
		channel_write_events(channel, &task, 1);
}

/* A gap's event is of no use without its OVF, which follows the event's position. */
static bool lies_before(const struct ipt_event *event, uint64_t end)
{
	return event->position < end || (event->position == end && event->type == IPT_EVENT_STOP);
}

/* Appends the channel's span to its stream, with the events that lie in it. */
static void write_history(struct channel *channel, uint64_t tsc)
{
	struct history *history = &channel->history;
	const struct iptdev_span *span = &history->span;
	size_t count = 0;

	if (history->is_broken)
		mend_break(channel);
	while (span->size && count < history->event_count &&
	       lies_before(&history->events[count], span->position + span->size))
		count++;
	if (count) {
		struct ipt_event *events = copy_of(history->events, count * sizeof(*events));

		for (size_t n = 0; n < count; n++)
			events[n].position += channel->stream->size - span->position;
		channel_write_events(channel, events, count);
		free(events);
	}
	channel_write_bytes(channel, span->data, span->size);
	pass_events(history, history->end);
	free(history->copy);
	history->copy = NULL;
	history->saved_tsc = tsc;
}

void snapshot_copy(void)
{
	copied_tsc = ipt_tsc_now();
	for_each_channel(channel)
		if (!channel->is_drained && succeeded(iptdev_flush(channel->session)))
			take_history(channel, true);
}

void snapshot_write(void)
{
	succeeded(ipt_capture_flush_lines(&recording.capture));
	for_each_channel(channel)
		if (!channel->is_drained && !recording.failure)
			write_history(channel, copied_tsc);
}

void snapshot_on_signal(void)
{
	ipt_line_begin(&recording.capture, "trigger", ipt_tsc_now());
	ipt_line_end(&recording.capture);
	/* Configuring gives each running CPU a task event, which is the trigger's place. */
	for_each_channel(channel)
		succeeded(iptdev_configure(channel->session, &recording.config));
	snapshot_copy();
	snapshot_write();
}

/* Stops all channels and saves their rings. Returns when a stop range was reached, or NEVER. */
static uint64_t save_channels(void)
{
	uint64_t stopped_tsc = ipt_tsc_now(), range_tsc, unused;

	channels_stop();
	sideband_drain();
	/* One that could not start again still holds the snapshot before. */
	for_each_channel(channel)
		if (!channel->is_drained)
			take_history(channel, false);
	range_tsc = find_stop_time();
	for_each_channel(channel) {
		struct iptdev_span *span = &channel->history.span;

		if (channel->is_drained)
			continue;
		/* The other CPUs have run on. Only MTC packets are fine enough to cut them back. */
		if (range_tsc != NEVER && range_tsc && (recording.config.flags & IPT_TRACE_MTC))
			span->size = run_clock(span, range_tsc, &unused);
		write_history(channel, stopped_tsc);
		channel->history.event_count = 0;
		channel->is_drained = true;
	}
	return range_tsc;
}

/* Whether the target can have run since the channels stopped. */
static bool target_outlived_freeze(void)
{
	for_each_channel(channel)
		if (stop_reason_of(channel) != IPT_STOP_EXIT &&
		    stop_reason_of(channel) != IPT_STOP_PRIVILEGE)
			return true;
	return false;
}

/* The target may have run on any CPU since @from_tsc, so every stream gets the gap. */
static void mark_frozen(uint64_t from_tsc)
{
	uint64_t to_tsc = ipt_tsc_now();

	for_each_channel(channel)
		write_gap(channel, CAPTURE_GAP_FROZEN, from_tsc, to_tsc);
}

void snapshot_save(void)
{
	uint64_t range_tsc = save_channels();

	/* The recording has ended before the stop range was noticed, and lacks what ran after it. */
	if (recording.rearms && range_tsc != NEVER)
		mark_frozen(range_tsc);
}

void snapshot_save_and_rearm(void)
{
	uint64_t stopped_tsc = ipt_tsc_now(), range_tsc = save_channels(), rearmed_tsc;

	if (recording.failure || !target_outlived_freeze())
		return;
	rearmed_tsc = ipt_tsc_now();
	channels_start();
	for_each_channel(channel)
		channel->history.saved_tsc = rearmed_tsc;
	mark_frozen(topa_min(range_tsc, stopped_tsc));
}
