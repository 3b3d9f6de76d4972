// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A coverage-guided fuzzer. It changes one byte at a time and keeps each input
 * whose trace shows a new edge, so a 32-bit value takes a few thousand runs.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <iptdev.h>

#define INPUT_SIZE 4
#define CORPUS_SIZE 64
#define MAP_WORDS 2048

struct input {
	uint8_t bytes[INPUT_SIZE];
};

/* The linker marks the ends of the target's section, which is all that is traced. */
extern const char target_start[] __asm__("__start_fuzzed"), target_end[] __asm__("__stop_fuzzed");

/* Returns whether @data reaches the planted bug. Being volatile, each byte gets a branch. */
static __attribute__((noinline, section("fuzzed"))) bool target(const volatile uint8_t *data)
{
	return data[0] == 'P' && data[1] == 'T' && data[2] == '!' && data[3] == '?';
}

static struct iptdev *session;
static struct iptdev_coverage *coverage;
static unsigned int runs;

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", iptdev_error());
}

/* Runs the target, and returns whether it took an edge that no run has taken. */
static bool is_new(const struct input *input)
{
	static uint64_t seen[MAP_WORDS];
	uint64_t map[MAP_WORDS] = {}, fresh = 0;
	const uint8_t *bytes = input->bytes;
	struct iptdev_span run;
	bool found;

	found = target(bytes);
	check(iptdev_run_next(session, &run));
	runs++;
	if (found) {
		printf("found %02x%02x%02x%02x after %u runs\n", bytes[0], bytes[1], bytes[2],
		       bytes[3], runs);
		exit(EXIT_SUCCESS);
	}
	check(iptdev_coverage_add(coverage, &run, (uint8_t *)map, sizeof(map)));
	for (size_t n = 0; n < MAP_WORDS; n++) {
		fresh |= map[n] & ~seen[n];
		seen[n] |= map[n];
	}
	return fresh;
}

int main(void)
{
	const struct ipt_config config = {
		.size = sizeof(config),
		.flags = IPT_TRACE_USER,
		.ring_size = 64 << 10,
		.range_count = 1,
		.ranges[0].type = IPT_RANGE_FILTER,
		.ranges[0].first = (uintptr_t)target_start,
		.ranges[0].last = (uintptr_t)target_end - 1,
	};
	struct input corpus[CORPUS_SIZE] = {};
	size_t count = 1;

	check(iptdev_open(&session, IPTDEV_THREAD, &config));
	check(iptdev_coverage_open(&coverage, 0, &config));
	check(iptdev_run_begin(session));
	is_new(&corpus[0]);
	for (size_t next = 0; next < count; next++) {
		for (unsigned int change = 0; change < 256 * INPUT_SIZE; change++) {
			struct input input = corpus[next];

			input.bytes[change / 256] = change % 256;
			if (is_new(&input) && count < CORPUS_SIZE)
				corpus[count++] = input;
		}
	}
	errx(EXIT_FAILURE, "found nothing in %u runs", runs);
}
