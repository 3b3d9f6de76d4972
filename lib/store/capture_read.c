// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads a capture folder: its description, the files of its streams, and its mappings. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "capture.h"
#include "capture_format.h"
#include "topa/types.h"

#define LARGEST_DESCRIPTION (4 << 20)
#define LONGEST_LINE (1 << 16)
#define MOST_STREAMS 8192

static bool leads_outside(const char *name)
{
	return *name == '/' || !strncmp(name, "../", 3) || strstr(name, "/../");
}

/* Opens the capture's file @name. O_NONBLOCK keeps a FIFO of that name from hanging the call. */
static int open_member(const struct ipt_capture *capture, const char *name, struct ipt_file *file)
{
	char path[PATH_MAX];
	struct stat status;
	int fd;

	if (leads_outside(name))
		return ipt_fail(-EINVAL, "%s names a file outside itself", capture->path);
	snprintf(path, sizeof(path), "%s/%s", capture->path, name);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return ipt_fail_errno(path);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		return ipt_file_adopt(file, fd, path);
	close(fd);
	return ipt_fail(-EINVAL, "%s is not a regular file", path);
}

int ipt_capture_check_member(const struct ipt_capture *capture, const struct ipt_member *member)
{
	struct ipt_file file = {};
	uint8_t buffer[1 << 16];
	struct ipt_window window = IPT_WINDOW(&file, buffer);
	int error = open_member(capture, member->name, &file);

	if (!error && file.size != member->size)
		error = ipt_fail(-EBADMSG,
				 "%s has %" PRIu64 " bytes, but %" PRIu64 " were recorded",
				 file.name, file.size, member->size);
	if (!error && ipt_window_crc32c(&window, 0, file.size) != member->crc32c)
		error = ipt_fail(-EBADMSG, "%s is damaged: its checksum is not the recorded one",
				 file.name);
	ipt_file_close(&file);
	return error;
}

static int check_event_order(struct ipt_stream *stream)
{
	uint64_t position = 0;

	for (size_t n = 0; n < ipt_stream_event_count(stream); n++) {
		struct ipt_event event = ipt_stream_event(stream, n);

		if (event.position < position)
			return ipt_fail(-EINVAL, "%s is damaged: event %zu is out of order",
					stream->events.name, n);
		position = event.position;
	}
	return stream->events.error;
}

static int open_stream(struct ipt_capture *capture, json_t *entry)
{
	const char *trace, *events, *index = NULL;
	struct ipt_stream *stream;
	json_int_t recorded = -1;
	int cpu, error;

	if (json_unpack(entry, "{s:i, s:s, s:s, s?s, s?I}", "cpu", &cpu, "trace", &trace, "events",
			&events, "blocks", &index, "size", &recorded))
		return ipt_fail(
			-EINVAL,
			"%s: a stream lacks its cpu, trace or events, or its blocks or size has the wrong type",
			capture->path);
	stream = ipt_capture_add_stream(capture, cpu, "%s", trace);
	if (!stream)
		return ipt_fail_memory();
	error = open_member(capture, trace, &stream->trace);
	if (!error)
		error = open_member(capture, events, &stream->events);
	if (!error && index && open_member(capture, index, &stream->index))
		error = ipt_capture_complain(capture, "%s; %s cannot be verified", iptdev_error(),
					     trace);
	/* These events have no checksum, but a cut seldom falls between two of them. */
	if (!error && capture->is_complete && (!capture->member_count || !index) &&
	    stream->events.size % sizeof(struct ipt_event))
		error = ipt_capture_complain(capture, "%s has been cut short", stream->events.name);
	stream->recorded_size = recorded < 0 ? stream->trace.size : (uint64_t)recorded;
	stream->is_overwritten = json_integer_value(json_object_get(entry, "overwritten")) > 0;
	return error ? error : check_event_order(stream);
}

static int load_description(struct ipt_capture *capture, json_t **description)
{
	struct ipt_file file = {};
	int error = open_member(capture, CAPTURE_DESCRIPTION, &file);
	json_error_t problem;
	char *text = NULL;

	if (error == -ENOENT)
		return ipt_fail(error,
				"%s is not a capture: it has no %s, nor the %s of Arm's snapshots",
				capture->path, CAPTURE_DESCRIPTION, ARM_SNAPSHOT_INDEX);
	if (!error && file.size > LARGEST_DESCRIPTION)
		error = ipt_fail(-EFBIG, "%s is too large to be a description", file.name);
	if (!error) {
		text = malloc(file.size + 1);
		error = text ? ipt_file_read(&file, 0, text, file.size) : ipt_fail_memory();
	}
	if (!error) {
		/* Some editors put a byte order mark first. */
		size_t mark = file.size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;

		*description = json_loadb(text + mark, file.size - mark, 0, &problem);
		if (!*description)
			error = ipt_fail(-EINVAL, "%s, line %d: %s", file.name, problem.line,
					 problem.text);
	}
	free(text);
	ipt_file_close(&file);
	return error;
}

