/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Cuts an input's streams into pieces that decode alone, and merges those in order of time.
 *
 * A piece is one thread's trace. It ends at a task switch, at a gap, or at a PSB once it is long.
 * In a capture each of those is followed by a PSB, so a piece begins with its own. In a perf.data
 * file, tasks change between PSBs, so a piece is decoded from a PSB in an earlier one.
 */
#ifndef IPT_FLOW_PLAN_H
#define IPT_FLOW_PLAN_H

#include "input.h"
#include "triggers.h"

/* A size at which the merge of streams is fine enough to read, and pieces still cost little. */
#define USUAL_PIECE_SIZE (32 << 10)

/**
 * struct ipt_turn - Another process's code begins to run
 * @offset: where in the stream
 * @program: the process
 */
struct ipt_turn {
	uint64_t offset;
	const struct ipt_program *program;
};

enum ipt_piece_ending { ENDS_IN_ORDER, ENDS_IN_GAP, ENDS_AT_SEAM };

/**
 * struct ipt_piece - One thread's trace. Its offsets are those of its stream.
 * @stream: the stream
 * @thread: who runs
 * @program: the code
 * @start: where the piece before it ended
 * @from: where its own packets begin
 * @to: where they end
 * @begin: the PSB from which to decode, at or before @from
 * @end: the end of the bytes that decoding may look ahead at
 * @tsc: it runs after this time, or 0
 * @end_tsc: and before this time, or UINT64_MAX
 * @is_switch: whether the thread has just been switched in
 * @is_last_on_cpu: whether a task event or the end of the stream follows it
 * @is_exec: whether it has a new program
 * @has_migrated: whether it has run since its last piece, in trace that is not read
 * @switch_count: the cause of the latest event that names it
 * @signals: the triggers of no thread whose place is the piece's start
 * @triggers: and those of its own thread
 * @is_first: whether no piece with packets has come since the stream's start or a seam
 * @has_skipped: whether the bytes from @start up to @from may have told of execution
 * @turns: if @from or @to lies between PSBs, who ran from @begin on. The piece's owner frees it.
 * @turn_count: their number
 * @may_be_cut: whether trace is missing after it, so that its last packet may be incomplete
 * @ending: what follows it. A reader takes away a gap that lies outside its selection.
 * @gap: the event, with ENDS_IN_GAP
 * @inherits: whether the PSB+ at @begin lacks the host's time or who runs, because of a guest
 * @clock: if so, a clock that has seen the packets before @begin
 */
struct ipt_piece {
	struct ipt_stream *stream;
	const struct iptflow_thread *thread;
	const struct ipt_program *program;
	uint64_t start;
	uint64_t from;
	uint64_t to;
	uint64_t begin;
	uint64_t end;
	uint64_t tsc;
	uint64_t end_tsc;
	bool is_switch;
	bool is_last_on_cpu;
	bool is_exec;
	bool has_migrated;
	uint16_t switch_count;
	struct ipt_trigger_run signals;
	struct ipt_trigger_run triggers;
	bool is_first;
	bool has_skipped;
	struct ipt_turn *turns;
	size_t turn_count;
	bool may_be_cut;
	enum ipt_piece_ending ending;
	struct ipt_event gap;
	bool inherits;
	struct ipt_clock clock;
};

struct ipt_plan;

/**
 * ipt_plan_open() - Begin to cut an input
 * @plan: receives the result, or NULL on failure
 * @flow: the input. Its code is loaded, and its task events get their places.
 * @selection: only its choice of CPU counts
 * @piece_size: about how long a piece may be
 *
 * Return: 0 or a negative errno.
 */
int ipt_plan_open(struct ipt_plan **plan, struct iptflow *flow,
		  const struct iptflow_selection *selection, uint64_t piece_size);

/**
 * ipt_plan_next() - Take the piece that begins next
 * @plan: the plan
 * @piece: receives it
 *
 * Return: 1, 0 after the last, or -ENOMEM.
 */
int ipt_plan_next(struct ipt_plan *plan, struct ipt_piece *piece);

/**
 * ipt_plan_next_in_time() - Take the piece that begins next, and keep gaps in order of time too
 * @plan: the plan
 * @piece: receives it
 *
 * A CPU's gap can begin long after its last thread has moved to another CPU. If pieces of other
 * streams begin before a gap, it is taken off its piece and comes later, in an empty one.
 *
 * Return: As ipt_plan_next().
 */
int ipt_plan_next_in_time(struct ipt_plan *plan, struct ipt_piece *piece);

/**
 * ipt_plan_close() - Free a plan
 * @plan: may be NULL
 */
void ipt_plan_close(struct ipt_plan *plan);

/**
 * ipt_piece_gap() - Describe what is missing after a piece
 * @piece: does not end in order
 *
 * Return: An IPTFLOW_GAP.
 */
struct iptflow_item ipt_piece_gap(const struct ipt_piece *piece);

/**
 * ipt_piece_has_selected_gap() - Tell whether a piece ends in a loss that can hide selected trace
 * @piece: the piece, which need not be selected itself
 * @selection: its thread and its window count
 *
 * Return: true if whoever reads that selection has to learn of ipt_piece_gap().
 */
bool ipt_piece_has_selected_gap(const struct ipt_piece *piece,
				const struct iptflow_selection *selection);

#endif
