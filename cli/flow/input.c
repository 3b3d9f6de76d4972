// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <stdlib.h>

#include "../cli.h"
#include "input.h"

const char *packet_name(enum ipt_packet_type type)
{
	static const char *const names[PACKET_TYPES] = {
		[PACKET_PAD] = "PAD",	      [PACKET_TNT_8] = "TNT8",
		[PACKET_TNT_64] = "TNT64",    [PACKET_TIP] = "TIP",
		[PACKET_TIP_PGE] = "TIP.PGE", [PACKET_TIP_PGD] = "TIP.PGD",
		[PACKET_FUP] = "FUP",	      [PACKET_MODE] = "MODE",
		[PACKET_PIP] = "PIP",	      [PACKET_TSC] = "TSC",
		[PACKET_TMA] = "TMA",	      [PACKET_MTC] = "MTC",
		[PACKET_CYC] = "CYC",	      [PACKET_CBR] = "CBR",
		[PACKET_PSB] = "PSB",	      [PACKET_PSBEND] = "PSBEND",
		[PACKET_OVF] = "OVF",	      [PACKET_STOP] = "STOP",
		[PACKET_VMCS] = "VMCS",	      [PACKET_MNT] = "MNT",
		[PACKET_PTW] = "PTW",	      [PACKET_EXSTOP] = "EXSTOP",
		[PACKET_MWAIT] = "MWAIT",     [PACKET_PWRE] = "PWRE",
		[PACKET_PWRX] = "PWRX",	      [PACKET_CFE] = "CFE",
		[PACKET_EVD] = "EVD",	      [PACKET_BBP] = "BBP",
		[PACKET_BIP] = "BIP",	      [PACKET_BEP] = "BEP",
		[PACKET_TRIG] = "TRIG",
	};

	return names[type];
}

void input_open(struct ipt_capture *capture, int argc, char **argv)
{
	size_t size = 0;

	if (optind == argc)
		die_usage("no INPUT: name a capture, a raw trace or a perf.data file");
	if (optind + 1 < argc)
		die_usage("unexpected argument '%s'", argv[optind + 1]);
	check(ipt_capture_open(capture, argv[optind]));
	if (capture->description)
		return;
	for (const struct ipt_stream *at = capture->streams;
	     at < capture->streams + capture->stream_count; at++) {
		if (ipt_find_psb(at->trace, at->size) < at->size)
			return;
		size += at->size;
	}
	if (!size)
		die("%s is empty", capture->path);
	die("%s holds no PSB packet: it is too short to decode, or not Intel PT", capture->path);
}

size_t input_check_whole(const struct ipt_capture *capture)
{
	char *failure = must(ipt_json_get_bytes(capture->description, "failure"));
	size_t problems = 0;

	if (capture->description &&
	    !json_is_true(json_object_get(capture->description, "complete"))) {
		warn("%s: the recording did not finish%s%s", capture->path, *failure ? ": " : "",
		     failure);
		problems++;
	}
	free(failure);
	for (const struct ipt_stream *at = capture->streams;
	     at < capture->streams + capture->stream_count; at++) {
		if (at->size != at->recorded_size) {
			warn("%s has %zu bytes, but %zu were recorded", at->name, at->size,
			     at->recorded_size);
			problems++;
		}
	}
	return problems;
}

const char *input_describe_gap(const struct ipt_capture *capture, const struct ipt_event *gap)
{
	uint32_t khz = capture->caps.tsc_khz;
	static char text[128];

	snprintf(text, sizeof(text), "gap of up to %.3f ms: %s",
		 khz ? (double)(gap->end_tsc - gap->tsc) / khz : 0,
		 gap->cause == CAPTURE_GAP_OVERWRITTEN ? "overwritten between snapshots" :
							 iptdev_gap_name(gap->cause));
	return text;
}

/* @next is the first event that may lie at or behind @offset. */
static const char *explain_ovf(const struct ipt_capture *capture, const struct ipt_stream *stream,
			       size_t offset, size_t *next)
{
	for (; *next < stream->event_count && stream->events[*next].position <= offset; ++*next)
		if (stream->events[*next].type == IPT_EVENT_GAP &&
		    stream->events[*next].position == offset)
			return input_describe_gap(capture, &stream->events[*next]);
	return capture->description ? "gap: the CPU overflowed" : "gap: an OVF packet";
}

void input_scan(const struct ipt_capture *capture, const struct ipt_stream *stream,
		const struct scanner *scanner)
{
	struct ipt_packet_reader reader = { .data = stream->trace, .size = stream->size };
	size_t next_event = 0;

	while (reader.offset < reader.size) {
		size_t skipped =
			ipt_find_psb(reader.data + reader.offset, reader.size - reader.offset);
		struct ipt_packet packet;
		char text[64];
		int result;

		snprintf(text, sizeof(text), "skipped %zu bytes, up to the %s", skipped,
			 reader.offset + skipped < reader.size ? "next PSB" : "end");
		if (skipped)
			scanner->finding(stream, reader.offset, FOUND_SKIP, text);
		reader.offset += skipped;
		while ((result = ipt_packet_next(&reader, &packet)) > 0) {
			size_t offset = reader.offset - packet.size;

			scanner->packet(&packet, offset);
			if (packet.type == PACKET_OVF)
				scanner->finding(stream, offset, FOUND_GAP,
						 explain_ovf(capture, stream, offset, &next_event));
		}
		if (result)
			scanner->finding(stream, reader.offset, FOUND_ERROR,
					 result == -ENODATA ? "the trace ends inside a packet" :
							      "unknown packet");
	}
}
