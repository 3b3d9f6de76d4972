/* SPDX-License-Identifier: GPL-2.0 */
/* The ring of event records. It is part of the writer, and whoever owns the writer owns it. */
#ifndef IPT_EVENTS_H
#define IPT_EVENTS_H

#include "../../uapi/ipt.h"
#include "../primitives.h"

/**
 * struct ipt_events - The driver's side of an event ring
 * @records: the ring, which user space can map read-only
 * @count: its length, a power of two; or 0 if the session keeps no events
 * @overwrites: new events replace the oldest, as in a snapshot
 * @head: the number of the next event
 * @tail: events before this number may be overwritten
 * @status: where @head and @tail are published
 * @reader: the page in which the reader says how far it has come. It is not trusted.
 */
struct ipt_events {
	struct ipt_event *records;
	u32 count;
	bool overwrites;
	u64 head;
	u64 tail;
	struct ipt_status *status;
	const struct ipt_reader *reader;
};

/**
 * ipt_events_room() - Take note of the reader's tail, and count the free records
 * @events: the ring
 *
 * Context: The writer's owner, including NMI.
 * Return: How many more events fit, or U32_MAX if events are overwritten or not kept.
 */
u32 ipt_events_room(struct ipt_events *events);

/**
 * ipt_events_add() - Append and publish an event
 * @events: the ring, which must have room
 * @event: the record to copy
 *
 * Context: The writer's owner, including NMI.
 */
void ipt_events_add(struct ipt_events *events, const struct ipt_event *event);

/**
 * ipt_checked_tail() - Load a tail from the reader's page, which can hold anything
 * @claimed: the field in that page
 * @known: the latest value that the driver has accepted
 * @head: the end of what there is to read
 *
 * Context: Any, including NMI.
 * Return: The reader's value if it lies from @known to @head, or else @known.
 */
static inline u64 ipt_checked_tail(const u64 *claimed, u64 known, u64 head)
{
	/* Pairs with the release store that the reader makes when it is done with the data. */
	u64 tail = smp_load_acquire(claimed);

	return tail >= known && tail <= head ? tail : known;
}

#endif
