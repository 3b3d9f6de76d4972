// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A reader: takes the selected pieces from a plan, has a pool decode them, and gives batches. */
#include <stdio.h>

#include "etm_reader.h"
#include "lib/base/array.h"
#include "lib/pt/errata.h"
#include "pool.h"
#include "reader.h"
#include "topa/types.h"

/* Counting is so fast that smaller pieces would spend their time on handing over. */
#define COUNTED_PIECE_SIZE (256 << 10)

struct iptflow_reader {
	struct iptflow *flow;
	struct iptflow_selection selection;
	/* For CoreSight trace this does all the work, and the rest is not used. */
	struct ipt_etm_reader *etm;
	struct ipt_plan *plan;
	struct ipt_pool *pool;
	/* How much trace is still to be left out, for the selection's last_bytes. */
	uint64_t early_bytes;
	const struct ipt_parcel *parcel;
	size_t next_batch;
	/* For each stream, the thread whose guest ran at the end of its latest batch, or NULL. */
	const struct iptflow_thread *hosts[];
};

static bool is_early(struct iptflow_reader *reader, const struct ipt_piece *piece)
{
	uint64_t size = piece->to - piece->start;

	if (reader->early_bytes <= size) {
		reader->early_bytes = 0;
		return false;
	}
	reader->early_bytes -= size;
	return true;
}

static int next_selected_piece(void *context, struct ipt_piece *piece)
{
	struct iptflow_reader *reader = context;
	const struct iptflow_selection *selection = &reader->selection;
	int result;

	while ((result = ipt_plan_next_in_time(reader->plan, piece)) > 0) {
		bool is_late_enough = !is_early(reader, piece);

		if (!ipt_piece_has_selected_gap(piece, selection))
			piece->ending = ENDS_IN_ORDER;
		if (is_late_enough && ipt_selects_thread(selection, piece->thread->tid) &&
		    ipt_selects_time(selection, piece->tsc, piece->end_tsc))
			break;
		if (selection->progress)
			selection->progress(piece->to - piece->start, selection->context);
		/* A gap may have swallowed any thread's trace, so it stays without its piece. */
		if (is_late_enough && piece->ending != ENDS_IN_ORDER) {
			piece->start = piece->to;
			piece->from = piece->to;
			piece->begin = piece->to;
			piece->has_skipped = false;
			piece->is_exec = false;
			piece->has_migrated = false;
			break;
		}
		free(piece->turns);
	}
	return result;
}

static int check_input(struct iptflow *flow)
{
	const struct ipt_capture *capture = &flow->capture;
	unsigned int errata;

	if (capture->flags & IPT_TRACE_NO_TNT)
		return ipt_fail(
			-ENOTSUP,
			"%s was recorded without TNT packets, so its code cannot be followed",
			capture->path);
	if ((!capture->family && !flow->is_cpu_given) ||
	    ipt_errata_of(capture->family, capture->model, &errata))
		return 0;
	return ipt_flow_warn(
		flow, "the decoder does not know CPU %u/%u/%u, so it cannot allow for its errata",
		capture->family, capture->model, capture->stepping);
}

static bool has_doubtful_switch(const struct ipt_stream *stream)
{
	for (size_t n = 0; n < stream->timed_count; n++)
		if (stream->timed[n].is_doubtful)
			return true;
	return false;
}

static int warn_of_switches(struct iptflow *flow, const struct iptflow_selection *selection)
{
	const struct ipt_capture *capture = &flow->capture;
	const char *text =
		(capture->flags & IPT_TRACE_KERNEL) && ipt_clock_mtc_ticks(&capture->clock) ?
			"traces the kernel across task switches, so a wait counts for whatever __schedule was calling, and calls inside it can have the wrong thread and depth" :
			"has too few timing packets to show where threads took turns on a CPU, so calls can be given to the wrong thread";
	bool has_doubt = false;

	for (size_t n = 0; n < capture->stream_count && !has_doubt; n++)
		has_doubt = ipt_selects_stream(selection, &capture->streams[n]) &&
			    has_doubtful_switch(&capture->streams[n]);
	if (!has_doubt)
		return 0;
	return ipt_flow_warn(flow, "%s %s", capture->path, text);
}

