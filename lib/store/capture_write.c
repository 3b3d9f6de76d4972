// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes a capture folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture_write.h"
#include "file.h"
#include "lib/base/error.h"

#define DESCRIPTION_DRAFT CAPTURE_DESCRIPTION ".new"
#define NAME_SIZE 32

static int fail_file(const struct ipt_capture_writer *capture, const char *name)
{
	return ipt_fail(-errno, "%s/%s: %s", capture->folder, name, strerror(errno));
}

/* A trace shows what a program did with its input, so it is the user's alone. */
int ipt_capture_create_file(const struct ipt_capture_writer *capture, const char *name)
{
	char folder[PATH_MAX];
	int fd;

	for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - name), name);
		if (mkdirat(capture->folder_fd, folder, 0700) && errno != EEXIST)
			return fail_file(capture, folder);
	}
	fd = openat(capture->folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? fail_file(capture, name) : fd;
}

int ipt_capture_write_file(struct ipt_capture_writer *capture, const char *name, const void *data,
			   size_t size)
{
	int fd = ipt_capture_create_file(capture, name), error = 0;

	if (fd < 0)
		return fd;
	if (ipt_write_all(fd, data, size) < size)
		error = fail_file(capture, name);
	if (close(fd) && !error)
		error = fail_file(capture, name);
	if (error)
		unlinkat(capture->folder_fd, name, 0);
	return error;
}

/* Returns @json as a text of *@size bytes that ends in a newline, and has no NUL. */
static char *dump_line(const json_t *json, size_t flags, size_t *size)
{
	char *text = json_dumps(json, flags);

	if (!text) {
		ipt_fail(-ENOMEM, "out of memory");
		return NULL;
	}
	*size = strlen(text) + 1;
	text[*size - 1] = '\n';
	return text;
}

/* The rename lets a reader see the old description or the new one, and never half of one. */
static int write_description(struct ipt_capture_writer *capture)
{
	size_t size;
	char *text = dump_line(capture->description, JSON_INDENT(2), &size);
	int error = text ? ipt_capture_write_file(capture, DESCRIPTION_DRAFT, text, size) : -ENOMEM;

	free(text);
	if (!error && renameat(capture->folder_fd, DESCRIPTION_DRAFT, capture->folder_fd,
			       CAPTURE_DESCRIPTION))
		error = fail_file(capture, CAPTURE_DESCRIPTION);
	return error;
}

static const char *stream_file_name(char *name, const struct ipt_stream_writer *stream,
				    const char *suffix)
{
	snprintf(name, NAME_SIZE, "cpu%d.%s", stream->cpu, suffix);
	return name;
}

static int open_empty_folder(struct ipt_capture_writer *capture)
{
	const struct dirent *entry;
	size_t entries = 0;
	DIR *folder;

	if (mkdir(capture->folder, 0700) && errno != EEXIST)
		return ipt_fail_errno(capture->folder);
	folder = opendir(capture->folder);
	if (!folder)
		return ipt_fail_errno(capture->folder);
	while ((entry = readdir(folder)))
		entries += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
	if (!entries)
		capture->folder_fd = fcntl(dirfd(folder), F_DUPFD_CLOEXEC, 0);
	closedir(folder);
	if (entries)
		return ipt_fail(-EEXIST,
				"%s exists and is not empty; remove it or choose another folder",
				capture->folder);
	return capture->folder_fd < 0 ? ipt_fail_errno(capture->folder) : 0;
}

static json_t *describe_settings(const struct ipt_config *config)
{
	static const char *const modes[] = { "stream", "lossless", "snapshot" };
	json_t *settings = json_pack("{s:s, s:I, s:I, s:i, s:i, s:i}", "mode", modes[config->mode],
				     "ring_size", (json_int_t)config->ring_size, "region_size",
				     (json_int_t)config->region_size, "mtc_period",
				     config->mtc_period, "cyc_threshold", config->cyc_threshold,
				     "psb_period", config->psb_period);

	ipt_json_set_flags(settings, config->flags);
	return settings;
}

static json_t *describe(const struct ipt_caps *caps, const struct ipt_config *config,
			char *const *command)
{
	json_t *words = json_array();

	for (; command && *command; command++)
		json_array_append_new(words, ipt_json_bytes(*command));
	return json_pack(
		"{s:s, s:i, s:s, s:b, s:o, s:{s:i, s:i, s:i, s:i, s:i, s:i, s:i}, s:o, s:[]}",
		"format", CAPTURE_FORMAT, "version", CAPTURE_VERSION, "source", "intel_pt",
		"complete", false, "command", words, "cpu", "family", caps->family, "model",
		caps->model, "stepping", caps->stepping, "tsc_numerator", caps->tsc_numerator,
		"tsc_denominator", caps->tsc_denominator, "nominal_ratio", caps->nominal_ratio,
		"tsc_khz", caps->tsc_khz, "settings", describe_settings(config), "streams");
}

