// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "decoder.h"
#include "kernel_history.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "lib/pt/errata.h"
#include "topa/types.h"

#define MOST_MEMO_BYTES (16 << 20)

/* The decoding of one piece. Offsets count from the piece's begin. */
struct job {
	struct ipt_decoder *decoder;
	const struct ipt_piece *piece;
	/* Which of the piece's own items the reader gets. */
	enum ipt_outbox_filter filter;
	/* Whether the walker has not reached the piece's own packets yet. */
	bool is_early;
	const struct iptflow_code *code;
	/* These run ahead of the walker, to find the offsets at which code was replaced. */
	struct ipt_packet_reader ahead;
	struct ipt_clock clock;
	bool lacks_memory;
};

static bool is_at_place(const struct ipt_decoder *decoder, uint64_t address)
{
	return address - decoder->place_start < decoder->place_size;
}

/* Makes the decoder's place the one that has @address. Nodes mostly follow in the same function. */
static void move_place(struct ipt_decoder *decoder, uint64_t address)
{
	const struct iptflow_code *code = decoder->outbox->batch.code;

	if (code == decoder->place_code && is_at_place(decoder, address))
		return;
	decoder->place = ipt_names_look_up(decoder->names, code, address);
	decoder->place_code = code;
	decoder->place_start = address - decoder->place.function_offset;
	decoder->place_size = decoder->place.function_offset + ipt_place_reach(&decoder->place);
}

static uint64_t function_reach(void *context, uint64_t address)
{
	struct ipt_decoder *decoder = context;

	move_place(decoder, address);
	return decoder->place_start + decoder->place_size - address;
}

/* All code of a file that has no symbol counts as one function. */
static bool is_one_function(void *context, uint64_t from, uint64_t to)
{
	struct ipt_decoder *decoder = context;
	struct iptflow_place target;

	move_place(decoder, from);
	if (is_at_place(decoder, to))
		return true;
	if (decoder->place.function)
		return false;
	target = ipt_names_look_up(decoder->names, decoder->place_code, to);
	return !target.function && target.file == decoder->place.file;
}

void ipt_decoder_init(struct ipt_decoder *decoder, const struct ipt_capture *capture,
		      struct ipt_names *names, struct ipt_outbox *outbox, size_t cache_bytes)
{
	struct ipt_walker *walker = &decoder->walker;

	decoder->capture = capture;
	decoder->names = names;
	decoder->outbox = outbox;
	decoder->joiner = (struct ipt_range_joiner){ is_one_function, function_reach, decoder };
	if (ipt_keeps_to_functions(outbox->detail))
		decoder->cache.joiner = &decoder->joiner;
	decoder->cache.graph_bytes = cache_bytes / 2;
	decoder->cache.memo_bytes = topa_min(cache_bytes / 4, MOST_MEMO_BYTES);
	ipt_errata_of(capture->family, capture->model, &walker->settings.errata);
	walker->settings.clock = capture->clock;
	walker->settings.returns_are_tips = capture->flags & IPT_TRACE_NO_RET_COMPRESSION;
	walker->settings.has_event_trace = capture->flags & IPT_TRACE_EVENT_TRACE;
	walker->path.sink = &outbox->sink;
	walker->path.cache = &decoder->cache;
}

void ipt_decoder_free(struct ipt_decoder *decoder)
{
	ipt_cache_free(&decoder->cache);
	free(decoder->bytes);
}

/* Gives the filters that were in force at @tsc, in a process that had @code. */
static struct ipt_filters filters_at(const struct ipt_capture *capture, uint64_t tsc,
				     const struct iptflow_code *code)
{
	const struct ipt_range_change *changes = capture->range_changes;
	struct ipt_range_change change;

	if (!capture->range_change_count)
		return (struct ipt_filters){};
	change = changes[IPT_LAST_OR_FIRST(capture->range_change_count, n, changes[n].tsc <= tsc)];
	for (size_t n = 0; n < change.count; n++) {
		const struct ipt_record *placed = ipt_code_extras(code).ranges[n];

		if (change.ranges[n].type == IPT_RANGE_FILTER_IN_FILE)
			change.ranges[n] = (struct ipt_range){
				.first = placed ? placed->mapping.start : IPT_UNMAPPED,
				.last = placed ? placed->mapping.end - 1 : IPT_UNMAPPED,
				.type = IPT_RANGE_FILTER,
			};
	}
	return ipt_filters_of(change.ranges, change.count);
}

