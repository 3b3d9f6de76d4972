// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes the trace's bytes, for another decoder. */
#include "export.h"
#include "pieces.h"
#include "topa/types.h"

struct raw_export {
	FILE *out;
	/* For each stream, the offset up to which it has been written. */
	uint64_t *copied;
};

static uint64_t next_switch(struct ipt_stream *stream, uint64_t offset)
{
	for (size_t n = ipt_stream_find_event(stream, offset + 1);
	     n < ipt_stream_event_count(stream); n++) {
		struct ipt_event event = ipt_stream_event(stream, n);

		if (ipt_event_names_task(&event))
			return topa_min(event.position, stream->trace.size);
	}
	return stream->trace.size;
}

/*
 * A task's whole time on a CPU goes out at its first piece, so that each part ends with tracing
 * off and the next begins with a PSB. Only a capture's tasks begin with one.
 */
static void copy_slice(const struct ipt_piece *piece, uint64_t end, void *context)
{
	struct raw_export *export = context;
	uint64_t *copied = &export->copied[piece->thread->stream];

	if (piece->start < *copied)
		return;
	*copied = window_is_limited() ? end : next_switch(piece->stream, piece->start);
	copy_bytes(export->out, &piece->stream->trace, piece->start, *copied);
}

int export_raw(FILE *out)
{
	struct raw_export export = { .out = out };
	uint64_t gaps = 0;

	if (input->capture.kind == INPUT_CAPTURE || window_is_limited()) {
		export.copied = must(calloc(input->capture.stream_count + 1, sizeof(uint64_t)));
		gaps = export_pieces(copy_slice, &export);
		free(export.copied);
	} else {
		for_each_stream(stream)
			copy_bytes(out, &stream->trace, 0, stream->trace.size);
	}
	return input_finish(gaps);
}
