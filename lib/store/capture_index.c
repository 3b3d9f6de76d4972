// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "capture_index.h"
#include "lib/pt/packet.h"
#include "topa/types.h"

#define BLOCKS_PER_WRITE 512

static bool begins_block(const uint8_t *bytes, size_t size)
{
	return size >= PSB_SIZE && !memcmp(bytes, PSB_BYTES, PSB_SIZE);
}

/*
 * Adds @piece, which starts at @bytes, to the stream's open block. If it begins with a PSB, it
 * opens a new block instead. Returns 1 if that has put a complete block in @finished, or else 0.
 */
static size_t add_piece(struct ipt_stream_writer *stream, const uint8_t *bytes,
			struct ipt_block piece, struct ipt_block *finished)
{
	struct ipt_block *open = &stream->open_block;

	if (!begins_block(bytes, piece.length)) {
		open->length += piece.length;
		open->crc32c = piece.crc32c;
		return 0;
	}
	*finished = *open;
	piece.position = open->position + open->length;
	*open = piece;
	return finished->length > 0;
}

int ipt_capture_append_span(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			    struct iptdev *session, const struct iptdev_span *span)
{
	int error = ipt_capture_write_trace(capture, stream, span->data, span->size);
	uint64_t at = span->position, end = at + span->size;
	struct ipt_block blocks[BLOCKS_PER_WRITE];

	while (!error && at < end) {
		int count = iptdev_blocks(session, at, end, stream->open_block.crc32c, blocks,
					  BLOCKS_PER_WRITE);
		size_t finished = 0;

		if (count < 0)
			return count;
		for (int n = 0; n < count; n++) {
			const uint8_t *bytes = span->data + (at - span->position);

			at += blocks[n].length;
			finished += add_piece(stream, bytes, blocks[n], &blocks[finished]);
		}
		error = ipt_capture_write_blocks(capture, stream, blocks, finished);
	}
	return error;
}

int ipt_capture_append_bytes(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const uint8_t *data, size_t size)
{
	int error = ipt_capture_write_trace(capture, stream, data, size);
	struct ipt_block blocks[BLOCKS_PER_WRITE];

	while (!error && size) {
		size_t finished = 0;

		while (size && finished < BLOCKS_PER_WRITE) {
			size_t length = ipt_find_psb(data, size);
			uint32_t seed = length ? stream->open_block.crc32c : 0;

			if (!length)
				length = PSB_SIZE + ipt_find_psb(data + PSB_SIZE, size - PSB_SIZE);
			finished += add_piece(
				stream, data,
				(struct ipt_block){ 0, length, iptdev_crc32c(seed, data, length) },
				&blocks[finished]);
			data += length;
			size -= length;
		}
		error = ipt_capture_write_blocks(capture, stream, blocks, finished);
	}
	return error;
}
