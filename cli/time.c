// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "topa/types.h"
#include "cli/input/packets.h"
#include "progress.h"
#include "json.h"

enum { OPTION_JSON = 1, OPTION_PACKETS };

struct stretches {
	uint64_t count;
	uint64_t ticks;
	uint64_t longest;
};

struct timing {
	uint64_t first;
	uint64_t last;
	struct stretches sleeps;
	struct stretches pauses;
	uint64_t backward_steps;
	/* The ticks in which the clocks ran; those with a CBR; and their sum weighted by it. */
	uint64_t running;
	uint64_t with_cbr;
	double cbr_sum;
	uint64_t frequency_changes;
	uint64_t mtcs;
	uint64_t cycs;
	struct ipt_clock_counts counts;
};

static struct ipt_scan scan;
static bool wants_packets;
static uint64_t problems;

static void add_stretch(struct stretches *stretches, uint64_t ticks)
{
	stretches->count++;
	stretches->ticks += ticks;
	stretches->longest = topa_max(stretches->longest, ticks);
}

/* A CYC has the time of the packet behind it, which a TSC or an MTC knows better than cycles do. */
static uint64_t time_of_packet(void)
{
	struct ipt_packet_reader ahead = scan.reader;
	struct ipt_packet next = {};

	if (scan.packet.type != PACKET_CYC || scan.clock.in_psb)
		return scan.clock.tsc;
	while (next.type == PACKET_PAD && ipt_packet_next(&ahead, &next) > 0)
		;
	if (next.type != PACKET_TSC && next.type != PACKET_MTC && next.type != PACKET_PSB)
		return scan.clock.tsc;
	return topa_max(scan.clock.tsc, ipt_clock_peek(&scan.clock, &scan.reader));
}

static void print_packet(void)
{
	uint64_t tsc = time_of_packet();

	printf("%" PRIu64 " %s %" PRIu64 " %s\n", scan.offset, ipt_packet_name(scan.packet.type),
	       tsc, format_time(tsc).text);
}

/* @cbr is the ratio before this packet. */
static void take_packet(struct timing *timing, unsigned int cbr)
{
	uint64_t now = scan.clock.tsc, ticks = scan.earlier_tsc ? now - scan.earlier_tsc : 0;

	if (scan.news == CLOCK_SLEPT) {
		add_stretch(&timing->sleeps, ticks);
	} else if (scan.news == CLOCK_RESUMED) {
		add_stretch(&timing->pauses, ticks);
	} else if (scan.news != CLOCK_WENT_BACK) {
		timing->running += ticks;
		timing->with_cbr += cbr ? ticks : 0;
		timing->cbr_sum += (double)ticks * cbr;
	} else if (timing->backward_steps++ < MOST_MESSAGES) {
		warn("%s, offset %" PRIu64 ": the TSC steps back by %s", scan.stream->name,
		     scan.offset, format_span(now, now + scan.clock.step_back).text);
	}
	if (now && (!timing->first || now < timing->first))
		timing->first = now;
	timing->last = topa_max(timing->last, now);
	timing->frequency_changes += cbr && cbr != scan.clock.cbr;
	timing->mtcs += scan.packet.type == PACKET_MTC;
	timing->cycs += scan.packet.type == PACKET_CYC;
	if (wants_packets && scan.packet.type >= PACKET_TSC && scan.packet.type <= PACKET_CBR)
		print_packet();
}

static struct timing time_stream(struct ipt_stream *stream)
{
	struct timing timing = {};
	enum ipt_scan_result result;
	uint64_t counted = 0;

	ipt_scan_begin(&scan, &input->capture, stream, 0);
	for (unsigned int cbr = 0; (result = ipt_scan_next(&scan)); cbr = scan.clock.cbr) {
		const char *text;

		if (finding_of(&scan, result, &text) > FOUND_SKIP && problems++ < MOST_MESSAGES)
			warn_at(stream->name, scan.offset, text);
		if (result != SCAN_PACKET)
			continue;
		take_packet(&timing, cbr);
		if (scan.packet.type == PACKET_PSB)
			progress_reach(&counted, scan.offset);
	}
	timing.counts = scan.clock.counts;
	progress_hide();
	return timing;
}

/* From the cycles if there are any, and otherwise from the CBRs; 0 if neither will do. */
static double effective_mhz(const struct timing *timing)
{
	double tsc_mhz = input->capture.timebase.tsc_khz / 1e3, cbr = scan.clock.cbr;

	if (timing->counts.cycles && timing->running)
		return (double)timing->counts.cycles / (double)timing->running * tsc_mhz;
	if (timing->with_cbr)
		cbr = timing->cbr_sum / (double)timing->with_cbr;
	return cbr * (input->capture.clock.nominal_ratio ?
			      tsc_mhz / input->capture.clock.nominal_ratio :
			      100);
}

static void print_stretches(const char *title, const struct stretches *stretches, uint64_t start)
{
	printf("  %-18s%" PRIu64, title, stretches->count);
	if (stretches->count)
		printf(", %s in all, the longest %s",
		       format_span(start, start + stretches->ticks).text,
		       format_span(start, start + stretches->longest).text);
	putchar('\n');
}

