// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The PT streams of a perf.data file, in its file or its pipe form. The layout is
 * that of tools/perf/Documentation/perf.data-file-format.txt in Linux.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "capture.h"
#include "error.h"

#define PIPE_HEADER_SIZE 16
#define RECORD_TRACING_DATA 66
#define RECORD_AUXTRACE_INFO 70
#define RECORD_AUXTRACE 71
#define AUXTRACE_INTEL_PT 1

struct file_header {
	uint64_t magic, size, attr_size, attrs_offset, attrs_size, data_offset, data_size;
};

/* The bytes of one piece of a stream follow this record. */
struct auxtrace {
	struct perf_event_header header;
	uint64_t size, offset, reference;
	uint32_t index;
	int32_t tid, cpu;
};

/* A stream is joined in a file of its own, since its pieces lie apart. */
struct joined {
	struct auxtrace first;
	FILE *file;
};

struct parser {
	const char *path;
	struct joined *streams;
	size_t count;
	bool is_pt;
};

static int add_piece(struct parser *parser, const struct auxtrace *piece, const uint8_t *bytes)
{
	struct joined *stream;
	size_t n = 0;

	while (n < parser->count && parser->streams[n].first.index != piece->index)
		n++;
	if (n == parser->count) {
		stream = reallocarray(parser->streams, n + 1, sizeof(*stream));
		if (!stream)
			return ipt_fail_errno(parser->path);
		parser->streams = stream;
		stream[n] = (struct joined){ *piece, tmpfile() };
		if (!stream[n].file)
			return ipt_fail_errno("making a temporary file");
		parser->count++;
	}
	if (fwrite(bytes, 1, piece->size, parser->streams[n].file) != piece->size)
		return ipt_fail_errno("writing a temporary file");
	return 0;
}

static int read_records(struct parser *parser, const uint8_t *data, size_t at, size_t end)
{
	while (at < end) {
		struct auxtrace record = {};
		size_t left = end - at, trailing = 0;
		int error = 0;

		memcpy(&record, data + at, left < sizeof(record) ? left : sizeof(record));
		if (record.header.type == RECORD_AUXTRACE)
			trailing = record.size;
		else if (record.header.type == RECORD_TRACING_DATA)
			trailing = (uint32_t)record.size;
		else if (record.header.type == RECORD_AUXTRACE_INFO)
			parser->is_pt = (uint32_t)record.size == AUXTRACE_INTEL_PT;
		if (record.header.size < sizeof(record.header) || record.header.size > left ||
		    trailing > left - record.header.size)
			return ipt_fail(-EINVAL, "%s is damaged or cut short at offset %zu",
					parser->path, at);
		at += record.header.size;
		if (record.header.type == RECORD_AUXTRACE)
			error = add_piece(parser, &record, data + at);
		if (error)
			return error;
		at += trailing;
	}
	return 0;
}

static int parse(struct parser *parser, const uint8_t *data, size_t size)
{
	struct file_header header = {};
	int error;

	memcpy(&header, data, size < sizeof(header) ? size : sizeof(header));
	if (header.size == PIPE_HEADER_SIZE)
		error = read_records(parser, data, PIPE_HEADER_SIZE, size);
	else if (header.data_offset < sizeof(header) || header.data_offset > size ||
		 header.data_size > size - header.data_offset)
		error = ipt_fail(-EINVAL, "%s is damaged or cut short: its header does not fit it",
				 parser->path);
	else
		error = read_records(parser, data, header.data_offset,
				     header.data_offset + header.data_size);
	if (!error && (!parser->is_pt || !parser->count))
		return ipt_fail(-ENOTSUP, "%s is a perf.data file without Intel PT trace",
				parser->path);
	return error;
}

static int take_stream(struct ipt_stream *stream, const struct joined *joined)
{
	bool by_cpu = joined->first.cpu >= 0;
	int error;

	stream->cpu = joined->first.cpu;
	if (fflush(joined->file) || asprintf(&stream->name, by_cpu ? "CPU %d" : "thread %d",
					     by_cpu ? joined->first.cpu : joined->first.tid) < 0)
		return ipt_fail_errno("writing a temporary file");
	error = ipt_map_file(fileno(joined->file), stream->name, (const void **)&stream->trace,
			     &stream->size);
	stream->recorded_size = stream->size;
	return error;
}

int ipt_perf_data_open(struct ipt_capture *capture, const uint8_t *data, size_t size)
{
	struct parser parser = { .path = capture->path };
	int error = parse(&parser, data, size);

	capture->streams = calloc(parser.count + 1, sizeof(*capture->streams));
	capture->stream_count = parser.count;
	if (!capture->streams)
		error = ipt_fail_errno(capture->path);
	for (size_t n = 0; n < parser.count; n++) {
		if (!error && capture->streams)
			error = take_stream(&capture->streams[n], &parser.streams[n]);
		fclose(parser.streams[n].file);
	}
	free(parser.streams);
	return error;
}