static const struct iptflow_code *exact_code_at(struct job *job, const struct ipt_program *program,
						uint64_t tsc)
{
	const struct iptflow_code *own = ipt_program_code(program, tsc);
	const struct iptflow_code *whole = ipt_kernel_history_code(program->kernel, own, tsc);

	job->lacks_memory |= !whole;
	return whole ? whole : own;
}

/* Gives the time at which code_at() next has another answer, if the input's times are exact. */
static uint64_t next_change(const struct job *job, const struct ipt_program *program)
{
	uint64_t tsc = topa_max(job->clock.tsc, job->piece->tsc);
	const struct iptflow_code *next = ipt_program_code(program, tsc) + 1;
	bool is_last = next == program->generations + program->generation_count;

	if (!job->decoder->capture->has_exact_records)
		return UINT64_MAX;
	return topa_min(is_last ? UINT64_MAX : next->since,
			ipt_kernel_history_next(program->kernel, tsc));
}

/*
 * With exact records, a new mapping begins with a piece. The clock only lags, so it finds no change
 * before its time.
 *
 * Other inputs have only the fact that code is replaced in a system call, well before the new code
 * runs and well after the old has. The clock lags by up to an MTC period, so this asks about a
 * little later than @tsc. Without MTCs, the whole piece gets the code that its end has.
 */
static const struct iptflow_code *code_at(struct job *job, const struct ipt_program *program,
					  uint64_t tsc)
{
	uint64_t period = ipt_clock_mtc_ticks(&job->decoder->capture->clock);

	if (job->decoder->capture->has_exact_records)
		return exact_code_at(job, program, topa_max(tsc, job->piece->tsc));
	if (!period || !tsc)
		return ipt_program_code(program, job->piece->end_tsc);
	return ipt_program_code(program, tsc + topa_min(2 * period, UINT64_MAX - tsc));
}

static void open_batch(struct job *job)
{
	ipt_outbox_open(job->decoder->outbox, job->piece->thread, job->code,
			job->is_early ? KEEP_NONE : job->filter);
}

static void change_code(struct job *job, const struct iptflow_code *code)
{
	struct ipt_filters filters;

	if (code == job->code)
		return;
	job->code = code;
	filters = filters_at(job->decoder->capture, job->piece->tsc, code);
	open_batch(job);
	ipt_walker_set_code(&job->decoder->walker, &code->image, &filters);
}

/* Decodes up to @limit. What comes before the piece's own packets only sets up the state. */
static int run_to(struct job *job, size_t limit)
{
	size_t own = job->piece->from - job->piece->begin;
	struct ipt_walker *walker = &job->decoder->walker;

	if (job->is_early) {
		int error = ipt_walker_run(walker, topa_min(limit, own));

		walker->path.count = 0;
		if (error || limit < own)
			return error;
		job->is_early = false;
		open_batch(job);
		ipt_walker_repeat_cause(walker);
	}
	return ipt_walker_run(walker, limit);
}

/*
 * Finds the next place before @limit at which execution may go on in new code: after a PSB+, at a
 * TIP.PGE, or after the first packet that reaches the time of a change. job->clock has its time.
 */
static size_t next_restart(struct job *job, const struct ipt_program *program, size_t limit)
{
	uint64_t until = next_change(job, program);
	struct ipt_packet_reader *ahead = &job->ahead;
	struct ipt_packet packet;

	while (ahead->offset < limit) {
		if (ipt_packet_next(ahead, &packet) < 0) {
			ipt_packet_resync(ahead);
			continue;
		}
		ipt_clock_read(&job->clock, &packet, ahead);
		if (packet.type == PACKET_PSBEND)
			return ahead->offset;
		if (packet.type == PACKET_TIP_PGE)
			return ahead->offset - packet.size;
		if (job->clock.tsc >= until)
			return ahead->offset;
	}
	return limit;
}