static int add_stream(struct ipt_capture_writer *capture, int cpu)
{
	struct ipt_stream_writer *stream = &capture->streams[capture->stream_count++];
	char trace[NAME_SIZE], events[NAME_SIZE], index[NAME_SIZE];

	*stream = (struct ipt_stream_writer){ .cpu = cpu };
	stream->trace_fd = ipt_capture_create_file(capture, stream_file_name(trace, stream, "pt"));
	if (stream->trace_fd < 0)
		return stream->trace_fd;
	stream->events_fd =
		ipt_capture_create_file(capture, stream_file_name(events, stream, "events"));
	if (stream->events_fd < 0)
		return stream->events_fd;
	stream->index_fd =
		ipt_capture_create_file(capture, stream_file_name(index, stream, "blocks"));
	if (stream->index_fd < 0)
		return stream->index_fd;
	if (json_array_append_new(json_object_get(capture->description, "streams"),
				  json_pack("{s:i, s:s, s:s, s:s}", "cpu", cpu, "trace", trace,
					    "events", events, "blocks", index)))
		return ipt_fail(-ENOMEM, "out of memory");
	return 0;
}

int ipt_capture_create(struct ipt_capture_writer *capture, const char *folder,
		       const struct ipt_caps *caps, const struct ipt_config *config,
		       char *const *command, const int *cpus, size_t cpu_count)
{
	int error;

	*capture = (struct ipt_capture_writer){
		.folder = folder,
		.description = describe(caps, config, command),
		.streams = calloc(cpu_count, sizeof(*capture->streams)),
	};
	if (!capture->description || !capture->streams)
		return ipt_fail(-ENOMEM, "out of memory");
	error = open_empty_folder(capture);
	if (error)
		return error;
	capture->mappings_fd = ipt_capture_create_file(capture, CAPTURE_MAPPINGS);
	if (capture->mappings_fd < 0)
		error = capture->mappings_fd;
	for (size_t n = 0; n < cpu_count && !error; n++)
		error = add_stream(capture, cpus[n]);
	if (!error)
		error = write_description(capture);
	if (error)
		ipt_capture_discard(capture);
	return error;
}

int ipt_capture_write_trace(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			    const void *data, size_t size)
{
	size_t written = ipt_write_all(stream->trace_fd, data, size);
	char name[NAME_SIZE];

	stream->size += written;
	if (written == size)
		return 0;
	return ipt_fail(-errno, "%s/%s ends at offset %" PRIu64 ": %s", capture->folder,
			stream_file_name(name, stream, "pt"), stream->size, strerror(errno));
}

int ipt_capture_write_events(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const struct ipt_event *events, size_t count)
{
	char name[NAME_SIZE];

	if (ipt_write_all(stream->events_fd, events, count * sizeof(*events)) ==
	    count * sizeof(*events))
		return 0;
	return ipt_fail(-errno, "%s/%s ends at offset %" PRIu64 ", for lack of its events: %s",
			capture->folder, stream_file_name(name, stream, "pt"), stream->size,
			strerror(errno));
}

int ipt_capture_write_blocks(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const struct ipt_block *blocks, size_t count)
{
	size_t size = count * sizeof(*blocks);
	char name[NAME_SIZE];

	if (ipt_write_all(stream->index_fd, blocks, size) == size)
		return 0;
	return ipt_fail(-errno, "%s/%s ends at offset %" PRIu64 ", for lack of its index: %s",
			capture->folder, stream_file_name(name, stream, "pt"), stream->size,
			strerror(errno));
}

int ipt_capture_write_mapping(struct ipt_capture_writer *capture, json_t *record)
{
	size_t size;
	char *text = dump_line(record, JSON_COMPACT, &size);
	int error = text ? 0 : -ENOMEM;

	if (text && ipt_write_all(capture->mappings_fd, text, size) < size)
		error = fail_file(capture, CAPTURE_MAPPINGS);
	free(text);
	json_decref(record);
	return error;
}

int ipt_capture_finish(struct ipt_capture_writer *capture, const char *failure)
{
	json_t *streams = json_object_get(capture->description, "streams");
	char name[NAME_SIZE];

	for (size_t n = 0; n < capture->stream_count; n++) {
		const struct ipt_stream_writer *stream = &capture->streams[n];

		if (close(stream->trace_fd) || close(stream->events_fd) || close(stream->index_fd))
			return fail_file(capture, stream_file_name(name, stream, "pt"));
		json_object_set_new(json_array_get(streams, n), "size",
				    json_integer((json_int_t)stream->size));
		json_object_set_new(json_array_get(streams, n), "overwritten",
				    json_integer((json_int_t)stream->overwritten));
	}
	if (close(capture->mappings_fd))
		return fail_file(capture, CAPTURE_MAPPINGS);
	json_object_set_new(capture->description, "complete", json_boolean(!failure));
	if (failure)
		json_object_set_new(capture->description, "failure", ipt_json_bytes(failure));
	return write_description(capture);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	remove(path);
	return 0;
}

/* All in the folder is the capture's, because ipt_capture_create() found it empty. */
void ipt_capture_discard(struct ipt_capture_writer *capture)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/.", capture->folder);
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	rmdir(capture->folder);
}
