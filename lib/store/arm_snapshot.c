// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reads a folder in Arm's debug and trace snapshot format.
 *
 * ARM_SNAPSHOT_INDEX lists a file for each device, and names one with the metadata. That says which
 * trace source belongs to which core, and into which buffer it has written. A core's file lists
 * dumps of its memory. These become the mappings of a process that stands for the core.
 */

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "coresight.h"
#include "ini_file.h"
#include "topa/types.h"

#define MOST_DEVICES 1024
#define MOST_DUMPS 16384

struct snapshot {
	struct ipt_capture *capture;
	/* How much of the capture's path is the folder, and the name of the index in that. */
	int folder_length;
	const char *index_name;
	struct ipt_ini index;
	struct ipt_ini metadata;
	struct ipt_ini *devices;
	size_t device_count;
	size_t dump_count;
	/* The names of the buffers that streams need. A unit's sink is its buffer's place here. */
	const char **buffers;
	size_t buffer_count;
};

#define for_each_entry(entry, ini)                                 \
	for (const struct ipt_ini_entry *(entry) = (ini)->entries; \
	     (entry) && (entry) < (ini)->entries + (ini)->count; (entry)++)

static bool begins_with(const char *text, const char *start)
{
	return !strncasecmp(text, start, strlen(start));
}

static const char *property(const struct ipt_ini *device, const char *key)
{
	return ipt_ini_text(device, "device", key);
}

static bool is_core(const struct ipt_ini *device)
{
	return !strcasecmp(property(device, "class"), "core");
}

static bool is_instruction_source(const struct ipt_ini *device)
{
	const char *type = property(device, "type");

	return begins_with(type, "ETM4") || begins_with(type, "ETE");
}

/* Returns the path of one of the snapshot's files, for the caller to free; or NULL. */
static char *path_of(const struct snapshot *snapshot, const char *name)
{
	const char *folder = snapshot->capture->path;
	int length = *name == '/' ? 0 : snapshot->folder_length;
	const char *slash = !length || folder[length - 1] == '/' ? "" : "/";
	char *path;

	if (asprintf(&path, "%.*s%s%s", length, folder, slash, name) < 0)
		return NULL;
	/* Arm's debugger also runs on Windows, which has backslashes between the parts of a path. */
	for (char *at = path + length; (at = strchr(at, '\\'));)
		*at = '/';
	return path;
}

static int read_device(struct snapshot *snapshot, const char *name)
{
	struct ipt_ini *device;
	int error;

	if (snapshot->device_count == MOST_DEVICES)
		return ipt_fail(-E2BIG, "%s has more than %d devices", snapshot->capture->path,
				MOST_DEVICES);
	device = IPT_APPEND(snapshot->devices, snapshot->device_count);
	if (!device)
		return ipt_fail_memory();
	error = ipt_ini_read(device, path_of(snapshot, name));
	if (!error && !*property(device, "name"))
		return ipt_fail(-EINVAL, "%s has no name in [device]", device->path);
	return error;
}

static int read_files(struct snapshot *snapshot)
{
	int error = ipt_ini_read(&snapshot->index, path_of(snapshot, snapshot->index_name));
	const char *metadata;

	if (error)
		return error;
	metadata = ipt_ini_text(&snapshot->index, "trace", "metadata");
	if (!*metadata)
		return ipt_fail(-ENODATA, "%s holds no trace: it has no metadata in [trace]",
				snapshot->index.path);
	for_each_entry(entry, &snapshot->index) {
		if (!strcasecmp(entry->section, "device_list"))
			error = read_device(snapshot, entry->value);
		if (error)
			return error;
	}
	return ipt_ini_read(&snapshot->metadata, path_of(snapshot, metadata));
}

/* Returns the number of the core that the source of this name traces, or -1. */
static int find_core(const struct snapshot *snapshot, const char *source)
{
	const char *name = "";
	int number = 0;

	for_each_entry(entry, &snapshot->metadata)
		if (!strcasecmp(entry->section, "core_trace_sources") &&
		    !strcasecmp(entry->value, source))
			name = entry->key;
	for (size_t n = 0; n < snapshot->device_count; n++) {
		if (!is_core(&snapshot->devices[n]))
			continue;
		if (!strcasecmp(property(&snapshot->devices[n], "name"), name))
			return number;
		number++;
	}
	return -1;
}

static int read_register(const struct ipt_ini *device, const char *name, uint32_t *value)
{
	uint64_t number = 0;
	int error = ipt_ini_number(device, "regs", name, &number);

	*value = number;
	return error;
}

