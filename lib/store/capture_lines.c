// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A process that forks and executes gives several lines, so only their texts go through Jansson. */
#include <inttypes.h>

#include "capture_lines.h"
#include "lib/pt/timebase.h"

void ipt_line_begin(struct ipt_capture_writer *capture, const char *type, uint64_t tsc)
{
	fprintf(capture->lines, "{\"type\":\"%s\",\"tsc\":\"0x%" PRIx64 "\"", type, tsc);
}

void ipt_line_number(struct ipt_capture_writer *capture, const char *key, int value)
{
	fprintf(capture->lines, ",\"%s\":%d", key, value);
}

void ipt_line_hex(struct ipt_capture_writer *capture, const char *key, uint64_t value)
{
	fprintf(capture->lines, ",\"%s\":\"0x%" PRIx64 "\"", key, value);
}

void ipt_line_text(struct ipt_capture_writer *capture, const char *key, const char *text)
{
	json_t *string;

	if (!text)
		return;
	string = ipt_json_bytes(text);
	fprintf(capture->lines, ",\"%s\":", key);
	capture->lacks_memory |= !string;
	json_dumpf(string, capture->lines, JSON_ENCODE_ANY);
	json_decref(string);
}

void ipt_line_flag(struct ipt_capture_writer *capture, const char *key, bool value)
{
	if (value)
		fprintf(capture->lines, ",\"%s\":true", key);
}

void ipt_line_end(struct ipt_capture_writer *capture)
{
	fputs("}\n", capture->lines);
}

void ipt_capture_note_program(struct ipt_capture_writer *capture, pid_t pid, uint64_t tsc,
			      const char *name)
{
	ipt_line_begin(capture, "exec", tsc);
	ipt_line_number(capture, "pid", pid);
	ipt_line_text(capture, "name", name);
	ipt_line_end(capture);
}

void ipt_capture_note_mapping(struct ipt_capture_writer *capture, pid_t pid, uint64_t tsc,
			      const struct ipt_mapping *mapping, const struct ipt_mapped_file *file)
{
	ipt_line_begin(capture, "map", tsc);
	ipt_line_number(capture, "pid", pid);
	ipt_line_hex(capture, "start", mapping->start);
	ipt_line_hex(capture, "end", mapping->end);
	ipt_line_hex(capture, "offset", mapping->offset);
	ipt_line_text(capture, "path", mapping->path);
	fprintf(capture->lines, ",\"build_id\":\"%s\"", file->build_id ? file->build_id : "");
	ipt_line_text(capture, "copy", file->copy);
	ipt_line_text(capture, "spare", file->spare);
	ipt_line_text(capture, "problem", file->problem);
	ipt_line_flag(capture, "uncertain", file->is_uncertain);
	ipt_line_end(capture);
}

void ipt_capture_note_ranges(struct ipt_capture_writer *capture, uint64_t tsc,
			     const struct ipt_config *config)
{
	ipt_line_begin(capture, "ranges", tsc);
	fputs(",\"ranges\":[", capture->lines);
	for (unsigned int n = 0; n < config->range_count; n++) {
		const struct ipt_range *range = &config->ranges[n];
		bool is_in_file = range->type >= IPT_RANGE_FILTER_IN_FILE;
		bool stops = range->type == IPT_RANGE_STOP || range->type == IPT_RANGE_STOP_IN_FILE;

		fprintf(capture->lines, "%s{\"stop\":%s%s", n ? "," : "", stops ? "true" : "false",
			is_in_file ? ",\"in_file\":true" : "");
		ipt_line_hex(capture, "first", is_in_file ? IPT_UNMAPPED : range->first);
		ipt_line_hex(capture, "last", is_in_file ? IPT_UNMAPPED : range->last);
		fputc('}', capture->lines);
	}
	fputc(']', capture->lines);
	ipt_line_end(capture);
}

void ipt_capture_note_clock(struct ipt_capture_writer *capture)
{
	struct ipt_time_pair pair = ipt_time_pair_now(CLOCK_MONOTONIC);

	ipt_line_begin(capture, "clock", pair.tsc);
	ipt_line_hex(capture, "monotonic", pair.ns);
	ipt_line_end(capture);
}
