// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "absences.h"
#include "entry_points.h"
#include "lib/base/array.h"
#include "lib/pt/errata.h"
#include "plan.h"
#include "topa/types.h"

/* CPUs write a PSB at least every 64 KiB. */
#define LONGEST_PIECE (4 << 20)
/* Enough for a PSB+ and the packet after it, or for the packets of one event. */
#define LOOK_AHEAD 2048

/* How far one stream has been cut. */
struct cursor {
	struct ipt_stream *stream;
	struct ipt_window window;
	uint64_t offset;
	size_t next_event;
	int pid;
	int tid;
	uint16_t switch_count;
	uint64_t tsc;
	/* How many execs have been passed. */
	uint64_t exec_count;
	bool is_first;
	/* In a perf.data file tasks change between PSBs: the latest PSB, and who ran since. */
	uint64_t psb;
	struct ipt_turn *turns;
	size_t turn_count;
	/* The clock where the latest piece begins, unless trace is missing after that piece. */
	bool has_clock;
	struct ipt_clock clock;
	uint64_t clock_offset;
	/* The PSB+s from the first of these offsets and before the second lack the host's time. */
	uint64_t timeless_from;
	uint64_t timeless_to;
	/* Whether a PSB+ has had a PIP, so that one without a PIP can lie in a guest. */
	bool has_pips;
	/* The next piece, if there is one. */
	bool has_piece;
	struct ipt_piece piece;
	uint8_t buffer[1 << 13];
};

struct ipt_plan {
	struct iptflow *flow;
	uint64_t piece_size;
	struct ipt_absences absences;
	struct ipt_triggers triggers;
	size_t count;
	struct cursor cursors[];
};

/*
 * Reads the PSB+ at @offset by itself, and gives its time or 0. Returns false, and no time, if it
 * needs the packets before it: it has a guest's time, or it does not say whether a guest runs.
 */
static bool read_psb(const struct ipt_plan *plan, struct cursor *cursor, uint64_t offset,
		     uint64_t *tsc)
{
	struct ipt_clock clock = { .settings = plan->flow->capture.clock };
	struct ipt_packet_reader reader = {};
	struct ipt_packet packet;
	bool is_doubtful;

	*tsc = 0;
	reader.data = ipt_window_at(&cursor->window, offset, LOOK_AHEAD, &reader.size);
	while (ipt_packet_next(&reader, &packet) > 0 && packet.type != PACKET_PSBEND &&
	       packet.type != PACKET_OVF) {
		ipt_clock_step(&clock, &packet);
		*tsc = *tsc ? *tsc : clock.tsc;
		ipt_packet_skip_pads(&reader);
	}
	cursor->has_pips |= clock.vmx;
	is_doubtful = clock.vmx ? clock.vmx == VMX_NON_ROOT && *tsc :
				  clock.has_vmcs || cursor->has_pips;
	if (!is_doubtful || !ipt_census_has_guests(clock.settings.census))
		return true;
	*tsc = 0;
	return false;
}

/*
 * Gives a time by which the PSB at @offset had been written: that of the first PSB+ from there on
 * that has the host's time, or else that of @event, which comes no earlier than @limit.
 */
static uint64_t latest_time_at(const struct ipt_plan *plan, struct cursor *cursor, uint64_t offset,
			       uint64_t limit, const struct ipt_event *event)
{
	uint64_t tsc = 0;

	if (offset < cursor->timeless_from || offset > cursor->timeless_to)
		cursor->timeless_from = offset;
	else
		offset = cursor->timeless_to;
	while (offset < limit && !read_psb(plan, cursor, offset, &tsc))
		offset = ipt_window_next_psb(&cursor->window, offset + PSB_SIZE, limit);
	cursor->timeless_to = offset;
	if (offset >= limit)
		tsc = event->tsc;
	return tsc ? tsc : UINT64_MAX;
}

