// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The reader's side of the ring: unread trace and events. */
#include <errno.h>
#include <poll.h>

#include "lib/base/error.h"
#include "session.h"
#include "topa/types.h"

/* Returns the first unread position that the driver has not overwritten. */
static uint64_t first_unread(const struct iptdev *session)
{
	uint64_t oldest = load_acquire(&session->status->oldest);

	return topa_max(session->reader->tail, oldest);
}

/*
 * Returns as iptdev_read() does, without waiting. The state is loaded before the head, so that
 * the head of a stopped session is final. A snapshot can be read only once it is frozen.
 */
static int peek_unread(const struct iptdev *session, struct iptdev_span *span)
{
	bool stopped = load_acquire(&session->status->state) == IPT_STATE_STOPPED;
	uint64_t tail = first_unread(session);

	*span = ipt_session_span(session, tail, load_acquire(&session->status->head));
	if (!stopped && session->config.mode == IPT_MODE_SNAPSHOT)
		span->size = 0;
	if (span->size)
		return 1;
	return stopped ? 0 : -EAGAIN;
}

int iptdev_read(struct iptdev *session, struct iptdev_span *span, int timeout_ms)
{
	struct pollfd wait = { .fd = session->fd, .events = POLLIN | POLLPRI };
	int found = peek_unread(session, span);

	while (found == -EAGAIN && timeout_ms) {
		if (poll(&wait, 1, timeout_ms) < 0)
			return ipt_fail_errno("waiting for trace");
		if (wait.revents & POLLERR)
			return ipt_fail(-EDEADLK, "a thread cannot read its own lossless trace");
		found = peek_unread(session, span);
		/* Nothing more may come until the caller has taken the events. */
		if (found == -EAGAIN && (wait.revents & POLLPRI))
			return 1;
		if (timeout_ms > 0)
			break;
	}
	return found == -EAGAIN ? ipt_fail(-EAGAIN, "no trace has arrived") : found;
}

/* Tells a paused driver that there is room. It would otherwise notice only at its next tick. */
static int resume_if_paused(struct iptdev *session)
{
	/* Pairs with the driver's full barrier: it sees the new tail, or we see the pause. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (load_acquire(&session->status->state) != IPT_STATE_PAUSED)
		return 0;
	return iptdev_flush(session);
}

int iptdev_consume(struct iptdev *session, size_t size)
{
	uint64_t tail = first_unread(session);

	if (size > load_acquire(&session->status->head) - tail)
		return ipt_fail(-EINVAL, "cannot consume %zu bytes: fewer are unread", size);
	/* Pairs with the driver's acquire load, before it reuses the bytes. */
	store_release(&session->reader->tail, tail + size);
	return resume_if_paused(session);
}

int iptdev_next_event(struct iptdev *session, struct ipt_event *event)
{
	const struct ipt_status *status = session->status;
	uint64_t tail;

	do {
		tail = load_acquire(&status->event_oldest);
		tail = topa_max(tail, session->reader->event_tail);
		if (tail >= load_acquire(&status->event_head))
			return 0;
		*event = session->events[tail % session->config.event_count];
		/* Pairs with the driver's barrier: a snapshot may have overwritten the event. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (tail < load_acquire(&status->event_oldest));
	store_release(&session->reader->event_tail, tail + 1);
	return 1;
}
