// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs that outgrow a decoder's graph or its memo, so that those are emptied on the way. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code_file.h"
#include "support.h"

#define CODE 0x10000000

/* The body of a loop, how often it runs, and whether its branches go at random or are all taken. */
struct shape {
	uint64_t blocks;
	uint64_t laps;
	bool is_random;
};

/* Each block makes two nodes. The largest graph, that of coverage, has room for a million. */
static const struct shape many_blocks = { 700000, 2, true };
/* Hardly a chunk of random results comes twice, and the largest memo has room for 131,072. */
static const struct shape many_chunks = { 100000, 70, true };
/* These take about 560,000 edges, and the largest memo has groups for 458,000. */
static const struct shape many_edges = { 300000, 4, true };
/* Six laps make one chunk, which comes far more often than its entry can count. */
static const struct shape many_hits = { 5, 6 * (65536UL + 20), false };
/* These chunks fit in the memo, and are enough for coverage to begin cutting at anchors. */
static const struct shape some_chunks = { 5000, 100, true };

/* 1: call body; jnz 1b; syscall. The body is many times "jz 2f; nop; 2:", and a return. */
static const uint8_t head[] = { 0xe8, 4, 0, 0, 0, 0x75, 0xf9, 0x0f, 0x05 };
static const uint8_t block[] = { 0x74, 0x01, 0x90 };
#define LOOP_BRANCH (CODE + 5)

static size_t code_size(const struct shape *shape)
{
	return sizeof(head) + shape->blocks * sizeof(block) + 1;
}

static void write_code(const struct shape *shape)
{
	uint8_t *code = malloc(code_size(shape)), *end = mempcpy(code, head, sizeof(head));

	for (uint64_t n = 0; n < shape->blocks; n++)
		end = mempcpy(end, block, sizeof(block));
	*end = 0xc3;
	CHECK(write_code_file("code", CODE, code, code_size(shape)));
	free(code);
}

/*
 * Each lap ends with a compressed return, whose call came before the cache was emptied.
 * Return: The number of instructions.
 */
static uint64_t run_laps(const struct shape *shape, struct encoder *encoder,
			 void (*take_edge)(uint64_t from, uint64_t to))
{
	uint64_t count = 1;

	encode_start(encoder, CODE);
	for (uint64_t lap = 1; lap <= shape->laps; lap++) {
		for (uint64_t n = 0; n < shape->blocks; n++) {
			uint64_t from = CODE + sizeof(head) + n * sizeof(block);
			bool is_taken = !shape->is_random || one_in(2);

			encode_outcome(encoder, is_taken);
			take_edge(from, from + 2 + is_taken);
			count += 2 - is_taken;
		}
		encode_outcome(encoder, true);
		encode_outcome(encoder, lap < shape->laps);
		take_edge(LOOP_BRANCH, lap < shape->laps ? CODE : LOOP_BRANCH + 2);
		count += 3;
	}
	encode_ip(encoder, TIP_PGD, 0);
	return count;
}

static void ignore_edge(uint64_t from, uint64_t to)
{
}

static void check_flow(const struct shape *shape)
{
	struct encoder encoder = {};
	uint64_t count = run_laps(shape, &encoder, ignore_edge);

	write_code(shape);
	check_count(&encoder, count);
	free(encoder.data);
}

static struct iptdev_coverage *coverage;
static uint8_t map[MAP_SIZE], expected[MAP_SIZE];

static void count_edge(uint64_t from, uint64_t to)
{
	expect_edge(coverage, expected, from, to);
}

static void check_coverage(const struct shape *shape, int repeats)
{
	struct encoder encoder = {};

	write_code(shape);
	CHECK(map_code_file("code", CODE, code_size(shape)));
	DEV_OK(iptdev_coverage_open(&coverage, 0, NULL));
	run_laps(shape, &encoder, count_edge);
	while (repeats--) {
		memset(map, 0, sizeof(map));
		DEV_OK(iptdev_coverage_add(coverage,
					   &(struct iptdev_span){ encoder.data, encoder.size, 0 },
					   map, sizeof(map)));
		CHECK(!memcmp(map, expected, sizeof(map)));
	}
	iptdev_coverage_close(coverage);
	free(encoder.data);
}

TEST(flow_is_exact_when_the_cache_overflows)
{
	check_flow(&many_blocks);
}

TEST(coverage_is_exact_when_the_cache_overflows)
{
	check_coverage(&many_blocks, 1);
}

TEST(flow_is_exact_when_the_memo_overflows)
{
	check_flow(&many_chunks);
}

TEST(coverage_is_exact_when_the_memo_overflows)
{
	check_coverage(&many_chunks, 1);
}

TEST(coverage_is_exact_when_the_groups_of_edges_overflow)
{
	check_coverage(&many_edges, 2);
}

TEST(coverage_is_exact_when_the_hits_of_an_entry_overflow)
{
	check_coverage(&many_hits, 1);
}

TEST(coverage_is_exact_when_chunks_that_end_at_anchors_come_again)
{
	check_coverage(&some_chunks, 3);
}

/* Each edge has a page of this map to itself, as a rule. */
#define SPARSE_SIZE (64 << 20)
static uint8_t *sparse_map;

static void unprotect_edge(uint64_t from, uint64_t to)
{
	size_t index = iptdev_coverage_index(coverage, from, to, SPARSE_SIZE);

	CHECK(!mprotect(sparse_map + index - index % getpagesize(), 1, PROT_READ | PROT_WRITE));
}

/* Threads can share a map only if none stores to a counter that its run has no edge for. */
TEST(coverage_leaves_the_counters_of_earlier_edges_alone)
{
	struct shape shape = { 20, 100, true };
	struct encoder first = {}, second = {};

	write_code(&shape);
	CHECK(map_code_file("code", CODE, code_size(&shape)));
	DEV_OK(iptdev_coverage_open(&coverage, 0, NULL));
	run_laps(&shape, &first, ignore_edge);
	DEV_OK(iptdev_coverage_add(coverage, &(struct iptdev_span){ first.data, first.size, 0 },
				   map, sizeof(map)));

	sparse_map = mmap(NULL, SPARSE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(sparse_map != MAP_FAILED);
	shape.is_random = false;
	run_laps(&shape, &second, unprotect_edge);
	DEV_OK(iptdev_coverage_add(coverage, &(struct iptdev_span){ second.data, second.size, 0 },
				   sparse_map, SPARSE_SIZE));
	CHECK_EQ(sparse_map[iptdev_coverage_index(coverage, LOOP_BRANCH, CODE, SPARSE_SIZE)],
		 shape.laps - 1);
	iptdev_coverage_close(coverage);
	free(first.data);
	free(second.data);
}
