// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "topa/types.h"
#include "cli/input/finding.h"
#include "cli/progress.h"
#include "export.h"

void copy_bytes(FILE *out, const struct ipt_file *file, uint64_t from, uint64_t to)
{
	uint8_t chunk[1 << 16];

	for (size_t size; from < to; from += size) {
		size = topa_min(to - from, sizeof(chunk));
		check(ipt_file_read(file, from, chunk, size));
		fwrite(chunk, 1, size, out);
		progress_add(size);
	}
}

bool next_exported_piece(struct piece *piece, uint64_t *end, uint64_t *gaps)
{
	do {
		if (!plan_next(piece))
			return false;
		free(piece->turns);
	} while (!input_wants_thread(piece->runner.tid) ||
		 !when_overlaps(piece->tsc, piece->end_tsc));
	*end = piece->to;
	if (piece->ending == ENDS_IN_GAP)
		*end = topa_min(topa_max(*end, piece->gap.position + OVF_SIZE),
				piece->runner.stream->trace.size);
	if (piece->ending != ENDS_IN_ORDER && (*gaps)++ < MOST_MESSAGES)
		warn_at(piece->runner.stream, piece->to,
			piece->ending == ENDS_IN_GAP ? describe_gap(&piece->gap) : SEAM_TEXT);
	return true;
}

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
 * A task's time on a CPU goes out in one piece, so that each part ends with tracing
 * off and the next begins with a PSB. Only a capture's tasks begin with one.
 */
static uint64_t copy_slices(FILE *out)
{
	uint64_t *copied = must(calloc(input.stream_count + 1, sizeof(*copied)));
	uint64_t gaps = 0, end;
	struct piece piece;

	for (plan_begin(); next_exported_piece(&piece, &end, &gaps);) {
		struct ipt_stream *stream = &input.streams[piece.runner.stream - input.streams];
		uint64_t from = piece.from - piece.skipped;

		if (from < copied[stream - input.streams])
			continue;
		if (!when_is_limited())
			end = next_switch(stream, from);
		copied[stream - input.streams] = end;
		copy_bytes(out, &stream->trace, from, end);
	}
	free(copied);
	return gaps;
}

int export_raw(FILE *out)
{
	if (input.kind == INPUT_CAPTURE || when_is_limited())
		return input_finish(copy_slices(out));
	for_each_stream(stream)
		copy_bytes(out, &stream->trace, 0, stream->trace.size);
	return input_finish(0);
}