static int read_unit(const struct ipt_ini *device, struct ipt_etm_unit *unit)
{
	/* Only an ETE needs the last two. */
	static const char *const needed[] = { "TRCCONFIGR", "TRCTRACEIDR", "TRCIDR0",	"TRCIDR1",
					      "TRCIDR2",    "TRCIDR8",	   "TRCDEVARCH" };
	uint32_t trace_id = 0;
	int error;

	unit->is_ete = begins_with(property(device, "type"), "ETE");
	for (size_t n = 0; n < sizeof(needed) / sizeof(*needed) - (unit->is_ete ? 0 : 2); n++)
		if (!*ipt_ini_text(device, "regs", needed[n]))
			return ipt_fail(-EINVAL, "%s lacks the register %s", device->path,
					needed[n]);
	error = read_register(device, "TRCCONFIGR", &unit->configr)	    ?:
			read_register(device, "TRCDEVARCH", &unit->devarch) ?:
			read_register(device, "TRCTRACEIDR", &trace_id);
	for (int n = 0; n < ETM_ID_REGISTERS && !error; n++) {
		char name[32];

		snprintf(name, sizeof(name), "TRCIDR%d", n);
		error = read_register(device, name, &unit->idr[n]);
	}
	unit->trace_id = trace_id & 0x7f;
	return error;
}

/* Returns the place of a buffer among those that are needed, or -ENOMEM. */
static int need_buffer(struct snapshot *snapshot, const char *name)
{
	for (size_t n = 0; n < snapshot->buffer_count; n++)
		if (!strcasecmp(snapshot->buffers[n], name))
			return (int)n;
	if (!IPT_APPEND(snapshot->buffers, snapshot->buffer_count))
		return ipt_fail_memory();
	snapshot->buffers[snapshot->buffer_count - 1] = name;
	return (int)snapshot->buffer_count - 1;
}

/* Gives a device a stream if it has traced a core's instructions. Others, such as an STM, have none. */
static int add_source(struct snapshot *snapshot, const struct ipt_ini *device)
{
	const char *name = property(device, "name"), *type = property(device, "type");
	const char *buffer = ipt_ini_text(&snapshot->metadata, "source_buffers", name);
	int core = find_core(snapshot, name), sink;
	struct ipt_stream *stream;

	if (*buffer && core < 0 && is_instruction_source(device))
		return ipt_capture_complain(
			snapshot->capture,
			"%s: the trace of %s is left out, as [core_trace_sources] gives it none of the snapshot's cores",
			snapshot->metadata.path, name);
	if (!*buffer || core < 0)
		return 0;
	if (!is_instruction_source(device))
		return ipt_fail(-ENOTSUP,
				"%s: %s is of the type '%s', and only ETMv4 and ETE can be read",
				snapshot->capture->path, name, type);
	stream = ipt_capture_add_stream(snapshot->capture, core, "%s", name);
	sink = stream ? need_buffer(snapshot, buffer) : ipt_fail_memory();
	if (sink < 0)
		return sink;
	stream->unit.sink = sink;
	return read_unit(device, &stream->unit);
}

static bool has_device(const struct snapshot *snapshot, const char *name)
{
	for (size_t n = 0; n < snapshot->device_count; n++)
		if (!strcasecmp(property(&snapshot->devices[n], "name"), name))
			return true;
	return false;
}

static bool has_source(const struct ipt_ini *metadata, const char *buffer)
{
	for_each_entry(entry, metadata)
		if (!strcasecmp(entry->section, "source_buffers") &&
		    !strcasecmp(entry->value, buffer))
			return true;
	return false;
}

/* Complains of the first source that has no device, or else of the first buffer that has no source. */
static int check_metadata(struct snapshot *snapshot)
{
	const struct ipt_ini *metadata = &snapshot->metadata;

	if (!metadata->count)
		return ipt_fail(-ENODATA, "%s is empty", metadata->path);
	for_each_entry(entry, metadata)
		if (!strcasecmp(entry->section, "source_buffers") &&
		    !has_device(snapshot, entry->key))
			return ipt_capture_complain(
				snapshot->capture,
				"%s: the trace of %s is left out, as %s lists no such device",
				metadata->path, entry->key, snapshot->index_name);
	for_each_entry(entry, metadata)
		if (!strcasecmp(entry->key, "name") && !has_source(metadata, entry->value))
			return ipt_capture_complain(
				snapshot->capture,
				"%s: the buffer %s is left out, as [source_buffers] gives it no source",
				metadata->path, entry->value);
	return 0;
}

static int add_record(struct snapshot *snapshot, struct ipt_record record, const char *name)
{
	record.mapping.path = path_of(snapshot, name);
	record.copy = path_of(snapshot, name);
	record.build_id = strdup("");
	return ipt_capture_add_record(snapshot->capture, record);
}

