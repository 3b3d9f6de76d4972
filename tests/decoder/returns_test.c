// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The same bytes of trace in the same place, whose last compressed return has different callers. */
#include <stdlib.h>
#include <sys/mman.h>

#include "code_file.h"
#include "support.h"

#define CODE 0x10000000
#define LAPS 200
/* This is more returns than an entry of the memo can hold. */
#define DEEPEST 10

/* Two callers of the function after them. They differ in their number of instructions. */
static const uint8_t callers[] = {
	0xe8, 10, 0, 0, 0, 0xff, 0xe0, /* call; jmp *%rax */
	0xe8, 3,  0, 0, 0, 0x90, 0xff, 0xe0, /* call; nop; jmp *%rax */
};
static const uint64_t caller_starts[] = { CODE, CODE + 7 };
static const uint64_t caller_jumps[] = { CODE + 5, CODE + 13 };
/* A function that calls the one after it, and returns. */
static const uint8_t outer[] = { 0xe8, 1, 0, 0, 0, 0xc3 };
/* Two times "jmp *%rax", and a return. The second jump is a chunk that opens no call. */
static const uint8_t innermost[] = { 0xff, 0xe0, 0xff, 0xe0, 0xc3 };

/* Writes code with @depth functions, and returns the address of the innermost. */
static uint64_t write_code(unsigned int depth)
{
	uint8_t code[sizeof(callers) + DEEPEST * sizeof(outer)];
	uint8_t *end = mempcpy(code, callers, sizeof(callers));

	while (--depth)
		end = mempcpy(end, outer, sizeof(outer));
	memcpy(end, innermost, sizeof(innermost));
	CHECK(write_code_file("code", CODE, code, end - code + sizeof(innermost)));
	return CODE + (end - code);
}

static struct iptdev_coverage *coverage;
static uint8_t map[MAP_SIZE], expected[MAP_SIZE];

static void jump(struct encoder *encoder, uint64_t from, uint64_t to)
{
	expect_edge(coverage, expected, from, to);
	encode_indirect(encoder, to);
}

/* Runs one of the callers in each lap, and returns the number of instructions. */
static uint64_t run_laps(struct encoder *encoder, unsigned int depth, uint64_t inner)
{
	uint64_t count = 0;
	bool caller = 0;

	encode_start(encoder, CODE);
	for (int lap = 0; lap < LAPS; lap++) {
		bool next = one_in(2);

		jump(encoder, inner, inner + 2);
		jump(encoder, inner + 2, inner + 4);
		for (unsigned int n = 0; n < depth; n++)
			encode_outcome(encoder, true);
		jump(encoder, caller_jumps[caller], caller_starts[next]);
		count += 2 * depth + 3 + caller;
		caller = next;
	}
	/* An interrupt ends the run before the next call. */
	encode_ip(encoder, FUP, caller_starts[caller]);
	encode_ip(encoder, TIP_PGD, 0);
	return count;
}

static void check_depth(unsigned int depth)
{
	uint64_t inner = write_code(depth), size = inner - CODE + sizeof(innermost), count;
	void *mapping = map_code_file("code", CODE, size);
	struct encoder encoder = {};

	CHECK(mapping);
	DEV_OK(iptdev_coverage_open(&coverage, 0, NULL));
	munmap(mapping, size);
	memset(map, 0, sizeof(map));
	memset(expected, 0, sizeof(expected));
	count = run_laps(&encoder, depth, inner);
	DEV_OK(iptdev_coverage_add(coverage, &(struct iptdev_span){ encoder.data, encoder.size, 0 },
				   map, sizeof(map)));
	CHECK(!memcmp(map, expected, sizeof(map)));
	iptdev_coverage_close(coverage);

	check_count(&encoder, count);
	free(encoder.data);
}

TEST(each_of_many_returns_in_a_row_goes_to_its_own_caller)
{
	for (unsigned int depth = 1; depth <= DEEPEST; depth++)
		check_depth(depth);
}
