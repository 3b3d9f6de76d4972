// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where IPT_IOC_BLOCKS cuts, on bytes that no workload can be made to produce. */
#include "topa/block.h"
#include "../check.h"

#define REGIONS 5
#define RING (REGIONS << 12)

static uint8_t data[RING];
static const struct topa_ring ring = { .chain = { NULL, REGIONS, 12 }, .data = data };

/* @copy, if any, is what the piece must consist of. */
static uint32_t piece_length(uint64_t position, uint64_t end, const uint8_t *copy)
{
	struct ipt_block piece = { .position = position };
	struct topa_span span;

	do {
		span = topa_block_next(&ring, &piece, end);
		CHECK(!copy || !memcmp(span.bytes, copy + piece.length, span.size));
		piece.length += span.size;
	} while (!span.is_last);
	return piece.length;
}

static void put_pairs(uint8_t *bytes, size_t count)
{
	for (size_t n = 0; n < 2 * count; n++)
		bytes[n] = n % 2 ? 0x82 : 0x02;
}

/* Counts whole runs from the front, as the ABI words it. */
static size_t first_cut(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		size_t run = 0;

		while (at + run + 2 <= size && bytes[at + run] == 2 && bytes[at + run + 1] == 0x82)
			run += 2;
		at += run ? run : 1;
		if (run >= 16 && at > 16)
			return at - 16;
	}
	return size;
}

TEST(pieces_end_at_the_last_16_bytes_of_each_run)
{
	static uint8_t copy[RING + 64];

	for (unsigned int round = 0; round < scaled(3000, 100000); round++) {
		size_t size = 1 + random_below(round % 16 ? 200 : RING - 64);
		uint64_t start = (random_below(2) << 32) * RING + RING - random_below(size + 1);

		memset(copy, 0x55, size + 64);
		for (uint64_t runs = random_below(8); runs; runs--)
			put_pairs(copy + random_below(size), 6 + random_below(8));
		/* What lies behind the end must not count. */
		for (size_t n = 0; n < size + 64; n++)
			data[(start + n) % RING] = copy[n];
		for (size_t at = 0; at < size; at += first_cut(copy + at, size - at)) {
			context("round %u, offset %zu of %zu", round, at, size);
			CHECK_EQ(piece_length(start + at, start + size, copy + at),
				 first_cut(copy + at, size - at));
		}
	}
}

TEST(psb_is_found_at_every_distance_around_16_kib_and_the_wrap)
{
	for (size_t psb = (16 << 10) - 24; psb < (16 << 10) + 24; psb++) {
		put_pairs(data + psb, 8);
		CHECK_EQ(piece_length(0, RING, NULL), psb);
		memset(data + psb, 0, 16);
	}
	for (size_t psb = RING - 24; psb < RING + 24; psb++) {
		memset(data, 0, RING);
		for (size_t n = 0; n < 16; n++)
			data[(psb + n) % RING] = n % 2 ? 0x82 : 0x02;
		CHECK_EQ(piece_length(RING - 100, psb + 16, NULL), psb - (RING - 100));
	}
}

TEST(piece_without_a_psb_ends_after_1_gib)
{
	CHECK_EQ(piece_length(3, 5ULL << 30, NULL), 1 << 30);
}
