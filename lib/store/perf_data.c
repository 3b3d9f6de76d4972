// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reads the streams and the settings of a perf.data file, in its file form or its pipe form.
 *
 * One pass over the records collects the pieces of trace, and notes where the sideband lies.
 * The pieces are then joined into streams, and perf_tasks.c reads the sideband in order of time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "perf_data.h"

#define MOST_EVENTS 4096
#define MOST_STREAMS 65536

struct event {
	struct perf_event_attr attr;
};

/* What is known of a stream while its pieces are joined. */
struct source {
	/* perf's number for it. */
	uint32_t index;
	/* Positions in perf's AUX ring: the end of the latest piece, and where trace was lost. */
	uint64_t end;
	uint64_t *losses;
	size_t loss_count;
	size_t losses_passed;
};

/* One of an event's ids, and the layout of the sample id in that event's records. */
struct event_id {
	uint64_t id;
	uint64_t sample_type;
};

struct parser {
	struct perf_reader reader;
	struct event *events;
	size_t event_count;
	/* The ids of all events. They are sorted when the first record needs them. */
	struct event_id *event_ids;
	size_t event_id_count;
	size_t sorted_count;
	struct perf_pt_info info;
	/* One for each of the capture's streams. */
	struct source *sources;
	size_t source_count;
	struct perf_auxtrace *pieces;
	size_t piece_count;
	bool has_compressed;
};

static int fail_at(const struct parser *parser, uint64_t offset)
{
	return ipt_fail(-EINVAL, "%s is damaged or cut short at offset %" PRIu64,
			parser->reader.capture->path, offset);
}

static bool fits(const struct parser *parser, struct perf_section section)
{
	uint64_t size = parser->reader.window.file->size;

	return section.offset <= size && section.size <= size - section.offset;
}

bool ipt_perf_load(struct perf_reader *reader, uint64_t offset, uint64_t end)
{
	struct perf_event_header *header = &reader->record.header;

	ipt_window_copy(&reader->window, offset, header, sizeof(*header));
	if (header->size < sizeof(*header) || header->size > end - offset)
		return false;
	memset(reader->record.bytes + header->size, 0, sizeof(struct perf_pt_info) + 1);
	ipt_window_copy(&reader->window, offset, header, header->size);
	return true;
}

static int add_event(struct parser *parser, uint64_t offset, size_t size, struct perf_section ids)
{
	struct ipt_window *window = &parser->reader.window;
	struct event *event;

	/* No file has more ids than it has room for, however its sections overlap. */
	if (parser->event_count == MOST_EVENTS || !fits(parser, ids) ||
	    parser->event_id_count + ids.size / 8 > topa_min(window->file->size / 8, 1 << 22))
		return fail_at(parser, offset);
	event = IPT_APPEND(parser->events, parser->event_count);
	if (!event)
		return ipt_fail_memory();
	ipt_window_copy(window, offset, &event->attr, topa_min(size, sizeof(event->attr)));
	for (uint64_t n = 0; n < ids.size / 8; n++) {
		struct event_id *event_id = IPT_APPEND(parser->event_ids, parser->event_id_count);

		if (!event_id)
			return ipt_fail_memory();
		ipt_window_copy(window, ids.offset + 8 * n, &event_id->id, 8);
		event_id->sample_type = event->attr.sample_type;
	}
	return 0;
}

