// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "block.h"

#define MAX_SPAN (16 << 10)
#define WORD 8

/* Tell whether a word could lie inside a PSB, at an even or an odd distance from its start. */
static bool may_be_in_psb(const __u8 *bytes)
{
	__u64 word;

	__builtin_memcpy(&word, bytes, WORD);
	return word == 0x8202820282028202 || word == 0x0282028202820282;
}

/*
 * Return the position of the first PSB that begins from @from and before @to, or else @to. The
 * search goes by aligned words: each PSB has a whole one in its first 15 bytes, and the ring ends
 * between two.
 */
static __u64 next_psb(const struct topa_ring *ring, __u64 from, __u64 to, __u64 end)
{
	__u64 word = (from + WORD - 1) & ~(__u64)(WORD - 1);
	__u64 offset = topa_ring_offset(ring, word), size = topa_ring_size(&ring->chain);

	for (; word < to + WORD - 1 && word + WORD <= end; word += WORD, offset += WORD) {
		if (offset == size)
			offset = 0;
		if (!may_be_in_psb(ring->data + offset))
			continue;
		for (__u64 at = word - topa_min(word - from, WORD - 1); at <= word && at < to; at++)
			if (topa_ring_is_psb(ring, at, end))
				return at;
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
	__u64 psb = next_psb(ring, block->length ? from : from + 1, to, end);

	return (struct topa_span){ ring->data + offset, psb - from, psb < to || to == limit };
}
