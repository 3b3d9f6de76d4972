// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Says in what ways an input is not as it was recorded. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "input.h"
#include "lib/base/array.h"
#include "lib/store/audit.h"

struct inspection {
	struct iptflow *flow;
	struct iptflow_selection selection;
	void (*report)(const char *text, void *context);
	void *context;
	struct iptflow_verdict *verdict;
	const struct ipt_stream *stream;
};

static __attribute__((format(printf, 2, 3))) void say(struct inspection *inspection,
						      const char *format, ...)
{
	char text[sizeof(inspection->flow->description)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (inspection->report)
		inspection->report(text, inspection->context);
}

static void report_blocks(struct inspection *inspection, const struct ipt_flaw *flaw,
			  const char *fate, uint64_t *total)
{
	*total += flaw->count;
	say(inspection,
	    "%s, offset %" PRIu64 ": %" PRIu64 " %s block%s, %" PRIu64
	    " bytes recorded at offset %" PRIu64,
	    inspection->stream->name, flaw->offset, flaw->count, fate, flaw->count == 1 ? "" : "s",
	    flaw->size, flaw->position);
}

static void report_flaw(const struct ipt_flaw *flaw, void *context)
{
	struct inspection *inspection = context;
	const struct ipt_stream *stream = inspection->stream;
	struct iptflow_verdict *verdict = inspection->verdict;

	/* A recording that was cut short has not written the checksums of its last blocks. */
	verdict->errors += flaw->kind != FLAW_UNLISTED || inspection->flow->capture.is_complete;
	switch (flaw->kind) {
	case FLAW_DAMAGED:
		verdict->damaged++;
		say(inspection,
		    "%s, offset %" PRIu64
		    ": damaged block: its checksum is not that recorded at offset %" PRIu64,
		    stream->name, flaw->offset, flaw->position);
		break;
	case FLAW_MISSING:
		report_blocks(inspection, flaw, "missing", &verdict->missing);
		break;
	case FLAW_REPEATED:
		report_blocks(inspection, flaw, "repeated", &verdict->repeated);
		break;
	case FLAW_REORDERED:
		report_blocks(inspection, flaw, "reordered", &verdict->reordered);
		break;
	case FLAW_UNLISTED:
	case FLAW_FOREIGN:
		say(inspection,
		    "%s, offset %" PRIu64 ": %" PRIu64 " bytes are in no block of the index",
		    stream->name, flaw->offset, flaw->size);
		break;
	case FLAW_BAD_INDEX:
		say(inspection,
		    "%s is damaged at the block of offset %" PRIu64 "; %s cannot be verified",
		    stream->index.name, flaw->offset, stream->name);
		break;
	}
}

static void report_progress(uint64_t bytes, void *context)
{
	const struct iptflow_selection *selection = &((struct inspection *)context)->selection;

	if (selection->progress)
		selection->progress(bytes, selection->context);
}

static int verify_stream(struct inspection *inspection, struct ipt_stream *stream)
{
	const struct ipt_auditor auditor = { report_flaw, report_progress, inspection };
	int error = 0;

	inspection->stream = stream;
	inspection->verdict->blocks += stream->index.size / sizeof(struct ipt_block);
	if (stream->index.name)
		error = ipt_audit(&stream->trace, &stream->index, &auditor);
	if (error < 0)
		return error;
	if (stream->trace.size != stream->recorded_size) {
		say(inspection, "%s has %" PRIu64 " bytes, but %" PRIu64 " were recorded",
		    stream->name, stream->trace.size, stream->recorded_size);
		inspection->verdict->errors++;
	}
	error = stream->trace.error ? stream->trace.error : stream->events.error;
	error = error ? error : stream->index.error;
	if (!error)
		return 0;
	return ipt_fail(error, "reading %s: %s", stream->name,
			error == -ENODATA ? "it has shrunk meanwhile" : strerror(-error));
}

int iptflow_verify(struct iptflow *flow, const struct iptflow_selection *selection,
		   void (*report)(const char *text, void *context), void *context,
		   struct iptflow_verdict *verdict)
{
	struct inspection inspection = {
		.flow = flow, .report = report, .context = context, .verdict = verdict
	};
	struct ipt_capture *capture = &flow->capture;
	bool says_why = capture->failure && *capture->failure;
	int error = ipt_copy_sized(&inspection.selection, sizeof(inspection.selection), selection,
				   "iptflow_selection");

	*verdict = (struct iptflow_verdict){ .errors = capture->complaint_count -
						       capture->harmless_count };
	for (size_t n = 0; n < capture->stream_count && !error; n++)
		if (ipt_selects_stream(&inspection.selection, &capture->streams[n]))
			error = verify_stream(&inspection, &capture->streams[n]);
	if (error)
		return error;
	for (size_t n = 0; n < capture->member_count; n++) {
		if (ipt_capture_check_member(capture, &capture->members[n])) {
			say(&inspection, "%s", iptdev_error());
			verdict->errors++;
		}
	}
	for (size_t n = 0; n < capture->complaint_count; n++)
		say(&inspection, "%s", capture->complaints[n]);
	if (!capture->is_complete) {
		say(&inspection, "%s: the recording did not finish%s%s", capture->path,
		    says_why ? ": " : "", says_why ? capture->failure : "");
		verdict->errors++;
	}
	return 0;
}