/* Decodes up to @limit, while @program runs. */
static int run_program(struct job *job, const struct ipt_program *program, size_t limit)
{
	const struct ipt_piece *piece = job->piece;
	const struct iptflow_code *last = code_at(job, program, piece->end_tsc);
	/* A piece's time is that of its own first packet, and says nothing of those before. */
	const struct iptflow_code *first = piece->tsc && !piece->turns ?
						   code_at(job, program, piece->tsc) :
						   program->generations;
	size_t offset;
	int error = 0;

	change_code(job, first == last ? last : code_at(job, program, job->clock.tsc));
	while (first != last && !error && (offset = next_restart(job, program, limit)) < limit) {
		const struct iptflow_code *code = code_at(job, program, job->clock.tsc);

		if (code == job->code)
			continue;
		error = run_to(job, offset);
		change_code(job, code);
	}
	return error ? error : run_to(job, limit);
}

static int run_turns(struct job *job)
{
	const struct ipt_piece *piece = job->piece;
	struct ipt_walker *walker = &job->decoder->walker;
	const struct ipt_stream *stream = piece->stream;
	int error = 0;

	/* A crash log can lack the code for the start of its stream. */
	if (!piece->begin && stream->entry >= PSB_SIZE && stream->entry <= walker->reader.size) {
		change_code(job, code_at(job, piece->program, piece->tsc));
		ipt_walker_enter(walker, stream->entry, stream->entry_address);
	}
	for (size_t n = 0; n + 1 < piece->turn_count && !error; n++)
		error = run_program(job, piece->turns[n].program,
				    piece->turns[n + 1].offset - piece->begin);
	if (!error)
		error = run_program(job, piece->program, piece->to - piece->begin);
	return error ? error : ipt_walker_finish(walker);
}

static int read_bytes(struct ipt_decoder *decoder, const struct ipt_piece *piece)
{
	size_t size = piece->end - piece->begin;

	if (size > decoder->room) {
		free(decoder->bytes);
		decoder->bytes = malloc(2 * size);
		decoder->room = decoder->bytes ? 2 * size : 0;
		if (!decoder->bytes)
			return ipt_fail_memory();
	}
	return ipt_file_read(&piece->stream->trace, piece->begin, decoder->bytes, size);
}

static int decode(struct job *job)
{
	static const enum ipt_output outputs[] = {
		[IPTFLOW_RANGES] = OUTPUT_RANGES,
		[IPTFLOW_TRANSFERS] = OUTPUT_TRANSFERS,
		[IPTFLOW_COUNTS] = OUTPUT_COUNT,
		[IPTFLOW_FUNCTION_RANGES] = OUTPUT_TRANSFERS,
		[IPTFLOW_FUNCTION_BLOCKS] = OUTPUT_RANGES,
	};
	struct ipt_decoder *decoder = job->decoder;
	const struct iptflow_selection *selection = decoder->outbox->selection;
	struct ipt_walker *walker = &decoder->walker;
	const struct ipt_piece *piece = job->piece;
	int error = read_bytes(decoder, piece);
	bool is_inside = ipt_selects_time(selection, piece->tsc, piece->tsc) &&
			 ipt_selects_time(selection, piece->end_tsc, piece->end_tsc);

	if (error)
		return error;
	/* At the edge of a window each range's time decides, whatever the detail is. */
	job->filter = is_inside ? KEEP_ALL : KEEP_SELECTED;
	walker->path.output = is_inside ? outputs[decoder->outbox->detail] : OUTPUT_RANGES;
	walker->settings.is_timed = !is_inside || (walker->path.output != OUTPUT_COUNT &&
						   (selection->flags & IPTFLOW_TIMED));
	walker->settings.window_tsc = is_inside ? 0 : selection->from_tsc;
	walker->settings.may_be_cut = piece->may_be_cut;
	ipt_walker_begin(walker, decoder->bytes, piece->end - piece->begin, piece->begin);
	job->ahead = walker->reader;
	job->clock.settings = decoder->capture->clock;
	if (piece->inherits) {
		job->clock = piece->clock;
		ipt_walker_inherit(walker, &piece->clock);
	}
	if (run_turns(job) || job->lacks_memory)
		return ipt_fail_memory();
	if (walker->state.has_silent_loop)
		*decoder->has_silent_loop = true;
	/* The answer is for ipt_guests_may_be_hidden(). */
	if (walker->state.vmcs && !walker->state.vmx_seen)
		ipt_census_has_guests(decoder->capture->clock.census);
	return 0;
}