static void print_timing(const struct timing *timing)
{
	const struct ipt_clock_counts *counts = &timing->counts;
	double mhz = effective_mhz(timing);

	if (timing->first)
		printf("  span              %s, from %s to %s (%s clock)\n",
		       format_span(timing->first, timing->last).text,
		       format_time(timing->first).text, format_time(timing->last).text,
		       ipt_timebase_name(&input->capture.timebase));
	else
		puts("  span              unknown: there are no TSC packets");
	if (mhz > 0)
		printf("  frequency         %.0f MHz effective, %" PRIu64 " changes\n", mhz,
		       timing->frequency_changes);
	else
		puts("  frequency         unknown");
	print_stretches("sleeps", &timing->sleeps, timing->first);
	print_stretches("pauses", &timing->pauses, timing->first);
	printf("  TSC steps back    %" PRIu64 "\n", timing->backward_steps);
	printf("  MTC               %" PRIu64 "; lost: %" PRIu64 " without a TMA, %" PRIu64
	       " without settings; %" PRIu64 " dropped by the CPU\n",
	       timing->mtcs, counts->mtc_without_tma, counts->mtc_without_settings,
	       counts->mtc_dropped);
	printf("  CYC               %" PRIu64 "; lost: %" PRIu64 " without a TSC, %" PRIu64
	       " without calibration\n",
	       timing->cycs, counts->cyc_without_tsc, counts->cyc_without_ratio);
}

/* null where ticks cannot be turned into nanoseconds. */
static void report_ns(json_t *report, const char *key, uint64_t from, uint64_t to)
{
	if (to && input->capture.timebase.tsc_khz)
		report_number(report, key,
			      iptflow_ns(input, to) - (from ? iptflow_ns(input, from) : 0));
	else
		json_object_set_new(report, key, json_null());
}

static json_t *report_timing(const struct ipt_stream *stream, const struct timing *timing)
{
	const struct ipt_clock_counts *counts = &timing->counts;
	json_t *report =
		json_pack("{s:o, s:i}", "name", json_text(stream->name), "cpu", stream->cpu);
	uint64_t first = timing->first;

	report_number(report, "first_tsc", first);
	report_number(report, "last_tsc", timing->last);
	report_ns(report, "first_ns", 0, first);
	report_ns(report, "last_ns", 0, timing->last);
	report_ns(report, "span_ns", first, timing->last);
	report_number(report, "effective_mhz", (uint64_t)(effective_mhz(timing) * 2 + 1) / 2);
	report_number(report, "frequency_changes", timing->frequency_changes);
	report_number(report, "sleeps", timing->sleeps.count);
	report_ns(report, "sleep_ns", first, first + timing->sleeps.ticks);
	report_number(report, "pauses", timing->pauses.count);
	report_ns(report, "pause_ns", first, first + timing->pauses.ticks);
	report_number(report, "backward_steps", timing->backward_steps);
	report_number(report, "mtc", timing->mtcs);
	report_number(report, "lost_mtc", counts->mtc_without_tma + counts->mtc_without_settings);
	report_number(report, "dropped_mtc", counts->mtc_dropped);
	report_number(report, "cyc", timing->cycs);
	report_number(report, "lost_cyc", counts->cyc_without_tsc + counts->cyc_without_ratio);
	return report;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, OPTION_JSON },
						 { "packets", no_argument, NULL, OPTION_PACKETS },
						 {} };
	bool wants_json = false, lacks_settings = false;
	json_t *streams = json_array();

	for (int option; (option = input_option(argc, argv, options, 0)) != -1;)
		*(option == OPTION_JSON ? &wants_json : &wants_packets) = true;
	if (wants_json && wants_packets)
		die_usage("--json and --packets exclude each other");
	input_open(argc, argv);
	input_refuse_coresight(
		"ipt time reads the timing packets of Intel PT; if it has timestamps, ipt calls --time shows them");
	progress_begin("reading", input_size(), wants_packets);
	for_each_stream(stream) {
		struct timing timing;

		if (!stream->trace.size)
			continue;
		if (!wants_json) {
			putchar('[');
			print_text(stdout, stream->name);
			puts("]");
		}
		timing = time_stream(stream);
		lacks_settings |= timing.counts.mtc_without_settings > 0;
		json_array_append_new(streams, report_timing(stream, &timing));
		if (!wants_json && !wants_packets)
			print_timing(&timing);
	}
	if (wants_json)
		print_json(json_pack("{s:s, s:O}", "clock",
				     ipt_timebase_name(&input->capture.timebase), "streams",
				     streams));
	json_decref(streams);
	if (lacks_settings)
		warn("MTC packets need --mtc-freq, --cpuid-0x15.eax and --cpuid-0x15.ebx");
	return input_finish(problems);
}

const struct command time_command = {
	.name = "time",
	.summary = "show the trace's span, frequency, sleeps and lost timing packets",
	.help = "Usage: ipt time [OPTION]... INPUT\n\n"
		"Runs the clock through each stream. A sleep is a time in which the CPU's clocks\n"
		"stood still, and a pause one in which tracing was off. This needs Intel PT.\n\n"
		"  --json             print the figures as JSON\n"
		"  --packets          print each timing packet's offset, name, TSC and time\n" INPUT_HELP,
	.run = run,
};
