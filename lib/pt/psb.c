// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds PSB packets, which are the places where decoding can start. */
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "packet.h"

#define STRIDE 128

size_t ipt_find_psb_portable(const uint8_t *data, size_t size)
{
	const uint8_t *found = size ? memmem(data, size, PSB_BYTES, PSB_SIZE) : NULL;
	size_t offset;

	if (!found)
		return size;
	/* The packet before it can end in the same two bytes, so take the last 16 of the run. */
	offset = found - data;
	while (offset + PSB_SIZE + 2 <= size && !memcmp(data + offset + PSB_SIZE, PSB_BYTES, 2))
		offset += 2;
	return offset;
}

#ifdef __x86_64__

/*
 * However the data is cut into words of 8 bytes, a PSB covers one whole word, which then holds
 * either 02 82 or 82 02 four times. Gives the offset of the first such word from @at on, or the
 * offset after the last whole stride if there is none.
 */
static __attribute__((target("avx2"))) size_t next_candidate(const uint8_t *data, size_t at,
							     size_t size)
{
	const __m256i even = _mm256_set1_epi16((short)0x8202), odd = _mm256_set1_epi16(0x0282);

	for (; at + STRIDE <= size; at += STRIDE) {
		unsigned int hits = 0;

#pragma GCC unroll 4
		for (size_t n = 0; n < STRIDE / 32; n++) {
			__m256i words = _mm256_loadu_si256((const __m256i *)(data + at) + n);
			__m256i equal = _mm256_or_si256(_mm256_cmpeq_epi64(words, even),
							_mm256_cmpeq_epi64(words, odd));

			hits |= _mm256_movemask_pd(_mm256_castsi256_pd(equal)) << 4 * n;
		}
		if (hits)
			return at + 8 * __builtin_ctz(hits);
	}
	return at;
}

size_t ipt_find_psb(const uint8_t *data, size_t size)
{
	size_t at = 0;

	if (!__builtin_cpu_supports("avx2"))
		return ipt_find_psb_portable(data, size);
	for (;; at += 8) {
		at = next_candidate(data, at, size);
		if (at + STRIDE > size)
			break;
		/* Find the end of the run of 02 82. If it has 16 bytes, the last 16 are a PSB. */
		for (size_t end = at + 8 - (data[at] != 0x02);; end += 2) {
			if (end + 2 <= size && !memcmp(data + end, PSB_BYTES, 2))
				continue;
			if (end >= PSB_SIZE && !memcmp(data + end - PSB_SIZE, PSB_BYTES, PSB_SIZE))
				return end - PSB_SIZE;
			break;
		}
	}
	at -= at < 8 ? at : 8;
	return at + ipt_find_psb_portable(data + at, size - at);
}

#else

size_t ipt_find_psb(const uint8_t *data, size_t size)
{
	return ipt_find_psb_portable(data, size);
}

#endif