static void add_triggers(struct ipt_outbox *outbox, struct ipt_trigger_run run)
{
	for (size_t n = 0; n < run.count; n++)
		ipt_outbox_add(outbox, (struct iptflow_item){ .kind = IPTFLOW_TRIGGER,
							      .tsc = run.list[n].tsc });
}

/* The task events of a thread's own stream in a perf.data file are no switches. */
static void add_switch(const struct ipt_decoder *decoder, const struct ipt_piece *piece,
		       enum iptflow_kind kind, uint64_t tsc)
{
	struct ipt_outbox *outbox = decoder->outbox;
	const uint32_t wanted = IPTFLOW_TIMED | IPTFLOW_SWITCHES;

	if ((outbox->selection->flags & wanted) == wanted && outbox->detail != IPTFLOW_COUNTS &&
	    piece->thread->tid &&
	    (decoder->capture->kind == INPUT_CAPTURE || piece->stream->cpu >= 0) &&
	    ipt_selects_time(outbox->selection, tsc, tsc))
		ipt_outbox_add(outbox, (struct iptflow_item){ .kind = kind, .tsc = tsc });
}

/*
 * A piece of a perf.data file ends at the next task's first branch, so its clock has reached that
 * task's time. But perf has recorded the switch.
 */
static uint64_t time_of_switch_out(const struct ipt_decoder *decoder, const struct ipt_piece *piece)
{
	const struct ipt_timed_event *timed = piece->stream->timed;
	size_t count = piece->stream->timed_count;
	size_t next = IPT_COUNT_BEFORE(count, n, timed[n].event.tsc < piece->end_tsc);

	if (next == count || !timed[next].earliest || timed[next].earliest == IPT_TIMELESS)
		return decoder->walker.clock.tsc;
	return timed[next].earliest;
}

int ipt_decoder_run(struct ipt_decoder *decoder, const struct ipt_piece *piece)
{
	struct job job = { .decoder = decoder,
			   .piece = piece,
			   .is_early = piece->begin < piece->from };
	const struct iptflow_code *code = code_at(&job, piece->program, piece->tsc);
	struct ipt_outbox *outbox = decoder->outbox;
	uint64_t count;
	int error;

	ipt_outbox_open(outbox, piece->thread, code, KEEP_ALL);
	if (piece->has_skipped)
		ipt_outbox_add(outbox,
			       (struct iptflow_item){
				       .kind = piece->is_first ? IPTFLOW_SKIP : IPTFLOW_ERROR,
				       .cause = piece->from < piece->to ? IPTFLOW_ERROR_NO_START :
									  IPTFLOW_ERROR_NO_RESTART,
				       .offset = piece->start,
				       .bytes = piece->from - piece->start,
			       });
	if (piece->is_switch)
		add_switch(decoder, piece, IPTFLOW_SWITCH_IN, piece->tsc);
	if (piece->has_migrated)
		ipt_outbox_add(outbox, (struct iptflow_item){ .kind = IPTFLOW_MIGRATION,
							      .tsc = piece->tsc });
	if (piece->is_exec)
		ipt_outbox_add(outbox,
			       (struct iptflow_item){ .kind = IPTFLOW_EXEC, .tsc = piece->tsc });
	add_triggers(outbox, piece->signals);
	add_triggers(outbox, piece->triggers);
	if (piece->from < piece->to) {
		outbox->count = 0;
		error = decode(&job);
		if (error)
			return error;
		ipt_outbox_open(outbox, piece->thread, job.code, KEEP_ALL);
		count = job.filter == KEEP_ALL ? decoder->walker.path.count : outbox->count;
		if (count && outbox->detail == IPTFLOW_COUNTS)
			ipt_outbox_add(outbox, (struct iptflow_item){ .kind = IPTFLOW_COUNT,
								      .value = count });
		if (piece->is_last_on_cpu)
			add_switch(decoder, piece, IPTFLOW_SWITCH_OUT,
				   time_of_switch_out(decoder, piece));
	}
	if (piece->ending != ENDS_IN_ORDER)
		ipt_outbox_add(outbox, ipt_piece_gap(piece));
	return 0;
}
