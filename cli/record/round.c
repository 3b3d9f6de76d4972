// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "lib/flow/plan.h"
#include "lib/store/capture_index.h"
#include "round.h"

/* Beyond this much held trace, open calls are kept as they are and not followed to their ends. */
#define MOST_HELD_BYTES (64 << 20)
#define HELD_NAME "the held trace"

static const uint8_t ovf[OVF_SIZE] = { 0x02, 0xf3 };

struct round {
	struct rounds *rounds;
	struct iptflow *flow;
	struct ipt_piece *pieces;
	size_t piece_count;
	/* The bytes of the piece at hand. */
	uint8_t *bytes;
	size_t room;
	/* For each stream, how much of the trace that is read had its verdict before. */
	uint64_t *settled_before;
};

static int create_files(struct held_stream *held)
{
	return ipt_file_create(&held->trace, HELD_NAME) ?:
							  ipt_file_create(&held->events, HELD_NAME);
}

static int hold_event(struct held_stream *held, struct ipt_event event, uint64_t offset)
{
	event.position = held->trace.size + offset;
	return ipt_file_append(&held->events, &event, sizeof(event));
}

static int hold_arrival(struct held_stream *held, const struct arrival *arrival)
{
	int error = held->trace.name ? 0 : create_files(held);

	for (size_t n = 0; n < arrival->event_count && !error; n++)
		error = hold_event(held, arrival->events[n],
				   arrival->events[n].position - arrival->position);
	return error ?: ipt_file_append(&held->trace, arrival->bytes, arrival->size);
}

/* Gives a stream of the input the held trace in place of its own, and begins to hold afresh. */
static int hand_over(struct held_stream *held, struct ipt_stream *stream)
{
	ipt_file_close(&stream->trace);
	ipt_file_close(&stream->events);
	ipt_file_close(&stream->index);
	stream->trace = held->trace;
	stream->events = held->events;
	stream->event_window.size = 0;
	held->trace = (struct ipt_file){};
	held->events = (struct ipt_file){};
	held->settled = 0;
	held->holds_latest = false;
	return create_files(held);
}

/* The capture gives the settings and the code. */
static int open_input(struct round *round)
{
	struct rounds *rounds = round->rounds;
	struct ipt_capture *capture = &round->flow->capture;
	int error = ipt_capture_open(capture, rounds->capture->folder);

	if (!error && capture->stream_count != rounds->capture->stream_count)
		return ipt_fail(-EINVAL, "%s has been changed during the recording", capture->path);
	for (size_t n = 0; n < capture->stream_count && !error; n++) {
		round->settled_before[n] = rounds->held[n].settled;
		error = hold_arrival(&rounds->held[n], &rounds->arrivals[n]) ?:
				hand_over(&rounds->held[n], &capture->streams[n]);
	}
	return error ?: ipt_flow_finish_opening(round->flow, NULL);
}

static int cut_pieces(struct round *round)
{
	struct ipt_plan *plan;
	struct ipt_piece piece;
	int result = ipt_plan_open(&plan, round->flow, NULL, PSB_SIZE);

	while (result >= 0 && (result = ipt_plan_next(plan, &piece)) > 0) {
		if (IPT_APPEND(round->pieces, round->piece_count))
			round->pieces[round->piece_count - 1] = piece;
		else
			result = ipt_fail_memory();
	}
	ipt_plan_close(plan);
	return result;
}

/*
 * A piece lasts until the next task event on its CPU, which can be long after its thread has left,
 * or never. But it is over by the time that the thread runs elsewhere.
 */
static void shorten_pieces(struct round *round)
{
	struct ipt_piece *end = round->pieces + round->piece_count;

	for (struct ipt_piece *piece = round->pieces; piece < end; piece++)
		for (const struct ipt_piece *later = piece + 1;
		     piece->thread->tid && later < end && later->tsc < piece->end_tsc; later++)
			if (later->thread->tid == piece->thread->tid)
				piece->end_tsc = later->tsc;
}

static int read_piece(struct round *round, const struct ipt_piece *piece)
{
	size_t size = piece->to - piece->start;

	if (size > round->room) {
		free(round->bytes);
		round->bytes = malloc(size);
		round->room = round->bytes ? size : 0;
		if (!round->bytes)
			return ipt_fail_memory();
	}
	return ipt_file_read(&piece->stream->trace, piece->start, round->bytes, size);
}

static struct ipt_event task_event_of(const struct ipt_piece *piece)
{
	return (struct ipt_event){ .type = piece->is_exec ? IPT_EVENT_EXEC : IPT_EVENT_SWITCH,
				   .cause = piece->switch_count,
				   .cpu = piece->stream->cpu,
				   .tsc = piece->tsc,
				   .task = { piece->thread->pid, piece->thread->tid } };
}

static int write_event(struct rounds *rounds, size_t stream, struct ipt_event event)
{
	event.position = rounds->capture->streams[stream].size;
	if (ipt_event_names_task(&event))
		rounds->held[stream].latest_tid = event.task.tid;
	return ipt_capture_write_events(rounds->capture, &rounds->capture->streams[stream], &event,
					1);
}

static int write_gap(struct rounds *rounds, size_t stream, struct ipt_event gap)
{
	rounds->held[stream].is_unbroken = false;
	return write_event(rounds, stream, gap) ?:
		       ipt_capture_append_bytes(rounds->capture, &rounds->capture->streams[stream],
						ovf, sizeof(ovf));
}