static int start(struct iptflow_reader *reader, struct iptflow *flow, enum iptflow_detail detail)
{
	const struct iptflow_selection *selection = &reader->selection;
	const struct ipt_pool_client client = {
		.capture = &flow->capture,
		.names = &flow->names,
		.has_silent_loop = &flow->has_silent_loop,
		.selection = selection,
		.detail = detail,
		.job_size = detail == IPTFLOW_COUNTS ? COUNTED_PIECE_SIZE : USUAL_PIECE_SIZE,
		.next_piece = next_selected_piece,
		.context = reader,
	};
	uint64_t size = iptflow_size(flow, selection);
	int error = ipt_plan_open(&reader->plan, flow, selection, client.job_size);

	if (!error)
		error = warn_of_switches(flow, selection);
	if (selection->last_bytes)
		reader->early_bytes = size - topa_min(size, selection->last_bytes);
	return error ? error : ipt_pool_open(&reader->pool, &client);
}

int iptflow_reader_open(struct iptflow_reader **reader, struct iptflow *flow,
			const struct iptflow_selection *selection, enum iptflow_detail detail)
{
	struct iptflow_reader *made;
	int error = iptflow_check_selection(flow, selection);

	*reader = NULL;
	if (!error && (unsigned int)detail > IPTFLOW_FUNCTION_BLOCKS)
		error = ipt_fail(-EINVAL, "there is no detail %d", detail);
	if (!error)
		error = check_input(flow);
	if (error)
		return error;
	made = calloc(1, sizeof(*made) + flow->info.stream_count * sizeof(struct iptflow_thread *));
	if (!made)
		return ipt_fail_memory();
	made->flow = flow;
	if (selection)
		made->selection = *selection;
	error = flow->capture.is_coresight ?
			ipt_etm_reader_open(&made->etm, flow, &made->selection, detail) :
			start(made, flow, detail);
	if (error)
		iptflow_reader_close(made);
	else
		*reader = made;
	return error;
}

/* Each piece that begins inside a guest says so. This makes one span of those that follow on. */
static void join_guest_spans(struct iptflow_reader *reader, struct iptflow_batch *batch)
{
	const struct iptflow_thread **host = &reader->hosts[batch->thread->stream];
	const struct iptflow_item *last = &batch->items[batch->count - 1];
	bool is_repeated = batch->items->kind == IPTFLOW_GUEST_ENTRY && *host == batch->thread;

	if (last->kind == IPTFLOW_COUNT && batch->count > 1)
		last--;
	if (last->kind != IPTFLOW_COUNT)
		*host = last->kind == IPTFLOW_GUEST_ENTRY ? batch->thread : NULL;
	batch->items += is_repeated;
	batch->count -= is_repeated;
}

static int take_batch(struct iptflow_reader *reader, struct iptflow_batch *batch)
{
	while (!reader->parcel || reader->next_batch == reader->parcel->batch_count) {
		int result = ipt_pool_next(reader->pool, &reader->parcel);

		reader->next_batch = 0;
		if (result <= 0) {
			reader->parcel = NULL;
			return result;
		}
	}
	*batch = reader->parcel->batches[reader->next_batch++];
	return 1;
}

int iptflow_read(struct iptflow_reader *reader, struct iptflow_batch *batch)
{
	int result;

	if (reader->etm)
		return ipt_etm_read(reader->etm, batch);
	while ((result = take_batch(reader, batch)) > 0) {
		reader->flow->has_given_items = true;
		join_guest_spans(reader, batch);
		if (batch->count)
			break;
	}
	if (result >= 0 && ipt_guests_are_unknown(&reader->flow->guests))
		return ipt_fail(-EIO, "%s could not be searched for the trace of guests",
				reader->flow->info.name);
	return result;
}

uint64_t ipt_reader_complete_until(const struct iptflow_reader *reader,
				   const struct iptflow_batch *batch)
{
	return reader->etm ? ipt_etm_complete_until(reader->etm) :
			     ipt_pool_complete_until(reader->pool, batch);
}

void iptflow_reader_close(struct iptflow_reader *reader)
{
	if (!reader)
		return;
	ipt_etm_reader_close(reader->etm);
	ipt_pool_close(reader->pool);
	ipt_plan_close(reader->plan);
	free(reader);
}
