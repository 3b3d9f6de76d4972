/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The code in this folder is freestanding: it calls no kernel or libc function,
 * allocates nothing and touches no register.
 */
#ifndef TOPA_TYPES_H
#define TOPA_TYPES_H

#ifndef __KERNEL__
#include <stdbool.h>
#endif

#include "../uapi/ipt.h"

#define TOPA_BIT(n) (1ULL << (n))

static inline __u64 topa_min(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static inline __u64 topa_max(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* How far a counter of @bits bits, 1 to 64, went forward from @from to @to. */
static inline __u64 topa_delta(__u64 from, __u64 to, unsigned int bits)
{
	return (to - from) & (~0ULL >> (64 - bits));
}

#endif
