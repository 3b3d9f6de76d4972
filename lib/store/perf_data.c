// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Passes over a perf.data file, in its file form or its pipe form, and has the other parts make
 * an input of what it finds. The first damage ends the pass, and what came before it is kept.
 */
#include <inttypes.h>
#include <stdio.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "perf_coresight.h"
#include "perf_losses.h"
#include "perf_tasks.h"
#include "perf_unpack.h"

#define FEATURE_BITS 256

struct parser {
	struct perf_reader reader;
	struct perf_events events;
	struct perf_sources sources;
	struct perf_unpacker *unpacker;
	/* Windows on the file, and on what has been unpacked of it. */
	struct ipt_window whole;
	struct ipt_window unpacked;
	/* Where the next unpacked record begins. It may not be whole yet. */
	uint64_t next_unpacked;
	/* How many CPUs were online, or 0. */
	uint32_t online_cpus;
	/* The option by which perf may have turned tracing off and on again, or NULL. */
	const char *pausing_option;
	/* The offset of the first damage in the file, or 0. */
	uint64_t damage;
	uint8_t whole_buffer[1 << 17];
	uint8_t unpacked_buffer[1 << 17];
};

static void note_damage(struct parser *parser, uint64_t offset)
{
	if (!parser->damage)
		parser->damage = offset;
}

static bool fits(const struct parser *parser, struct perf_section section)
{
	uint64_t size = parser->whole.file->size;

	return section.offset <= size && section.size <= size - section.offset;
}

/* Remembers the loaded record, which lies at @offset in the file of @window. */
static int add_note(struct parser *parser, const struct ipt_window *window, uint64_t offset,
		    bool is_build_id)
{
	struct perf_reader *reader = &parser->reader;
	struct perf_note *note = is_build_id ?
					 IPT_APPEND(reader->build_ids, reader->build_id_count) :
					 IPT_APPEND(reader->notes, reader->note_count);

	if (!note)
		return ipt_fail_memory();
	*note = (struct perf_note){ .offset = offset,
				    .header = reader->record.header,
				    .is_unpacked = window == &parser->unpacked };
	return 0;
}

/* Keeps the trace after the loaded AUXTRACE record, as far as it lies before @end. */
static int add_piece(struct perf_reader *reader, uint64_t offset, uint64_t end)
{
	const struct perf_auxtrace *record = &reader->record.auxtrace;
	struct perf_piece *piece = IPT_APPEND(reader->pieces, reader->piece_count);

	if (!piece)
		return ipt_fail_memory();
	*piece = (struct perf_piece){ .offset = offset,
				      .size = topa_min(record->size, end - offset),
				      .position = record->offset,
				      .index = record->index,
				      .tid = record->tid,
				      .cpu = record->cpu,
				      .is_cut = record->size > end - offset };
	if (!reader->capture->clock.reference)
		reader->capture->clock.reference = record->reference;
	return 0;
}

/* The feature is a 32-bit length and then a text such as "GenuineIntel,6,78,3". */
static void read_cpuid(struct parser *parser, struct ipt_window *window, uint64_t offset)
{
	struct ipt_capture *capture = parser->reader.capture;
	uint32_t *const parts[] = { &capture->family, &capture->model, &capture->stepping };
	char text[64] = "", *at = text + strlen("GenuineIntel");

	ipt_window_copy(window, offset + 4, text, sizeof(text) - 1);
	for (size_t n = 0; n < 3 && !strncmp(text, "GenuineIntel", 12) && *at == ','; n++)
		*parts[n] = strtoul(at + 1, &at, 10);
}

/* The feature has two 32-bit numbers: the CPUs that are present, and those that are online. */
static void read_cpu_counts(struct parser *parser, struct ipt_window *window, uint64_t offset)
{
	ipt_window_copy(window, offset + 4, &parser->online_cpus, sizeof(parser->online_cpus));
}

/* Whether @word is the long option @name, or five of its characters at least, with or without a value. */
static bool is_long_option(const char *word, const char *name)
{
	size_t length = strcspn(word, "=");

	return length >= 5 && !strncmp(word, name, length);
}

static bool is_list_of_ranges(const char *text)
{
	return strchr(text, ',') && !text[strspn(text, "0123456789-,")];
}

/*
 * The feature is a 32-bit count, and then each word after its 32-bit length. perf takes a long option
 * from any prefix that is unique, and a short one after others in a word. A comma separates the
 * ranges of a delay, and one range alone leaves no hole.
 */
