// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "topa/types.h"
#include "cli/flow/old_input.h"
#include "plan.h"

#define PIECE_SIZE (32 << 10)
/* CPUs write a PSB at least every 64 KiB. */
#define LONGEST_PIECE (4 << 20)
/* Enough for a PSB+, or for the packets of one event. */
#define LOOK_AHEAD 1024

struct cursor {
	struct ipt_stream *stream;
	struct ipt_window window;
	uint64_t offset;
	size_t next_event;
	struct runner runner;
	uint64_t tsc;
	bool is_first;
	/* In a perf.data file tasks change between PSBs: the latest PSB, and who ran since. */
	uint64_t psb;
	struct turn *turns;
	size_t turn_count;
	/* The next piece, if there is one. */
	bool has_piece;
	struct piece piece;
	uint8_t buffer[1 << 13];
};

static struct cursor *cursors;
static size_t cursor_count;

/* The time in the PSB+ at @offset, or @otherwise. */
static uint64_t time_of_psb(struct cursor *cursor, uint64_t offset, uint64_t otherwise)
{
	struct ipt_clock clock = { .settings = input.clock };
	struct ipt_packet_reader reader = {};
	struct ipt_packet packet;

	reader.data = ipt_window_at(&cursor->window, offset, LOOK_AHEAD, &reader.size);
	while (!clock.tsc && ipt_packet_next(&reader, &packet) > 0 && packet.type != PACKET_PSBEND)
		ipt_clock_step(&clock, &packet);
	return clock.tsc ? clock.tsc : otherwise;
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

static struct ipt_event take_task_events(struct cursor *cursor, struct piece *piece)
{
	for (;; cursor->next_event++) {
		struct ipt_event event = peek_event(cursor);

		if (event.position > cursor->offset || event.type == IPT_EVENT_GAP)
			return event;
		piece->is_exec = event.type == IPT_EVENT_EXEC ||
				 (piece->is_exec && event.task.tid == cursor->runner.tid);
		piece->is_switch = true;
		cursor->runner.pid = event.task.pid;
		cursor->runner.tid = event.task.tid;
		cursor->tsc = event.tsc;
	}
}

/* Chooses where decoding begins: at a PSB before the piece, or at its first. */
static void find_begin(struct cursor *cursor, struct piece *piece, uint64_t limit)
{
	uint64_t from = cursor->offset, end = topa_min(from + PSB_SIZE, limit);

	if (cursor->turn_count) {
		uint64_t psb = ipt_window_last_psb(&cursor->window, cursor->psb, end);

		cursor->psb = psb < end ? psb : cursor->psb;
		if (from - cursor->psb < LONGEST_PIECE) {
			piece->begin = cursor->psb;
			piece->from = from;
			return;
		}
		cursor->turn_count = 0;
	}
	piece->from = ipt_window_next_psb(&cursor->window, from, limit);
	piece->begin = piece->from;
	piece->skipped = piece->from - from;
	cursor->psb = piece->from;
}

/* Keeps the turns since the PSB at the piece's beginning, and gives it a copy. */
static void add_turn(struct cursor *cursor, struct piece *piece)
{
	size_t first = 0, size;

	*APPEND(cursor->turns, cursor->turn_count) =
		(struct turn){ piece->from, piece->runner.space };
	while (first + 1 < cursor->turn_count && cursor->turns[first + 1].offset <= piece->begin)
		first++;
	cursor->turn_count -= first;
	size = cursor->turn_count * sizeof(*cursor->turns);
	memmove(cursor->turns, cursor->turns + first, size);
	piece->turns = copy_of(cursor->turns, size);
	piece->turn_count = cursor->turn_count;
}

/* Ends the piece at a PSB, if it is long. */
static void find_end(struct cursor *cursor, struct piece *piece, uint64_t limit)
{
	piece->to = limit;
	if (limit - piece->from > PIECE_SIZE * 3 / 2)
		piece->to = ipt_window_next_psb(&cursor->window, piece->from + PIECE_SIZE,
						topa_min(limit, piece->from + LONGEST_PIECE));
	piece->end = topa_min(piece->to + LOOK_AHEAD, limit);
	piece->end_tsc = piece->to < limit ? time_of_psb(cursor, piece->to, UINT64_MAX) :
					     UINT64_MAX;
}

static void cut_piece(struct cursor *cursor)
{
	struct ipt_stream *stream = cursor->stream;
	uint64_t seam = ipt_stream_next_seam(stream, cursor->offset), limit;
	struct piece *piece = &cursor->piece;
	struct ipt_event event;
	bool is_partial;

	*piece = (struct piece){ .is_first = cursor->is_first };
	event = take_task_events(cursor, piece);
	cursor->has_piece = cursor->offset < stream->trace.size ||
			    (event.type == IPT_EVENT_GAP && event.position < stream->trace.size);
	if (!cursor->has_piece)
		return;
	limit = topa_max(topa_min(event.position, seam), cursor->offset);
	find_begin(cursor, piece, limit);
	if (!piece->is_switch && piece->from < limit)
		cursor->tsc = time_of_psb(cursor, piece->begin, cursor->tsc);
	piece->tsc = cursor->tsc;
	piece->runner = cursor->runner;
	/* Without times, the program that ran last is the best guess. */
	piece->runner.space = space_at(piece->runner.pid, piece->tsc ? piece->tsc : UINT64_MAX);
	find_end(cursor, piece, limit);
	is_partial = input.kind == INPUT_PERF && piece->to == limit && limit < seam &&
		     piece->begin < limit;
	if (is_partial)
		piece->end = topa_min(limit + LOOK_AHEAD, seam);
	if (is_partial || piece->begin < piece->from)
		add_turn(cursor, piece);
	if (!is_partial)
		cursor->turn_count = 0;
	cursor->offset = piece->to;
	cursor->is_first = piece->to == seam || (cursor->is_first && piece->from == piece->to);
	if (piece->to == seam && seam < stream->trace.size)
		piece->ending = ENDS_AT_SEAM;
	if (piece->to < event.position || event.position >= stream->trace.size)
		return;
	piece->end_tsc = event.tsc;
	if (event.type == IPT_EVENT_GAP) {
		piece->ending = ENDS_IN_GAP;
		piece->gap = event;
		cursor->offset = topa_min(topa_max(piece->to, event.position + OVF_SIZE),
					  stream->trace.size);
		cursor->next_event++;
	}
}

void plan_begin(void)
{
	for (size_t n = 0; n < cursor_count; n++) {
		free(cursors[n].turns);
		if (cursors[n].has_piece)
			free(cursors[n].piece.turns);
	}
	free(cursors);
	cursors = must(calloc(input.stream_count + 1, sizeof(*cursors)));
	cursor_count = 0;
	for_each_stream(stream) {
		struct cursor *cursor = &cursors[cursor_count++];

		cursor->stream = stream;
		cursor->window = IPT_WINDOW(&stream->trace, cursor->buffer);
		cursor->runner = (struct runner){ stream->pid, stream->tid, NULL, stream };
		cursor->is_first = true;
		cut_piece(cursor);
	}
}

bool plan_next(struct piece *piece)
{
	struct cursor *first = NULL;

	for (size_t n = 0; n < cursor_count; n++)
		if (cursors[n].has_piece && (!first || cursors[n].piece.tsc < first->piece.tsc))
			first = &cursors[n];
	if (!first)
		return false;
	*piece = first->piece;
	cut_piece(first);
	return true;
}
