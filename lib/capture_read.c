// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture.h"
#include "error.h"

#define LARGEST_DESCRIPTION (16 << 20)

/* What cannot be mapped, such as a pipe, is first copied to a file that can. */
static int spool(int fd, const char *path)
{
	FILE *copy = tmpfile();
	char chunk[1 << 16];
	ssize_t size;
	int spooled;

	if (!copy)
		return ipt_fail_errno("making a temporary file");
	do {
		size = read(fd, chunk, sizeof(chunk));
	} while (size > 0 && fwrite(chunk, size, 1, copy) == 1);
	spooled = size || fflush(copy) ? -1 : dup(fileno(copy));
	if (spooled < 0)
		spooled = ipt_fail_errno(path);
	fclose(copy);
	return spooled;
}

int ipt_map_file(int fd, const char *path, const void **data, size_t *size)
{
	struct stat about;

	if (fstat(fd, &about))
		return ipt_fail_errno(path);
	if (!S_ISREG(about.st_mode))
		return ipt_fail(-EINVAL, "%s is not a regular file", path);
	*size = about.st_size;
	*data = *size ? mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
	return *data == MAP_FAILED ? ipt_fail_errno(path) : 0;
}

static int map_member(const struct ipt_capture *capture, const char *name, const void **data,
		      size_t *size)
{
	char path[PATH_MAX];
	int fd, error;

	if (strchr(name, '/'))
		return ipt_fail(-EINVAL, "%s names a file outside itself", capture->path);
	snprintf(path, sizeof(path), "%s/%s", capture->path, name);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return ipt_fail_errno(path);
	error = ipt_map_file(fd, path, data, size);
	close(fd);
	return error;
}

static int open_file(struct ipt_capture *capture, int fd, bool is_regular)
{
	struct ipt_stream raw = { .name = (char *)capture->path, .cpu = -1 };
	int source = is_regular ? fd : spool(fd, capture->path), error;

	if (source < 0)
		return source;
	error = ipt_map_file(source, capture->path, (const void **)&raw.trace, &raw.size);
	if (source != fd)
		close(source);
	if (error)
		return error;
	if (raw.size >= 8 && !memcmp(raw.trace, "PERFILE2", 8))
		return ipt_perf_data_open(capture, raw.trace, raw.size);
	capture->streams = malloc(sizeof(raw));
	if (!capture->streams)
		return ipt_fail_errno(capture->path);
	raw.recorded_size = raw.size;
	capture->streams[capture->stream_count++] = raw;
	return 0;
}

static int open_stream(struct ipt_capture *capture, json_t *entry, struct ipt_stream *stream)
{
	json_int_t recorded = -1;
	const char *events;
	size_t size = 0;
	int error;

	if (json_unpack(entry, "{s:i, s:s, s:s, s?I}", "cpu", &stream->cpu, "trace", &stream->name,
			"events", &events, "size", &recorded))
		return ipt_fail(-EINVAL, "%s: a stream lacks its cpu, trace or events",
				capture->path);
	error = map_member(capture, stream->name, (const void **)&stream->trace, &stream->size);
	if (!error)
		error = map_member(capture, events, (const void **)&stream->events, &size);
	if (error)
		return error;
	stream->recorded_size = recorded < 0 ? stream->size : (size_t)recorded;
	stream->event_count = size / sizeof(*stream->events);
	for (size_t n = 1; n < stream->event_count; n++)
		if (stream->events[n].position < stream->events[n - 1].position)
			return ipt_fail(-EINVAL, "%s/%s is damaged: event %zu is out of order",
					capture->path, events, n);
	return 0;
}

static int load_description(struct ipt_capture *capture)
{
	const char *format = "";
	json_error_t problem;
	const void *text = NULL;
	size_t size = 0;
	int version = 0;
	int error = map_member(capture, CAPTURE_DESCRIPTION, &text, &size);

	if (error == -ENOENT)
		return ipt_fail(error, "%s is not a capture: it has no " CAPTURE_DESCRIPTION,
				capture->path);
	if (error)
		return error;
	if (size > LARGEST_DESCRIPTION)
		return ipt_fail(-EFBIG,
				"%s/" CAPTURE_DESCRIPTION " is too large to be a description",
				capture->path);
	capture->description = json_loadb(text, size, 0, &problem);
	if (!capture->description)
		return ipt_fail(-EINVAL, "%s/" CAPTURE_DESCRIPTION ", line %d: %s", capture->path,
				problem.line, problem.text);
	json_unpack(capture->description, "{s:s, s:i}", "format", &format, "version", &version);
	if (strcmp(format, CAPTURE_FORMAT) != 0 || version < 1)
		return ipt_fail(-EINVAL,
				"%s/" CAPTURE_DESCRIPTION " does not describe an ipt capture",
				capture->path);
	if (version > CAPTURE_VERSION)
		return ipt_fail(-ENOTSUP, "%s has format version %d; this ipt reads up to %d",
				capture->path, version, CAPTURE_VERSION);
	return 0;
}

static int open_folder(struct ipt_capture *capture)
{
	struct ipt_caps *caps = &capture->caps;
	int error = load_description(capture);
	json_error_t problem;
	const char *source;
	json_t *streams;

	if (error)
		return error;
	if (json_unpack_ex(capture->description, &problem, 0,
			   "{s:s, s:{s:i, s:i, s:i, s:i, s:i, s:i, s:i}, s:{s:i}, s:o}", "source",
			   &source, "cpu", "family", &caps->family, "model", &caps->model,
			   "stepping", &caps->stepping, "tsc_numerator", &caps->tsc_numerator,
			   "tsc_denominator", &caps->tsc_denominator, "nominal_ratio",
			   &caps->nominal_ratio, "tsc_khz", &caps->tsc_khz, "settings",
			   "mtc_period", &capture->mtc_period, "streams", &streams))
		return ipt_fail(-EINVAL, "%s/" CAPTURE_DESCRIPTION ": %s", capture->path,
				problem.text);
	if (strcmp(source, "intel_pt") != 0)
		return ipt_fail(-ENOTSUP, "%s does not hold Intel PT", capture->path);
	capture->streams = calloc(json_array_size(streams) + 1, sizeof(*capture->streams));
	if (!capture->streams)
		return ipt_fail_errno(capture->path);
	for (; !error && capture->stream_count < json_array_size(streams); capture->stream_count++)
		error = open_stream(capture, json_array_get(streams, capture->stream_count),
				    &capture->streams[capture->stream_count]);
	return error;
}

int ipt_capture_open(struct ipt_capture *capture, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat about;
	int error;

	*capture = (struct ipt_capture){ .path = is_stdin ? "standard input" : path };
	if (fd < 0)
		return ipt_fail_errno(capture->path);
	if (fstat(fd, &about))
		error = ipt_fail_errno(capture->path);
	else if (S_ISDIR(about.st_mode))
		error = open_folder(capture);
	else if (S_ISCHR(about.st_mode))
		error = ipt_fail(-EINVAL, "%s is a device; record it to a file first",
				 capture->path);
	else
		error = open_file(capture, fd, S_ISREG(about.st_mode));
	close(fd);
	return error;
}
