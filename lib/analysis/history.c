// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "history.h"

#define COMPARED_BYTES 256

/* Forgets the oldest @count spans. */
static void drop_spans(struct ipt_history *history, size_t count)
{
	for (size_t n = 0; n < count; n++) {
		history->instructions -= history->spans[n].count;
		history->dropped += history->spans[n].count;
	}
	history->span_count -= count;
	if (count)
		memmove(history->spans, history->spans + count,
			history->span_count * sizeof(*history->spans));
}

/* Keeps the fewest spans that hold @least instructions. */
static void shorten(struct ipt_history *history, uint64_t least)
{
	size_t first = history->span_count;

	for (uint64_t kept = 0; first && kept < least;)
		kept += history->spans[--first].count;
	drop_spans(history, first);
}

static int take_range(struct ipt_history *history, const struct iptflow_code *code,
		      const struct iptflow_item *range)
{
	struct ipt_span *span;

	if (history->is_broken)
		drop_spans(history, history->span_count);
	span = IPT_APPEND(history->spans, history->span_count);
	if (!span)
		return ipt_fail_memory();
	*span = (struct ipt_span){ range->address, range->last, code, range->count,
				   range->last_size };
	history->instructions += range->count;
	history->next = range->next ?: range->last + range->last_size;
	history->code = code;
	history->isa = range->isa;
	history->is_broken = false;
	return 0;
}

static void take_gap(struct ipt_histories *histories, const struct iptflow_item *gap)
{
	if (gap->cause == IPTFLOW_GAP_LEFT_OUT)
		return;
	if (gap->end_tsc > histories->gap_end_tsc)
		histories->gap_end_tsc = gap->end_tsc;
	for (size_t n = 0; n < histories->count; n++)
		histories->threads[n].is_broken = true;
}

int ipt_histories_take(struct ipt_histories *histories, const struct iptflow_batch *batch)
{
	struct ipt_history *history = NULL;
	int error = 0;

	if (batch->thread->program == histories->program) {
		history = IPT_ELEMENT(histories->threads, histories->count, batch->thread->id);
		if (!history)
			return ipt_fail_memory();
		history->thread = batch->thread;
	}
	for (size_t n = 0; n < batch->count && !error; n++) {
		const struct iptflow_item *item = &batch->items[n];

		if (item->kind == IPTFLOW_GAP)
			take_gap(histories, item);
		if (!history)
			continue;
		if (item->kind == IPTFLOW_RANGE)
			error = take_range(history, batch->code, item);
		else if (item->kind == IPTFLOW_INTERRUPT)
			history->next = item->address;
		/* While it was out of sight, the thread may have run on a CPU that was in a gap. */
		history->is_broken |=
			ipt_breaks_flow(item) ||
			(item->kind == IPTFLOW_ENABLE && history->tsc < histories->gap_end_tsc);
		history->tsc = item->tsc ?: history->tsc;
	}
	if (history && history->instructions / 2 > histories->most_instructions)
		shorten(history, histories->most_instructions);
	return error;
}

static bool is_same_code(const struct ipt_span *span, const struct iptflow_code *code)
{
	uint64_t end = span->last + span->last_size;
	uint8_t then[COMPARED_BYTES], now[COMPARED_BYTES];

	for (uint64_t at = span->first; span->code != code && at < end; at += COMPARED_BYTES) {
		size_t size = end - at < COMPARED_BYTES ? end - at : COMPARED_BYTES;

		if (iptflow_copy_code(span->code, at, then, size) != size ||
		    iptflow_copy_code(code, at, now, size) != size || memcmp(then, now, size) != 0)
			return false;
	}
	return true;
}

void ipt_histories_finish(struct ipt_histories *histories, const struct iptflow_code *code)
{
	for (size_t n = 0; n < histories->count; n++) {
		struct ipt_history *history = &histories->threads[n];
		size_t first;

		shorten(history, histories->most_instructions);
		for (first = history->span_count;
		     first && is_same_code(&history->spans[first - 1], code);)
			first--;
		drop_spans(history, first);
	}
}
