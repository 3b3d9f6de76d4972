/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts a ring's trace at its PSBs, into the blocks that IPT_IOC_BLOCKS reports. */
#ifndef TOPA_BLOCK_H
#define TOPA_BLOCK_H

#include "ring.h"

/**
 * struct topa_span - Bytes of one block that are contiguous in memory
 * @bytes: the first of them
 * @size: how many there are. It is small enough for them to stay in the cache.
 * @is_last: the block ends after them
 */
struct topa_span {
	const __u8 *bytes;
	__u32 size;
	bool is_last;
};

/**
 * topa_block_next() - Find the next bytes of a block
 * @ring: holds the trace
 * @block: its position, and its length so far. The caller adds the span's size to that.
 * @end: the position at which the trace ends
 *
 * Context: Any. TraceEn may be set.
 * Return: The bytes that follow those which @block has.
 */
struct topa_span topa_block_next(const struct topa_ring *ring, const struct ipt_block *block,
				 __u64 end);

#endif
