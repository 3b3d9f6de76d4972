// SPDX-License-Identifier: GPL-2.0 OR MIT
/* linux/perf_event.h has the layouts, under PERF_RECORD_SAMPLE and struct sample_id. */
#include "topa/types.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "perf_events.h"

#define MOST_EVENTS 4096
#define MOST_IDS (1 << 22)

#define SAMPLE_ID_FIELDS                                                               \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct perf_event_id {
	uint64_t id;
	int32_t event;
};

/* The 64-bit words of a record after its header. Those after its end read as 0. */
struct words {
	const union perf_record *record;
	uint64_t next;
	uint64_t count;
};

int ipt_perf_add_event(struct perf_events *events, struct ipt_window *window,
		       struct perf_section attr, struct perf_section ids)
{
	uint64_t size = window->file->size;
	struct perf_event_attr *added;

	/* No file has more ids than it has room for, however its sections overlap. */
	if (events->count == MOST_EVENTS || ids.offset > size || ids.size > size - ids.offset ||
	    events->id_count + ids.size / 8 > topa_min(size / 8, MOST_IDS))
		return -EILSEQ;
	added = IPT_APPEND(events->attrs, events->count);
	if (!added)
		return ipt_fail_memory();
	ipt_window_copy(window, attr.offset, added, topa_min(attr.size, sizeof(*added)));
	events->have_aux_samples |= !!(added->sample_type & PERF_SAMPLE_AUX);
	for (uint64_t n = 0; n < ids.size / 8; n++) {
		struct perf_event_id *id = IPT_APPEND(events->ids, events->id_count);

		if (!id)
			return ipt_fail_memory();
		ipt_window_copy(window, ids.offset + 8 * n, &id->id, 8);
		id->event = (int32_t)events->count - 1;
	}
	return 0;
}

static struct words words_of(const union perf_record *record)
{
	return (struct words){ record, 0, record->header.size / 8 - 1 };
}

/* Passes @count things of @size words each. Afterwards, @words->next can lie after the end. */
static void skip(struct words *words, uint64_t count, uint64_t size)
{
	words->next += topa_min(count, UINT16_MAX) * size;
}

static void skip_fields(struct words *words, uint64_t fields)
{
	skip(words, __builtin_popcountll(fields), 1);
}

static uint64_t take(struct words *words)
{
	uint64_t word = 0;

	if (words->next++ < words->count)
		memcpy(&word, words->record->bytes + 8 * words->next, sizeof(word));
	return word;
}

int ipt_perf_add_id_index(struct perf_events *events, const union perf_record *record)
{
	struct words words = words_of(record);
	uint64_t count = take(&words);

	if (count > words.count / 4 || events->place_count + count > MOST_IDS)
		return -EILSEQ;
	for (uint64_t n = 0; n < count; n++) {
		struct perf_id_place *place = IPT_APPEND(events->places, events->place_count);

		if (!place)
			return ipt_fail_memory();
		memcpy(place, record->bytes + 16 + n * sizeof(*place), sizeof(*place));
	}
	return 0;
}

/* Both tables have the id first. */
static void *find_id(uint64_t id, const void *table, size_t count, size_t size)
{
	return count ? bsearch(&id, table, count, size, ipt_order_u64) : NULL;
}

/* If the events' layouts differ, all have an identifier. Otherwise the first event's holds. */
static uint64_t read_id(struct words words, uint64_t type)
{
	bool is_sample = words.record->header.type == PERF_RECORD_SAMPLE;

	if (type & PERF_SAMPLE_IDENTIFIER)
		words.next = is_sample || !words.count ? 0 : words.count - 1;
	else if (!(type & PERF_SAMPLE_ID))
		return 0;
	else if (is_sample)
		skip_fields(&words, type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					    PERF_SAMPLE_ADDR));
	else
		words.next = words.count - 1 -
			     __builtin_popcountll(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	return take(&words);
}

/* Reads the fields that a sample and a sample id have in the same order. */
static void read_origin(struct words *words, uint64_t type, struct perf_origin *origin)
{
	if (type & PERF_SAMPLE_TID) {
		uint64_t both = take(words);

		origin->pid = (int32_t)both;
		origin->tid = (int32_t)(both >> 32);
	}
	if (type & PERF_SAMPLE_TIME)
		origin->time = take(words);
	skip_fields(words, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU)
		origin->cpu = (int32_t)take(words);
}

