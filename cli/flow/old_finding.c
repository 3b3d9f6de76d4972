// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "lib/store/audit.h"
#include "cli/progress.h"
#include "cli/flow/old_finding.h"
#include "cli/flow/old_input.h"
#include "cli/flow/old_when.h"

static char buffer[192];

static const char *describe_loss(uint64_t from_tsc, uint64_t to_tsc, const char *cause)
{
	if (from_tsc && to_tsc)
		snprintf(buffer, sizeof(buffer), "gap at %s of up to %s: %s",
			 format_time(from_tsc).text, format_span(from_tsc, to_tsc).text, cause);
	else if (from_tsc)
		snprintf(buffer, sizeof(buffer), "gap at %s of unknown length: %s",
			 format_time(from_tsc).text, cause);
	else
		snprintf(buffer, sizeof(buffer), "gap: %s", cause);
	return buffer;
}

void warn_at(const struct ipt_stream *stream, uint64_t offset, const char *text)
{
	warn("%s, offset %" PRIu64 ": %s", stream->name, offset, text);
}

const char *describe_gap(const struct ipt_event *gap)
{
	return describe_loss(gap->tsc, gap->end_tsc, ipt_capture_gap_name(gap->cause));
}

const char *describe_overflow(uint64_t from_tsc, uint64_t to_tsc)
{
	return describe_loss(from_tsc, to_tsc,
			     input.kind == INPUT_CAPTURE ? "the CPU overflowed" : "an OVF packet");
}

const char *describe_skip(uint64_t bytes, bool reaches_end)
{
	snprintf(buffer, sizeof(buffer), "skipped %" PRIu64 " bytes, up to the %s", bytes,
		 reaches_end ? "end" : "next PSB");
	return buffer;
}

static const char *describe_ovf(struct ipt_scan *scan)
{
	struct ipt_stream *stream = scan->stream;

	for (size_t n = ipt_stream_find_event(stream, scan->offset);
	     n < ipt_stream_event_count(stream); n++) {
		struct ipt_event event = ipt_stream_event(stream, n);

		if (event.position != scan->offset)
			break;
		if (event.type == IPT_EVENT_GAP)
			return describe_gap(&event);
	}
	return describe_overflow(scan->flow_tsc, ipt_clock_peek(&scan->clock, &scan->reader));
}

enum finding finding_of(struct ipt_scan *scan, enum ipt_scan_result result, const char **text)
{
	switch (result) {
	case SCAN_SKIP:
		*text = describe_skip(scan->skipped, scan->offset + scan->skipped == scan->end);
		return FOUND_SKIP;
	case SCAN_SEAM:
		*text = SEAM_TEXT;
		return FOUND_GAP;
	case SCAN_UNKNOWN_PACKET:
		*text = "unknown packet";
		return FOUND_ERROR;
	case SCAN_CUT_PACKET:
		*text = "the trace ends inside a packet";
		return FOUND_ERROR;
	default:
		if (scan->packet.type != PACKET_OVF)
			return FOUND_NOTHING;
		*text = describe_ovf(scan);
		return FOUND_GAP;
	}
}

struct inspection {
	const struct ipt_stream *stream;
	struct verdict verdict;
};

static void report_blocks(const struct ipt_stream *stream, const struct ipt_flaw *flaw,
			  const char *fate)
{
	warn("%s, offset %" PRIu64 ": %" PRIu64 " %s block%s, %" PRIu64
	     " bytes recorded at offset %" PRIu64,
	     stream->name, flaw->offset, flaw->count, fate, flaw->count == 1 ? "" : "s", flaw->size,
	     flaw->position);
}

static void report_flaw(const struct ipt_flaw *flaw, void *context)
{
	struct inspection *inspection = context;
	const struct ipt_stream *stream = inspection->stream;
	struct verdict *verdict = &inspection->verdict;

	verdict->errors++;
	switch (flaw->kind) {
	case FLAW_DAMAGED:
		verdict->damaged++;
		warn("%s, offset %" PRIu64
		     ": damaged block: its checksum is not that recorded at offset %" PRIu64,
		     stream->name, flaw->offset, flaw->position);
		break;
	case FLAW_MISSING:
		verdict->missing += flaw->count;
		report_blocks(stream, flaw, "missing");
		break;
	case FLAW_REPEATED:
		verdict->repeated += flaw->count;
		report_blocks(stream, flaw, "repeated");
		break;
	case FLAW_REORDERED:
		verdict->reordered += flaw->count;
		report_blocks(stream, flaw, "reordered");
		break;
	case FLAW_UNLISTED:
		/* A recording that was cut short has not written its last blocks' sums. */
		verdict->errors -= !input.is_complete;
		/* fall through */
	case FLAW_FOREIGN:
		warn("%s, offset %" PRIu64 ": %" PRIu64 " bytes are in no block of the index",
		     stream->name, flaw->offset, flaw->size);
		break;
	case FLAW_BAD_INDEX:
		warn("%s is damaged at the block of offset %" PRIu64 "; %s cannot be verified",
		     stream->index.name, flaw->offset, stream->name);
		break;
	}
}

static void verify_stream(struct ipt_stream *stream, struct inspection *inspection)
{
	const struct ipt_auditor auditor = { report_flaw, NULL, inspection };
	int error;

	inspection->stream = stream;
	inspection->verdict.blocks += stream->index.size / sizeof(struct ipt_block);
	if (stream->index.name)
		check(ipt_audit(&stream->trace, &stream->index, &auditor));
	if (stream->trace.size != stream->recorded_size) {
		warn("%s has %" PRIu64 " bytes, but %" PRIu64 " were recorded", stream->name,
		     stream->trace.size, stream->recorded_size);
		inspection->verdict.errors++;
	}
	error = stream->trace.error ? stream->trace.error : stream->events.error;
	error = error ? error : stream->index.error;
	if (error)
		die("reading %s: %s", stream->name,
		    error == -ENODATA ? "it has shrunk meanwhile" : strerror(-error));
}

struct verdict input_verify(void)
{
	struct inspection inspection = { .verdict.errors =
						 input.complaint_count - input.harmless_count };
	bool says_why = input.failure && *input.failure;

	progress_hide();
	fflush(stdout);
	check_output();
	progress_begin("verifying", input_size(), false);
	for_each_stream(stream)
		verify_stream(stream, &inspection);
	progress_hide();
	for (size_t n = 0; n < input.complaint_count; n++)
		warn("%s", input.complaints[n]);
	if (!input.is_complete) {
		warn("%s: the recording did not finish%s%s", input.path, says_why ? ": " : "",
		     says_why ? input.failure : "");
		inspection.verdict.errors++;
	}
	return inspection.verdict;
}

int input_finish(uint64_t problems)
{
	return input_verify().errors || problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
