// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A program with more blocks than a decoder may keep, so that its cache is emptied in mid-run. */
#include <stdlib.h>

#include "code_file.h"
#include "support.h"

#define CODE 0x10000000
/* Each makes two nodes. The largest graph, that of coverage, has room for 1.2 million. */
#define BLOCKS 700000
#define LAPS 2

/* 1: call body; jnz 1b; syscall. The body is BLOCKS times "jz 2f; nop; 2:", and a return. */
static const uint8_t head[] = { 0xe8, 4, 0, 0, 0, 0x75, 0xf9, 0x0f, 0x05 };
static const uint8_t block[] = { 0x74, 0x01, 0x90 };
#define CODE_SIZE (sizeof(head) + BLOCKS * sizeof(block) + 1)
#define LOOP_BRANCH (CODE + 5)

static void write_code(void)
{
	uint8_t *code = malloc(CODE_SIZE), *end = mempcpy(code, head, sizeof(head));

	for (int n = 0; n < BLOCKS; n++)
		end = mempcpy(end, block, sizeof(block));
	*end = 0xc3;
	CHECK(write_code_file("code", CODE, code, CODE_SIZE));
	free(code);
}

/*
 * Each lap ends with a compressed return, whose call came before the cache was emptied.
 * Return: The number of instructions.
 */
static uint64_t run_laps(struct encoder *encoder, void (*take_edge)(uint64_t from, uint64_t to))
{
	uint64_t count = 1;

	encode_start(encoder, CODE);
	for (int lap = 1; lap <= LAPS; lap++) {
		for (uint64_t n = 0; n < BLOCKS; n++) {
			uint64_t from = CODE + sizeof(head) + n * sizeof(block);
			bool is_taken = one_in(2);

			encode_outcome(encoder, is_taken);
			take_edge(from, from + 2 + is_taken);
			count += 2 - is_taken;
		}
		encode_outcome(encoder, true);
		encode_outcome(encoder, lap < LAPS);
		take_edge(LOOP_BRANCH, lap < LAPS ? CODE : LOOP_BRANCH + 2);
		count += 3;
	}
	encode_ip(encoder, TIP_PGD, 0);
	return count;
}

static void ignore_edge(uint64_t from, uint64_t to)
{
}

TEST(flow_is_exact_when_the_cache_overflows)
{
	struct encoder encoder = {};
	uint64_t count = run_laps(&encoder, ignore_edge);
	struct iptflow *flow;

	write_code();
	write_trace(encoder.data, encoder.size);
	free(encoder.data);
	FLOW_OK(iptflow_open(&flow, "trace", NULL));
	FLOW_OK(iptflow_add_elf(flow, "code", IPTFLOW_ANY_BASE));
	CHECK_EQ(count_instructions(flow, IPTFLOW_TRANSFERS), count);
	CHECK_EQ(count_instructions(flow, IPTFLOW_COUNTS), count);
	iptflow_close(flow);
}

static struct iptdev_coverage *coverage;
static uint8_t map[MAP_SIZE], expected[MAP_SIZE];

static void expect_edge(uint64_t from, uint64_t to)
{
	uint8_t *counter = &expected[iptdev_coverage_index(coverage, from, to, MAP_SIZE)];

	*counter += *counter < UINT8_MAX;
}

TEST(coverage_is_exact_when_the_cache_overflows)
{
	struct encoder encoder = {};

	write_code();
	CHECK(map_code_file("code", CODE, CODE_SIZE));
	DEV_OK(iptdev_coverage_open(&coverage, 0, NULL));
	run_laps(&encoder, expect_edge);
	DEV_OK(iptdev_coverage_add(coverage, &(struct iptdev_span){ encoder.data, encoder.size, 0 },
				   map, sizeof(map)));
	CHECK(!memcmp(map, expected, sizeof(map)));
	iptdev_coverage_close(coverage);
	free(encoder.data);
}
