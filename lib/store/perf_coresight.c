// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The kernel writes an AUX record whenever it has stopped a unit and emptied its sink, and the trace
 * after that begins anew. So each such record is a buffer, whose bytes lie somewhere in a piece.
 */
#include <inttypes.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "coresight.h"
#include "perf_coresight.h"
#include "topa/types.h"

#define NEWEST_VERSION 2
#define MAGIC_ETMV3 0x3030303030303030
#define MAGIC_ETMV4 0x4040404040404040
#define MAGIC_ETE 0x5050505050505050
#define MOST_UNITS 4096
#define RAW_FORMAT 0x100
/* With this source, a timestamp is the counter that perf's clock is made from. */
#define VIRTUAL_TIME 1

/* The words of the settings, and of each CPU's registers in them. Version 0 lacks the count. */
enum { VERSION, PMU_AND_CPUS, IS_SNAPSHOT, HEADER_WORDS };
enum { MAGIC, CPU, REGISTER_COUNT };
enum {
	CONFIGR,
	TRACEIDR,
	IDR0,
	IDR1,
	IDR2,
	IDR8,
	AUTHSTATUS,
	ETMV4_TIME_SOURCE,
	ETE_TIME_SOURCE,
	REGISTERS
};
enum { DEVARCH = ETMV4_TIME_SOURCE, VERSION_0_REGISTERS = AUTHSTATUS + 1 };

struct buffers {
	struct perf_reader *reader;
	struct ipt_splitter *splitter;
	/* For each piece that is the first of its ring, the moment since which that ring has filled. */
	uint64_t *since;
	uint64_t unplaced_losses;
};

static int fail_settings(const struct perf_reader *reader)
{
	return ipt_fail(-EINVAL, "%s is damaged: its CoreSight settings make no sense",
			reader->capture->path);
}

/* Returns 1 if the unit's timestamps are on perf's clock, 0 if not, or a negative errno. */
static int add_unit(struct perf_reader *reader, const uint64_t *head, const uint64_t *registers)
{
	bool is_ete = head[MAGIC] == MAGIC_ETE;
	struct ipt_stream *stream;

	if (head[MAGIC] == MAGIC_ETMV3)
		return ipt_fail(-ENOTSUP,
				"%s has ETMv3 or PTM trace, and only ETMv4 and ETE can be read",
				reader->capture->path);
	if ((!is_ete && head[MAGIC] != MAGIC_ETMV4) || head[CPU] > INT32_MAX)
		return fail_settings(reader);
	stream = ipt_capture_add_stream(reader->capture, (int)head[CPU], "CPU %" PRIu64, head[CPU]);
	if (!stream)
		return ipt_fail_memory();
	stream->unit = (struct ipt_etm_unit){
		.is_ete = is_ete,
		.trace_id = registers[TRACEIDR] & 0x7f,
		.configr = registers[CONFIGR],
		.devarch = is_ete ? registers[DEVARCH] : 0,
		.idr = { registers[IDR0], registers[IDR1], registers[IDR2], [8] = registers[IDR8] },
	};
	return registers[is_ete ? ETE_TIME_SOURCE : ETMV4_TIME_SOURCE] == VIRTUAL_TIME;
}

