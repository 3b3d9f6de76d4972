/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Where a decoding thread puts its items: parcels of a fixed size, each divided into the batches
 * that a reader will get. It also takes out the items that the reader has not selected.
 */
#ifndef IPT_FLOW_OUTBOX_H
#define IPT_FLOW_OUTBOX_H

#include "input.h"
#include "lib/pt/path.h"

#define PARCEL_ITEMS 4096
#define PARCEL_BATCHES 128

/**
 * struct ipt_parcel - Items on their way to the reader
 * @next: for the lists of its owner
 * @batch_count: the number of @batches
 * @batches: in order. Their items lie in @items.
 * @items: the room for items
 */
struct ipt_parcel {
	struct ipt_parcel *next;
	size_t batch_count;
	struct iptflow_batch batches[PARCEL_BATCHES];
	struct iptflow_item items[PARCEL_ITEMS];
};

/* Which of the items that come are kept. */
enum ipt_outbox_filter {
	KEEP_ALL,
	KEEP_NONE,
	/* Those in the selection's window and of its detail. They come as for IPTFLOW_RANGES. */
	KEEP_SELECTED,
};

/**
 * struct ipt_outbox - Set the first three fields, zero the rest, and call ipt_outbox_open().
 * @exchange: takes over the parcel, if there is one, and gives an empty one. It may wait.
 * @selection: what the reader has asked for
 * @detail: likewise
 * @sink: the room that is left in @parcel
 * @parcel: the one that is being filled, or NULL
 * @batch: the one that is being filled
 * @filter: for its items
 * @count: the instructions of the ranges that KEEP_SELECTED has taken out for IPTFLOW_COUNTS
 */
struct ipt_outbox {
	struct ipt_parcel *(*exchange)(struct ipt_outbox *outbox, struct ipt_parcel *full);
	const struct iptflow_selection *selection;
	enum iptflow_detail detail;

	struct ipt_sink sink;
	struct ipt_parcel *parcel;
	struct iptflow_batch batch;
	enum ipt_outbox_filter filter;
	uint64_t count;
};

/**
 * ipt_outbox_open() - End the batch that is being filled, and begin another
 * @outbox: the outbox
 * @thread: of the items that follow
 * @code: of the items that follow
 * @filter: for the items that follow
 */
void ipt_outbox_open(struct ipt_outbox *outbox, const struct iptflow_thread *thread,
		     const struct iptflow_code *code, enum ipt_outbox_filter filter);

/**
 * ipt_outbox_add() - Add an item to the batch
 * @outbox: has been opened
 * @item: the item
 */
void ipt_outbox_add(struct ipt_outbox *outbox, struct iptflow_item item);

/**
 * ipt_outbox_take() - End the batch that is being filled, and take its parcel out
 * @outbox: has no parcel afterwards
 *
 * Return: The parcel, or NULL if no item has come since the last.
 */
struct ipt_parcel *ipt_outbox_take(struct ipt_outbox *outbox);

#endif