static int compare_event_ids(const void *left, const void *right)
{
	const struct event_id *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

/* Returns the layout of the sample id before @end. If layouts differ, its last word is an id. */
static uint64_t sample_type_of(struct parser *parser, const uint64_t *end)
{
	uint64_t type = parser->events[0].attr.sample_type;
	const struct event_id *event_id;

	if (!(type & PERF_SAMPLE_IDENTIFIER) || !parser->event_id_count)
		return type;
	if (!parser->sorted_count) {
		qsort(parser->event_ids, parser->event_id_count, sizeof(*event_id),
		      compare_event_ids);
		parser->sorted_count = parser->event_id_count;
	}
	event_id = bsearch(&(struct event_id){ .id = end[-1] }, parser->event_ids,
			   parser->sorted_count, sizeof(*event_id), compare_event_ids);
	return event_id ? event_id->sample_type : type;
}

/* Reads the sample id at the end of the loaded record. */
static struct perf_origin read_origin(struct parser *parser)
{
	const union perf_record *record = &parser->reader.record;
	const uint64_t *start = (const uint64_t *)record + 1, *at;
	struct perf_origin origin = { -1, -1, -1, 0 };
	uint64_t type;

	if (!parser->event_count || !parser->events[0].attr.sample_id_all)
		return origin;
	at = start + (record->header.size / 8 - 1);
	type = sample_type_of(parser, at) &
	       (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
		PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	if (at - start < __builtin_popcountll(type))
		return origin;
	at -= __builtin_popcountll(type);
	if (type & PERF_SAMPLE_TID)
		memcpy(&origin, at++, 8);
	if (type & PERF_SAMPLE_TIME)
		origin.time = *at++;
	at += __builtin_popcountll(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU)
		origin.cpu = (int32_t)*at;
	return origin;
}

static int add_note(struct parser *parser, uint64_t offset)
{
	struct perf_note *note = IPT_APPEND(parser->reader.notes, parser->reader.note_count);

	if (!note)
		return ipt_fail_memory();
	*note = (struct perf_note){ offset, read_origin(parser) };
	return 0;
}

static int add_offset(uint64_t **offsets, size_t *count, uint64_t offset)
{
	uint64_t *last = IPT_APPEND(*offsets, *count);

	if (!last)
		return ipt_fail_memory();
	*last = offset;
	return 0;
}

/* Keeps the loaded AUXTRACE record, with the file offset of its bytes in place of its reference. */
static int add_piece(struct parser *parser, uint64_t offset)
{
	struct perf_auxtrace *piece = IPT_APPEND(parser->pieces, parser->piece_count);

	if (!piece)
		return ipt_fail_memory();
	*piece = parser->reader.record.auxtrace;
	if (!parser->reader.capture->clock.reference)
		parser->reader.capture->clock.reference = piece->reference;
	piece->reference = offset;
	return 0;
}

/* The feature is a 32-bit length and then a text such as "GenuineIntel,6,78,3". */
static void read_cpuid(struct parser *parser, uint64_t offset)
{
	struct ipt_capture *capture = parser->reader.capture;
	uint32_t *const parts[] = { &capture->family, &capture->model, &capture->stepping };
	char text[64] = "", *at = text + strlen("GenuineIntel");

	ipt_window_copy(&parser->reader.window, offset + 4, text, sizeof(text) - 1);
	for (size_t n = 0; n < 3 && !strncmp(text, "GenuineIntel", 12) && *at == ','; n++)
		*parts[n] = strtoul(at + 1, &at, 10);
}

static int parse_record(struct parser *parser, uint64_t offset)
{
	struct perf_reader *reader = &parser->reader;
	const union perf_record *record = &reader->record;
	uint32_t size;

	switch (record->header.type) {
	case PERF_USER_ATTR:
		memcpy(&size, record->bytes + 12, sizeof(size));
		if (size > record->header.size - 8U)
			return fail_at(parser, offset);
		return add_event(parser, offset + 8, size,
				 (struct perf_section){ offset + 8 + size,
							record->header.size - 8 - size });
	case PERF_USER_FEATURE:
		if (record->aux.offset == PERF_FEATURE_CPUID)
			read_cpuid(parser, offset + 16);
		return 0;
	case PERF_USER_BUILD_ID:
		return add_offset(&reader->build_ids, &reader->build_id_count, offset);
	case PERF_USER_AUXTRACE_INFO:
		parser->info = record->info;
		return 0;
	case PERF_USER_AUXTRACE:
		return add_piece(parser, offset + record->header.size);
	case PERF_USER_COMPRESSED:
	case PERF_USER_COMPRESSED2:
		parser->has_compressed = true;
		return 0;
	case PERF_RECORD_AUX:
		return record->aux.flags & PERF_AUX_FLAG_TRUNCATED ? add_note(parser, offset) : 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return add_note(parser, offset);
	default:
		return 0;
	}
}

/* A damaged record ends the file. That is only a complaint if some trace came before it. */
static int stop_at_damage(struct parser *parser, uint64_t offset)
{
	if (!parser->piece_count)
		return fail_at(parser, offset);
	fail_at(parser, offset);
	return ipt_capture_complain(parser->reader.capture, "%s", iptdev_error());
}

static int read_records(struct parser *parser, uint64_t at, uint64_t end)
{
	const union perf_record *record = &parser->reader.record;

	while (at < end) {
		uint64_t trailing = 0, size;
		int error;

		if (!ipt_perf_load(&parser->reader, at, end))
			return stop_at_damage(parser, at);
		size = record->header.size;
		if (record->header.type == PERF_USER_AUXTRACE)
			trailing = record->auxtrace.size;
		else if (record->header.type == PERF_USER_TRACING_DATA)
			trailing = (uint32_t)record->auxtrace.size;
		if (trailing > end - at - size)
			return stop_at_damage(parser, at);
		error = parse_record(parser, at);
		if (error)
			return error;
		at += size + trailing;
	}
	return 0;
}

static int read_features(struct parser *parser, const struct perf_file_header *header)
{
	uint64_t table = header->data.offset + header->data.size;
	struct perf_reader *reader = &parser->reader;
	struct perf_section section;
	int error = 0;

	for (unsigned int bit = 0; bit <= PERF_FEATURE_CPUID; bit++) {
		if (!(header->features[0] >> bit & 1))
			continue;
		ipt_window_copy(&reader->window, table, &section, sizeof(section));
		table += sizeof(section);
		if (!fits(parser, section))
			continue;
		if (bit == PERF_FEATURE_CPUID)
			read_cpuid(parser, section.offset);
		for (uint64_t at = section.offset, end = at + section.size;
		     bit == PERF_FEATURE_BUILD_ID && !error && ipt_perf_load(reader, at, end);
		     at += reader->record.header.size)
			error = add_offset(&reader->build_ids, &reader->build_id_count, at);
	}
	return error;
}

static int read_all(struct parser *parser)
{
	struct ipt_window *window = &parser->reader.window;
	struct perf_file_header header;
	struct perf_section ids;
	int error = 0;

	ipt_window_copy(window, 0, &header, sizeof(header));
	if (header.size == PERF_PIPE_HEADER_SIZE)
		return read_records(parser, PERF_PIPE_HEADER_SIZE, window->file->size);
	if (header.data.offset < sizeof(header) || !fits(parser, header.data) ||
	    !fits(parser, header.attrs) || header.attr_size <= sizeof(ids) ||
	    header.attrs.size % header.attr_size)
		return ipt_fail(-EINVAL, "%s is damaged or cut short: its header does not fit it",
				parser->reader.capture->path);
	for (uint64_t n = 0; n < header.attrs.size / header.attr_size && !error; n++) {
		uint64_t at = header.attrs.offset + n * header.attr_size;

		ipt_window_copy(window, at + header.attr_size - sizeof(ids), &ids, sizeof(ids));
		error = add_event(parser, at, header.attr_size - sizeof(ids), ids);
	}
	if (error)
		return error;
	/* perf writes the size of the data last, so it is 0 if perf was killed. */
	parser->reader.capture->is_complete = header.data.size;
	if (!header.data.size)
		return read_records(parser, header.data.offset, window->file->size);
	error = read_records(parser, header.data.offset, header.data.offset + header.data.size);
	return error ? error : read_features(parser, &header);
}

static void copy_settings(struct parser *parser)
{
	struct ipt_capture *capture = parser->reader.capture;
	const struct perf_pt_info *info = &parser->info;

	capture->clock.tsc_numerator = info->tsc_numerator;
	capture->clock.tsc_denominator = info->tsc_denominator;
	capture->clock.nominal_ratio = info->nominal_ratio;
	if (info->has_time_zero)
		ipt_timebase_set_perf(&capture->timebase, info->time_zero, info->time_mult,
				      topa_min(info->time_shift, 64));
	for (size_t n = 0; n < parser->event_count; n++) {
		const struct perf_event_attr *attr = &parser->events[n].attr;

		if (attr->type != info->pmu_type)
			continue;
		capture->flags =
			(attr->exclude_user ? 0 : IPT_TRACE_USER) |
			(attr->exclude_kernel ? 0 : IPT_TRACE_KERNEL) |
			(attr->config & info->tsc_bit ? IPT_TRACE_TSC : 0) |
			(attr->config & info->mtc_bit ? IPT_TRACE_MTC : 0) |
			(attr->config & info->cyc_bit ? IPT_TRACE_CYC : 0) |
			(attr->config & PERF_PT_EVENT_TRACE ? IPT_TRACE_EVENT_TRACE : 0) |
			(attr->config & PERF_PT_NORETCOMP ? IPT_TRACE_NO_RET_COMPRESSION : 0) |
			(attr->config & PERF_PT_NO_TNT ? IPT_TRACE_NO_TNT : 0);
		capture->clock.has_mtc_period = info->mtc_period_bits &&
						(capture->flags & IPT_TRACE_MTC);
		if (capture->clock.has_mtc_period)
			capture->clock.mtc_period =
				attr->config >> __builtin_ctzll(info->mtc_period_bits) & 15;
	}
}

/* Collects the stream's truncated AUX records. Trace was lost after the end of each. */
static int find_losses(struct parser *parser, struct source *source,
		       const struct perf_auxtrace *first)
{
	struct perf_reader *reader = &parser->reader;
	const struct perf_aux *aux = &reader->record.aux;
	int error = 0;

	for (const struct perf_note *note = reader->notes;
	     note && note < reader->notes + reader->note_count && !error; note++) {
		if (first->cpu >= 0 ? note->origin.cpu != first->cpu :
				      note->origin.tid != first->tid)
			continue;
		if (ipt_perf_load(reader, note->offset, UINT64_MAX) &&
		    aux->header.type == PERF_RECORD_AUX)
			error = add_offset(&source->losses, &source->loss_count,
					   aux->offset + aux->size);
	}
	return error;
}

static int add_source(struct parser *parser, const struct perf_auxtrace *first)
{
	struct source *source = IPT_APPEND(parser->sources, parser->source_count);
	bool by_cpu = first->cpu >= 0;
	struct ipt_stream *stream;

	if (parser->source_count > MOST_STREAMS)
		return fail_at(parser, first->reference);
	stream = ipt_capture_add_stream(parser->reader.capture, by_cpu ? first->cpu : -1,
					by_cpu ? "CPU %d" : "thread %d",
					by_cpu ? first->cpu : first->tid);
	if (!source || !stream)
		return ipt_fail_memory();
	source->index = first->index;
	stream->tid = first->tid > 0 ? first->tid : 0;
	stream->pid = stream->tid;
	return find_losses(parser, source, first);
}

static int add_seam(struct ipt_stream *stream, uint64_t offset)
{
	if (!offset || (stream->seam_count && stream->seams[stream->seam_count - 1] >= offset))
		return 0;
	return add_offset(&stream->seams, &stream->seam_count, offset);
}

/* Appends @piece to stream @number, with a seam wherever trace is missing. */
static int join_piece(struct parser *parser, size_t number, const struct perf_auxtrace *piece)
{
	struct ipt_capture *capture = parser->reader.capture;
	struct ipt_stream *stream = &capture->streams[number];
	struct source *source = &parser->sources[number];
	uint64_t start = stream->trace.size;
	int error = 0;

	if (parser->info.is_snapshot || piece->offset > source->end)
		error = add_seam(stream, start);
	source->end = piece->offset + piece->size;
	/* A loss at the piece's end can lie before its padding. */
	for (; !error && source->losses_passed < source->loss_count; source->losses_passed++) {
		uint64_t loss = topa_max(source->losses[source->losses_passed], piece->offset);

		if (loss - piece->offset > piece->size)
			break;
		error = add_seam(stream, start + loss - piece->offset);
	}
	if (!error)
		error = ipt_file_add_extent(&stream->trace, &capture->whole, piece->reference,
					    piece->size);
	stream->recorded_size = stream->trace.size;
	return error;
}

static int join_pieces(struct parser *parser)
{
	int error = 0;

	for (size_t piece = 0; piece < parser->piece_count && !error; piece++) {
		size_t n = 0;

		while (n < parser->source_count &&
		       parser->sources[n].index != parser->pieces[piece].index)
			n++;
		if (n == parser->source_count)
			error = add_source(parser, &parser->pieces[piece]);
		if (!error)
			error = join_piece(parser, n, &parser->pieces[piece]);
	}
	return error;
}

static int parse(struct parser *parser)
{
	struct ipt_capture *capture = parser->reader.capture;
	int error = read_all(parser);

	if (error)
		return error;
	if (parser->info.type != PERF_AUXTRACE_INTEL_PT || !parser->piece_count)
		return ipt_fail(-ENOTSUP, "%s is a perf.data file without Intel PT trace",
				capture->path);
	if (parser->has_compressed)
		error = ipt_capture_complain(capture,
					     "%s: its mappings are compressed; record without -z",
					     capture->path);
	copy_settings(parser);
	if (!error)
		error = join_pieces(parser);
	return error ? error : ipt_perf_use_notes(&parser->reader);
}

int ipt_capture_read_perf(struct ipt_capture *capture)
{
	struct parser *parser = calloc(1, sizeof(*parser));
	int error;

	if (!parser)
		return ipt_fail_memory();
	parser->reader.capture = capture;
	parser->reader.window = IPT_WINDOW(&capture->whole, parser->reader.buffer);
	error = parse(parser);
	for (size_t n = 0; n < parser->source_count; n++)
		free(parser->sources[n].losses);
	free(parser->sources);
	free(parser->pieces);
	free(parser->event_ids);
	free(parser->events);
	free(parser->reader.build_ids);
	free(parser->reader.notes);
	free(parser);
	return error;
}