static int compare_cpus(const void *left, const void *right)
{
	const struct ipt_stream *a = left, *b = right;

	return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

static int read_units(struct perf_reader *reader)
{
	const uint64_t *words = reader->coresight_words,
		       *end = words + reader->coresight_word_count;
	const struct perf_time_conv *clock = &reader->time_conv;
	struct ipt_capture *capture = reader->capture;
	const uint64_t *at = words + HEADER_WORDS;
	bool is_on_perfs_clock = true;

	if (end < at || !(uint32_t)words[PMU_AND_CPUS] ||
	    (uint32_t)words[PMU_AND_CPUS] > MOST_UNITS)
		return fail_settings(reader);
	if (words[VERSION] > NEWEST_VERSION)
		return ipt_fail(-ENOTSUP,
				"%s has CoreSight settings of version %" PRIu64
				", which is too new",
				capture->path, words[VERSION]);
	reader->info.pmu_type = words[PMU_AND_CPUS] >> 32;
	for (uint32_t left = words[PMU_AND_CPUS]; left; left--) {
		uint64_t registers[REGISTERS] = {}, head = REGISTER_COUNT + !!words[VERSION], count;
		int result;

		if ((uint64_t)(end - at) < head)
			return fail_settings(reader);
		count = words[VERSION] ? at[REGISTER_COUNT] :
					 (uint64_t)VERSION_0_REGISTERS + (at[MAGIC] == MAGIC_ETE);
		if (at[MAGIC] != MAGIC_ETMV3 && count > end - at - head)
			return fail_settings(reader);
		memcpy(registers, at + head,
		       topa_min(topa_min(count, REGISTERS), end - at - head) * sizeof(*at));
		result = add_unit(reader, at, registers);
		if (result < 0)
			return result;
		is_on_perfs_clock &= result;
		at += head + count;
	}
	qsort(capture->streams, capture->stream_count, sizeof(*capture->streams), compare_cpus);
	if (is_on_perfs_clock)
		ipt_timebase_set_perf(&capture->timebase, clock->zero, clock->mult,
				      topa_min(clock->shift, 64));
	return 0;
}

static struct ipt_stream *find_stream(const struct ipt_capture *capture, int cpu)
{
	struct ipt_stream wanted;

	wanted.cpu = cpu;
	return bsearch(&wanted, capture->streams, capture->stream_count, sizeof(wanted),
		       compare_cpus);
}

/* From Linux 6.3 on, the kernel chooses trace ids as it goes, and later ones also name the sink. */
static int read_trace_ids(struct perf_reader *reader)
{
	for (size_t n = 0; n < reader->note_count; n++) {
		const struct perf_note *note = &reader->notes[n];
		struct ipt_stream *stream = find_stream(reader->capture, note->origin.cpu);
		uint64_t id;
		int error;

		if (note->header.type != PERF_AUX_OUTPUT_HW_ID || !stream)
			continue;
		error = ipt_perf_load_note(reader, note);
		if (error)
			return error;
		id = reader->record.aux.offset;
		if (id >> 60)
			return ipt_fail(-ENOTSUP,
					"%s gives its trace ids in a form that is too new",
					reader->capture->path);
		stream->unit.trace_id = id & 0x7f;
		stream->unit.sink = id >> 8;
	}
	return 0;
}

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

static void set_home(const struct ipt_capture *capture, struct ipt_coresight_buffer *buffer,
		     int cpu)
{
	buffer->home = find_stream(capture, cpu);
	/* A thread's ring does not say which CPU has written, but their units are alike. */
	if (!buffer->home && buffer->is_raw)
		buffer->home = capture->streams;
	buffer->sink = (buffer->home ?: capture->streams)->unit.sink;
}

/* Finds the bytes of the loaded AUX record, or as many as a ring that laps has kept. */
static void find_bytes(const struct perf_reader *reader, const struct perf_origin *origin,
		       struct ipt_coresight_buffer *buffer)
{
	const struct perf_aux *aux = &reader->record.aux;
	bool is_lapping = aux->flags & PERF_AUX_FLAG_OVERWRITE;
	/* In such a ring, the record has the position of its end. */
	uint64_t end = is_lapping ? aux->offset : aux->offset + aux->size;
	uint64_t start = end - topa_min(aux->size, end);
	size_t before = count_pieces_before(reader, origin, end);
	const struct perf_piece *piece;

	buffer->follows_loss |= is_lapping;
	if (before == count_pieces_before(reader, origin, 0)) {
		buffer->precedes_loss |= !is_lapping && aux->size;
		return;
	}
	piece = &reader->pieces[before - 1];
	buffer->follows_loss |= start < piece->position;
	buffer->precedes_loss |= aux->size && end - piece->position > piece->size;
	start = topa_min(start - topa_min(start, piece->position), piece->size);
	buffer->offset = piece->offset + start;
	buffer->size = topa_min(end - piece->position, piece->size) - start;
}

static int take_aux(struct buffers *buffers, const struct perf_note *note, uint64_t *since)
{
	struct perf_reader *reader = buffers->reader;
	const struct perf_origin *origin = &note->origin;
	const struct perf_aux *aux = &reader->record.aux;
	struct ipt_coresight_buffer buffer = {
		.file = &reader->capture->whole,
		.about = { .since = *since,
			   .until = ipt_perf_moment(reader, note),
			   .pid = origin->pid > 0 ? origin->pid : 0,
			   .tid = origin->tid > 0 ? origin->tid : 0 },
	};
	int error = ipt_perf_load_note(reader, note);

	if (error)
		return error;
	buffer.is_raw = aux->flags & RAW_FORMAT;
	/* Some sinks lose their oldest trace when they are full, and others their newest. */
	buffer.follows_loss = aux->flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL |
					    PERF_AUX_FLAG_COLLISION);
	buffer.precedes_loss = buffer.follows_loss;
	set_home(reader->capture, &buffer, origin->cpu);
	find_bytes(reader, origin, &buffer);
	/* A sink that CPUs share is emptied only when the last of them stops. */
	if (aux->size)
		*since = buffer.about.until;
	buffers->unplaced_losses += buffer.precedes_loss && !buffer.size &&
				    (!buffer.home || !buffer.home->trace.size);
	return ipt_splitter_add(buffers->splitter, &buffer);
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

static int split_all(struct buffers *buffers)
{
	const struct perf_reader *reader = buffers->reader;
	bool has_aux = false;
	int error = 0;

	for (size_t n = 0; n < reader->note_count && !error; n++) {
		const struct perf_note *note = &reader->notes[n];
		uint64_t *since = &buffers->since[count_pieces_before(reader, &note->origin, 0)];

		if (note->header.type == PERF_RECORD_ITRACE_START && !*since)
			*since = ipt_perf_moment(reader, note);
		if (note->header.type != PERF_RECORD_AUX)
			continue;
		has_aux = true;
		error = take_aux(buffers, note, since);
	}
	for (size_t n = 0; n < reader->piece_count && !error && !has_aux; n++)
		error = take_piece(buffers, &reader->pieces[n]);
	return error;
}

static int complain(const struct buffers *buffers)
{
	struct ipt_capture *capture = buffers->reader->capture;
	uint64_t unclaimed = ipt_splitter_unclaimed(buffers->splitter);

	if (unclaimed &&
	    ipt_capture_complain(capture,
				 "%s: %" PRIu64
				 " bytes of trace are left out, as their trace id is no CPU's",
				 capture->path, unclaimed))
		return -ENOMEM;
	if (!buffers->unplaced_losses)
		return 0;
	return ipt_capture_complain(capture,
				    "%s: perf lost trace, at a place that the file does not hold",
				    capture->path);
}

int ipt_perf_read_coresight(struct perf_reader *reader)
{
	struct buffers buffers = { .reader = reader };
	int error = read_units(reader) ?: read_trace_ids(reader);

	if (error)
		return error;
	for (size_t n = 0; n < reader->piece_count; n++)
		if (reader->pieces[n].is_sample)
			return ipt_fail(-ENOTSUP,
					"%s has CoreSight trace in samples, which cannot be read",
					reader->capture->path);
	qsort(reader->pieces, reader->piece_count, sizeof(*reader->pieces), compare_pieces);
	buffers.since = calloc(reader->piece_count + 1, sizeof(*buffers.since));
	error = buffers.since ? ipt_splitter_open(&buffers.splitter, reader->capture) :
				ipt_fail_memory();
	error = error ?: split_all(&buffers) ?: complain(&buffers);
	free(buffers.splitter);
	free(buffers.since);
	return error;
}
