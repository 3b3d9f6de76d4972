/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads bytes eight at a time. */
#ifndef IPT_BASE_WORD_H
#define IPT_BASE_WORD_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

/**
 * load_word() - Read eight bytes
 * @at: the first, which need not be aligned
 *
 * Return: The bytes, the first lowest.
 */
static inline uint64_t load_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

#endif