/* Shows the cursor's clock the packets up to @offset. */
static void advance_clock(const struct ipt_plan *plan, struct cursor *cursor, uint64_t offset)
{
	const struct ipt_capture *capture = &plan->flow->capture;
	struct ipt_packet_reader reader = {};
	struct ipt_packet packet;

	ipt_errata_of(capture->family, capture->model, &reader.errata);
	for (uint64_t at = cursor->clock_offset; at < offset;) {
		reader.data = ipt_window_at(&cursor->window, at, LOOK_AHEAD, &reader.size);
		reader.offset = 0;
		if (ipt_packet_next(&reader, &packet) > 0) {
			ipt_clock_read(&cursor->clock, &packet, &reader);
			at += reader.offset;
		} else {
			cursor->clock.vmx = VMX_UNKNOWN;
			at = ipt_window_next_psb(&cursor->window, ipt_resync_from(at), offset);
		}
	}
}

/* Finds the piece's time, and gives it what its first PSB+ lacks. */
static void find_start_state(const struct ipt_plan *plan, struct cursor *cursor,
			     struct ipt_piece *piece)
{
	uint64_t tsc;

	piece->inherits = !read_psb(plan, cursor, piece->begin, &tsc);
	if (piece->inherits && cursor->has_clock)
		advance_clock(plan, cursor, piece->begin);
	else
		cursor->clock = (struct ipt_clock){ .settings = plan->flow->capture.clock };
	cursor->clock_offset = piece->begin;
	cursor->has_clock = true;
	if (piece->inherits) {
		piece->clock = cursor->clock;
		tsc = topa_max(cursor->clock.tsc, cursor->tsc);
	}
	if (tsc && !piece->is_switch)
		cursor->tsc = tsc;
}

/* The next event that ends a piece. Its position is UINT64_MAX if there is none. */
static struct ipt_event peek_event(struct cursor *cursor)
{
	for (; cursor->next_event < ipt_stream_event_count(cursor->stream); cursor->next_event++) {
		struct ipt_event event = ipt_stream_event(cursor->stream, cursor->next_event);

		if (ipt_event_names_task(&event) || event.type == IPT_EVENT_GAP)
			return event;
	}
	return (struct ipt_event){ .position = UINT64_MAX };
}

/* Applies the task events up to the cursor, and gives the event that comes after them. */
static struct ipt_event take_task_events(struct cursor *cursor, struct ipt_piece *piece)
{
	for (;; cursor->next_event++) {
		struct ipt_event event = peek_event(cursor);

		if (event.position > cursor->offset || event.type == IPT_EVENT_GAP)
			return event;
		piece->is_exec = event.type == IPT_EVENT_EXEC ||
				 (piece->is_exec && event.task.tid == cursor->tid);
		piece->is_switch = true;
		cursor->switch_count = event.cause;
		cursor->exec_count += event.type == IPT_EVENT_EXEC;
		cursor->pid = event.task.pid;
		cursor->tid = event.task.tid;
		cursor->tsc = event.tsc;
	}
}

/* Chooses where decoding begins: at a PSB before the piece, or at its first. */
static void find_begin(struct cursor *cursor, struct ipt_piece *piece, uint64_t limit)
{
	uint64_t start = cursor->offset, end = topa_min(start + PSB_SIZE, limit);

	piece->start = start;
	if (cursor->turn_count) {
		uint64_t psb = ipt_window_last_psb(&cursor->window, cursor->psb, end);

		cursor->psb = psb < end ? psb : cursor->psb;
		if (start - cursor->psb < LONGEST_PIECE) {
			piece->begin = cursor->psb;
			piece->from = start;
			return;
		}
		cursor->turn_count = 0;
	}
	piece->from = ipt_window_next_psb(&cursor->window, start, limit);
	piece->begin = piece->from;
	piece->has_skipped = ipt_window_skip_timing(&cursor->window, start, piece->from) <
			     piece->from;
	cursor->psb = piece->from;
}

