// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stddef.h>

#include "outbox.h"
#include "topa/types.h"

static bool is_selected(struct ipt_outbox *outbox, const struct iptflow_item *item)
{
	uint64_t end_tsc = item->tsc;

	if (item->kind == IPTFLOW_GAP)
		end_tsc = item->end_tsc ? topa_max(item->tsc, item->end_tsc) : UINT64_MAX;
	if (!ipt_selects_time(outbox->selection, item->tsc, end_tsc))
		return false;
	if (outbox->detail != IPTFLOW_COUNTS)
		return item->kind != IPTFLOW_STATE || outbox->detail == IPTFLOW_RANGES ||
		       outbox->detail == IPTFLOW_FUNCTION_BLOCKS;
	if (item->kind == IPTFLOW_RANGE)
		outbox->count += item->count;
	return item->kind >= IPTFLOW_EXEC;
}

static void end_batch(struct ipt_outbox *outbox)
{
	struct ipt_parcel *parcel = outbox->parcel;
	struct iptflow_item *first, *end;

	if (!parcel)
		return;
	first = parcel->items + (outbox->batch.items - parcel->items);
	end = outbox->filter == KEEP_ALL ? outbox->sink.next : first;
	for (const struct iptflow_item *item = first;
	     outbox->filter == KEEP_SELECTED && item < outbox->sink.next; item++)
		if (is_selected(outbox, item))
			*end++ = *item;
	outbox->batch.count = end - first;
	if (outbox->batch.count)
		parcel->batches[parcel->batch_count++] = outbox->batch;
	outbox->batch.items = end;
	outbox->sink.next = end;
	/* With no room for another batch, the next item has to go into a new parcel. */
	if (parcel->batch_count == PARCEL_BATCHES)
		outbox->sink.end = end;
}

static void make_room(struct ipt_sink *sink)
{
	struct ipt_outbox *outbox = (void *)((char *)sink - offsetof(struct ipt_outbox, sink));

	end_batch(outbox);
	if (sink->next < sink->end && outbox->filter == KEEP_NONE)
		return;
	outbox->parcel = outbox->exchange(outbox, outbox->parcel);
	outbox->parcel->batch_count = 0;
	outbox->batch.items = outbox->parcel->items;
	sink->next = outbox->parcel->items;
	sink->end = sink->next + PARCEL_ITEMS;
}

void ipt_outbox_open(struct ipt_outbox *outbox, const struct iptflow_thread *thread,
		     const struct iptflow_code *code, enum ipt_outbox_filter filter)
{
	if (outbox->batch.thread == thread && outbox->batch.code == code &&
	    outbox->filter == filter)
		return;
	end_batch(outbox);
	outbox->sink.flush = make_room;
	outbox->batch.thread = thread;
	outbox->batch.code = code;
	outbox->filter = filter;
}

void ipt_outbox_add(struct ipt_outbox *outbox, struct iptflow_item item)
{
	if (outbox->sink.next == outbox->sink.end)
		make_room(&outbox->sink);
	*outbox->sink.next++ = item;
}

struct ipt_parcel *ipt_outbox_take(struct ipt_outbox *outbox)
{
	struct ipt_parcel *parcel = outbox->parcel;

	end_batch(outbox);
	outbox->parcel = NULL;
	outbox->sink.next = NULL;
	outbox->sink.end = NULL;
	return parcel;
}
