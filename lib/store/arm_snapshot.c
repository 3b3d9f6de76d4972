// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reads a folder in Arm's debug and trace snapshot format.
 *
 * ARM_SNAPSHOT_INDEX lists a file for each device, and names one with the metadata. That says which
 * trace source belongs to which core, and into which buffer it has written. A core's file lists
 * dumps of its memory, which arm_memory.c reads.
 */

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/etm/frame.h"
#include "arm_files.h"
#include "arm_memory.h"
#include "coresight.h"

/* Its entries are compared with each other, so their number is bounded. A core needs about five. */
#define MOST_METADATA (8 * ARM_MOST_DEVICES)

struct snapshot {
	struct ipt_capture *capture;
	struct ipt_arm_files files;
	/* The names of the buffers that streams need. A unit's sink is its buffer's place here. */
	const char **buffers;
	size_t buffer_count;
};

static bool is_instruction_source(const struct ipt_ini *device)
{
	return ipt_arm_device_is(device, "ETM4") || ipt_arm_device_is(device, "ETE");
}

/* An STM or an ITM carries what software writes to it, and belongs to no core. */
static bool is_software_source(const struct ipt_ini *device)
{
	return ipt_arm_device_is(device, "STM") || ipt_arm_device_is(device, "ITM");
}

/* Returns the name of the buffer into which a device has written, or "". */
static const char *buffer_of(const struct snapshot *snapshot, const struct ipt_ini *device)
{
	return ipt_ini_text(&snapshot->files.metadata, "source_buffers",
			    ipt_arm_device_name(device));
}