static void read_command_line(struct parser *parser, struct ipt_window *window, uint64_t offset,
			      uint64_t end)
{
	bool follows_delay = false;
	uint32_t length;

	for (offset += 4; offset + 4 < end; offset += 4ULL + length) {
		char word[256] = "";
		const char *delay = NULL;

		ipt_window_copy(window, offset, &length, sizeof(length));
		ipt_window_copy(window, offset + 4, word, topa_min(length, sizeof(word) - 1));
		if (!length || !strcmp(word, "--"))
			break;
		if (is_long_option(word, "--delay"))
			delay = strchr(word, '=') ? strchr(word, '=') + 1 : "";
		else if (word[0] == '-' && word[1] != '-' && strchr(word, 'D'))
			delay = strchr(word, 'D') + 1;
		else if (follows_delay)
			delay = word;
		if (is_long_option(word, "--control"))
			parser->pausing_option = "--control";
		else if (delay && is_list_of_ranges(delay))
			parser->pausing_option = "--delay";
		follows_delay = delay && !*delay;
	}
}

/* Reads a feature if it describes the machine or the command that made the recording. */
static void read_recording_feature(struct parser *parser, struct ipt_window *window,
				   uint64_t feature, uint64_t offset, uint64_t end)
{
	if (feature == PERF_FEATURE_CPUID)
		read_cpuid(parser, window, offset);
	else if (feature == PERF_FEATURE_CPU_COUNTS)
		read_cpu_counts(parser, window, offset);
	else if (feature == PERF_FEATURE_CMDLINE)
		read_command_line(parser, window, offset, end);
}

static int read_coresight_info(struct perf_reader *reader)
{
	const size_t start = offsetof(struct perf_pt_info, pmu_type);
	size_t size = reader->record.header.size - topa_min(reader->record.header.size, start);

	free(reader->coresight_words);
	reader->coresight_words = calloc(1, size + sizeof(struct perf_pt_info));
	if (!reader->coresight_words)
		return ipt_fail_memory();
	memcpy(reader->coresight_words, reader->record.bytes + start, size);
	reader->coresight_word_count = size / sizeof(uint64_t);
	reader->info = (struct perf_pt_info){ .type = PERF_AUXTRACE_CS_ETM };
	return 0;
}

/* Older versions of perf write fewer fields, and the rest then read as zeros. */
static int read_info(struct perf_reader *reader)
{
	const union perf_record *record = &reader->record;

	if (record->info.type == PERF_AUXTRACE_CS_ETM)
		return read_coresight_info(reader);
	if (record->info.type != PERF_AUXTRACE_INTEL_PT)
		return 0;
	reader->info = record->info;
	free(reader->filters);
	reader->filters = strndup(record->bytes + sizeof(record->info), record->info.filter_length);
	return reader->filters ? 0 : ipt_fail_memory();
}

static int read_attr(struct parser *parser, struct ipt_window *window, uint64_t offset)
{
	const union perf_record *record = &parser->reader.record;
	uint32_t size;

	memcpy(&size, record->bytes + 8 + offsetof(struct perf_event_attr, size), sizeof(size));
	if (size > record->header.size - 8U)
		return -EILSEQ;
	return ipt_perf_add_event(
		&parser->events, window, (struct perf_section){ offset + 8, size },
		(struct perf_section){ offset + 8 + size, record->header.size - 8 - size });
}

/* Here and below, -EILSEQ stands for damage, and has no message yet. */
static int take_record(struct parser *parser, struct ipt_window *window, uint64_t offset)
{
	const union perf_record *record = &parser->reader.record;

	switch (record->header.type) {
	case PERF_USER_ATTR:
		return read_attr(parser, window, offset);
	case PERF_USER_ID_INDEX:
		return ipt_perf_add_id_index(&parser->events, record);
	case PERF_USER_FEATURE:
		read_recording_feature(parser, window, record->aux.offset, offset + 16,
				       offset + record->header.size);
		return 0;
	case PERF_USER_BUILD_ID:
		return add_note(parser, window, offset, true);
	case PERF_USER_AUXTRACE_INFO:
		return read_info(&parser->reader);
	case PERF_USER_TIME_CONV:
		memcpy(&parser->reader.time_conv, record, sizeof(parser->reader.time_conv));
		return 0;
	case PERF_RECORD_SAMPLE:
		return parser->events.have_aux_samples ? add_note(parser, window, offset, false) :
							 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_AUX:
	case PERF_AUX_OUTPUT_HW_ID:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_USER_AUXTRACE_ERROR:
		return add_note(parser, window, offset, false);
	/* These lie only in the file itself, where they have been dealt with. No record has type 0. */
	case PERF_USER_AUXTRACE:
	case PERF_USER_COMPRESSED:
	case PERF_USER_COMPRESSED2:
	case 0:
		return -EILSEQ;
	default:
		return 0;
	}
}

