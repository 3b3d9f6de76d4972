// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Drives each CPU's session, and copies its trace and events from the rings to the capture. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/pt/packet.h"
#include "record.h"

#define EVENT_BATCH 256
/* The event ring gets one record for this many bytes of the trace ring, within these bounds. */
#define BYTES_PER_EVENT 256
#define FEWEST_EVENTS 256
#define MOST_EVENTS 65536

bool succeeded(int result)
{
	if (result < 0 && !recording.failure)
		recording.failure = must(strdup(iptdev_error()));
	return result >= 0;
}

static void choose_ring_sizes(struct ipt_config *config)
{
	uint64_t limit = recording.caps.memory_limit;

	if (!config->ring_size) {
		config->ring_size = IPT_DEFAULT_RING_SIZE;
		if (config->region_size > config->ring_size / 8)
			config->ring_size = 8 * config->region_size;
		/* On many CPUs, leave half of the user's limit to other sessions. */
		while (limit && !config->region_size && config->ring_size > 64 << 10 &&
		       config->ring_size * recording.cpu_count > limit / 2)
			config->ring_size /= 2;
	}
	config->event_count = FEWEST_EVENTS;
	while (config->event_count < MOST_EVENTS &&
	       config->event_count < config->ring_size / BYTES_PER_EVENT)
		config->event_count *= 2;
}

void channels_open(void)
{
	choose_ring_sizes(&recording.config);
	recording.channels = must(calloc(recording.cpu_count, sizeof(*recording.channels)));
	for (size_t n = 0; n < recording.cpu_count; n++) {
		int error = iptdev_open(&recording.channels[n].session, recording.cpus[n],
					&recording.config);

		if (error == -EINVAL)
			die_usage("%s", iptdev_error());
		check(error);
		if (recording.takes_over)
			iptdev_allow_takeover(recording.channels[n].session);
	}
}

void channels_follow(pid_t pid, unsigned int flags)
{
	for_each_channel(channel)
		if (iptdev_follow(channel->session, pid, flags))
			die("cannot trace process %d: %s", pid, iptdev_error());
}

void channels_start(void)
{
	recording.has_started = true;
	for_each_channel(channel) {
		int error = iptdev_start(channel->session);

		/* It is no failure if the target has just exited: there is nothing to trace. */
		channel->is_drained = error;
		if (error != -ESRCH)
			succeeded(error);
	}
}

void channels_stop(void)
{
	for_each_channel(channel) {
		succeeded(iptdev_stop(channel->session));
		recording.has_reached_stop |= iptdev_status(channel->session)->stop_reason ==
					      IPT_STOP_RANGE;
	}
}

static void count_gap(const struct channel *channel, unsigned int cause, uint64_t offset)
{
	if (cause < GAP_CAUSES && !recording.gaps[cause].count++) {
		recording.gaps[cause].cpu = channel->stream->cpu;
		recording.gaps[cause].offset = offset;
	}
}

/* Counts the OVF packets in @data that no gap event explains. Those are the CPU's own. */
static void count_overflows(struct channel *channel, const void *data, size_t size)
{
	struct ipt_packet_reader reader = { .data = data, .size = size };
	size_t passed = 0;

	while (ipt_packet_skip_to_ovf(&reader)) {
		uint64_t offset = channel->size + reader.offset - OVF_SIZE;
		bool is_marked = false;

		while (passed < channel->marked_count && channel->marked[passed] <= offset)
			is_marked = channel->marked[passed++] == offset;
		if (!is_marked)
			count_gap(channel, GAP_IN_CPU, offset);
	}
	channel->size += size;
	channel->marked_count -= passed;
	if (passed)
		memmove(channel->marked, channel->marked + passed,
			channel->marked_count * sizeof(*channel->marked));
}

void channel_write_bytes(struct channel *channel, const uint8_t *data, size_t size)
{
	if (recording.failure)
		return;
	count_overflows(channel, data, size);
	succeeded(ipt_capture_append_bytes(&recording.capture, channel->stream, data, size));
}

static void write_span(struct channel *channel, const struct iptdev_span *span)
{
	if (recording.failure || !span->size)
		return;
	count_overflows(channel, span->data, span->size);
	if (recording.slow_function)
		sieve_add_trace(channel, span);
	else
		succeeded(ipt_capture_append_span(&recording.capture, channel->stream,
						  channel->session, span));
}

void channel_write_events(struct channel *channel, const struct ipt_event *events, size_t count)
{
	for (const struct ipt_event *event = events; event < events + count; event++) {
		if (event->type == IPT_EVENT_GAP) {
			count_gap(channel, event->cause, event->position);
			*APPEND(channel->marked, channel->marked_count) = event->position;
		}
	}
	if (recording.slow_function)
		sieve_add_events(channel, events, count);
	else if (count && !recording.failure)
		succeeded(ipt_capture_write_events(&recording.capture, channel->stream, events,
						   count));
}

/* Outside snapshot mode nothing is skipped, so an event's position is its offset in the file. */
static void drain_events(struct channel *channel)
{
	struct ipt_event events[EVENT_BATCH];
	size_t count;

	do {
		for (count = 0;
		     count < EVENT_BATCH && iptdev_next_event(channel->session, &events[count]);)
			count++;
		channel_write_events(channel, events, count);
	} while (count == EVENT_BATCH);
}

/* Records and events go first, so that no trace on disk ever lacks them. */
void channels_drain(void)
{
	for_each_channel(channel)
		channel->is_drained |= !iptdev_read(channel->session, &channel->unread, 0);
	sideband_drain();
	for_each_channel(channel) {
		drain_events(channel);
		write_span(channel, &channel->unread);
		succeeded(iptdev_consume(channel->session, channel->unread.size));
	}
}
