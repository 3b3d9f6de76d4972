// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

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
	/* Whether it has got any bytes of this buffer. */
	bool has_bytes;
	size_t size;
};

struct ipt_splitter {
	struct ipt_capture *capture;
	const struct ipt_coresight_buffer *buffer;
	uint64_t unclaimed;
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

static int begin_stretch(struct ipt_splitter *splitter, struct ipt_stream *stream)
{
	const struct ipt_coresight_buffer *buffer = splitter->buffer;
	struct ipt_stretch *stretch = IPT_APPEND(stream->stretches, stream->stretch_count);

	if (!stretch)
		return ipt_fail_memory();
	*stretch = buffer->pending ? buffer->pending[stream - splitter->capture->streams] :
				     buffer->about;
	stretch->until = buffer->about.until;
	stretch->offset = stream->trace.size;
	return 0;
}

static int append(struct ipt_splitter *splitter, struct lane *lane, const uint8_t *bytes,
		  size_t size)
{
	struct ipt_file *split = &splitter->capture->split;
	struct ipt_stream *stream = lane->stream;

	if (!lane->has_stretch && begin_stretch(splitter, stream))
		return -ENOMEM;
	lane->has_stretch = true;
	lane->has_bytes = true;
	stream->recorded_size += size;
	return ipt_file_append(split, bytes, size) ?:
		       ipt_file_add_extent(&stream->trace, split, split->size - size, size);
}

static int flush_lanes(struct ipt_splitter *splitter)
{
	const bool *is_other = splitter->buffer->is_other_id;
	int error = 0;

	for (size_t id = 1; id < ETM_FIRST_RESERVED_ID && !error; id++) {
		struct lane *lane = &splitter->lanes[id];

		if (!lane->stream)
			splitter->unclaimed += is_other && is_other[id] ? 0 : lane->size;
		else if (lane->size)
			error = append(splitter, lane, splitter->bytes[id], lane->size);
	}
	for (size_t id = 0; id < ETM_TRACE_IDS; id++)
		splitter->lanes[id].size = 0;
	return error;
}

/* What is lost may be any unit's, even that of one that has no bytes in the buffer. */
static int mark_loss(struct ipt_splitter *splitter)
{
	struct ipt_stream *home = splitter->buffer->home;
	int error = home ? ipt_stream_add_seam(home, home->trace.size) : 0;

	for (size_t id = 0; id < ETM_TRACE_IDS && !error; id++) {
		struct lane *lane = &splitter->lanes[id];

		lane->has_stretch = false;
		if (lane->stream)
			error = ipt_stream_add_seam(lane->stream, lane->stream->trace.size);
	}
	return error;
}

static void end_buffer(struct ipt_splitter *splitter)
{
	const struct ipt_coresight_buffer *buffer = splitter->buffer;
	size_t count = 0;

	for (const struct lane *lane = splitter->lanes; lane < splitter->lanes + ETM_TRACE_IDS;
	     lane++) {
		count += lane->has_bytes;
		if (lane->has_bytes && buffer->pending)
			buffer->pending[lane->stream - splitter->capture->streams] =
				(struct ipt_stretch){ .since = buffer->about.until };
	}
	splitter->capture->has_shared_buffers |= count > 1;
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
			error = flush_lanes(splitter) ?: mark_loss(splitter);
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

static int assign_lanes(struct ipt_splitter *splitter, const struct ipt_coresight_buffer *buffer)
{
	struct ipt_capture *capture = splitter->capture;

	memset(splitter->lanes, 0, sizeof(splitter->lanes));
	splitter->lanes[0].stream = buffer->is_raw ? buffer->home : NULL;
	for (size_t n = 0; n < capture->stream_count && !buffer->is_raw; n++) {
		struct ipt_stream *stream = &capture->streams[n];
		uint8_t id = stream->unit.trace_id;
		struct lane *lane = &splitter->lanes[id];

		if (stream->unit.sink != buffer->sink || !id || id >= ETM_FIRST_RESERVED_ID)
			continue;
		if (lane->stream)
			return ipt_fail(-EINVAL, "%s: %s and %s have the same trace id, %#x",
					capture->path, lane->stream->name, stream->name, id);
		lane->stream = stream;
	}
	return 0;
}

int ipt_splitter_add(struct ipt_splitter *splitter, const struct ipt_coresight_buffer *buffer)
{
	const uint64_t least = buffer->is_raw ? 1 : ETM_FRAME_SIZE;
	uint8_t trace_id = 0;
	int result = assign_lanes(splitter, buffer);

	splitter->buffer = buffer;
	if (!result && buffer->follows_loss)
		result = mark_loss(splitter);
	if (result)
		return result;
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
	end_buffer(splitter);
	return buffer->precedes_loss ? mark_loss(splitter) : 0;
}

int ipt_splitter_complain(const struct ipt_splitter *splitter)
{
	if (!splitter->unclaimed)
		return 0;
	return ipt_capture_complain(splitter->capture,
				    "%s: %" PRIu64
				    " bytes of trace are left out, as their trace id is no CPU's",
				    splitter->capture->path, splitter->unclaimed);
}