/* Takes the unpacked records that have become whole. */
static int take_unpacked(struct parser *parser)
{
	const struct perf_event_header *header = &parser->reader.record.header;
	uint64_t end = parser->unpacked.file->size;

	while (end - parser->next_unpacked >= sizeof(*header)) {
		uint64_t offset = parser->next_unpacked;
		int error;

		if (!ipt_perf_load(&parser->reader, &parser->unpacked, offset, end))
			return header->size < sizeof(*header) ? -EILSEQ : 0;
		parser->next_unpacked += header->size;
		error = take_record(parser, &parser->unpacked, offset);
		if (error)
			return error;
	}
	return 0;
}

static int take_compressed(struct parser *parser)
{
	struct ipt_capture *capture = parser->reader.capture;
	int error = ipt_perf_unpack_begin(&parser->unpacker, &parser->reader.record), more = 1;

	if (!error && !capture->unpacked.name)
		error = ipt_file_create(&capture->unpacked, capture->path);
	while (!error && more) {
		more = ipt_perf_unpack_next(parser->unpacker, &capture->unpacked);
		error = more < 0 ? more : take_unpacked(parser);
	}
	return error;
}

/* Takes the record at *@offset in the file, and moves past it and the bytes that belong to it. */
static int take_next(struct parser *parser, uint64_t *offset, uint64_t end)
{
	const union perf_record *record = &parser->reader.record;
	uint64_t start = *offset, trailing;
	int error = 0;

	if (!ipt_perf_load(&parser->reader, &parser->whole, start, end))
		return -EILSEQ;
	*offset += record->header.size;
	switch (record->header.type) {
	case PERF_USER_COMPRESSED:
	case PERF_USER_COMPRESSED2:
		return take_compressed(parser);
	case PERF_USER_AUXTRACE:
		trailing = record->auxtrace.size;
		/* Unless the file ends there, a size that is too large would take in other records. */
		if (trailing <= end - *offset || end == parser->whole.file->size)
			error = add_piece(&parser->reader, *offset, end);
		break;
	case PERF_USER_TRACING_DATA:
		trailing = (uint32_t)record->auxtrace.size;
		break;
	default:
		return take_record(parser, &parser->whole, start);
	}
	if (!error && trailing > end - *offset)
		return -EILSEQ;
	*offset += trailing;
	return error;
}

static int read_records(struct parser *parser, uint64_t offset, uint64_t end)
{
	uint64_t start = offset;
	int error = 0;

	while (offset < end && !error) {
		start = offset;
		error = take_next(parser, &offset, end);
	}
	if (error == -EILSEQ)
		note_damage(parser, start);
	else if (parser->next_unpacked < parser->unpacked.file->size)
		note_damage(parser, end);
	return error == -EILSEQ ? 0 : error;
}

static int read_build_ids(struct parser *parser, uint64_t offset, uint64_t end)
{
	int error = 0;

	for (; offset < end && !error; offset += parser->reader.record.header.size) {
		if (!ipt_perf_load(&parser->reader, &parser->whole, offset, end)) {
			note_damage(parser, offset);
			break;
		}
		error = add_note(parser, &parser->whole, offset, true);
	}
	return error;
}

static int read_features(struct parser *parser, const struct perf_file_header *header)
{
	struct perf_section entry = { header->data.offset + header->data.size, sizeof(entry) },
			    section;
	int error = 0;

	for (unsigned int bit = 0; bit < FEATURE_BITS && !error; bit++) {
		if (!(header->features[bit / 64] >> bit % 64 & 1))
			continue;
		ipt_window_copy(&parser->whole, entry.offset, &section, sizeof(section));
		if (!fits(parser, entry) || !fits(parser, section))
			note_damage(parser, parser->whole.file->size);
		else if (bit == PERF_FEATURE_BUILD_ID)
			error = read_build_ids(parser, section.offset,
					       section.offset + section.size);
		else
			read_recording_feature(parser, &parser->whole, bit, section.offset,
					       section.offset + section.size);
		entry.offset += entry.size;
	}
	return error;
}

static int read_events(struct parser *parser, const struct perf_file_header *header)
{
	struct perf_section attr = { header->attrs.offset, header->attr_size - sizeof(attr) }, ids;
	int error = 0;

	if (header->data.offset < sizeof(*header) ||
	    header->data.offset > parser->whole.file->size || !fits(parser, header->attrs) ||
	    header->attr_size <= sizeof(ids) || header->attrs.size % header->attr_size)
		return ipt_fail(-EINVAL, "%s is damaged or cut short: its header does not fit it",
				parser->reader.capture->path);
	for (uint64_t n = 0; n < header->attrs.size / header->attr_size && !error; n++) {
		attr.offset = header->attrs.offset + n * header->attr_size;
		ipt_window_copy(&parser->whole, attr.offset + attr.size, &ids, sizeof(ids));
		error = ipt_perf_add_event(&parser->events, &parser->whole, attr, ids);
	}
	return error == -EILSEQ ? ipt_perf_fail_at(&parser->reader, attr.offset) : error;
}

