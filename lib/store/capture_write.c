// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes a capture folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "capture_write.h"
#include "file.h"
#include "lib/base/array.h"

#define DESCRIPTION_DRAFT "capture.json.new"
#define NAME_SIZE 32

static int fail_file(const struct ipt_capture_writer *capture, const char *name)
{
	return ipt_fail(-errno, "%s/%s: %s", capture->folder, name, strerror(errno));
}

/* A trace shows what a program did with its input, so it is the user's alone. */
static int create_file(const struct ipt_capture_writer *capture, const char *name)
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

int ipt_capture_create_file(struct ipt_capture_writer *capture, const char *name)
{
	char **member = IPT_APPEND(capture->members, capture->member_count);

	if (member)
		*member = strdup(name);
	if (member && *member)
		return create_file(capture, name);
	capture->member_count -= !!member;
	return ipt_fail_memory();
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
	if (stream->cpu < 0)
		snprintf(name, NAME_SIZE, "thread.%s", suffix);
	else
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
		"{s:s, s:i, s:s, s:b, s:o, s:{s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i}, s:o, s:[]}",
		"format", CAPTURE_FORMAT, "version", CAPTURE_VERSION, "source", "intel_pt",
		"complete", false, "command", words, "cpu", "family", caps->family, "model",
		caps->model, "stepping", caps->stepping, "tsc_numerator", caps->tsc_numerator,
		"tsc_denominator", caps->tsc_denominator, "nominal_ratio", caps->nominal_ratio,
		"tsc_khz", caps->tsc_khz, "online", get_nprocs(), "settings",
		describe_settings(config), "streams");
}

