// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "../../topa/block.h"
#include "../compat.h"
#include "blocks.h"

#define BLOCKS_PER_COPY 16

/* Advance @block to the next PSB block, and compute its CRC. */
static int sum_next(const struct ipt_session *session, struct ipt_block *block, u64 end)
{
	const struct topa_ring *ring = &session->writer.ring;
	struct topa_span span;
	/* The block before has ended at a PSB, unless it had the greatest length. */
	bool follows_block = block->length && block->length < IPT_MAX_BLOCK_LENGTH;

	block->position += block->length;
	block->length = 0;
	if (follows_block || topa_ring_is_psb(ring, block->position, end))
		block->crc32c = 0;
	do {
		if (fatal_signal_pending(current))
			return -EINTR;
		span = topa_block_next(ring, block, end);
		block->crc32c = ipt_crc32c(block->crc32c, span.bytes, span.size);
		block->length += span.size;
		if (!ipt_reader_is_intact(&session->writer, block->position))
			return -ESTALE;
		if (!span.is_last)
			cond_resched();
	} while (!span.is_last);
	return 0;
}

/* Fill in up to @room blocks after @block, and return their number or a negative errno. */
static int sum_some(const struct ipt_session *session, struct ipt_block *block, u64 end,
		    struct ipt_block *blocks, u32 room)
{
	u32 count = 0;

	while (count < room && block->position + block->length < end) {
		int error = sum_next(session, block, end);

		if (error)
			return error;
		blocks[count++] = *block;
	}
	return count;
}

int ipt_blocks_sum(struct ipt_session *session, struct ipt_blocks *request)
{
	struct ipt_block block = { .position = request->start, .crc32c = request->seed };
	struct ipt_block __user *array = u64_to_user_ptr(request->blocks);
	u32 filled = 0;

	if (request->flags || request->start > request->end)
		return -EINVAL;
	if (!ipt_session_is_configured(session))
		return -ENXIO;
	if (request->end > ipt_reader_head(&session->writer) ||
	    request->start < READ_ONCE(session->config.first_position))
		return -ERANGE;
	if (!ipt_reader_is_intact(&session->writer, request->start))
		return -ESTALE;
	while (filled < request->count && block.position + block.length < request->end) {
		struct ipt_block blocks[BLOCKS_PER_COPY];
		int count = sum_some(session, &block, request->end, blocks,
				     min_t(u32, request->count - filled, BLOCKS_PER_COPY));

		if (count < 0)
			return count;
		if (copy_to_user(&array[filled], blocks, count * sizeof(*blocks)))
			return -EFAULT;
		filled += count;
		cond_resched();
	}
	request->count = filled;
	return 0;
}