static int read_all(struct parser *parser)
{
	uint64_t size = parser->whole.file->size;
	struct perf_file_header header;
	int error;

	ipt_window_copy(&parser->whole, 0, &header, sizeof(header));
	if (header.size == PERF_PIPE_HEADER_SIZE)
		return read_records(parser, PERF_PIPE_HEADER_SIZE, size);
	error = read_events(parser, &header);
	if (error)
		return error;
	/* perf writes the size of the data last, so it is 0 if perf was killed. */
	parser->reader.capture->is_complete = header.data.size;
	if (!header.data.size)
		return read_records(parser, header.data.offset, size);
	if (!fits(parser, header.data)) {
		note_damage(parser, size);
		return read_records(parser, header.data.offset, size);
	}
	error = read_records(parser, header.data.offset, header.data.offset + header.data.size);
	return error ? error : read_features(parser, &header);
}

static void copy_settings(struct parser *parser)
{
	struct ipt_capture *capture = parser->reader.capture;
	const struct perf_pt_info *info = &parser->reader.info;

	capture->clock.tsc_numerator = info->tsc_numerator;
	capture->clock.tsc_denominator = info->tsc_denominator;
	capture->clock.nominal_ratio = info->nominal_ratio;
	if (info->has_time_zero)
		ipt_timebase_set_perf(&capture->timebase, info->time_zero, info->time_mult,
				      topa_min(info->time_shift, 64));
	for (size_t n = 0; n < parser->events.count; n++) {
		const struct perf_event_attr *attr = &parser->events.attrs[n];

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

static int fail_without_trace(const struct parser *parser)
{
	const struct ipt_capture *capture = parser->reader.capture;

	if (parser->damage)
		return ipt_perf_fail_at(&parser->reader, parser->damage);
	if (!capture->is_complete)
		return ipt_fail(-ENODATA, "%s holds no trace: the recording did not finish",
				capture->path);
	if (parser->reader.info.type)
		return ipt_fail(-ENODATA, "%s holds no trace%s", capture->path,
				parser->reader.info.is_snapshot ? ": perf took no snapshot" : "");
	return ipt_fail(-ENOTSUP, "%s is a perf.data file without Intel PT or CoreSight trace",
			capture->path);
}

/* perf writes no record of a pause, and in the trace it looks like a wait in the kernel. */
static int warn_of_pauses(const struct parser *parser)
{
	struct ipt_capture *capture = parser->reader.capture;

	if (!parser->pausing_option)
		return 0;
	capture->harmless_count++;
	return ipt_capture_complain(
		capture,
		"%s was recorded with %s and does not show when tracing was off, so calls can be missing, and depths and durations across a pause are wrong",
		capture->path, parser->pausing_option);
}

static int parse(struct parser *parser)
{
	struct perf_reader *reader = &parser->reader;
	int error = read_all(parser);
	size_t cpus;

	if (!error)
		error = ipt_perf_find_origins(&parser->events, reader);
	if (error)
		return error;
	if (!reader->info.type || !reader->piece_count)
		return fail_without_trace(parser);
	if (parser->damage) {
		ipt_perf_fail_at(reader, parser->damage);
		error = ipt_capture_complain(reader->capture, "%s", iptdev_error());
	}
	if (!error && reader->info.type == PERF_AUXTRACE_CS_ETM) {
		error = ipt_perf_read_coresight(reader);
	} else if (!error) {
		copy_settings(parser);
		error = ipt_perf_join_pieces(reader, &parser->sources);
	}
	cpus = ipt_perf_count_cpus(&parser->events, reader->info.pmu_type);
	reader->capture->lacks_cpus = cpus && cpus < parser->online_cpus;
	if (!error)
		error = warn_of_pauses(parser);
	if (!error)
		error = ipt_perf_mark_losses(reader, &parser->events, &parser->sources);
	return error ? error : ipt_perf_read_tasks(reader, &parser->sources);
}

int ipt_capture_read_perf(struct ipt_capture *capture)
{
	struct parser *parser = calloc(1, sizeof(*parser));
	int error;

	if (!parser)
		return ipt_fail_memory();
	parser->reader.capture = capture;
	parser->whole = IPT_WINDOW(&capture->whole, parser->whole_buffer);
	parser->unpacked = IPT_WINDOW(&capture->unpacked, parser->unpacked_buffer);
	error = parse(parser);
	ipt_perf_unpack_free(parser->unpacker);
	ipt_perf_free_events(&parser->events);
	free(parser->sources.list);
	free(parser->reader.filters);
	free(parser->reader.coresight_words);
	free(parser->reader.pieces);
	free(parser->reader.build_ids);
	free(parser->reader.notes);
	free(parser);
	return error ? error : capture->unpacked.error;
}
