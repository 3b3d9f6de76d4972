// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens an input: tells its kind, calls that kind's reader, and owns what the reader adds. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "capture.h"
#include "capture_format.h"
#include "kind.h"
#include "perf_format.h"

struct ipt_stream *ipt_capture_add_stream(struct ipt_capture *capture, int cpu, const char *format,
					  ...)
{
	struct ipt_stream *stream = IPT_APPEND(capture->streams, capture->stream_count);
	va_list args;
	int length;

	if (!stream)
		return NULL;
	stream->cpu = cpu;
	va_start(args, format);
	length = vasprintf(&stream->name, format, args);
	va_end(args);
	capture->stream_count -= length < 0;
	return length < 0 ? NULL : stream;
}

static void free_record(struct ipt_record *record)
{
	free(record->mapping.path);
	free(record->build_id);
	free(record->copy);
	free(record->problem);
}

int ipt_capture_add_record(struct ipt_capture *capture, struct ipt_record record)
{
	if (record.mapping.path && record.build_id && record.copy &&
	    IPT_APPEND(capture->records, capture->record_count)) {
		capture->records[capture->record_count - 1] = record;
		return 0;
	}
	free_record(&record);
	return ipt_fail_memory();
}

int ipt_capture_complain(struct ipt_capture *capture, const char *format, ...)
{
	char **text = IPT_APPEND(capture->complaints, capture->complaint_count);
	va_list args;
	int length;

	if (!text)
		return ipt_fail_memory();
	va_start(args, format);
	length = vasprintf(text, format, args);
	va_end(args);
	capture->complaint_count -= length < 0;
	return length < 0 ? ipt_fail_memory() : 0;
}

struct ipt_event ipt_stream_event(struct ipt_stream *stream, size_t number)
{
	struct ipt_event event;

	/* The window points into the stream, which moves when the array of streams grows. */
	if (stream->event_window.file != &stream->events)
		stream->event_window = IPT_WINDOW(&stream->events, stream->event_buffer);
	ipt_window_copy(&stream->event_window, number * sizeof(event), &event, sizeof(event));
	return event;
}

size_t ipt_stream_find_event(struct ipt_stream *stream, uint64_t offset)
{
	return IPT_COUNT_BEFORE(ipt_stream_event_count(stream), n,
				ipt_stream_event(stream, n).position < offset);
}

int ipt_stream_add_seam(struct ipt_stream *stream, uint64_t offset)
{
	uint64_t *seam;

	if (!offset || (stream->seam_count && stream->seams[stream->seam_count - 1] == offset))
		return 0;
	seam = IPT_APPEND(stream->seams, stream->seam_count);
	if (!seam)
		return ipt_fail_memory();
	*seam = offset;
	return 0;
}

uint64_t ipt_stream_next_seam(const struct ipt_stream *stream, uint64_t offset)
{
	size_t before = IPT_COUNT_BEFORE(stream->seam_count, n, stream->seams[n] <= offset);

	return before < stream->seam_count ? stream->seams[before] : stream->trace.size;
}

const char *ipt_capture_gap_name(unsigned int cause)
{
	switch (cause) {
	case CAPTURE_GAP_OVERWRITTEN:
		return "overwritten between snapshots";
	case CAPTURE_GAP_FROZEN:
		return "frozen for a snapshot";
	case IPTFLOW_GAP_LEFT_OUT:
		return "left out by --slower-than";
	default:
		return iptdev_gap_name(cause);
	}
}

static int read_raw(struct ipt_capture *capture)
{
	struct ipt_stream *stream = ipt_capture_add_stream(capture, -1, "%s", capture->path);

	if (!stream)
		return ipt_fail_memory();
	stream->recorded_size = capture->whole.size;
	return ipt_file_add_extent(&stream->trace, &capture->whole, 0, capture->whole.size);
}

static int read_file(struct ipt_capture *capture, int fd)
{
	int error = ipt_file_adopt(&capture->whole, fd, capture->path);

	if (!error)
		error = ipt_detect_kind(&capture->whole, &capture->kind);
	if (error)
		return error;
	if (capture->kind == INPUT_PERF)
		error = ipt_capture_read_perf(capture);
	else if (capture->kind == INPUT_LOG)
		error = ipt_capture_read_log(capture);
	else
		error = read_raw(capture);
	if (capture->whole.error)
		return ipt_fail(capture->whole.error, "%s: %s", capture->path,
				strerror(-capture->whole.error));
	return error;
}

