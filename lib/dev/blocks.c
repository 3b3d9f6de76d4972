// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gets the driver's checksums of the ring, and compares a reader's copy with them. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "lib/base/error.h"
#include "session.h"
#include "topa/types.h"

#define BLOCKS_PER_CALL 256

int iptdev_blocks(struct iptdev *session, uint64_t start, uint64_t end, uint32_t seed,
		  struct ipt_block *blocks, size_t room)
{
	struct ipt_blocks request = {
		.size = sizeof(request),
		.start = start,
		.end = end,
		.blocks = (uintptr_t)blocks,
		.count = topa_min(room, INT_MAX),
		.seed = seed,
	};

	if (!ioctl(session->fd, IPT_IOC_BLOCKS, &request))
		return (int)request.count;
	if (errno == ESTALE)
		return ipt_fail(-ESTALE, "the ring no longer holds the trace at position %" PRIu64,
				start);
	if (errno == ERANGE)
		return ipt_fail(-ERANGE, "the trace does not reach position %" PRIu64, end);
	return ipt_fail_errno("reading checksums");
}

int iptdev_verify_blocks(const struct ipt_block *blocks, size_t count,
			 const struct iptdev_span *copy, struct ipt_block *bad)
{
	for (const struct ipt_block *block = blocks; block < blocks + count; block++) {
		uint64_t offset = block->position - copy->position;

		if (offset <= copy->size && block->length <= copy->size - offset &&
		    iptdev_crc32c(0, copy->data + offset, block->length) == block->crc32c)
			continue;
		if (bad)
			*bad = *block;
		return ipt_fail(-EBADMSG,
				"the copy differs from the ring in the %u bytes at position %llu",
				block->length, block->position);
	}
	return 0;
}

int iptdev_verify(struct iptdev *session, const struct iptdev_span *copy, struct ipt_block *bad)
{
	uint64_t at = copy->position, end = at + copy->size;
	struct ipt_block blocks[BLOCKS_PER_CALL];
	int error = 0;

	while (at < end && !error) {
		int count = iptdev_blocks(session, at, end, 0, blocks, BLOCKS_PER_CALL);

		if (count <= 0)
			return count;
		error = iptdev_verify_blocks(blocks, count, copy, bad);
		at = blocks[count - 1].position + blocks[count - 1].length;
	}
	return error;
}
