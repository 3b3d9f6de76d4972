// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The kernel writes an AUX record whenever it has stopped a unit and emptied its sink, and the trace
 * after that begins anew. So each such record is a buffer, whose bytes lie somewhere in a piece.
 */
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "coresight.h"
#include "perf_coresight.h"
#include "perf_units.h"
#include "topa/types.h"

#define RAW_FORMAT 0x100
#define LOSS_FLAGS (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION)

/**
 * struct ring - The AUX ring of a CPU or of a thread
 * @announced: the position up to which AUX records have told of its trace
 * @since: the moment of the latest of those
 */
struct ring {
	uint64_t announced;
	uint64_t since;
};

/**
 * struct buffers - What is known while the records are read in order
 * @reader: the file
 * @splitter: takes the buffers
 * @rings: each ring has the place that its first piece has among the pieces
 * @pending: for each stream, what is known of the stretch that its unit is writing
 * @unplaced_losses: how many losses have no place in any stream
 */
struct buffers {
	struct perf_reader *reader;
	struct ipt_splitter *splitter;
	struct ring *rings;
	struct ipt_stretch *pending;
	uint64_t unplaced_losses;
};

/* Rings are a CPU's or a thread's. Their pieces are in order of position. */
static int compare_pieces(const void *left, const void *right)
{
	const struct perf_piece *a = left, *b = right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	if (a->cpu < 0 && a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

/* Returns how many pieces come before the position @position in the ring that @origin used. */
static size_t count_pieces_before(const struct perf_reader *reader,
				  const struct perf_origin *origin, uint64_t position)
{
	const struct perf_piece wanted = { .cpu = reader->pieces->cpu < 0 ? -1 : origin->cpu,
					   .tid = origin->tid,
					   .position = position };

	return IPT_COUNT_BEFORE(reader->piece_count, n,
				compare_pieces(&reader->pieces[n], &wanted) < 0);
}

/* Returns NULL if the file has no piece of the ring that @origin used. */
static struct ring *find_ring(const struct buffers *buffers, const struct perf_origin *origin)
{
	size_t first = count_pieces_before(buffers->reader, origin, 0);

	return first < count_pieces_before(buffers->reader, origin, UINT64_MAX) ?
		       &buffers->rings[first] :
		       NULL;
}

/* Returns 1 if these bytes of the file are more than what perf and a TRBE pad with, 0, or a negative errno. */
static int holds_trace(const struct ipt_file *file, uint64_t offset, uint64_t end)
{
	uint8_t bytes[4096];

	for (size_t size; offset < end; offset += size) {
		int error;

		size = topa_min(end - offset, sizeof(bytes));
		error = ipt_file_read(file, offset, bytes, size);
		if (error)
			return error;
		for (size_t n = 0; n < size; n++)
			if (bytes[n] && bytes[n] != ETM_IGNORE_PACKET)
				return 1;
	}
	return 0;
}

/* Returns 1 if @ring has trace before the position @end whose AUX record is lost, 0, or a negative errno. */
static int has_unannounced(const struct buffers *buffers, const struct ring *ring,
			   const struct perf_origin *origin, uint64_t end)
{
	const struct perf_reader *reader = buffers->reader;
	size_t first = ring - buffers->rings;
	int result = 0;

	for (size_t n = count_pieces_before(reader, origin, end); n-- > first && !result;) {
		const struct perf_piece *piece = &reader->pieces[n];
		uint64_t from = ring->announced - topa_min(ring->announced, piece->position);

		if (from >= piece->size)
			break;
		result = holds_trace(&reader->capture->whole, piece->offset + from,
				     piece->offset + topa_min(end - piece->position, piece->size));
	}
	return result;
}

static void set_home(const struct ipt_capture *capture, struct ipt_coresight_buffer *buffer,
		     int cpu)
{
	buffer->home = ipt_perf_find_unit(capture, cpu);
	/* A thread's ring does not say which CPU has written, but their units are alike. */
	buffer->sink = (buffer->home ?: capture->streams)->unit.sink;
	if (!buffer->home && buffer->is_raw)
		buffer->home = capture->streams;
}

/* Finds the bytes of the loaded AUX record, or as many as a ring that laps has kept. */
static int find_bytes(struct buffers *buffers, const struct perf_origin *origin,
		      struct ipt_coresight_buffer *buffer)
{
	const struct perf_reader *reader = buffers->reader;
	const struct perf_aux *aux = &reader->record.aux;
	struct ring *ring = find_ring(buffers, origin);
	bool is_lapping = aux->flags & PERF_AUX_FLAG_OVERWRITE;
	/* In such a ring, the record has the position of its end. */
	uint64_t end = is_lapping ? aux->offset : aux->offset + aux->size;
	uint64_t start = end - topa_min(aux->size, end);
	size_t before = count_pieces_before(reader, origin, end);
	const struct perf_piece *piece;
	int lacks_record;

	if (!aux->size)
		return 0;
	if (!ring || before == (size_t)(ring - buffers->rings)) {
		buffer->precedes_loss |= !is_lapping;
		return 0;
	}
	lacks_record = has_unannounced(buffers, ring, origin, start);
	if (lacks_record < 0)
		return lacks_record;
	ring->announced = topa_max(ring->announced, end);
	piece = &reader->pieces[before - 1];
	buffer->follows_loss |= lacks_record || start < piece->position;
	buffer->precedes_loss |= end - piece->position > piece->size;
	buffers->unplaced_losses += lacks_record && !is_lapping;
	start = topa_min(start - topa_min(start, piece->position), piece->size);
	buffer->offset = piece->offset + start;
	buffer->size = topa_min(end - piece->position, piece->size) - start;
	return 0;
}

/* Notes that the thread of @note has had its CPU. */
static void note_thread(struct buffers *buffers, const struct perf_note *note)
{
	const struct ipt_capture *capture = buffers->reader->capture;
	const struct ipt_stream *stream = ipt_perf_find_unit(capture, note->origin.cpu);
	struct ipt_stretch *pending = stream ? &buffers->pending[stream - capture->streams] : NULL;

	if (!pending || note->origin.tid <= 0)
		return;
	if (note->header.type == PERF_RECORD_ITRACE_START && !pending->since && !pending->tid)
		pending->since = ipt_perf_moment(buffers->reader, note);
	pending->has_many_threads |= pending->tid && pending->tid != note->origin.tid;
	pending->pid = note->origin.pid > 0 ? note->origin.pid : 0;
	pending->tid = note->origin.tid;
}

static int take_aux(struct buffers *buffers, const struct perf_note *note)
{
	struct perf_reader *reader = buffers->reader;
	const struct perf_origin *origin = &note->origin;
	const struct perf_aux *aux = &reader->record.aux;
	struct ring *ring = find_ring(buffers, origin);
	struct ipt_coresight_buffer buffer = {
		.file = &reader->capture->whole,
		.about = { .since = ring ? ring->since : 0,
			   .until = ipt_perf_moment(reader, note),
			   .pid = origin->pid > 0 ? origin->pid : 0,
			   .tid = origin->tid > 0 ? origin->tid : 0 },
		.pending = reader->pieces->cpu < 0 ? NULL : buffers->pending,
	};
	int error = ipt_perf_load_note(reader, note);

	if (error)
		return error;
	buffer.is_raw = aux->flags & RAW_FORMAT;
	/* Some sinks lose their oldest trace when they are full, and others their newest. */
	buffer.follows_loss = aux->flags & LOSS_FLAGS;
	buffer.precedes_loss = buffer.follows_loss;
	set_home(reader->capture, &buffer, origin->cpu);
	error = find_bytes(buffers, origin, &buffer);
	/* A sink that CPUs share is emptied only when the last of them stops. */
	if (ring && aux->size)
		ring->since = buffer.about.until;
	buffers->unplaced_losses += buffer.precedes_loss && !buffer.size &&
				    (!buffer.home || !buffer.home->trace.size);
	return error ?: ipt_splitter_add(buffers->splitter, &buffer);
}

/* Without AUX records, all that is known of a piece is its ring. */
static int take_piece(struct buffers *buffers, const struct perf_piece *piece)
{
	struct ipt_capture *capture = buffers->reader->capture;
	int tid = piece->tid > 0 ? piece->tid : 0;
	struct ipt_coresight_buffer buffer = {
		.file = &capture->whole,
		.offset = piece->offset,
		.size = piece->size,
		.precedes_loss = piece->is_cut,
		.about = { .until = UINT64_MAX, .pid = tid, .tid = tid }
	};

	set_home(capture, &buffer, piece->cpu);
	capture->has_shared_buffers = true;
	return ipt_splitter_add(buffers->splitter, &buffer);
}

/* Marks a loss if a ring ends in trace whose AUX record is missing. */
static int end_ring(struct buffers *buffers, const struct perf_piece *first)
{
	const struct perf_origin origin = { .cpu = first->cpu, .tid = first->tid };
	const struct ring *ring = &buffers->rings[first - buffers->reader->pieces];
	struct ipt_coresight_buffer nothing = { .follows_loss = true };
	int result = find_ring(buffers, &origin) == ring ?
			     has_unannounced(buffers, ring, &origin, UINT64_MAX) :
			     0;

	if (result <= 0)
		return result;
	buffers->unplaced_losses++;
	set_home(buffers->reader->capture, &nothing, first->cpu);
	return ipt_splitter_add(buffers->splitter, &nothing);
}

static int split_all(struct buffers *buffers)
{
	const struct perf_reader *reader = buffers->reader;
	bool has_aux = false;
	int error = 0;

	for (size_t n = 0; n < reader->note_count && !error; n++) {
		const struct perf_note *note = &reader->notes[n];
		uint32_t type = note->header.type;

		if (type == PERF_RECORD_ITRACE_START || type == PERF_RECORD_SWITCH ||
		    type == PERF_RECORD_SWITCH_CPU_WIDE || type == PERF_RECORD_AUX)
			note_thread(buffers, note);
		if (type == PERF_RECORD_AUX)
			error = take_aux(buffers, note);
		has_aux |= type == PERF_RECORD_AUX;
	}
	for (size_t n = 0; n < reader->piece_count && !error; n++)
		error = (has_aux ? end_ring : take_piece)(buffers, &reader->pieces[n]);
	return error;
}

static int complain(const struct buffers *buffers)
{
	struct ipt_capture *capture = buffers->reader->capture;
	int error = ipt_splitter_complain(buffers->splitter);

	if (error || !buffers->unplaced_losses)
		return error;
	return ipt_capture_complain(capture, "%s: perf has lost trace, or the record of some",
				    capture->path);
}

int ipt_perf_read_coresight(struct perf_reader *reader)
{
	struct buffers buffers = { .reader = reader };
	int error = ipt_perf_read_units(reader);

	if (error)
		return error;
	for (size_t n = 0; n < reader->piece_count; n++)
		if (reader->pieces[n].is_sample)
			return ipt_fail(-ENOTSUP,
					"%s has CoreSight trace in samples, which cannot be read",
					reader->capture->path);
	qsort(reader->pieces, reader->piece_count, sizeof(*reader->pieces), compare_pieces);
	buffers.rings = calloc(reader->piece_count + 1, sizeof(*buffers.rings));
	buffers.pending = calloc(reader->capture->stream_count, sizeof(*buffers.pending));
	if (buffers.rings && buffers.pending)
		error = ipt_splitter_open(&buffers.splitter, reader->capture) ?:
				split_all(&buffers)			      ?:
										complain(&buffers);
	else
		error = ipt_fail_memory();
	free(buffers.splitter);
	free(buffers.pending);
	free(buffers.rings);
	return error;
}