/* Keeps the turns since the PSB at the piece's beginning, and gives the piece a copy. */
static int add_turn(struct cursor *cursor, struct ipt_piece *piece)
{
	struct ipt_turn *turn = IPT_APPEND(cursor->turns, cursor->turn_count);
	size_t first = 0, size;

	if (!turn)
		return ipt_fail_memory();
	*turn = (struct ipt_turn){ piece->from, piece->program };
	while (first + 1 < cursor->turn_count && cursor->turns[first + 1].offset <= piece->begin)
		first++;
	cursor->turn_count -= first;
	size = cursor->turn_count * sizeof(*turn);
	memmove(cursor->turns, cursor->turns + first, size);
	piece->turns = calloc(cursor->turn_count + 1, sizeof(*turn));
	if (!piece->turns)
		return ipt_fail_memory();
	memcpy(piece->turns, cursor->turns, size);
	piece->turn_count = cursor->turn_count;
	return 0;
}

/* Ends the piece at @limit, or at a PSB before that if it would be well over @size. */
static void find_end(const struct ipt_plan *plan, struct cursor *cursor, struct ipt_piece *piece,
		     uint64_t limit, uint64_t size, const struct ipt_event *event)
{
	piece->to = limit;
	if (limit - piece->from > size * 3 / 2)
		piece->to = ipt_window_next_psb(&cursor->window, piece->from + size,
						topa_min(limit, piece->from + LONGEST_PIECE));
	piece->end = topa_min(piece->to + LOOK_AHEAD, limit);
	piece->end_tsc = piece->to < limit ? latest_time_at(plan, cursor, piece->to, limit, event) :
					     UINT64_MAX;
}

/*
 * Whether code is replaced during the piece, and no MTCs say where. A piece then has only the code
 * of its end, so it must be as short as it can be. @event is the next one after it.
 */
static bool hides_replacement(const struct ipt_plan *plan, const struct ipt_piece *piece,
			      const struct ipt_event *event)
{
	uint64_t end_tsc = piece->to < event->position ? piece->end_tsc : event->tsc;

	return piece->tsc && !plan->flow->capture.has_exact_records &&
	       !ipt_clock_mtc_ticks(&plan->flow->capture.clock) &&
	       ipt_program_code(piece->program, piece->tsc) !=
		       ipt_program_code(piece->program, end_tsc);
}

static int find_thread(struct iptflow *flow, const struct cursor *cursor, struct ipt_piece *piece)
{
	/* Without times, the program that ran last is the best guess. */
	uint64_t when = piece->tsc ? piece->tsc : UINT64_MAX;

	if (ipt_stream_is_timeless(cursor->stream))
		when = ipt_stream_event_count(cursor->stream) ? cursor->exec_count : UINT64_MAX;
	piece->program = ipt_programs_at(flow->programs, cursor->pid, when);
	if (!piece->program)
		return ipt_fail_memory();
	piece->thread = ipt_threads_get(
		&flow->threads,
		&(struct iptflow_thread){
			.program = piece->program->number,
			.pid = cursor->pid,
			.tid = cursor->tid,
			.name = piece->program->name,
			.thread_name = ipt_program_thread_name(piece->program, cursor->tid),
			.stream = cursor->stream - flow->capture.streams,
			.cpu = cursor->stream->cpu,
			.stream_name = cursor->stream->name,
		},
		/* A stream without a CPU is one thread's own. */
		cursor->stream->cpu < 0 ? 0 : piece->tsc);
	return piece->thread ? 0 : ipt_fail_memory();
}

/* Says what follows the piece, and moves the cursor past that. */
static void find_ending(struct cursor *cursor, struct ipt_piece *piece, uint64_t seam,
			const struct ipt_event *event)
{
	uint64_t size = cursor->stream->trace.size;

	cursor->offset = piece->to;
	cursor->is_first = piece->to == seam || (cursor->is_first && piece->from == piece->to);
	if (piece->to == seam && (seam < size || ipt_stream_ends_in_seam(cursor->stream)))
		piece->ending = ENDS_AT_SEAM;
	piece->is_last_on_cpu = piece->to == size ||
				(piece->to == event->position && ipt_event_names_task(event));
	if (piece->to < event->position || event->position >= size)
		return;
	piece->end_tsc = event->tsc;
	if (event->type == IPT_EVENT_GAP) {
		piece->ending = ENDS_IN_GAP;
		piece->gap = *event;
		cursor->offset = topa_min(topa_max(piece->to, event->position + OVF_SIZE), size);
		cursor->next_event++;
	}
}

