// SPDX-License-Identifier: GPL-2.0 OR MIT
/* CRC32C, with the instruction of SSE 4.2 where the CPU has it, and by table elsewhere. */
#include <pthread.h>
#include <string.h>
#ifdef __x86_64__
#include <nmmintrin.h>
#endif

#include "crc.h"
#include "word.h"

/* Castagnoli's polynomial, with its bits reversed. */
#define POLYNOMIAL 0x82f63b78
/*
 * The instruction takes three cycles, but a new one can start in every cycle. So three
 * neighbouring lanes of this many bytes are summed at once, and their CRCs are then combined.
 */
#define LANE 128UL

/* The tables are filled once and never change. */
static pthread_once_t tables_once = PTHREAD_ONCE_INIT;
static uint32_t byte_table[256];
/* What each of the state's four bytes turns into when a lane of zeros is added. */
static uint32_t lane_table[4][256];

static uint32_t add_byte(uint32_t state, uint8_t byte)
{
	return state >> 8 ^ byte_table[(state ^ byte) & 0xff];
}

static void fill_tables(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		byte_table[byte] = byte;
		for (int bit = 0; bit < 8; bit++)
			byte_table[byte] = byte_table[byte] >> 1 ^
					   (byte_table[byte] & 1) * POLYNOMIAL;
	}
	for (uint32_t n = 0; n < 4 * 256; n++) {
		uint32_t state = n % 256 << n / 256 * 8;

		for (size_t zeros = 0; zeros < LANE; zeros++)
			state = add_byte(state, 0);
		lane_table[n / 256][n % 256] = state;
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

#ifdef __x86_64__

static uint32_t add_lane_of_zeros(uint32_t state)
{
	return lane_table[0][state & 0xff] ^ lane_table[1][state >> 8 & 0xff] ^
	       lane_table[2][state >> 16 & 0xff] ^ lane_table[3][state >> 24];
}

static __attribute__((target("sse4.2"))) uint32_t crc32c_sse42(uint32_t crc, const uint8_t *at,
							       size_t size)
{
	uint64_t state = ~crc;

	for (; size >= 3 * LANE; at += 3 * LANE, size -= 3 * LANE) {
		uint64_t second = 0, third = 0;

		for (size_t n = 0; n < LANE; n += 8) {
			state = _mm_crc32_u64(state, load_word(at + n));
			second = _mm_crc32_u64(second, load_word(at + LANE + n));
			third = _mm_crc32_u64(third, load_word(at + 2 * LANE + n));
		}
		state = add_lane_of_zeros(add_lane_of_zeros(state) ^ second) ^ third;
	}
	for (; size >= 8; at += 8, size -= 8)
		state = _mm_crc32_u64(state, load_word(at));
	for (; size; size--)
		state = _mm_crc32_u8(state, *at++);
	return ~state;
}

uint32_t iptdev_crc32c(uint32_t crc, const void *data, size_t size)
{
	if (!__builtin_cpu_supports("sse4.2"))
		return ipt_crc32c_portable(crc, data, size);
	pthread_once(&tables_once, fill_tables);
	return crc32c_sse42(crc, data, size);
}

#else

uint32_t iptdev_crc32c(uint32_t crc, const void *data, size_t size)
{
	return ipt_crc32c_portable(crc, data, size);
}

#endif
