// SPDX-License-Identifier: GPL-2.0
#include "events.h"

u32 ipt_events_room(struct ipt_events *events)
{
	if (!events->count || events->overwrites)
		return U32_MAX;
	events->tail = ipt_checked_tail(&events->reader->event_tail, events->tail, events->head);
	return events->count - (events->head - events->tail);
}

void ipt_events_add(struct ipt_events *events, const struct ipt_event *event)
{
	if (!events->count || WARN_ON_ONCE(!ipt_events_room(events)))
		return;
	if (events->head - events->tail == events->count)
		events->tail++;
	WRITE_ONCE(events->status->event_oldest, events->tail);
	/* Pairs with the fence after a snapshot reader's copy. */
	smp_wmb();
	events->records[events->head++ & (events->count - 1)] = *event;
	/* Pairs with the reader's acquire load of event_head. */
	smp_store_release(&events->status->event_head, events->head);
}