static int add_stream(struct ipt_capture_writer *capture, int cpu)
{
	struct ipt_stream_writer *stream = &capture->streams[capture->stream_count++];
	char trace[NAME_SIZE], events[NAME_SIZE], index[NAME_SIZE];

	*stream = (struct ipt_stream_writer){ .cpu = cpu, .events_fd = -1, .index_fd = -1 };
	/* The index vouches for the trace, and the list of members for all else. */
	stream->trace_fd = create_file(capture, stream_file_name(trace, stream, "pt"));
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

static int open_lines(struct ipt_capture_writer *capture)
{
	int fd = ipt_capture_create_file(capture, CAPTURE_MAPPINGS);

	if (fd < 0)
		return fd;
	capture->lines = fdopen(fd, "w");
	if (capture->lines)
		return 0;
	close(fd);
	return ipt_fail_memory();
}

int ipt_capture_create(struct ipt_capture_writer *capture, const char *folder,
		       const struct ipt_caps *caps, const struct ipt_config *config,
		       char *const *command, const int *cpus, size_t cpu_count)
{
	int error;

	*capture = (struct ipt_capture_writer){
		.folder = folder,
		.folder_fd = -1,
		.description = describe(caps, config, command),
		.streams = calloc(cpu_count, sizeof(*capture->streams)),
	};
	error = capture->description && capture->streams ? open_empty_folder(capture) :
							   ipt_fail_memory();
	if (!error)
		error = open_lines(capture);
	for (size_t n = 0; n < cpu_count && !error; n++)
		error = add_stream(capture, cpus[n]);
	if (!error)
		error = write_description(capture);
	if (error && capture->folder_fd >= 0)
		ipt_capture_discard(capture);
	if (error)
		ipt_capture_free(capture);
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

int ipt_capture_flush_lines(struct ipt_capture_writer *capture)
{
	if (capture->lacks_memory)
		return ipt_fail_memory();
	if (fflush(capture->lines))
		return fail_file(capture, CAPTURE_MAPPINGS);
	if (ferror(capture->lines))
		return ipt_fail(-EIO, "%s/" CAPTURE_MAPPINGS ": a line could not be written",
				capture->folder);
	return 0;
}

/* Lists a file as it now lies on the disk. One that has been removed again is left out. */
static int list_member(struct ipt_capture_writer *capture, const char *name, json_t *list)
{
	int fd = openat(capture->folder_fd, name, O_RDONLY | O_CLOEXEC), error;
	struct ipt_file file = {};
	uint8_t buffer[1 << 16];
	struct ipt_window window = IPT_WINDOW(&file, buffer);
	uint32_t crc;

	if (fd < 0)
		return errno == ENOENT ? 0 : fail_file(capture, name);
	error = ipt_file_adopt(&file, fd, name);
	crc = error ? 0 : ipt_window_crc32c(&window, 0, file.size);
	if (!error && file.error)
		error = ipt_fail(file.error, "%s/%s: %s", capture->folder, name,
				 strerror(-file.error));
	if (!error &&
	    json_array_append_new(list,
				  json_pack("{s:o, s:I, s:o}", "name", ipt_json_bytes(name), "size",
					    (json_int_t)file.size, "crc32c", ipt_json_hex(crc))))
		error = ipt_fail_memory();
	ipt_file_close(&file);
	return error;
}

/* Returns false if what was written to the file did not all arrive. */
static bool close_file(int *fd)
{
	bool is_good = *fd < 0 || !close(*fd);

	*fd = -1;
	return is_good;
}

static int finish_stream(struct ipt_capture_writer *capture, size_t number, bool is_failed)
{
	json_t *entry = json_array_get(json_object_get(capture->description, "streams"), number);
	struct ipt_stream_writer *stream = &capture->streams[number];
	char name[NAME_SIZE];

	json_object_set_new(entry, "size", json_integer((json_int_t)stream->size));
	json_object_set_new(entry, "overwritten", json_integer((json_int_t)stream->overwritten));
	if (!is_failed && stream->open_block.length &&
	    ipt_capture_write_blocks(capture, stream, &stream->open_block, 1))
		return -errno;
	if (close_file(&stream->trace_fd) && close_file(&stream->events_fd) &&
	    close_file(&stream->index_fd))
		return 0;
	return fail_file(capture, stream_file_name(name, stream, "pt"));
}

int ipt_capture_finish(struct ipt_capture_writer *capture, const char *failure)
{
	int error = ipt_capture_flush_lines(capture);
	json_t *members = json_array();

	/* The failure may be a full disk, and the description is still worth a try. */
	error = failure ? 0 : error;
	if (json_object_set_new(capture->description, "files", members))
		return ipt_fail_memory();
	for (size_t n = 0; n < capture->stream_count && !error; n++)
		error = finish_stream(capture, n, failure);
	for (size_t n = 0; n < capture->member_count && !error && !failure; n++)
		error = list_member(capture, capture->members[n], members);
	if (error)
		return error;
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

void ipt_capture_free(struct ipt_capture_writer *capture)
{
	for (size_t n = 0; n < capture->stream_count; n++) {
		close_file(&capture->streams[n].trace_fd);
		close_file(&capture->streams[n].events_fd);
		close_file(&capture->streams[n].index_fd);
	}
	for (size_t n = 0; n < capture->member_count; n++)
		free(capture->members[n]);
	if (capture->lines)
		fclose(capture->lines);
	close_file(&capture->folder_fd);
	json_decref(capture->description);
	free(capture->members);
	free(capture->streams);
	*capture = (struct ipt_capture_writer){ .folder_fd = -1 };
}

static bool is_captures_own(const char *name)
{
	static const char *const patterns[] = {
		".",
		"..",
		CAPTURE_DESCRIPTION,
		DESCRIPTION_DRAFT,
		CAPTURE_MAPPINGS,
		CAPTURE_VDSO,
		CAPTURE_KERNEL,
		CAPTURE_BINARIES,
		"@(cpu+([0-9])|thread).@(pt|events|blocks)",
	};

	for (size_t n = 0; n < sizeof(patterns) / sizeof(*patterns); n++)
		if (!fnmatch(patterns[n], name, FNM_EXTMATCH))
			return true;
	return false;
}

int ipt_capture_remove(const char *folder)
{
	struct ipt_capture_writer old = { .folder = folder };
	DIR *entries = opendir(folder);
	bool is_capture;
	int error = 0;

	if (!entries)
		return errno == ENOENT ? 0 : ipt_fail_errno(folder);
	is_capture = !faccessat(dirfd(entries), CAPTURE_DESCRIPTION, F_OK, 0);
	for (const struct dirent *entry; !error && (entry = readdir(entries));)
		if (!is_captures_own(entry->d_name) || (!is_capture && *entry->d_name != '.'))
			error = ipt_fail(-EEXIST, "%s holds %s, which is no part of a capture",
					 folder, entry->d_name);
	closedir(entries);
	if (!error && is_capture)
		ipt_capture_discard(&old);
	return error;
}