static int check_format(const struct ipt_capture *capture, json_t *description)
{
	const char *format = "", *source = "";
	json_int_t version = 0;

	json_unpack(description, "{s:s, s:I}", "format", &format, "version", &version);
	json_unpack(description, "{s:s}", "source", &source);
	if (strcmp(format, CAPTURE_FORMAT) != 0 || version < 1)
		return ipt_fail(-EINVAL,
				"%s/" CAPTURE_DESCRIPTION " does not describe an ipt capture",
				capture->path);
	if (version > CAPTURE_VERSION)
		return ipt_fail(-ENOTSUP, "%s has format version %lld; this ipt reads up to %d",
				capture->path, version, CAPTURE_VERSION);
	if (strcmp(source, "intel_pt") != 0)
		return ipt_fail(-ENOTSUP, "%s does not hold Intel PT: its source is '%s'",
				capture->path, source);
	return 0;
}

/*
 * A tool that rewrites a stream takes its block index out of the description, and need not know of
 * the list of files. This adds the names of such a stream's events and former index to @names.
 */
static int note_rewritten_stream(struct ipt_capture *capture, const json_t *stream, json_t *names)
{
	const char *events = json_string_value(json_object_get(stream, "events"));
	char index[PATH_MAX];

	if (!events || json_object_get(stream, "blocks"))
		return 0;
	snprintf(index, sizeof(index), "%.*s.blocks", (int)strcspn(events, "."), events);
	if (json_object_set_nocheck(names, events, json_true()) ||
	    json_object_set_nocheck(names, index, json_true()))
		return ipt_fail_memory();
	capture->harmless_count++;
	return ipt_capture_complain(
		capture, "%s/%s and its trace are not verified, as the stream has no block index",
		capture->path, events);
}

static int add_members(struct ipt_capture *capture, const json_t *list, const json_t *rewritten)
{
	for (size_t n = 0; n < json_array_size(list); n++) {
		const json_t *entry = json_array_get(list, n);
		const char *name = json_string_value(json_object_get(entry, "name"));
		struct ipt_member *member;

		if (name && json_object_get(rewritten, name))
			continue;
		member = IPT_APPEND(capture->members, capture->member_count);
		if (member)
			member->name = ipt_json_get_bytes(entry, "name");
		if (!member || !member->name)
			return ipt_fail_memory();
		member->size = json_integer_value(json_object_get(entry, "size"));
		member->crc32c = ipt_json_get_hex(entry, "crc32c");
	}
	if (capture->has_exact_records && capture->is_complete && !capture->member_count)
		return ipt_capture_complain(capture, "%s/" CAPTURE_DESCRIPTION " lists no files",
					    capture->path);
	return 0;
}

static int read_file_list(struct ipt_capture *capture, const json_t *list, const json_t *streams)
{
	json_t *rewritten = json_object();
	int error = rewritten ? 0 : ipt_fail_memory();

	for (size_t n = 0; json_array_size(list) && n < json_array_size(streams) && !error; n++)
		error = note_rewritten_stream(capture, json_array_get(streams, n), rewritten);
	error = error ?: add_members(capture, list, rewritten);
	json_decref(rewritten);
	return error;
}

static int parse_description(struct ipt_capture *capture, json_t *description)
{
	struct ipt_clock_settings *clock = &capture->clock;
	json_error_t problem;
	int online_cpus = 0, error;
	json_t *streams;

	if (json_unpack_ex(description, &problem, 0,
			   "{s:{s:i, s:i, s:i, s:i, s:i, s:i, s:i, s?i}, s:{s:i}, s:o}", "cpu",
			   "family", &capture->family, "model", &capture->model, "stepping",
			   &capture->stepping, "tsc_numerator", &clock->tsc_numerator,
			   "tsc_denominator", &clock->tsc_denominator, "nominal_ratio",
			   &clock->nominal_ratio, "tsc_khz", &capture->timebase.tsc_khz, "online",
			   &online_cpus, "settings", "mtc_period", &clock->mtc_period, "streams",
			   &streams))
		return ipt_fail(-EINVAL, "%s/" CAPTURE_DESCRIPTION ": %s", capture->path,
				problem.text);
	if (clock->mtc_period > 15)
		return ipt_fail(-EINVAL, "%s/" CAPTURE_DESCRIPTION ": mtc_period is above 15",
				capture->path);
	if (!json_is_array(streams) || json_array_size(streams) > MOST_STREAMS)
		return ipt_fail(-EINVAL,
				"%s/" CAPTURE_DESCRIPTION ": streams is not a list of up to %d",
				capture->path, MOST_STREAMS);
	capture->flags = ipt_json_get_flags(json_object_get(description, "settings"));
	clock->has_mtc_period = capture->flags & IPT_TRACE_MTC;
	capture->is_complete = json_is_true(json_object_get(description, "complete"));
	capture->failure = ipt_json_get_bytes(description, "failure");
	capture->has_exact_records = json_integer_value(json_object_get(description, "version")) >
				     1;
	error = read_file_list(capture, json_object_get(description, "files"), streams);
	for (size_t n = 0; n < json_array_size(streams) && !error; n++)
		error = open_stream(capture, json_array_get(streams, n));
	capture->lacks_cpus = capture->stream_count && capture->streams->cpu >= 0 &&
			      (int)capture->stream_count < online_cpus;
	return error;
}

