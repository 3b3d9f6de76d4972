// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "lib/etm/frame.h"
#include "coresight.h"
#include "topa/types.h"

#define BLOCK_SIZE (16 << 10)
#define SYNC_SIZE (sizeof(ETM_FRAME_SYNC) - 1)

/* What the present buffer has for one trace id. */
struct lane {
	struct ipt_stream *stream;
	/* Whether the stream has got a stretch since the buffer's start or its latest loss. */
	bool has_stretch;
	size_t size;
};

struct ipt_splitter {
	struct ipt_capture *capture;
	const struct ipt_coresight_buffer *buffer;
	uint64_t unclaimed;
	bool follows_loss;
	struct lane lanes[ETM_TRACE_IDS];
	uint8_t bytes[ETM_TRACE_IDS][BLOCK_SIZE];
	uint8_t block[BLOCK_SIZE];
};

int ipt_splitter_open(struct ipt_splitter **splitter, struct ipt_capture *capture)
{
	*splitter = calloc(1, sizeof(**splitter));
	if (!*splitter)
		return ipt_fail_memory();
	(*splitter)->capture = capture;
	capture->is_coresight = true;
	return ipt_file_create(&capture->split, capture->path);
}

static int append(struct ipt_splitter *splitter, struct lane *lane, const uint8_t *bytes,
		  size_t size)
{
	struct ipt_file *split = &splitter->capture->split;
	struct ipt_stream *stream = lane->stream;
	struct ipt_stretch *stretch;

	if (!lane->has_stretch) {
		stretch = IPT_APPEND(stream->stretches, stream->stretch_count);
		if (!stretch ||
		    (splitter->follows_loss && ipt_stream_add_seam(stream, stream->trace.size)))
			return ipt_fail_memory();
		*stretch = splitter->buffer->about;
		stretch->offset = stream->trace.size;
		lane->has_stretch = true;
	}
	stream->recorded_size += size;
	return ipt_file_append(split, bytes, size) ?:
		       ipt_file_add_extent(&stream->trace, split, split->size - size, size);
}

static int flush_lanes(struct ipt_splitter *splitter)
{
	int error = 0;

	for (size_t id = 1; id < ETM_FIRST_RESERVED_ID && !error; id++) {
		struct lane *lane = &splitter->lanes[id];

		if (!lane->stream)
			splitter->unclaimed += lane->size;
		else if (lane->size)
			error = append(splitter, lane, splitter->bytes[id], lane->size);
	}
	for (size_t id = 0; id < ETM_TRACE_IDS; id++)
		splitter->lanes[id].size = 0;
	return error;
}

/* Ends the stretches that the buffer has given so far. */
static int end_stretches(struct ipt_splitter *splitter, bool precedes_loss)
{
	size_t count = 0;

	for (size_t id = 0; id < ETM_TRACE_IDS; id++)
		count += splitter->lanes[id].has_stretch;
	splitter->capture->has_shared_buffers |= count > 1;
	for (size_t id = 0; id < ETM_TRACE_IDS; id++) {
		struct ipt_stream *stream = splitter->lanes[id].stream;

		if (!splitter->lanes[id].has_stretch)
			continue;
		splitter->lanes[id].has_stretch = false;
		/* Other CPUs can have begun at any time, and with any thread. */
		if (count > 1 && stream != splitter->buffer->home)
			stream->stretches[stream->stretch_count - 1] = (struct ipt_stretch){
				.offset = stream->stretches[stream->stretch_count - 1].offset,
				.until = splitter->buffer->about.until,
			};
		if (precedes_loss && ipt_stream_add_seam(stream, stream->trace.size))
			return -ENOMEM;
	}
	splitter->follows_loss = precedes_loss;
	return 0;
}

static bool is_barrier(const uint8_t *frame)
{
	return !memcmp(frame, ETM_FRAME_SYNC ETM_FRAME_SYNC ETM_FRAME_SYNC ETM_FRAME_SYNC,
		       ETM_FRAME_SIZE);
}

/* Returns how many bytes of the block it has used, or a negative errno. */
static int split_block(struct ipt_splitter *splitter, size_t size, uint8_t *trace_id)
{
	size_t at = 0;
	int error = 0;

	while (!error && size - at >= ETM_FRAME_SIZE) {
		struct ipt_etm_byte bytes[ETM_FRAME_SIZE];
		const uint8_t *frame = splitter->block + at;
		size_t count = 0;

		if (is_barrier(frame)) {
			error = flush_lanes(splitter) ?: end_stretches(splitter, true);
			*trace_id = 0;
			at += ETM_FRAME_SIZE;
		} else if (!memcmp(frame, ETM_FRAME_SYNC, SYNC_SIZE)) {
			at += SYNC_SIZE;
		} else {
			count = ipt_etm_unpack_frame(frame, trace_id, bytes);
			at += ETM_FRAME_SIZE;
		}
		for (const struct ipt_etm_byte *byte = bytes; byte < bytes + count; byte++)
			splitter->bytes[byte->trace_id][splitter->lanes[byte->trace_id].size++] =
				byte->value;
	}
	return error ?: flush_lanes(splitter) ?: (int)at;
}

static void assign_lanes(struct ipt_splitter *splitter, const struct ipt_coresight_buffer *buffer)
{
	struct ipt_capture *capture = splitter->capture;

	memset(splitter->lanes, 0, sizeof(splitter->lanes));
	splitter->lanes[0].stream = buffer->is_raw ? buffer->home : NULL;
	for (size_t n = 0; n < capture->stream_count && !buffer->is_raw; n++) {
		const struct ipt_etm_unit *unit = &capture->streams[n].unit;

		if (unit->sink == buffer->sink && unit->trace_id &&
		    unit->trace_id < ETM_FIRST_RESERVED_ID)
			splitter->lanes[unit->trace_id].stream = &capture->streams[n];
	}
}

int ipt_splitter_add(struct ipt_splitter *splitter, const struct ipt_coresight_buffer *buffer)
{
	const uint64_t least = buffer->is_raw ? 1 : ETM_FRAME_SIZE;
	struct ipt_stream *home = buffer->home;
	uint8_t trace_id = 0;
	int result = 0;

	splitter->buffer = buffer;
	splitter->follows_loss = buffer->follows_loss;
	assign_lanes(splitter, buffer);
	for (uint64_t at = 0; buffer->size - at >= least; at += result) {
		int size = (int)topa_min(buffer->size - at, BLOCK_SIZE);

		result = ipt_file_read(buffer->file, buffer->offset + at, splitter->block, size);
		if (!result && buffer->is_raw)
			result = append(splitter, splitter->lanes, splitter->block, size) ?: size;
		else if (!result)
			result = split_block(splitter, size, &trace_id);
		if (result < 0)
			return result;
	}
	if (home && buffer->precedes_loss && ipt_stream_add_seam(home, home->trace.size))
		return -ENOMEM;
	return end_stretches(splitter, buffer->precedes_loss);
}

uint64_t ipt_splitter_unclaimed(const struct ipt_splitter *splitter)
{
	return splitter->unclaimed;
}
