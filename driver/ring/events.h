/* SPDX-License-Identifier: GPL-2.0 */
/* The ring of event records. It is part of the writer's state. */
#ifndef IPT_EVENTS_H
#define IPT_EVENTS_H

#include <linux/types.h>
#include <asm/barrier.h>

#include "../../uapi/ipt.h"

struct ipt_events {
	struct ipt_event *records;
	/* 0 if the session keeps no events. */
	u32 count;
	/* Whether new events replace the oldest, as in a snapshot. */
	bool overwrites;
	u64 head;
	u64 tail;
	struct ipt_status *status;
	const struct ipt_reader *reader;
};

/* How many more events fit, by the reader's latest tail. */
u32 ipt_events_room(struct ipt_events *events);

/* There must be room. */
void ipt_events_add(struct ipt_events *events, const struct ipt_event *event);

/* A tail from the reader's page, if it lies from @known to @head; else @known. */
static inline u64 ipt_checked_tail(const u64 *claimed, u64 known, u64 head)
{
	/* Pairs with the reader's release store, made once it is done below. */
	u64 tail = smp_load_acquire(claimed);

	return tail >= known && tail <= head ? tail : known;
}

#endif
