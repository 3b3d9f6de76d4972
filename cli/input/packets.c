// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "packets.h"

struct ipt_stream *next_stream(struct ipt_stream *stream)
{
	struct ipt_capture *capture = &input->capture;

	for (size_t n = stream ? stream + 1 - capture->streams : 0; n < capture->stream_count; n++)
		if (ipt_selects_stream(&selection, &capture->streams[n]))
			return &capture->streams[n];
	return NULL;
}

/* An OVF is the driver's if an event at its offset says so, and otherwise the CPU's. */
static struct iptflow_item gap_at_ovf(struct ipt_scan *scan)
{
	struct iptflow_item gap = { .kind = IPTFLOW_GAP, .cause = IPTFLOW_GAP_OVERFLOW };
	struct ipt_stream *stream = scan->stream;

	for (size_t n = ipt_stream_find_event(stream, scan->offset);
	     n < ipt_stream_event_count(stream); n++) {
		struct ipt_event event = ipt_stream_event(stream, n);

		if (event.position != scan->offset)
			break;
		if (event.type == IPT_EVENT_GAP) {
			gap.cause = event.cause;
			gap.tsc = event.tsc;
			gap.end_tsc = event.end_tsc;
			return gap;
		}
	}
	gap.tsc = scan->flow_tsc;
	gap.end_tsc = ipt_clock_peek(&scan->clock, &scan->reader);
	return gap;
}

bool is_selected_gap(struct ipt_scan *scan, enum ipt_scan_result result)
{
	struct iptflow_item gap;

	if (result == SCAN_SEAM)
		return scan->stream->cpu >= 0 &&
		       ipt_selects_time(&selection, scan->clock.tsc, scan->clock.tsc);
	if (result != SCAN_PACKET || scan->packet.type != PACKET_OVF)
		return false;
	gap = gap_at_ovf(scan);
	return ipt_selects_time(&selection, gap.tsc, gap.end_tsc ? gap.end_tsc : UINT64_MAX);
}

enum finding finding_of(struct ipt_scan *scan, enum ipt_scan_result result, const char **text)
{
	struct iptflow_item item = { .kind = IPTFLOW_GAP, .cause = IPTFLOW_GAP_RECORDER };

	switch (result) {
	case SCAN_UNKNOWN_PACKET:
		*text = "unknown packet";
		return FOUND_ERROR;
	case SCAN_CUT_PACKET:
		*text = "the trace ends inside a packet";
		return FOUND_ERROR;
	case SCAN_SKIP:
		item.kind = IPTFLOW_SKIP;
		item.cause = scan->offset + scan->skipped == scan->end ? IPTFLOW_ERROR_NO_RESTART :
									 IPTFLOW_ERROR_NO_START;
		item.bytes = scan->skipped;
		break;
	case SCAN_SEAM:
		break;
	default:
		if (scan->packet.type != PACKET_OVF)
			return FOUND_NOTHING;
		item = gap_at_ovf(scan);
	}
	*text = iptflow_describe(input, NULL, &item);
	return item.kind == IPTFLOW_SKIP || item.cause == IPTFLOW_GAP_LEFT_OUT ? FOUND_SKIP :
										 FOUND_GAP;
}
