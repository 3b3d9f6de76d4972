// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A loss becomes a seam, at its position in the ring if the file gives one, and otherwise at the
 * first PSB from its time on. Unless that seam says all, the loss gets a complaint too.
 */
#include <inttypes.h>
#include <stdio.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "perf_losses.h"

#define NS_PER_S 1000000000
#define LONGEST_PSB_PLUS 256

enum loss_kind {
	LOSS_OF_TRACE,
	LOSS_WITHIN_TRACE,
	LOSS_OF_RECORDS,
	LOSS_OF_MAPPINGS,
	LOSS_NOTED_BY_PERF,
	LOSS_OF_SAMPLES,
	LOSS_KINDS,
};

/* The losses of one kind, and the origin of the first. */
struct count {
	uint64_t losses;
	struct perf_origin first;
};

/* How far the notes have come in one ring. */
struct progress {
	/* The time of its latest record. Records that were lost are no older. */
	uint64_t time;
	/* The position up to which the kernel has announced trace. */
	uint64_t announced;
	/* The PSBs before this offset are older than the latest loss that had only a time. */
	uint64_t searched;
};

struct losses {
	struct perf_reader *reader;
	const struct perf_events *events;
	const struct perf_sources *sources;
	/* One for each of the sources. */
	struct progress *progress;
	struct count counts[LOSS_KINDS];
};

static void count_loss(struct losses *losses, enum loss_kind kind, const struct perf_note *note)
{
	if (!losses->counts[kind].losses++)
		losses->counts[kind].first = note->origin;
}

static struct progress *progress_of(const struct losses *losses, const struct perf_source *source)
{
	return &losses->progress[source - losses->sources->list];
}

static uint64_t time_of_psb(const struct ipt_capture *capture, struct ipt_window *window,
			    uint64_t offset)
{
	struct ipt_clock clock = { .settings = capture->clock };
	struct ipt_packet_reader reader = {};
	struct ipt_packet packet;

	reader.data = ipt_window_at(window, offset, LONGEST_PSB_PLUS, &reader.size);
	while (!clock.tsc && ipt_packet_next(&reader, &packet) > 0 && packet.type != PACKET_PSBEND)
		ipt_clock_step(&clock, &packet);
	return clock.tsc;
}

static int mark_by_time(struct losses *losses, const struct perf_source *source, uint64_t time)
{
	uint64_t tsc = ipt_perf_tsc(losses->reader, time), size, *offset;
	struct ipt_window window;
	uint8_t buffer[1 << 13];

	if (!source || !tsc)
		return 0;
	window = IPT_WINDOW(&source->stream->trace, buffer);
	size = window.file->size;
	offset = &progress_of(losses, source)->searched;
	while ((*offset = ipt_window_next_psb(&window, *offset, size)) < size &&
	       (!*offset || time_of_psb(losses->reader->capture, &window, *offset) < tsc))
		*offset += PSB_SIZE;
	return ipt_stream_add_seam(source->stream, *offset);
}

/* Gives the stream's offset for a position in the ring. One in no piece has that of the next. */
static uint64_t offset_of(const struct perf_source *source, uint64_t position)
{
	size_t last =
		IPT_LAST_OR_FIRST(source->piece_count, n, source->pieces[n].position <= position);
	const struct perf_piece *piece;

	piece = &source->pieces[last];
	return piece->offset +
	       topa_min(position - topa_min(position, piece->position), piece->size);
}

/* A loss at the end of the last piece lies before its padding, which is no trace. */
static int mark_by_position(const struct perf_source *source, uint64_t position)
{
	struct ipt_stream *stream = source->stream;
	uint64_t offset = topa_min(offset_of(source, position), stream->trace.size);
	uint64_t rest = stream->trace.size - offset, bytes = 0;

	if (rest <= PERF_MOST_PADDING && !ipt_file_read(&stream->trace, offset, &bytes, rest) &&
	    !bytes) {
		ipt_file_shorten(&stream->trace, offset);
		stream->recorded_size = offset;
	}
	return ipt_stream_add_seam(stream, offset);
}

static int take_aux(struct losses *losses, const struct perf_note *note,
		    const struct perf_source *source)
{
	const struct perf_aux *aux = &losses->reader->record.aux;
	bool has_holes = aux->flags & (PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION);
	bool is_lapping = aux->flags & PERF_AUX_FLAG_OVERWRITE;
	bool has_position = source && source->has_positions && !is_lapping;
	bool is_truncated = aux->flags & PERF_AUX_FLAG_TRUNCATED;
	/* The record's ring had trace, and the file has none of it. */
	bool is_absent = !source && !is_lapping && aux->size &&
			 (note->origin.cpu >= 0 || !losses->reader->info.is_per_cpu);
	uint64_t end = aux->offset + aux->size;

	if (has_position)
		progress_of(losses, source)->announced = end;
	if (is_absent || (is_truncated && (!has_position || !offset_of(source, end))))
		count_loss(losses, LOSS_OF_TRACE, note);
	if (has_holes)
		count_loss(losses, LOSS_WITHIN_TRACE, note);
	if (!has_holes && !is_truncated)
		return 0;
	return has_position ? mark_by_position(source, end) :
			      mark_by_time(losses, source, note->origin.time);
}

