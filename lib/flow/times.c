// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "input.h"
#include "lib/base/array.h"
#include "lib/store/scan.h"
#include "times.h"
#include "topa/types.h"

#define NS_PER_US 1000
#define NS_PER_MS 1000000
#define NS_PER_S 1000000000ULL

int ipt_first_tsc(struct ipt_capture *capture, uint64_t *tsc)
{
	struct ipt_scan *scan = malloc(sizeof(*scan));

	if (!scan)
		return ipt_fail_memory();
	*tsc = 0;
	for (size_t n = 0; n < capture->stream_count; n++) {
		ipt_scan_begin(scan, capture, &capture->streams[n], 0);
		while (!scan->clock.tsc && ipt_scan_next(scan) &&
		       (scan->packet.type != PACKET_PSBEND || scan->clock.skips_tma))
			;
		if (scan->clock.tsc && (!*tsc || scan->clock.tsc < *tsc))
			*tsc = scan->clock.tsc;
	}
	free(scan);
	return 0;
}

/* Reads the stream's last PSB blocks, and further back while they have only a guest's times. */
static uint64_t last_tsc_of(struct ipt_scan *scan, struct ipt_capture *capture,
			    struct ipt_stream *stream)
{
	uint64_t psb = stream->trace.size, later;
	/* The last PSB+ may have been cut short of its TSC, so begin one earlier. */
	uint64_t blocks = 2;

	ipt_scan_begin(scan, capture, stream, 0);
	do {
		later = psb;
		for (uint64_t back = 0; back < blocks; back++)
			psb = ipt_window_last_psb(&scan->window, 0, psb);
		blocks *= 2;
		ipt_scan_begin(scan, capture, stream, psb);
		while (ipt_scan_next(scan))
			;
	} while (!scan->clock.tsc && scan->clock.skips_tma && psb < later);
	return scan->clock.tsc;
}

int iptflow_last_tsc(struct iptflow *flow, const struct iptflow_selection *selection, uint64_t *tsc)
{
	struct ipt_capture *capture = &flow->capture;
	struct ipt_scan *scan;

	*tsc = 0;
	if (flow->is_timed_by_instructions)
		return ipt_fail(-ENOTSUP,
				"the number of instructions is known only after decoding");
	scan = malloc(sizeof(*scan));
	if (!scan)
		return ipt_fail_memory();
	for (size_t n = 0; n < capture->stream_count; n++) {
		struct ipt_stream *stream = &capture->streams[n];
		uint64_t last;

		if (!ipt_selects_stream(selection, stream))
			continue;
		last = capture->is_coresight ? flow->survey.streams[n].times.latest :
					       last_tsc_of(scan, capture, stream);
		*tsc = topa_max(*tsc, last);
	}
	free(scan);
	return 0;
}

int iptflow_time_by_instructions(struct iptflow *flow)
{
	if (!flow->capture.is_coresight)
		return ipt_fail(-ENOTSUP, "only CoreSight trace can be timed by its instructions");
	if (flow->has_read)
		return ipt_fail(-EBUSY, "%s has been read with its own times", flow->info.name);
	flow->is_timed_by_instructions = true;
	flow->capture.timebase = (struct ipt_timebase){ .tsc_khz = NS_PER_MS };
	flow->info.tsc_khz = NS_PER_MS;
	flow->info.first_tsc = TICKS_PER_INSTRUCTION;
	flow->info.has_fine_time = true;
	return 0;
}

uint64_t iptflow_ns(const struct iptflow *flow, uint64_t tsc)
{
	return ipt_timebase_ns(&flow->capture.timebase, tsc);
}

uint64_t iptflow_tsc(const struct iptflow *flow, uint64_t ns)
{
	uint64_t tsc = ipt_timebase_tsc(&flow->capture.timebase, ns);

	/* Both conversions round down. */
	for (int n = 0; n < 64 && iptflow_ns(flow, tsc) < ns; n++)
		tsc++;
	return tsc;
}

/*
 * Writes @value with a point before its last @decimals digits, and then @unit. A listing has one
 * of these on each line, where printf() would take most of the time.
 */
static struct iptflow_time_text format_decimal(uint64_t value, int decimals, const char *unit)
{
	struct iptflow_time_text out;
	char reversed[24], *at = out.text;
	int count = 0;

	for (; value || count <= decimals; value /= 10)
		reversed[count++] = (char)('0' + value % 10);
	while (count--) {
		*at++ = reversed[count];
		if (count == decimals && decimals)
			*at++ = '.';
	}
	do
		*at++ = *unit;
	while (*unit++);
	return out;
}

struct iptflow_time_text iptflow_format_time(const struct iptflow *flow, uint64_t tsc)
{
	if (!tsc)
		return (struct iptflow_time_text){ "?" };
	return flow->info.tsc_khz ? format_decimal(iptflow_ns(flow, tsc), 9, "") :
				    format_decimal(tsc, 0, "");
}

struct iptflow_time_text iptflow_format_duration(const struct iptflow *flow, uint64_t from_tsc,
						 uint64_t to_tsc)
{
	uint64_t ns = 0;

	if (!from_tsc || !to_tsc)
		return (struct iptflow_time_text){ "?" };
	if (!flow->info.tsc_khz)
		return format_decimal(to_tsc > from_tsc ? to_tsc - from_tsc : 0, 0, " ticks");
	if (to_tsc > from_tsc)
		ns = iptflow_ns(flow, to_tsc) - iptflow_ns(flow, from_tsc);
	if (ns >= NS_PER_S)
		return format_decimal(ns / NS_PER_MS, 3, " s");
	return ns >= NS_PER_MS ? format_decimal(ns / NS_PER_US, 3, " ms") :
				 format_decimal(ns, 3, " us");
}