static int keep_piece(struct round *round, const struct ipt_piece *piece)
{
	struct rounds *rounds = round->rounds;
	size_t stream = piece->thread->stream;
	int error = read_piece(round, piece);

	if (!error && (piece->is_switch || !rounds->held[stream].is_unbroken))
		error = write_event(rounds, stream, task_event_of(piece));
	rounds->held[stream].is_unbroken = true;
	if (!ipt_table_get(&rounds->unbroken_threads, IPT_KEY(piece->thread->tid),
			   sizeof(struct ipt_key)))
		return ipt_fail_memory();
	return error ?:
		       ipt_capture_append_bytes(rounds->capture, &rounds->capture->streams[stream],
						round->bytes, piece->to - piece->start);
}

/* A gap stands where a stream's trace breaks off, and where a thread's does. */
static int leave_out_piece(struct rounds *rounds, const struct ipt_piece *piece)
{
	void *thread = ipt_table_find(&rounds->unbroken_threads, IPT_KEY(piece->thread->tid));
	size_t stream = piece->thread->stream;
	int error = 0;

	if (thread)
		ipt_table_remove(&rounds->unbroken_threads, thread);
	else if (!rounds->held[stream].is_unbroken)
		return 0;
	if (rounds->held[stream].latest_tid != piece->thread->tid)
		error = write_event(rounds, stream, task_event_of(piece));
	return error ?:
		       write_gap(rounds, stream,
				 (struct ipt_event){ .type = IPT_EVENT_GAP,
						     .cause = IPTFLOW_GAP_LEFT_OUT,
						     .cpu = piece->stream->cpu,
						     .tsc = piece->tsc });
}

static int settle_piece(struct round *round, const struct ipt_piece *piece, bool is_kept)
{
	int error = 0;

	if (piece->to > piece->start)
		error = is_kept ? keep_piece(round, piece) : leave_out_piece(round->rounds, piece);
	if (!error && piece->ending == ENDS_IN_GAP)
		error = write_gap(round->rounds, piece->thread->stream, piece->gap);
	return error;
}

static int hold_piece(struct round *round, const struct ipt_piece *piece, bool with_trace)
{
	struct held_stream *held = &round->rounds->held[piece->thread->stream];
	int error = with_trace ? read_piece(round, piece) : 0;

	if (!error && (piece->is_switch || !held->holds_latest))
		error = hold_event(held, task_event_of(piece), 0);
	if (!error && with_trace)
		error = ipt_file_append(&held->trace, round->bytes, piece->to - piece->start);
	if (!error && piece->ending == ENDS_IN_GAP)
		error = hold_event(held, piece->gap, 0) ?:
				ipt_file_append(&held->trace, ovf, sizeof(ovf));
	return error;
}

/*
 * A piece is settled, as kept or left out, once it ends before the settled time. The pieces of one
 * stream, and those of one thread, end in their order. So they are settled in that order too, and
 * what is held of a thread has no hole.
 */
static int take_piece(struct round *round, const struct ipt_piece *piece)
{
	const struct ipt_interval time = { .tid = piece->thread->tid,
					   .from_tsc = piece->tsc,
					   .to_tsc = piece->end_tsc };
	struct ipt_slow_calls *judge = &round->rounds->judge;
	struct held_stream *held = &round->rounds->held[piece->thread->stream];
	bool was_settled = piece->start < round->settled_before[piece->thread->stream];
	bool is_settled = was_settled || piece->end_tsc < judge->settled_tsc ||
			  round->rounds->horizon == UINT64_MAX;
	bool is_kept = ipt_slow_calls_keep(judge, &time);
	bool holds_trace = !is_settled || ipt_slow_calls_need(judge, &time);
	bool holds_gap =
		piece->ending == ENDS_IN_GAP &&
		ipt_slow_calls_need(judge, &(struct ipt_interval){ .to_tsc = piece->gap.tsc });
	int error = is_settled && !was_settled ? settle_piece(round, piece, is_kept) : 0;

	if (!error && (holds_trace || holds_gap))
		error = hold_piece(round, piece, holds_trace);
	held->holds_latest = holds_trace;
	if (is_settled)
		held->settled = held->trace.size;
	return error;
}

static bool holds_too_much(const struct rounds *rounds)
{
	uint64_t size = 0;

	for (size_t n = 0; n < rounds->capture->stream_count; n++)
		size += rounds->held[n].trace.size;
	return size > MOST_HELD_BYTES;
}

int round_run(struct rounds *rounds)
{
	struct round round = { .rounds = rounds,
			       .flow = calloc(1, sizeof(*round.flow)),
			       .settled_before =
				       calloc(rounds->capture->stream_count, sizeof(uint64_t)) };
	bool abandons = holds_too_much(rounds);
	int error = round.flow && round.settled_before ? open_input(&round) : ipt_fail_memory();

	if (!error)
		error = ipt_slow_calls_judge(&rounds->judge, round.flow, rounds->horizon, abandons);
	/* Without its name a slow call would not be found, and its trace would be thrown away. */
	if (!error && round.flow->names.lacks_memory)
		error = ipt_fail_memory();
	if (!error)
		error = cut_pieces(&round);
	if (!error)
		shorten_pieces(&round);
	for (size_t n = 0; n < round.piece_count && !error; n++)
		error = take_piece(&round, &round.pieces[n]);
	iptflow_close(round.flow);
	free(round.pieces);
	free(round.bytes);
	free(round.settled_before);
	return error;
}
