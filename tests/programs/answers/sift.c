// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: sift CAPTURE FOLDER FUNCTION LIMIT_US ROUND_US SEED
 *
 * Plays a capture of one CPU through the rounds of ipt record --slower-than. It deals the threads'
 * turns out to four CPUs at random, as if they had migrated. FOLDER describes those four streams.
 */
#include <err.h>
#include <fcntl.h>

#include "cli/record/round.h"
#include "lib/base/array.h"

#define CPUS 4

static struct ipt_stream_writer writers[CPUS];
static struct held_stream held[CPUS];
static struct arrival arrivals[CPUS];

static int create(const char *folder, int cpu, const char *suffix)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/cpu%d.%s", folder, cpu, suffix);
	return open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

static void add_turn(struct arrival *arrival, struct ipt_stream *stream, size_t number)
{
	struct ipt_event event = ipt_stream_event(stream, number);
	uint64_t end = number + 1 < ipt_stream_event_count(stream) ?
			       ipt_stream_event(stream, number + 1).position :
			       stream->trace.size;
	size_t size = end - event.position;
	char *bytes;

	if (!size)
		return;
	bytes = realloc(arrival->bytes, arrival->size + size);
	if (!bytes || ipt_file_read(&stream->trace, event.position, bytes + arrival->size, size) ||
	    !IPT_APPEND(arrival->events, arrival->event_count))
		errx(1, "cannot copy a turn");
	event.position = arrival->size;
	arrival->events[arrival->event_count - 1] = event;
	arrival->bytes = bytes;
	arrival->size += size;
}

static void run_round(struct rounds *rounds, uint64_t horizon)
{
	rounds->horizon = horizon;
	if (round_run(rounds))
		errx(1, "%s", iptdev_error());
	for (int cpu = 0; cpu < CPUS; cpu++) {
		arrivals[cpu].size = 0;
		arrivals[cpu].event_count = 0;
	}
}

int main(int argc, char **argv)
{
	struct ipt_capture_writer writer = { .streams = writers, .stream_count = CPUS };
	struct rounds rounds = { .capture = &writer, .held = held, .arrivals = arrivals };
	uint64_t ticks_per_ms, round_ticks, due = 0;
	struct ipt_capture capture;
	unsigned int seed;
	int cpu = 0;

	if (argc != 7 || ipt_capture_open(&capture, argv[1]))
		errx(2, "bad arguments");
	writer.folder = argv[2];
	ticks_per_ms = capture.timebase.tsc_khz;
	rounds.judge.name = argv[3];
	rounds.judge.limit = strtoul(argv[4], NULL, 10) * ticks_per_ms / 1000;
	round_ticks = strtoul(argv[5], NULL, 10) * ticks_per_ms / 1000;
	seed = strtoul(argv[6], NULL, 10);
	for (int n = 0; n < CPUS; n++) {
		writers[n] = (struct ipt_stream_writer){ .cpu = n,
							 .trace_fd = create(argv[2], n, "pt"),
							 .events_fd = create(argv[2], n, "events"),
							 .index_fd = create(argv[2], n, "blocks") };
		held[n] = (struct held_stream){ .is_unbroken = true, .latest_tid = -1 };
	}
	for (size_t n = 0; n < ipt_stream_event_count(capture.streams); n++) {
		struct ipt_event event = ipt_stream_event(capture.streams, n);

		if (due && event.tsc > due)
			run_round(&rounds, event.tsc - ticks_per_ms / 10);
		if (event.tsc > due)
			due = event.tsc + round_ticks;
		if (rand_r(&seed) % 32 == 0)
			cpu = rand_r(&seed) % CPUS;
		add_turn(&arrivals[cpu], capture.streams, n);
	}
	run_round(&rounds, UINT64_MAX);
	printf("%lu slow, %lu losses\n", rounds.judge.slow, rounds.judge.losses);
	return 0;
}