static int cut_piece(const struct ipt_plan *plan, struct cursor *cursor)
{
	struct ipt_stream *stream = cursor->stream;
	uint64_t seam = ipt_stream_next_seam(stream, cursor->offset), limit;
	struct ipt_piece *piece = &cursor->piece;
	struct ipt_event event;
	bool ends_between_psbs;
	int error;

	*piece = (struct ipt_piece){ .stream = stream, .is_first = cursor->is_first };
	event = take_task_events(cursor, piece);
	cursor->has_piece = cursor->offset < stream->trace.size ||
			    (event.type == IPT_EVENT_GAP && event.position < stream->trace.size);
	if (!cursor->has_piece)
		return 0;
	limit = topa_max(topa_min(event.position, seam), cursor->offset);
	find_begin(cursor, piece, limit);
	if (piece->from < limit)
		find_start_state(plan, cursor, piece);
	piece->tsc = cursor->tsc;
	piece->switch_count = cursor->switch_count;
	error = find_thread(plan->flow, cursor, piece);
	if (error)
		return error;
	find_end(plan, cursor, piece, limit, plan->piece_size, &event);
	if (hides_replacement(plan, piece, &event))
		find_end(plan, cursor, piece, limit, PSB_SIZE, &event);
	ends_between_psbs = plan->flow->capture.kind == INPUT_PERF && piece->to == limit &&
			    limit < seam && piece->begin < limit;
	if (ends_between_psbs)
		piece->end = topa_min(limit + LOOK_AHEAD, seam);
	if (ends_between_psbs || piece->begin < piece->from)
		error = add_turn(cursor, piece);
	if (!ends_between_psbs)
		cursor->turn_count = 0;
	find_ending(cursor, piece, seam, &event);
	piece->may_be_cut = piece->ending != ENDS_IN_ORDER;
	cursor->has_clock &= !piece->may_be_cut;
	return error;
}

int ipt_plan_open(struct ipt_plan **plan, struct iptflow *flow,
		  const struct iptflow_selection *selection, uint64_t piece_size)
{
	struct ipt_capture *capture = &flow->capture;
	int error = ipt_flow_load_code(flow);
	struct ipt_plan *made;

	*plan = NULL;
	if (!error)
		error = ipt_find_entry_points(capture, flow->programs);
	if (!error)
		error = ipt_capture_place_events(capture);
	if (error)
		return error;
	made = calloc(1, sizeof(*made) + capture->stream_count * sizeof(*made->cursors));
	if (!made)
		return ipt_fail_memory();
	made->flow = flow;
	made->piece_size = piece_size;
	error = ipt_triggers_open(&made->triggers, capture) ?:
			ipt_absences_open(&made->absences, capture, selection);
	for (size_t n = 0; n < capture->stream_count && !error; n++) {
		struct ipt_stream *stream = &capture->streams[n];
		struct cursor *cursor = &made->cursors[made->count++];

		cursor->stream = stream;
		if (!ipt_selects_stream(selection, stream))
			continue;
		cursor->window = IPT_WINDOW(&stream->trace, cursor->buffer);
		cursor->pid = stream->pid;
		cursor->tid = stream->tid;
		cursor->is_first = true;
		error = cut_piece(made, cursor);
	}
	if (error)
		ipt_plan_close(made);
	else
		*plan = made;
	return error;
}

static struct cursor *first_cursor(struct ipt_plan *plan)
{
	struct cursor *first = NULL;

	for (struct cursor *at = plan->cursors; at < plan->cursors + plan->count; at++)
		if (at->has_piece && (!first || at->piece.tsc < first->piece.tsc))
			first = at;
	return first;
}