/* Maps what a dump of @length bytes lacks after @record's part, so that an error can name the cause. */
static int add_missing_end(struct snapshot *snapshot, struct ipt_record record, const char *name,
			   uint64_t length)
{
	struct ipt_mapping *mapping = &record.mapping;
	uint64_t size = mapping->end - mapping->start;

	length = topa_min(length, ~mapping->start);
	if (size >= length)
		return 0;
	mapping->offset += size;
	mapping->start += size;
	mapping->end += length - size;
	if (asprintf(&record.problem, "the dump has only %" PRIu64 " of its %" PRIu64 " bytes",
		     size, length) < 0)
		return ipt_fail_memory();
	return add_record(snapshot, record, name);
}

/* The mapping gives the dump's name, and its symbols if it is an ELF file. The pages give its bytes. */
static int add_dump(struct snapshot *snapshot, const struct ipt_ini *core,
		    const struct ipt_ini_entry *file, int pid)
{
	struct ipt_record record = { .type = RECORD_MAP, .pid = pid };
	char *path = path_of(snapshot, file->value);
	struct ipt_mapping *mapping = &record.mapping;
	uint64_t length = 0, rest;
	struct stat about;
	bool is_there = path && !stat(path, &about);
	int error = ipt_ini_number(core, file->section, "address", &mapping->start)	    ?:
			    ipt_ini_number(core, file->section, "offset", &mapping->offset) ?:
			    ipt_ini_number(core, file->section, "length", &length);

	/* A mapping would tell of its missing file where the code is needed, but this one has no end. */
	if (!error && !is_there && !length)
		error = ipt_capture_complain(snapshot->capture,
					     "%s names the dump %s, which is missing", core->path,
					     file->value);
	free(path);
	if (error)
		return error;
	if (!*ipt_ini_text(core, file->section, "address"))
		return ipt_fail(-EINVAL, "%s: [%s] has no address", core->path, file->section);
	if (++snapshot->dump_count > MOST_DUMPS)
		return ipt_fail(-E2BIG, "%s has more than %d dumps of memory",
				snapshot->capture->path, MOST_DUMPS);
	rest = is_there ? about.st_size - topa_min(about.st_size, mapping->offset) : length;
	mapping->end = mapping->start + topa_min(topa_min(length ?: rest, rest), ~mapping->start);
	error = add_record(snapshot, record, file->value) ?:
			add_missing_end(snapshot, record, file->value, length);
	record.type = RECORD_PAGES;
	return error || !is_there ? error : add_record(snapshot, record, file->value);
}

static int add_dumps(struct snapshot *snapshot, const struct ipt_ini *core, int pid)
{
	for_each_entry(entry, core) {
		int error = 0;

		if (begins_with(entry->section, "dump") && !strcasecmp(entry->key, "file"))
			error = add_dump(snapshot, core, entry, pid);
		if (error)
			return error;
	}
	return 0;
}

/*
 * Cores share their memory, and a snapshot often has it for only one. So each begins as the child of
 * a process with all dumps, and then gets its own once more.
 */
static int add_memory(struct snapshot *snapshot)
{
	const int all = INT32_MAX;
	int pid, core = 0, error = 0;

	for (size_t n = 0; n < snapshot->device_count && !error; n++)
		if (is_core(&snapshot->devices[n]))
			error = add_dumps(snapshot, &snapshot->devices[n], all);
	snapshot->dump_count = 0;
	for (size_t n = 0; n < snapshot->device_count && !error; n++) {
		if (!is_core(&snapshot->devices[n]))
			continue;
		if (begins_with(property(&snapshot->devices[n], "type"), "Cortex-M"))
			return ipt_fail(
				-ENOTSUP,
				"%s is a microcontroller's, and only A-profile cores can be read",
				snapshot->capture->path);
		pid = ipt_arm_snapshot_pid(core++);
		error = add_record(
			snapshot,
			(struct ipt_record){ .type = RECORD_FORK, .pid = pid, .parent = all }, "");
		error = error ?: add_dumps(snapshot, &snapshot->devices[n], pid);
	}
	return error;
}

/* Returns the section that describes the buffer of this name, or "". */
static const char *find_buffer(const struct snapshot *snapshot, const char *name)
{
	for_each_entry(entry, &snapshot->metadata)
		if (!strcasecmp(entry->key, "name") && !strcasecmp(entry->value, name))
			return entry->section;
	return "";
}

