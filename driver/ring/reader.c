// SPDX-License-Identifier: GPL-2.0
#include "reader.h"

bool ipt_reader_has_trace_due(const struct ipt_writer *w)
{
	u32 state = ipt_reader_state(w);
	u64 head = ipt_reader_head(w);
	u64 tail = ipt_reader_tail(w, head);

	if (tail >= head || (w->mode == IPT_MODE_SNAPSHOT && state != IPT_STATE_STOPPED))
		return false;
	return state == IPT_STATE_STOPPED || tail < READ_ONCE(w->readable_end) ||
	       head - tail >= READ_ONCE(w->watermark);
}

bool ipt_reader_has_events_due(const struct ipt_writer *w)
{
	const struct ipt_status *status = w->status;
	bool paused = ipt_reader_state(w) == IPT_STATE_PAUSED;
	u64 oldest = READ_ONCE(status->event_oldest), head;

	/* The head is loaded second, so that it is never below the oldest. */
	smp_rmb();
	head = READ_ONCE(status->event_head);
	return w->mode != IPT_MODE_SNAPSHOT &&
	       head - ipt_checked_tail(&w->reader->event_tail, oldest, head) >
		       (paused ? 0 : status->event_count / 2);
}
