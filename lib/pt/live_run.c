// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libiptdev's runs and snapshots. They lie above lib/dev because they look at packets. */
#include <errno.h>

#include "lib/base/error.h"
#include "lib/dev/session.h"
#include "packet.h"
#include "topa/types.h"

int iptdev_run_begin(struct iptdev *session)
{
	return ipt_session_start(session, IPT_START_FRESH);
}

static bool has_overflow(const struct iptdev_span *span)
{
	struct ipt_packet_reader reader = { .data = span->data, .size = span->size };

	return ipt_packet_skip_to_ovf(&reader);
}

static int fail_not_whole(void)
{
	return ipt_fail(-EOVERFLOW, "the run is not whole: it outgrew the ring, or lost trace");
}

int iptdev_run_end(struct iptdev *session, struct iptdev_span *span)
{
	const struct ipt_status *status = session->status;
	int error = 0;

	if (load_acquire(&status->state) != IPT_STATE_STOPPED)
		error = iptdev_stop(session);
	*span = ipt_session_span(session, topa_max(status->run_start, status->oldest),
				 status->head);
	if (!error &&
	    (status->run_gaps || span->position != status->run_start || has_overflow(span)))
		return fail_not_whole();
	return error;
}

int iptdev_run_next(struct iptdev *session, struct iptdev_span *span)
{
	const struct ipt_status *status = session->status;
	uint64_t start = status->run_start, tail = topa_max(session->reader->tail, start);
	int error;

	/* This gives the run before back to the driver. */
	store_release(&session->reader->tail, tail);
	error = ipt_session_next_run(session);
	if (error == -EOVERFLOW || error == -ESHUTDOWN)
		return iptdev_run_end(session, span) ?: error;
	if (error)
		return error;
	*span = ipt_session_span(session, tail, status->run_start);
	if (tail != start || has_overflow(span))
		return iptdev_stop(session) ?: fail_not_whole();
	return 0;
}

int iptdev_snapshot(struct iptdev *session, struct iptdev_span *span)
{
	const struct ipt_status *status = session->status;
	size_t skipped;
	int error;

	if (session->config.mode != IPT_MODE_SNAPSHOT)
		return ipt_fail(-EINVAL, "the session is not in snapshot mode");
	error = iptdev_stop(session);
	if (error)
		return error;
	*span = ipt_session_span(session, status->oldest, status->head);
	skipped = ipt_find_psb(span->data, span->size);
	*span = ipt_session_span(session, span->position + skipped, status->head);
	return 0;
}
