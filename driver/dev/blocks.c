// SPDX-License-Identifier: GPL-2.0
/* Checksums of published trace. Like any reader of a snapshot, this takes no lock. */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "../../topa/block.h"
#include "../compat.h"
#include "file.h"

/* Makes @piece the one behind it. */
static int sum_next(const struct ipt_session *session, struct ipt_block *piece, u64 end)
{
	const struct topa_ring *ring = &session->writer.ring;
	struct topa_stretch stretch;

	piece->position += piece->length;
	piece->length = 0;
	if (topa_ring_is_psb(ring, piece->position, end))
		piece->crc32c = 0;
	do {
		if (fatal_signal_pending(current))
			return -EINTR;
		stretch = topa_block_next(ring, piece, end);
		piece->crc32c = ipt_crc32c(piece->crc32c, stretch.bytes, stretch.size);
		piece->length += stretch.size;
		if (!ipt_session_is_intact(session, piece->position))
			return -ESTALE;
		cond_resched();
	} while (!stretch.is_last);
	return 0;
}

int ipt_blocks_sum(struct ipt_session *session, struct ipt_blocks *request)
{
	struct ipt_block piece = { .position = request->start, .crc32c = request->seed };
	struct ipt_block __user *array = u64_to_user_ptr(request->blocks);
	u32 filled = 0;

	if (request->flags || request->start > request->end)
		return -EINVAL;
	if (!ipt_session_is_configured(session))
		return -ENXIO;
	if (request->end > ipt_session_head(session) ||
	    request->start < READ_ONCE(session->config.first_position))
		return -ERANGE;
	if (!ipt_session_is_intact(session, request->start))
		return -ESTALE;
	while (filled < request->count && piece.position + piece.length < request->end) {
		int error = sum_next(session, &piece, request->end);

		if (error)
			return error;
		if (copy_to_user(&array[filled++], &piece, sizeof(piece)))
			return -EFAULT;
	}
	request->count = filled;
	return 0;
}