static void skip_counts(struct words *words, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? take(words) : 1;

	skip_fields(words,
		    format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	skip(words, count, 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

/* Passes the fields of a sample that lie between its CPU and its trace. */
static void skip_to_trace(struct words *words, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type, branches = attr->branch_sample_type, size;

	skip_fields(words, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		skip_counts(words, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		skip(words, take(words), 1);
	/* Its size has 32 bits, and its first four bytes fill up that word. */
	if (type & PERF_SAMPLE_RAW)
		skip(words, ((take(words) & UINT32_MAX) + 3) / 8, 1);
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		skip(words, take(words), branches & PERF_BRANCHES_HAVE_COUNTERS ? 4 : 3);
		skip_fields(words, branches & PERF_SAMPLE_BRANCH_HW_INDEX);
	}
	if ((type & PERF_SAMPLE_REGS_USER) && take(words))
		skip_fields(words, attr->sample_regs_user);
	size = type & PERF_SAMPLE_STACK_USER ? take(words) : 0;
	if (size)
		skip(words, size / 8 + 1, 1);
	skip(words, !!(type & PERF_SAMPLE_WEIGHT_TYPE), 1);
	skip_fields(words, type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if ((type & PERF_SAMPLE_REGS_INTR) && take(words))
		skip_fields(words, attr->sample_regs_intr);
	skip_fields(words, type & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
				   PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE));
}

/* Returns as ipt_perf_add_event(). */
static int add_sampled_trace(struct perf_reader *reader, const struct perf_note *note,
			     struct words *words)
{
	int32_t cpu = reader->info.is_per_cpu ? note->origin.cpu : -1;
	uint64_t size = take(words);
	struct perf_piece *piece;

	if (words->next > words->count || size > 8 * (words->count - words->next) ||
	    (reader->info.is_per_cpu ? cpu : note->origin.tid) < 0)
		return -EILSEQ;
	if (!size)
		return 0;
	piece = IPT_APPEND(reader->pieces, reader->piece_count);
	if (!piece)
		return ipt_fail_memory();
	*piece = (struct perf_piece){ .offset = note->offset + 8 + 8 * words->next,
				      .size = size,
				      .index = cpu < 0 ? note->origin.tid : cpu,
				      .tid = note->origin.tid,
				      .cpu = cpu,
				      .is_unpacked = note->is_unpacked,
				      .is_sample = true };
	return 0;
}

static int read_note(const struct perf_events *events, struct perf_reader *reader,
		     struct perf_note *note)
{
	struct words words = words_of(&reader->record);
	uint64_t id = read_id(words, events->attrs->sample_type), type;
	const struct perf_event_id *known =
		find_id(id, events->ids, events->id_count, sizeof(*known));
	const struct perf_id_place *place =
		find_id(id, events->places, events->place_count, sizeof(*place));
	const struct perf_event_attr *attr = &events->attrs[known ? known->event : 0];

	if (note->header.type == PERF_RECORD_SAMPLE) {
		type = attr->sample_type;
		skip_fields(&words, type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	} else {
		type = attr->sample_type & SAMPLE_ID_FIELDS;
		if (!events->attrs->sample_id_all ||
		    words.count < (uint64_t)__builtin_popcountll(type))
			return 0;
		words.next = words.count - __builtin_popcountll(type);
	}
	note->origin.event = known ? known->event : -1;
	note->origin.cpu = place ? (int32_t)place->cpu : -1;
	note->origin.tid = place ? (int32_t)place->tid : -1;
	read_origin(&words, type, &note->origin);
	if (!(type & PERF_SAMPLE_AUX))
		return 0;
	skip_to_trace(&words, attr);
	return add_sampled_trace(reader, note, &words);
}

/* What perf makes up when it starts is not compressed, and has no time. */
static int compare_notes(const void *left, const void *right)
{
	const struct perf_note *a = left, *b = right;

	if (a->origin.time != b->origin.time)
		return a->origin.time < b->origin.time ? -1 : 1;
	if (a->is_unpacked != b->is_unpacked)
		return a->is_unpacked - b->is_unpacked;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

int ipt_perf_find_origins(struct perf_events *events, struct perf_reader *reader)
{
	size_t damaged = 0;

	if (events->id_count)
		qsort(events->ids, events->id_count, sizeof(*events->ids), ipt_order_u64);
	if (events->place_count)
		qsort(events->places, events->place_count, sizeof(*events->places), ipt_order_u64);
	for (size_t n = 0; n < reader->note_count; n++) {
		struct perf_note *note = &reader->notes[n];
		int error = ipt_perf_load_note(reader, note);

		note->origin = (struct perf_origin){ -1, -1, -1, -1, 0 };
		if (!error && events->count && note->header.type != PERF_USER_AUXTRACE_ERROR)
			error = read_note(events, reader, note);
		if (error == -EILSEQ)
			damaged++;
		else if (error)
			return error;
	}
	if (reader->note_count)
		qsort(reader->notes, reader->note_count, sizeof(*reader->notes), compare_notes);
	if (!damaged)
		return 0;
	return ipt_capture_complain(
		reader->capture,
		"%s: the trace of %zu sample%s is left out: its size or its CPU is not known",
		reader->capture->path, damaged, damaged == 1 ? "" : "s");
}

size_t ipt_perf_count_cpus(const struct perf_events *events, uint32_t type)
{
	const struct perf_id_place *first = NULL;
	int32_t first_event = 0;
	size_t count = 0;

	/* An event has an id for each pair of a CPU and a thread. */
	for (size_t n = 0; n < events->place_count; n++) {
		const struct perf_id_place *place = &events->places[n];
		const struct perf_event_id *known =
			find_id(place->id, events->ids, events->id_count, sizeof(*known));

		if (!known || events->attrs[known->event].type != type || place->cpu < 0)
			continue;
		if (!first) {
			first = place;
			first_event = known->event;
		}
		count += known->event == first_event && place->tid == first->tid;
	}
	return count;
}

void ipt_perf_free_events(struct perf_events *events)
{
	free(events->attrs);
	free(events->ids);
	free(events->places);
}