/* Returns the number of the core that the source of this name traces, or -1. */
static int find_core(const struct snapshot *snapshot, const char *source)
{
	const char *name = "";
	int number = 0;

	for_each_ini_entry(entry, &snapshot->files.metadata)
		if (!strcasecmp(entry->section, "core_trace_sources") &&
		    !strcasecmp(entry->value, source))
			name = entry->key;
	for (size_t n = 0; n < snapshot->files.device_count; n++) {
		if (!ipt_arm_device_is_core(&snapshot->files.devices[n]))
			continue;
		if (!strcasecmp(ipt_arm_device_name(&snapshot->files.devices[n]), name))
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

	unit->is_ete = ipt_arm_device_is(device, "ETE");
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
	const char *name = ipt_arm_device_name(device), *buffer = buffer_of(snapshot, device);
	int core = find_core(snapshot, name), sink;
	struct ipt_stream *stream;

	if (*buffer && core < 0 && !is_software_source(device))
		return ipt_capture_complain(
			snapshot->capture,
			"%s: the trace of %s is left out, as [core_trace_sources] gives it none of the snapshot's cores",
			snapshot->files.metadata.path, name);
	/* A debugger can list a unit that it has left off. */
	if (!*buffer && core >= 0) {
		snapshot->capture->harmless_count++;
		return ipt_capture_complain(
			snapshot->capture,
			"%s: [source_buffers] gives %s no buffer, so it has no trace",
			snapshot->files.metadata.path, name);
	}
	if (!*buffer || core < 0)
		return 0;
	if (!is_instruction_source(device))
		return ipt_fail(-ENOTSUP,
				"%s: %s is of the type '%s', and only ETMv4 and ETE can be read",
				snapshot->capture->path, name,
				ipt_ini_text(device, "device", "type"));
	stream = ipt_capture_add_stream(snapshot->capture, core, "%s", name);
	sink = stream ? need_buffer(snapshot, buffer) : ipt_fail_memory();
	if (sink < 0)
		return sink;
	stream->unit.sink = sink;
	return read_unit(device, &stream->unit);
}

static bool has_device(const struct snapshot *snapshot, const char *name)
{
	for (size_t n = 0; n < snapshot->files.device_count; n++)
		if (!strcasecmp(ipt_arm_device_name(&snapshot->files.devices[n]), name))
			return true;
	return false;
}

static bool has_source(const struct ipt_ini *metadata, const char *buffer)
{
	for_each_ini_entry(entry, metadata)
		if (!strcasecmp(entry->section, "source_buffers") &&
		    !strcasecmp(entry->value, buffer))
			return true;
	return false;
}

/* Complains of the first source that has no device, or else of the first buffer that has no source. */
static int check_metadata(struct snapshot *snapshot)
{
	const struct ipt_ini *metadata = &snapshot->files.metadata;

	if (!metadata->count)
		return ipt_fail(-ENODATA, "%s is empty", metadata->path);
	if (metadata->count > MOST_METADATA)
		return ipt_fail(-E2BIG, "%s has more than %d entries", metadata->path,
				MOST_METADATA);
	for_each_ini_entry(entry, metadata)
		if (!strcasecmp(entry->section, "source_buffers") &&
		    !has_device(snapshot, entry->key))
			return ipt_capture_complain(
				snapshot->capture,
				"%s: the trace of %s is left out, as %s lists no such device",
				metadata->path, entry->key, snapshot->files.index_name);
	for_each_ini_entry(entry, metadata)
		if (!strcasecmp(entry->key, "name") && !has_source(metadata, entry->value))
			return ipt_capture_complain(
				snapshot->capture,
				"%s: the buffer %s is left out, as [source_buffers] gives it no source",
				metadata->path, entry->value);
	return 0;
}

/* Returns the section that describes the buffer of this name, or "". */
static const char *find_buffer(const struct snapshot *snapshot, const char *name)
{
	for_each_ini_entry(entry, &snapshot->files.metadata)
		if (!strcasecmp(entry->key, "name") && !strcasecmp(entry->value, name))
			return entry->section;
	return "";
}

/* Marks the trace ids of the STMs and ITMs that have written into the buffer of this name. */
static int mark_other_ids(const struct snapshot *snapshot, const char *buffer, bool *is_other)
{
	int error = 0;

	for (size_t n = 0; n < snapshot->files.device_count && !error; n++) {
		const struct ipt_ini *device = &snapshot->files.devices[n];
		uint32_t control = 0;

		if (!is_software_source(device) ||
		    strcasecmp(buffer_of(snapshot, device), buffer) != 0)
			continue;
		error = read_register(
			device, ipt_arm_device_is(device, "STM") ? "STMTCSR" : "ITMTCR", &control);
		/* Both registers have the id in their bits 22 to 16. */
		is_other[(control >> 16) % ETM_TRACE_IDS] = true;
	}
	return error;
}

static int open_buffer(struct snapshot *snapshot, const char *name, struct ipt_file *file)
{
	char *path = ipt_arm_path_of(&snapshot->files, name);
	int fd = path ? ipt_open_plain_file(path) : ipt_fail_memory();
	int error = fd < 0 ? fd : ipt_file_adopt(file, fd, path);

	if (error == -ENOENT && strchr(name, ','))
		error = ipt_fail(-ENOTSUP,
				 "%s has a buffer in several files, %s; join them with cat",
				 snapshot->files.metadata.path, name);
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
	const struct ipt_ini *metadata = &snapshot->files.metadata;
	const char *name = snapshot->buffers[sink], *section = find_buffer(snapshot, name);
	const char *format = ipt_ini_text(metadata, section, "format");
	bool is_other_id[ETM_TRACE_IDS] = {};
	struct ipt_file file = {};
	struct ipt_coresight_buffer buffer = { .file = &file,
					       .sink = sink,
					       .home = snapshot->capture->streams,
					       .is_raw = !strcasecmp(format, "source_data"),
					       .is_other_id = is_other_id,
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
	error = mark_other_ids(snapshot, name, is_other_id) ?:
			open_buffer(snapshot, ipt_ini_text(metadata, section, "file"), &file);
	buffer.size = file.size;
	error = error ?: ipt_splitter_add(splitter, &buffer);
	ipt_file_close(&file);
	return error;
}

static int read_all(struct snapshot *snapshot)
{
	struct ipt_capture *capture = snapshot->capture;
	struct ipt_splitter *splitter = NULL;
	int error = check_metadata(snapshot);

	for (size_t n = 0; n < snapshot->files.device_count && !error; n++)
		error = add_source(snapshot, &snapshot->files.devices[n]);
	if (!error && !capture->stream_count && capture->complaint_count)
		return ipt_fail(-ENODATA, "%s; no trace is left",
				capture->complaints[capture->complaint_count - 1]);
	if (!error && !capture->stream_count)
		return ipt_fail(-ENODATA, "%s holds no trace of any core's instructions",
				capture->path);
	error = error						      ?:
			ipt_arm_add_memory(capture, &snapshot->files) ?:
			ipt_splitter_open(&splitter, capture);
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
	struct snapshot snapshot = { .capture = capture };
	int error = ipt_arm_files_read(&snapshot.files, capture->path, is_index);

	capture->kind = INPUT_ARM_SNAPSHOT;
	/* Nothing says in which order its buffers were filled. */
	capture->has_shared_buffers = true;
	error = error ?: read_all(&snapshot);
	free(snapshot.buffers);
	ipt_arm_files_free(&snapshot.files);
	return error;
}
