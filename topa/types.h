/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The code in this folder is freestanding: it calls no kernel or libc function, allocates nothing,
 * takes no lock and touches no register. So it can run in any context, if the caller keeps others
 * away from the structs that it passes.
 *
 * "SDM" is volume 3 of Intel's Software Developer's Manual, chapter "Intel Processor Trace".
 */
#ifndef TOPA_TYPES_H
#define TOPA_TYPES_H

#ifndef __KERNEL__
#include <stdbool.h>
#endif

#include "../uapi/ipt.h"

#define TOPA_BIT(n) (1ULL << (n))

/**
 * topa_min() - Choose the smaller of two numbers
 * @a: one
 * @b: the other
 *
 * Context: Any.
 * Return: The smaller.
 */
static inline __u64 topa_min(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/**
 * topa_max() - Choose the larger of two numbers
 * @a: one
 * @b: the other
 *
 * Context: Any.
 * Return: The larger.
 */
static inline __u64 topa_max(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/**
 * topa_delta() - Work out how far a counter that wraps has gone forward
 * @from: its earlier value
 * @to: its later value
 * @bits: its width, from 1 to 64
 *
 * Context: Any.
 * Return: The distance, if that is less than one whole turn.
 */
static inline __u64 topa_delta(__u64 from, __u64 to, unsigned int bits)
{
	return (to - from) & (~0ULL >> (64 - bits));
}

#endif