/* A folder is a capture, unless it is Arm's snapshot, or one that perf record --kcore has written. */
static int read_folder(struct ipt_capture *capture, int folder)
{
	bool is_ours = !faccessat(folder, CAPTURE_DESCRIPTION, F_OK, 0);
	bool is_arms = !is_ours && !faccessat(folder, ARM_SNAPSHOT_INDEX, F_OK, 0);
	int fd = -1;

	if (!is_ours && !faccessat(folder, PERF_KCORE_FOLDER, F_OK, 0))
		fd = openat(folder, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(folder);
	if (fd >= 0)
		return read_file(capture, fd);
	return is_arms ? ipt_capture_read_arm_snapshot(capture, false) :
			 ipt_capture_read_folder(capture);
}

int ipt_capture_open(struct ipt_capture *capture, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status = {};

	*capture = (struct ipt_capture){
		.path = is_stdin ? "standard input" : path,
		.is_complete = true,
	};
	if (fd < 0)
		return ipt_fail_errno(capture->path);
	fstat(fd, &status);
	if (S_ISDIR(status.st_mode))
		return read_folder(capture, fd);
	if (!strcasecmp(basename(path), ARM_SNAPSHOT_INDEX)) {
		close(fd);
		return ipt_capture_read_arm_snapshot(capture, true);
	}
	if (!S_ISCHR(status.st_mode))
		return read_file(capture, fd);
	close(fd);
	return ipt_fail(-EINVAL, "%s is a device; record it to a file first", capture->path);
}

/* Returns the earliest event of this @type that names thread @tid. Without one, it is all zero. */
static struct ipt_event first_event(struct ipt_capture *capture, unsigned int type, int tid)
{
	struct ipt_event first = {};

	for (size_t n = 0; n < capture->stream_count; n++) {
		struct ipt_stream *stream = &capture->streams[n];

		for (size_t at = 0; at < ipt_stream_event_count(stream); at++) {
			struct ipt_event event = ipt_stream_event(stream, at);

			if (event.type == type && event.task.tid == tid &&
			    (!first.type || event.tsc < first.tsc))
				first = event;
		}
	}
	return first;
}

bool ipt_capture_is_overwritten(const struct ipt_capture *capture)
{
	for (size_t n = 0; n < capture->stream_count; n++)
		if (capture->streams[n].is_overwritten)
			return true;
	return false;
}

bool ipt_capture_has_whole_thread(struct ipt_capture *capture, int tid)
{
	struct ipt_event begin, exec;

	if (capture->kind != INPUT_CAPTURE || ipt_capture_is_overwritten(capture))
		return false;
	begin = first_event(capture, IPT_EVENT_SWITCH, tid);
	if (!begin.type || begin.task.pid == tid)
		return false;
	exec = first_event(capture, IPT_EVENT_EXEC, begin.task.pid);
	return exec.type && exec.tsc < begin.tsc;
}

void ipt_capture_close(struct ipt_capture *capture)
{
	for (size_t n = 0; n < capture->stream_count; n++) {
		struct ipt_stream *stream = &capture->streams[n];

		ipt_file_close(&stream->trace);
		ipt_file_close(&stream->index);
		ipt_file_close(&stream->events);
		free(stream->seams);
		free(stream->timed);
		free(stream->stretches);
		free(stream->name);
	}
	for (size_t n = 0; n < capture->record_count; n++)
		free_record(&capture->records[n]);
	for (size_t n = 0; n < capture->excerpt_count; n++) {
		free(capture->excerpts[n].bytes);
		free(capture->excerpts[n].name);
	}
	for (size_t n = 0; n < capture->complaint_count; n++)
		free(capture->complaints[n]);
	for (size_t n = 0; n < capture->member_count; n++)
		free(capture->members[n].name);
	free(capture->members);
	free(capture->streams);
	free(capture->records);
	free(capture->triggers);
	free(capture->crashes);
	free(capture->range_changes);
	free(capture->excerpts);
	free(capture->complaints);
	free(capture->timebase.pairs);
	free(capture->failure);
	ipt_file_close(&capture->whole);
	ipt_file_close(&capture->unpacked);
	ipt_file_close(&capture->split);
	*capture = (struct ipt_capture){};
}
