/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a reader may ask about a writer that it does not own. These functions take no lock and
 * change nothing. uapi/ipt.h has the order in which the fields must be loaded.
 */
#ifndef IPT_READER_H
#define IPT_READER_H

#include "state.h"

/**
 * ipt_reader_state() - Load the published state
 * @w: an initialised writer
 *
 * Context: Any.
 * Return: An IPT_STATE_ value. After IPT_STATE_STOPPED, ipt_reader_head() is final.
 */
static inline u32 ipt_reader_state(const struct ipt_writer *w)
{
	/* Pairs with publish_state(). */
	return smp_load_acquire(&w->status->state);
}

/**
 * ipt_reader_head() - Load the end of the published trace
 * @w: an initialised writer
 *
 * Context: Any.
 * Return: A position between two packets. The bytes before it are visible to the caller.
 */
static inline u64 ipt_reader_head(const struct ipt_writer *w)
{
	/* Pairs with publish_head(). */
	return smp_load_acquire(&w->status->head);
}

/**
 * ipt_reader_tail() - Find the first unread byte
 * @w: an initialised writer
 * @head: from ipt_reader_head()
 *
 * Context: Any.
 * Return: Its position. That lies after @head if the writer has dropped trace meanwhile.
 */
static inline u64 ipt_reader_tail(const struct ipt_writer *w, u64 head)
{
	return ipt_checked_tail(&w->reader->tail, READ_ONCE(w->tail), head);
}

/**
 * ipt_reader_is_intact() - Check bytes that the caller has just read from the ring
 * @w: an initialised writer
 * @position: the first of them
 *
 * Context: Any.
 * Return: false if the CPU may have overwritten some before they were read.
 */
static inline bool ipt_reader_is_intact(const struct ipt_writer *w, u64 position)
{
	/* Pairs with the WRMSR that enables output, which follows the store of oldest. */
	smp_rmb();
	return READ_ONCE(w->status->oldest) <= position;
}

/**
 * ipt_reader_has_trace_due() - Tell whether a waiting reader should get the unread trace now
 * @w: an initialised writer
 *
 * Context: Any.
 * Return: true if there is some, and it has reached the watermark, has been marked readable or is
 * final. A snapshot is due only once it has stopped.
 */
bool ipt_reader_has_trace_due(const struct ipt_writer *w);

/**
 * ipt_reader_has_events_due() - Tell whether a waiting reader should take the unread events now
 * @w: an initialised writer
 *
 * Events can pile up with no trace between them.
 *
 * Context: Any.
 * Return: true if they fill more than half of their ring, or if there is any while the writer is
 * paused. A snapshot's events are never due.
 */
bool ipt_reader_has_events_due(const struct ipt_writer *w);

#endif