/* Completes @piece, or frees it after an @error. Returns as ipt_plan_next(). */
static int hand_out(struct ipt_plan *plan, struct ipt_piece *piece, int error)
{
	if (!error && piece->is_switch) {
		piece->signals = ipt_triggers_take(&plan->triggers, 0, piece->tsc);
		piece->triggers =
			ipt_triggers_take(&plan->triggers, piece->thread->tid, piece->tsc);
		error = ipt_absences_check(&plan->absences, piece);
	}
	if (error)
		free(piece->turns);
	return error ? error : 1;
}

int ipt_plan_next(struct ipt_plan *plan, struct ipt_piece *piece)
{
	struct cursor *first = first_cursor(plan);

	if (!first)
		return 0;
	*piece = first->piece;
	return hand_out(plan, piece, cut_piece(plan, first));
}

static bool has_piece_before(const struct ipt_plan *plan, const struct cursor *skipped,
			     uint64_t tsc)
{
	for (const struct cursor *at = plan->cursors; at < plan->cursors + plan->count; at++)
		if (at != skipped && at->has_piece && at->piece.tsc < tsc)
			return true;
	return false;
}

int ipt_plan_next_in_time(struct ipt_plan *plan, struct ipt_piece *piece)
{
	struct cursor *first = first_cursor(plan);

	if (!first || first->piece.ending != ENDS_IN_GAP ||
	    first->piece.gap.tsc <= first->piece.tsc ||
	    !has_piece_before(plan, first, first->piece.gap.tsc))
		return ipt_plan_next(plan, piece);
	*piece = first->piece;
	piece->ending = ENDS_IN_ORDER;
	first->piece = (struct ipt_piece){ .stream = piece->stream,
					   .thread = piece->thread,
					   .program = piece->program,
					   .start = piece->to,
					   .from = piece->to,
					   .to = piece->to,
					   .begin = piece->to,
					   .end = piece->to,
					   .tsc = piece->gap.tsc,
					   .end_tsc = piece->gap.tsc,
					   .ending = ENDS_IN_GAP,
					   .gap = piece->gap };
	return hand_out(plan, piece, 0);
}

void ipt_plan_close(struct ipt_plan *plan)
{
	if (!plan)
		return;
	ipt_absences_close(&plan->absences);
	ipt_triggers_close(&plan->triggers);
	for (size_t n = 0; n < plan->count; n++) {
		free(plan->cursors[n].turns);
		free(plan->cursors[n].piece.turns);
	}
	free(plan);
}

struct iptflow_item ipt_piece_gap(const struct ipt_piece *piece)
{
	struct iptflow_item gap = { .kind = IPTFLOW_GAP,
				    .cause = IPTFLOW_GAP_RECORDER,
				    .offset = piece->to };

	if (piece->ending == ENDS_IN_GAP) {
		gap.cause = piece->gap.cause;
		gap.offset = piece->gap.position;
		gap.tsc = piece->gap.tsc;
		gap.end_tsc = piece->gap.end_tsc;
	}
	return gap;
}

bool ipt_piece_has_selected_gap(const struct ipt_piece *piece,
				const struct iptflow_selection *selection)
{
	if (piece->ending == ENDS_IN_GAP && piece->gap.cause == IPTFLOW_GAP_LEFT_OUT &&
	    !ipt_selects_thread(selection, piece->thread->tid))
		return false;
	if (piece->ending == ENDS_IN_GAP)
		return ipt_selects_time(selection, piece->gap.tsc,
					piece->gap.end_tsc ? piece->gap.end_tsc : UINT64_MAX);
	/* Any thread may have run in a CPU's seam. A stream without a CPU is one thread's own. */
	return piece->ending == ENDS_AT_SEAM &&
	       ipt_selects_time(selection, piece->tsc, piece->end_tsc) &&
	       (piece->thread->cpu >= 0 || ipt_selects_thread(selection, piece->thread->tid));
}