/* Tells whether a device that traces no instructions, such as an STM, writes into a buffer. */
static bool has_other_source(const struct snapshot *snapshot, const char *buffer)
{
	for (size_t n = 0; n < snapshot->device_count; n++) {
		const struct ipt_ini *device = &snapshot->devices[n];

		if (!is_instruction_source(device) &&
		    !strcasecmp(ipt_ini_text(&snapshot->metadata, "source_buffers",
					     property(device, "name")),
				buffer))
			return true;
	}
	return false;
}

static int open_buffer(struct snapshot *snapshot, const char *name, struct ipt_file *file)
{
	char *path = path_of(snapshot, name);
	int fd = path ? ipt_open_plain_file(path) : ipt_fail_memory();
	int error = fd < 0 ? fd : ipt_file_adopt(file, fd, path);

	if (error == -ENOENT && strchr(name, ','))
		error = ipt_fail(-ENOTSUP,
				 "%s has a buffer in several files, %s; join them with cat",
				 snapshot->metadata.path, name);
	/* Nothing is lost if its source has traced nothing, but the file may also be a failed copy. */
	if (!error && !file->size) {
		error = ipt_capture_complain(snapshot->capture, "%s is empty", path);
		snapshot->capture->harmless_count++;
	}
	free(path);
	return error;
}

static int split_buffer(struct snapshot *snapshot, struct ipt_splitter *splitter, uint32_t sink)
{
	const struct ipt_ini *metadata = &snapshot->metadata;
	const char *name = snapshot->buffers[sink], *section = find_buffer(snapshot, name);
	const char *format = ipt_ini_text(metadata, section, "format");
	struct ipt_file file = {};
	struct ipt_coresight_buffer buffer = { .file = &file,
					       .sink = sink,
					       .home = snapshot->capture->streams,
					       .is_raw = !strcasecmp(format, "source_data"),
					       .has_other_sources =
						       has_other_source(snapshot, name),
					       .about.until = UINT64_MAX };
	int error;

	if (!*section || !*ipt_ini_text(metadata, section, "file"))
		return ipt_fail(-EINVAL, "%s names no file for the buffer %s", metadata->path,
				name);
	if (!buffer.is_raw && strcasecmp(format, "coresight") != 0)
		return ipt_fail(
			-ENOTSUP,
			"%s: %s has the format '%s', and only coresight and source_data can be read",
			metadata->path, name, format);
	while (buffer.home->unit.sink != sink)
		buffer.home++;
	error = open_buffer(snapshot, ipt_ini_text(metadata, section, "file"), &file);
	buffer.size = file.size;
	error = error ?: ipt_splitter_add(splitter, &buffer);
	ipt_file_close(&file);
	return error;
}

static int read_all(struct snapshot *snapshot)
{
	struct ipt_capture *capture = snapshot->capture;
	struct ipt_splitter *splitter = NULL;
	int error = read_files(snapshot) ?: check_metadata(snapshot);

	for (size_t n = 0; n < snapshot->device_count && !error; n++)
		error = add_source(snapshot, &snapshot->devices[n]);
	if (!error && !capture->stream_count && capture->complaint_count)
		return ipt_fail(-ENODATA, "%s; no trace is left", capture->complaints[0]);
	if (!error && !capture->stream_count)
		return ipt_fail(-ENODATA, "%s holds no trace of any core's instructions",
				capture->path);
	error = error ?: add_memory(snapshot) ?: ipt_splitter_open(&splitter, capture);
	for (size_t n = 0; n < snapshot->buffer_count && !error; n++)
		error = split_buffer(snapshot, splitter, n);
	error = error ?: ipt_splitter_complain(splitter);
	free(splitter);
	return error;
}

bool ipt_is_beside_arm_snapshot(const char *path)
{
	char index[PATH_MAX];

	snprintf(index, sizeof(index), "%.*s%s", (int)(basename(path) - path), path,
		 ARM_SNAPSHOT_INDEX);
	return !access(index, F_OK);
}

int ipt_capture_read_arm_snapshot(struct ipt_capture *capture, bool is_index)
{
	const char *path = capture->path;
	struct snapshot snapshot = {
		.capture = capture,
		.folder_length = (int)(is_index ? (size_t)(basename(path) - path) : strlen(path)),
		.index_name = is_index ? basename(path) : ARM_SNAPSHOT_INDEX,
	};
	int error;

	capture->kind = INPUT_ARM_SNAPSHOT;
	/* Nothing says in which order its buffers were filled. */
	capture->has_shared_buffers = true;
	error = read_all(&snapshot);
	for (size_t n = 0; n < snapshot.device_count; n++)
		ipt_ini_free(&snapshot.devices[n]);
	free(snapshot.devices);
	free(snapshot.buffers);
	ipt_ini_free(&snapshot.index);
	ipt_ini_free(&snapshot.metadata);
	return error;
}
