// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "etm_reader.h"
#include "etm_stream.h"
#include "lib/base/array.h"
#include "topa/types.h"

struct source {
	struct ipt_etm_stream *stream;
	/* Its next batch, which has no items at its end. */
	struct ipt_etm_batch next;
	bool needs_reading;
	/* Who ran in the batch before, and how far the stream had been read by then. */
	const struct iptflow_thread *thread;
	uint64_t offset;
};

/* A place in a batch: before the item at @index, and before any @rest of the item that precedes it. */
struct cursor {
	const struct iptflow_batch *batch;
	size_t index;
	struct iptflow_item rest;
	bool has_rest;
};

struct ipt_etm_reader {
	struct iptflow *flow;
	const struct iptflow_selection *selection;
	enum iptflow_detail detail;
	struct source *sources;
	size_t source_count;
	/* By the id of a thread, who it was in its latest batch; or NULL. */
	const struct iptflow_thread **latest;
	size_t latest_count;
	/* How much trace is still to be left out, for the selection's last_bytes. */
	uint64_t early_bytes;
	uint64_t instructions;
	/* The place of the latest batch in the merge, as from order_of(). */
	uint64_t order;
	/* The items of the batch that is being given. */
	struct iptflow_item *items;
	size_t item_count;
	bool lacks_memory;
};

int ipt_etm_reader_open(struct ipt_etm_reader **reader, struct iptflow *flow,
			const struct iptflow_selection *selection, enum iptflow_detail detail)
{
	struct ipt_etm_reader *made = calloc(1, sizeof(*made));
	uint64_t size = iptflow_size(flow, selection);
	int error = made ? ipt_flow_load_code(flow) : ipt_fail_memory();

	*reader = made;
	if (error)
		return error;
	*made = (struct ipt_etm_reader){ .flow = flow, .selection = selection, .detail = detail };
	if (selection->last_bytes)
		made->early_bytes = size - topa_min(size, selection->last_bytes);
	for (size_t n = 0; n < flow->capture.stream_count && !error; n++) {
		struct source *source;

		if (!ipt_selects_stream(selection, &flow->capture.streams[n]) ||
		    !flow->capture.streams[n].trace.size)
			continue;
		source = IPT_APPEND(made->sources, made->source_count);
		if (!source)
			return ipt_fail_memory();
		source->needs_reading = true;
		error = ipt_etm_stream_open(&source->stream, flow, n);
	}
	return error;
}

static uint64_t order_of(const struct ipt_etm_reader *reader, const struct source *source)
{
	return reader->flow->survey.is_timed ? source->next.batch.items->tsc : source->next.moment;
}

/* Gives the source whose batch comes first, or NULL at the end. */
static int find_earliest(struct ipt_etm_reader *reader, struct source **earliest)
{
	*earliest = NULL;
	for (size_t n = 0; n < reader->source_count; n++) {
		struct source *source = &reader->sources[n];
		int result = source->needs_reading ?
				     ipt_etm_stream_read(source->stream, &source->next) :
				     1;

		if (result < 0)
			return result;
		if (!result)
			source->next.batch.count = 0;
		source->needs_reading = false;
		if (source->next.batch.count &&
		    (!*earliest || order_of(reader, source) < order_of(reader, *earliest)))
			*earliest = source;
	}
	return 0;
}

static void add(struct ipt_etm_reader *reader, struct iptflow_item item)
{
	struct iptflow_item *added = IPT_APPEND(reader->items, reader->item_count);

	if (added)
		*added = item;
	reader->lacks_memory |= !added;
}

/* Whether the thread of @source's batch may have run on another stream, unseen or out of order. */
static bool may_have_migrated(const struct ipt_etm_reader *reader, const struct source *source)
{
	const struct iptflow *flow = reader->flow;
	const struct iptflow_batch *batch = &source->next.batch;
	const struct ipt_etm_task *task = ipt_etm_find_task(&flow->survey, batch->thread->tid);
	bool is_order_known = flow->survey.is_timed || !flow->capture.has_shared_buffers;
	bool has_been_away = !source->thread || source->thread->id != batch->thread->id ||
			     batch->items->kind == IPTFLOW_ENABLE;

	return task && task->has_migrated && has_been_away &&
	       (!is_order_known || (reader->selection->flags & IPTFLOW_ONE_CPU));
}

/*
 * In a stretch with an exec, code that both programs have is given to the older one. Once the thread
 * has been seen in the newer one, it cannot be back there.
 */
static void keep_program(struct ipt_etm_reader *reader, struct iptflow_batch *batch)
{
	const struct iptflow_thread *thread = batch->thread;
	const struct iptflow_thread *latest =
		thread->id < reader->latest_count ? reader->latest[thread->id] : NULL;
	struct iptflow_thread wanted = *thread;

	if (!latest || latest->program <= thread->program)
		return;
	wanted.program = latest->program;
	wanted.name = latest->name;
	wanted.thread_name = latest->thread_name;
	batch->thread = ipt_threads_get(&reader->flow->threads, &wanted, 0) ?: thread;
	reader->lacks_memory |= batch->thread == thread;
}

/* Adds what has happened to the thread since its latest batch. */
static void add_history(struct ipt_etm_reader *reader, const struct source *source, uint64_t tsc)
{
	const struct iptflow_thread *thread = source->next.batch.thread;
	const struct iptflow_thread **latest =
		IPT_ELEMENT(reader->latest, reader->latest_count, thread->id);

	reader->lacks_memory |= !latest;
	if (!latest)
		return;
	if (*latest && (*latest)->program != thread->program)
		add(reader, (struct iptflow_item){ .kind = IPTFLOW_EXEC, .tsc = tsc });
	else if (*latest && may_have_migrated(reader, source))
		add(reader, (struct iptflow_item){ .kind = IPTFLOW_MIGRATION, .tsc = tsc });
	*latest = thread;
}

