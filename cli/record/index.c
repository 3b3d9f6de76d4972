// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writes each stream's block index. The checksums are the driver's, taken in the ring, so they
 * also reveal a fault in the recorder's own copying.
 */
#include "lib/pt/packet.h"
#include "record.h"

#define BLOCKS_PER_CALL 512

/*
 * Adds @piece, which starts at @bytes, to the channel's open block. If it begins with a PSB, it
 * opens a new block instead. Returns 1 if that has put a complete block in @finished, or else 0.
 */
static size_t add_piece(struct channel *channel, const uint8_t *bytes, struct ipt_block piece,
			struct ipt_block *finished)
{
	struct ipt_block *open = &channel->block;
	bool has_psb = piece.length >= PSB_SIZE && !memcmp(bytes, PSB_BYTES, PSB_SIZE);

	if (!has_psb) {
		open->length += piece.length;
		open->crc32c = piece.crc32c;
		return 0;
	}
	*finished = *open;
	piece.position = open->position + open->length;
	*open = piece;
	return finished->length > 0;
}

static void write_blocks(struct channel *channel, const struct ipt_block *blocks, size_t count)
{
	if (count && !recording.failure)
		succeeded(ipt_capture_write_blocks(&recording.capture, channel->stream, blocks,
						   count));
}

void index_add(struct channel *channel, const struct iptdev_span *span)
{
	uint64_t at = span->position, end = at + span->size;
	struct ipt_block blocks[BLOCKS_PER_CALL];

	while (at < end && !recording.failure) {
		int count = iptdev_blocks(channel->session, at, end, channel->block.crc32c, blocks,
					  BLOCKS_PER_CALL);
		size_t finished = 0;

		if (!succeeded(count))
			return;
		for (int n = 0; n < count; n++) {
			const uint8_t *bytes = span->data + (at - span->position);

			at += blocks[n].length;
			finished += add_piece(channel, bytes, blocks[n], &blocks[finished]);
		}
		write_blocks(channel, blocks, finished);
	}
}

void index_add_own(struct channel *channel, const void *data, size_t size)
{
	channel->block.length += size;
	channel->block.crc32c = iptdev_crc32c(channel->block.crc32c, data, size);
}

void index_finish(struct channel *channel)
{
	write_blocks(channel, &channel->block, channel->block.length > 0);
}