static int add_ranges(struct ipt_capture *capture, const json_t *ranges, uint64_t tsc)
{
	struct ipt_range_change *change =
		IPT_APPEND(capture->range_changes, capture->range_change_count);

	if (!change)
		return ipt_fail_memory();
	change->tsc = tsc;
	while (change->count < json_array_size(ranges) && change->count < IPT_MAX_RANGES) {
		const json_t *range = json_array_get(ranges, change->count);
		bool stops = json_is_true(json_object_get(range, "stop"));
		struct ipt_range *added = &change->ranges[change->count++];

		added->first = ipt_json_get_hex(range, "first");
		added->last = ipt_json_get_hex(range, "last");
		if (json_is_true(json_object_get(range, "in_file")))
			added->type = stops ? IPT_RANGE_STOP_IN_FILE : IPT_RANGE_FILTER_IN_FILE;
		else
			added->type = stops ? IPT_RANGE_STOP : IPT_RANGE_FILTER;
	}
	return 0;
}

static int add_trigger(struct ipt_capture *capture, const json_t *line, uint64_t tsc)
{
	struct ipt_trigger *added = IPT_APPEND(capture->triggers, capture->trigger_count);

	if (!added)
		return ipt_fail_memory();
	*added = (struct ipt_trigger){ tsc,
				       (pid_t)json_integer_value(json_object_get(line, "tid")) };
	return 0;
}

/* Returns the path of the mapped file's copy, or "" if the capture does not hold one. */
static char *path_of_copy(const struct ipt_capture *capture, const json_t *line,
			  const struct ipt_mapping *mapping)
{
	/* vdso.so is the 64-bit vDSO, and that lies above 4 GiB. */
	bool is_vdso = mapping->path && !strcmp(mapping->path, "[vdso]") &&
		       mapping->start > UINT32_MAX;
	bool is_spare = json_object_get(line, "spare");
	char *name = is_vdso ? strdup(CAPTURE_VDSO) :
			       ipt_json_get_bytes(line, is_spare ? "spare" : "copy");
	char *path;

	if (!name || !*name)
		return name;
	if (asprintf(&path, "%s/%s", capture->path, name) < 0)
		path = NULL;
	if (path && (leads_outside(name) || (is_spare && access(path, F_OK))))
		*path = '\0';
	free(name);
	return path;
}

static int get_number(const json_t *line, const char *key)
{
	return (int)json_integer_value(json_object_get(line, key));
}

static int add_crash(struct ipt_capture *capture, const json_t *line, uint64_t tsc)
{
	struct iptflow_crash *added = IPT_APPEND(capture->crashes, capture->crash_count);

	if (!added)
		return ipt_fail_memory();
	*added = (struct iptflow_crash){ .tsc = tsc,
					 .address = ipt_json_get_hex(line, "address"),
					 .pid = get_number(line, "pid"),
					 .tid = get_number(line, "tid"),
					 .signal = get_number(line, "signal"),
					 .code = get_number(line, "code") };
	return 0;
}

