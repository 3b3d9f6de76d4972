// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: weave BLOCKS PAIRS SIZE
 *
 * Writes cpu0.pt and cpu0.blocks as if loop.S had never left its loop.
 * Each block has SIZE bytes, lasts 100,000 ticks and holds 2 * PAIRS rounds of 7
 * instructions.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER                                                                                \
	"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x19.......\x99\x01" \
	"\x7d\x05\x10\x40\0\0\0\x02\x23"
#define HEADER_SIZE (sizeof(HEADER) - 1)
#define TSC_AT 16
/* Two returns and a jump back, twice. */
#define TWO_ROUNDS 0xfe

static __attribute__((target("sse4.2"))) uint32_t sum(const uint8_t *data, size_t size)
{
	uint64_t crc = UINT32_MAX, word;

	for (size_t at = 0; at < size; at += 8) {
		memcpy(&word, data + at, 8);
		crc = __builtin_ia32_crc32di(crc, word);
	}
	return ~crc;
}

int main(int argc, char **argv)
{
	static uint8_t block[1 << 16];
	uint64_t count, pairs, size;
	FILE *trace, *index;

	if (argc != 4)
		return 2;
	count = strtoull(argv[1], NULL, 0);
	pairs = strtoull(argv[2], NULL, 0);
	size = strtoull(argv[3], NULL, 0);
	if (size > sizeof(block) || size % 8 || HEADER_SIZE + pairs > size)
		return 2;
	trace = fopen("cpu0.pt", "we");
	index = fopen("cpu0.blocks", "we");
	if (!trace || !index)
		exit(1);
	memcpy(block, HEADER, HEADER_SIZE);
	memset(block + HEADER_SIZE, TWO_ROUNDS, pairs);
	for (uint64_t n = 0; n < count; n++) {
		uint64_t tsc = 1000000000 + 100000 * n, entry[2] = { n * size, size };

		memcpy(block + TSC_AT + 1, &tsc, 7);
		/* The rest is that packet again, since libipt is slow at PADs. */
		for (size_t at = HEADER_SIZE + pairs; at + 8 <= size; at += 8)
			memcpy(block + at, block + TSC_AT, 8);
		entry[1] |= (uint64_t)sum(block, size) << 32;
		fwrite(block, size, 1, trace);
		fwrite(entry, sizeof(entry), 1, index);
	}
	return fclose(trace) | fclose(index) ? 1 : 0;
}
