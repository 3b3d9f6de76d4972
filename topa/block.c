// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "block.h"

#define MAX_SPAN (16 << 10)
/* If two bytes are read at every step of this size, each PSB has one such pair inside it. */
#define STEP (TOPA_PSB_SIZE - 1)
#define STEPS_AT_ONCE 16

/* Tell whether two bytes are 02 82 or 82 02. The first test is one instruction, and rarely passes. */
static bool may_be_in_psb(const __u8 *bytes)
{
	__u16 pair;

	__builtin_memcpy(&pair, bytes, sizeof(pair));
	return __builtin_expect(!(pair & 0x7d7d), 0) && (bytes[0] ^ bytes[1]) == 0x80;
}

/* Return how far to step through @size bytes before a pair may be in a PSB, or too few are left. */
static __u64 skip_other_bytes(const __u8 *bytes, __u64 size)
{
	const __u8 *at = bytes;

	for (__u64 rounds = size / (STEP * STEPS_AT_ONCE); rounds; rounds--) {
#pragma GCC unroll 16
		for (unsigned int n = 0; n < STEPS_AT_ONCE; n++, at += STEP)
			if (may_be_in_psb(at))
				return at - bytes;
	}
	return at - bytes;
}

/* Return the position of the first PSB that begins from @from and before @to, or else @to. */
static __u64 next_psb(const struct topa_ring *ring, __u64 from, __u64 to, __u64 end)
{
	const __u8 *bytes = ring->data + topa_ring_offset(ring, from);
	__u64 limit = topa_min(end, to + TOPA_PSB_SIZE + 2);

	for (__u64 at = from; at < to + STEP && at < end; at += STEP) {
		__u64 run_end, psb;

		if (at < to)
			at += skip_other_bytes(bytes + (at - from), to - at);
		run_end = topa_ring_run_end(ring, at, limit);
		psb = run_end - TOPA_PSB_SIZE;
		if (run_end <= at || run_end < from + TOPA_PSB_SIZE || psb >= to)
			continue;
		if (run_end + 2 <= to ? topa_is_psb(bytes + (psb - from)) :
					topa_ring_is_psb(ring, psb, end))
			return psb;
	}
	return to;
}

struct topa_span topa_block_next(const struct topa_ring *ring, const struct ipt_block *block,
				 __u64 end)
{
	__u64 from = block->position + block->length, offset = topa_ring_offset(ring, from);
	__u64 limit = topa_min(end, block->position + IPT_MAX_BLOCK_LENGTH);
	__u64 contiguous = topa_min(topa_ring_size(&ring->chain) - offset, MAX_SPAN);
	__u64 to = topa_min(limit, from + contiguous);
	__u64 skipped = block->length ? 0 : 1, psb;

	/* No other PSB can begin inside the one that begins the block. */
	if (to - from >= TOPA_PSB_SIZE + 2 && skipped && topa_is_psb(ring->data + offset))
		skipped = TOPA_PSB_SIZE;
	psb = next_psb(ring, from + skipped, to, end);
	return (struct topa_span){ ring->data + offset, psb - from, psb < to || to == limit };
}