/* Adds a change to a process. An unknown type is skipped, as a later ipt may write it. */
static int add_change(struct ipt_capture *capture, const json_t *line, const char *type,
		      uint64_t tsc)
{
	static const char *const types[] = {
		[RECORD_EXEC] = "exec",
		[RECORD_FORK] = "fork",
		[RECORD_NAME] = "name",
		[RECORD_MAP] = "map",
		[RECORD_RANGE] = "range",
		[RECORD_PAGES] = "pages",
		[RECORD_JITDUMP] = "jitdump",
		[RECORD_PERF_MAP] = "perf_map",
		[RECORD_KERNEL_PATCH] = "kernel_patch",
		[RECORD_KERNEL_CODE] = "kernel_code",
		[RECORD_KERNEL_REMOVAL] = "kernel_removal",
		[RECORD_KERNEL_MODULE] = "kernel_module",
		[RECORD_KERNEL_SECTION] = "kernel_section",
		[RECORD_KERNEL_LOST] = "kernel_lost",
	};
	struct ipt_record record = {
		.pid = get_number(line, "pid"),
		.tid = get_number(line, "tid"),
		.slot = get_number(line, "slot"),
		.parent = get_number(line, "parent"),
		.tsc = tsc,
		.mapping = { ipt_json_get_hex(line, "start"), ipt_json_get_hex(line, "end"),
			     ipt_json_get_hex(line, "offset") },
		.is_uncertain = json_is_true(json_object_get(line, "uncertain")),
	};

	while (strcmp(type, types[record.type]) != 0)
		if (++record.type == sizeof(types) / sizeof(*types))
			return 0;
	if (json_object_get(line, "problem")) {
		record.problem = ipt_json_get_bytes(line, "problem");
		if (!record.problem)
			return ipt_fail_memory();
	}
	record.mapping.path = ipt_json_get_bytes(line, record.type == RECORD_MAP ? "path" : "name");
	record.build_id = ipt_json_get_bytes(line, "build_id");
	record.copy = path_of_copy(capture, line, &record.mapping);
	return ipt_capture_add_record(capture, record);
}

static int parse_mapping_line(struct ipt_capture *capture, const json_t *line, const char *type)
{
	uint64_t tsc = ipt_json_get_hex(line, "tsc");

	/* A snapshot can be taken months after its recording has begun, so the latest time is best. */
	capture->clock.reference = topa_max(capture->clock.reference, tsc);
	if (!strcmp(type, "ranges"))
		return add_ranges(capture, json_object_get(line, "ranges"), tsc);
	if (!strcmp(type, "clock"))
		return ipt_timebase_add(
			&capture->timebase,
			(struct ipt_time_pair){ tsc, ipt_json_get_hex(line, "monotonic") });
	if (!strcmp(type, "trigger"))
		return add_trigger(capture, line, tsc);
	if (!strcmp(type, "signal"))
		return add_crash(capture, line, tsc);
	if (!strcmp(type, "lost"))
		return ipt_capture_complain(capture,
					    "%s: a gap in the records of mappings, at TSC %#" PRIx64
					    ": the recorder fell behind",
					    capture->path, tsc);
	if (!strcmp(type, "kernel_lost") && !json_object_get(line, "problem") &&
	    ipt_capture_complain(capture,
				 "%s: a gap in the records of the kernel's changes, at TSC %#" PRIx64
				 ": its code is uncertain from there on",
				 capture->path, tsc))
		return -ENOMEM;
	return add_change(capture, line, type, tsc);
}

static bool is_blank(const uint8_t *text, size_t length)
{
	while (length && text[length - 1] && strchr(" \t\r\n", text[length - 1]))
		length--;
	return !length;
}

static int read_mapping_lines(struct ipt_capture *capture, struct ipt_file *file)
{
	uint8_t buffer[2 * LONGEST_LINE];
	struct ipt_window window = IPT_WINDOW(file, buffer);
	int error = 0;

	for (uint64_t offset = 0, number = 1; offset < file->size && !error; number++) {
		size_t length;
		const uint8_t *text = ipt_window_at(&window, offset, LONGEST_LINE, &length);
		const uint8_t *newline = memchr(text, '\n', length);
		const char *type;
		json_t *line;

		length = newline ? (size_t)(newline + 1 - text) : length;
		offset += length;
		line = json_loadb((const char *)text, length, 0, NULL);
		type = json_string_value(json_object_get(line, "type"));
		/* A recording that was cut short can end in half a line. */
		if (type)
			error = parse_mapping_line(capture, line, type);
		else if (!newline && offset == file->size && capture->is_complete &&
			 !is_blank(text, length))
			error = ipt_fail(-EINVAL, "%s has been cut short", file->name);
		else if ((newline || offset < file->size) && !is_blank(text, length))
			error = ipt_fail(-EINVAL, "%s, line %llu: this is not a record", file->name,
					 (unsigned long long)number);
		json_decref(line);
	}
	return file->error ? file->error : error;
}

/* A failure is only a complaint, since the packets can be read without the mappings. */
static int read_mappings(struct ipt_capture *capture)
{
	struct ipt_file file = {};
	int error = open_member(capture, CAPTURE_MAPPINGS, &file);

	if (!error)
		error = read_mapping_lines(capture, &file);
	ipt_file_close(&file);
	return error ? ipt_capture_complain(capture, "%s", iptdev_error()) : 0;
}

int ipt_capture_read_folder(struct ipt_capture *capture)
{
	json_t *description = NULL;
	int error = load_description(capture, &description);

	capture->kind = INPUT_CAPTURE;
	if (!error)
		error = check_format(capture, description);
	if (!error)
		error = parse_description(capture, description);
	json_decref(description);
	return error ? error : read_mappings(capture);
}
