/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The planted bug that the fuzzers are to find. */
#ifndef IPT_TESTS_LOCK_H
#define IPT_TESTS_LOCK_H

#include <stddef.h>
#include <stdint.h>

/**
 * try_key() - Abort if an input begins with "unlocked", comparing one byte at a time
 * @data: the input
 * @size: its length
 */
void try_key(const uint8_t *data, size_t size);

/**
 * dawdle() - Call a function through a pointer, for three bytes of trace or more each time
 * @rounds: how often
 */
void dawdle(unsigned long rounds);

#endif