/* perf counts there all records of an event that found no room, and not only its samples. */
static enum loss_kind kind_of_lost_samples(const struct losses *losses,
					   const struct perf_note *note)
{
	const struct perf_event_attr *attr;

	if (note->origin.event < 0)
		return LOSS_OF_RECORDS;
	attr = &losses->events->attrs[note->origin.event];
	if (attr->type == losses->reader->info.pmu_type || (attr->sample_type & PERF_SAMPLE_AUX) ||
	    attr->mmap || attr->mmap2 || attr->comm || attr->task || attr->context_switch)
		return LOSS_OF_RECORDS;
	return LOSS_OF_SAMPLES;
}

static int take_note(struct losses *losses, const struct perf_note *note)
{
	const struct perf_source *source = ipt_perf_find_source(losses->sources, &note->origin);
	uint64_t since = 0;
	int error;

	if (source) {
		since = progress_of(losses, source)->time;
		progress_of(losses, source)->time = note->origin.time;
	}
	switch (note->header.type) {
	case PERF_RECORD_AUX:
		if (losses->reader->capture->is_coresight)
			return 0;
		error = ipt_perf_load_note(losses->reader, note);
		return error ? error : take_aux(losses, note, source);
	case PERF_RECORD_LOST:
		count_loss(losses, LOSS_OF_RECORDS, note);
		return mark_by_time(losses, source, since ? since : note->origin.time);
	case PERF_RECORD_LOST_SAMPLES:
		if (!(note->header.misc & PERF_LOST_BY_FILTER))
			count_loss(losses, kind_of_lost_samples(losses, note), note);
		return 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (note->header.misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT)
			count_loss(losses, LOSS_OF_MAPPINGS, note);
		return 0;
	case PERF_USER_AUXTRACE_ERROR:
		count_loss(losses, LOSS_NOTED_BY_PERF, note);
		return 0;
	default:
		return 0;
	}
}

static int complain(struct ipt_capture *capture, enum loss_kind kind, const struct count *count)
{
	static const char *const texts[LOSS_KINDS] = {
		[LOSS_OF_TRACE] = "perf lost trace, at a place that the file does not hold",
		[LOSS_WITHIN_TRACE] =
			"the trace has holes at unknown places before a marked gap, as when a virtual machine turns tracing off",
		[LOSS_OF_RECORDS] =
			"perf lost records, so threads and code may be wrong after that; record with a larger -m",
		[LOSS_OF_MAPPINGS] =
			"perf gave up reading a process's mappings; record with a larger --proc-map-timeout",
		[LOSS_NOTED_BY_PERF] = "perf has noted an error in the trace",
		[LOSS_OF_SAMPLES] = "perf lost samples of another event",
	};
	char cpu[32] = "", time[48] = "";

	if (count->first.time && count->first.cpu >= 0)
		snprintf(cpu, sizeof(cpu), " on CPU %d", count->first.cpu);
	if (count->first.time)
		snprintf(time, sizeof(time), ", first at %" PRIu64 ".%09" PRIu64,
			 count->first.time / NS_PER_S, count->first.time % NS_PER_S);
	capture->harmless_count += kind == LOSS_OF_SAMPLES;
	return ipt_capture_complain(capture, "%s: %s (%" PRIu64 " report%s%s%s)", capture->path,
				    texts[kind], count->losses, count->losses == 1 ? "" : "s", time,
				    cpu);
}

/* Marks trace that was announced but is not in the file, and puts the seams in order. */
static int finish_source(struct losses *losses, const struct perf_source *source)
{
	const struct perf_piece *last = &source->pieces[source->piece_count - 1];
	struct ipt_stream *stream = source->stream;
	size_t count = 0;

	if (progress_of(losses, source)->announced > last->position + last->size &&
	    ipt_stream_add_seam(stream, stream->trace.size))
		return -ENOMEM;
	if (stream->seam_count)
		qsort(stream->seams, stream->seam_count, sizeof(*stream->seams), ipt_order_u64);
	for (size_t n = 0; n < stream->seam_count; n++) {
		uint64_t seam = topa_min(stream->seams[n], stream->trace.size);

		if (seam > (count ? stream->seams[count - 1] : 0))
			stream->seams[count++] = seam;
	}
	stream->seam_count = count;
	return 0;
}

int ipt_perf_mark_losses(struct perf_reader *reader, const struct perf_events *events,
			 const struct perf_sources *sources)
{
	struct losses losses = { .reader = reader, .events = events, .sources = sources };
	int error = 0;

	losses.progress = calloc(sources->count + 1, sizeof(*losses.progress));
	if (!losses.progress)
		return ipt_fail_memory();
	for (size_t n = 0; n < reader->note_count && !error; n++)
		error = take_note(&losses, &reader->notes[n]);
	for (size_t n = 0; n < sources->count && !error; n++)
		error = finish_source(&losses, &sources->list[n]);
	for (enum loss_kind kind = 0; kind < LOSS_KINDS && !error; kind++)
		if (losses.counts[kind].losses)
			error = complain(reader->capture, kind, &losses.counts[kind]);
	free(losses.progress);
	return error;
}