static uint64_t instructions_of(const struct iptflow_item *item)
{
	if (item->kind == IPTFLOW_ERROR && item->cause == IPTFLOW_ERROR_NO_PATH)
		return item->bytes;
	return item->kind == IPTFLOW_RANGE ? item->count : 0;
}

/*
 * If the code of @range runs on into another function, this moves what comes before that into
 * @part, and returns true.
 */
static bool cut_at_function(struct iptflow *flow, const struct iptflow_code *code,
			    struct iptflow_item *range, struct iptflow_item *part)
{
	struct iptflow_place place = ipt_names_locate(&flow->names, code, range->address);
	uint64_t reach = ipt_place_reach(&place);

	if (!reach || reach > range->last - range->address || range->count < 2)
		return false;
	*part = (struct iptflow_item){ .kind = IPTFLOW_RANGE,
				       .address = range->address,
				       .next = range->address,
				       .tsc = range->tsc,
				       .isa = range->isa };
	while (part->next - part->address < reach && part->count < range->count - 1) {
		part->last = part->next;
		part->last_size = iptflow_instruction_size(code, part->last, part->isa);
		if (!part->last_size)
			return false;
		part->next += part->last_size;
		part->count++;
	}
	range->address = part->next;
	range->count -= part->count;
	return true;
}

/* Gives the next item of a batch, or only its next part if ranges are to keep to their functions. */
static bool next_item(struct ipt_etm_reader *reader, struct cursor *cursor,
		      struct iptflow_item *item)
{
	if (!cursor->has_rest) {
		if (cursor->index == cursor->batch->count)
			return false;
		cursor->rest = cursor->batch->items[cursor->index++];
	}
	cursor->has_rest = cursor->rest.kind == IPTFLOW_RANGE &&
			   ipt_keeps_to_functions(reader->detail) &&
			   cut_at_function(reader->flow, cursor->batch->code, &cursor->rest, item);
	if (!cursor->has_rest)
		*item = cursor->rest;
	return true;
}

static void add_selected(struct ipt_etm_reader *reader, const struct source *source, bool is_early)
{
	const struct iptflow_selection *selection = reader->selection;
	const struct iptflow_batch *batch = &source->next.batch;
	bool is_its_thread = ipt_selects_thread(selection, batch->thread->tid), has_begun = false;
	struct cursor cursor = { .batch = batch };
	uint64_t count = 0;

	for (struct iptflow_item item; next_item(reader, &cursor, &item);) {
		/* A gap may have swallowed any thread's trace, at any time from its own on. */
		bool is_gap = item.kind == IPTFLOW_GAP;

		reader->instructions += instructions_of(&item);
		if (reader->flow->is_timed_by_instructions)
			item.tsc = (reader->instructions + 1) * TICKS_PER_INSTRUCTION;
		if (is_early || !(is_its_thread || is_gap) ||
		    !ipt_selects_time(selection, item.tsc, is_gap ? UINT64_MAX : item.tsc))
			continue;
		if (!(selection->flags & IPTFLOW_TIMED) && !is_gap)
			item.tsc = 0;
		if (!has_begun && is_its_thread)
			add_history(reader, source, item.tsc);
		has_begun = true;
		count += instructions_of(&item);
		if (reader->detail != IPTFLOW_COUNTS || item.kind >= IPTFLOW_EXEC)
			add(reader, item);
	}
	if (count && reader->detail == IPTFLOW_COUNTS)
		add(reader, (struct iptflow_item){ .kind = IPTFLOW_COUNT, .value = count });
}

static void take_batch(struct ipt_etm_reader *reader, struct source *source)
{
	const struct iptflow_selection *selection = reader->selection;
	uint64_t bytes = source->next.offset - source->offset;

	reader->early_bytes -= topa_min(reader->early_bytes, bytes);
	keep_program(reader, &source->next.batch);
	add_selected(reader, source, reader->early_bytes);
	if (bytes && selection->progress)
		selection->progress(bytes, selection->context);
	source->offset = source->next.offset;
	source->thread = source->next.batch.thread;
	source->needs_reading = true;
}

int ipt_etm_read(struct ipt_etm_reader *reader, struct iptflow_batch *batch)
{
	struct source *source;

	reader->item_count = 0;
	do {
		int error = find_earliest(reader, &source);

		if (error || !source)
			return error;
		reader->order = order_of(reader, source);
		take_batch(reader, source);
		if (reader->lacks_memory)
			return ipt_fail_memory();
	} while (!reader->item_count);
	*batch = (struct iptflow_batch){ source->thread, source->next.batch.code, reader->items,
					 reader->item_count };
	return 1;
}

uint64_t ipt_etm_complete_until(const struct ipt_etm_reader *reader)
{
	if (reader->flow->is_timed_by_instructions)
		return (reader->instructions + 1) * TICKS_PER_INSTRUCTION;
	return reader->flow->survey.is_timed ? reader->order : UINT64_MAX;
}

void ipt_etm_reader_close(struct ipt_etm_reader *reader)
{
	if (!reader)
		return;
	for (size_t n = 0; n < reader->source_count; n++)
		ipt_etm_stream_close(reader->sources[n].stream);
	free(reader->sources);
	free(reader->latest);
	free(reader->items);
	free(reader);
}
