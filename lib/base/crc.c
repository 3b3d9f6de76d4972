// SPDX-License-Identifier: GPL-2.0 OR MIT
/* CRC32C, with the CPU's instruction where it has one. */
#include <nmmintrin.h>
#include <pthread.h>
#include <string.h>

#include "crc.h"

#define POLYNOMIAL 0x82f63b78
/* The instruction takes three cycles and can start in each, so three lanes run at once. */
#define LANE 128UL

static pthread_once_t tables_once = PTHREAD_ONCE_INIT;
static uint32_t after_byte[256];
/* What each byte of the register becomes behind a lane of zeros. */
static uint32_t after_lane[4][256];

static uint32_t add_byte(uint32_t state, uint8_t byte)
{
	return state >> 8 ^ after_byte[(state ^ byte) & 0xff];
}

static void fill_tables(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		after_byte[byte] = byte;
		for (int bit = 0; bit < 8; bit++)
			after_byte[byte] = after_byte[byte] >> 1 ^
					   (after_byte[byte] & 1) * POLYNOMIAL;
	}
	for (uint32_t n = 0; n < 4 * 256; n++) {
		uint32_t state = n % 256 << n / 256 * 8;

		for (size_t zeros = 0; zeros < LANE; zeros++)
			state = add_byte(state, 0);
		after_lane[n / 256][n % 256] = state;
	}
}

uint32_t ipt_crc32c_portable(uint32_t crc, const void *data, size_t size)
{
	uint32_t state = ~crc;

	pthread_once(&tables_once, fill_tables);
	for (size_t n = 0; n < size; n++)
		state = add_byte(state, ((const uint8_t *)data)[n]);
	return ~state;
}

static uint32_t skip_lane(uint32_t state)
{
	return after_lane[0][state & 0xff] ^ after_lane[1][state >> 8 & 0xff] ^
	       after_lane[2][state >> 16 & 0xff] ^ after_lane[3][state >> 24];
}

static uint64_t word_at(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static __attribute__((target("sse4.2"))) uint32_t with_instruction(uint32_t crc, const uint8_t *at,
								   size_t size)
{
	uint64_t state = ~crc;

	for (; size >= 3 * LANE; at += 3 * LANE, size -= 3 * LANE) {
		uint64_t second = 0, third = 0;

		for (size_t n = 0; n < LANE; n += 8) {
			state = _mm_crc32_u64(state, word_at(at + n));
			second = _mm_crc32_u64(second, word_at(at + LANE + n));
			third = _mm_crc32_u64(third, word_at(at + 2 * LANE + n));
		}
		state = skip_lane(skip_lane(state) ^ second) ^ third;
	}
	for (; size >= 8; at += 8, size -= 8)
		state = _mm_crc32_u64(state, word_at(at));
	for (; size; size--)
		state = _mm_crc32_u8(state, *at++);
	return ~state;
}

uint32_t iptdev_crc32c(uint32_t crc, const void *data, size_t size)
{
	if (!__builtin_cpu_supports("sse4.2"))
		return ipt_crc32c_portable(crc, data, size);
	pthread_once(&tables_once, fill_tables);
	return with_instruction(crc, data, size);
}
