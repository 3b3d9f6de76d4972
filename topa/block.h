/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cutting a ring's trace into the pieces of IPT_IOC_BLOCKS. */
#ifndef TOPA_BLOCK_H
#define TOPA_BLOCK_H

#include "ring.h"

/* Bytes that are contiguous in memory, few enough to stay in the cache. */
struct topa_stretch {
	const __u8 *bytes;
	__u32 size;
	/* Whether the piece ends behind them. */
	bool is_last;
};

/*
 * The bytes that follow those which @piece has so far, in a trace that ends at
 * @end. The caller adds their number to its length.
 */
struct topa_stretch topa_block_next(const struct topa_ring *ring, const struct ipt_block *piece,
				    __u64 end);

#endif
