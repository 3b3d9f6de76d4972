// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>

#include "lib/base/array.h"
#include "arm_files.h"
#include "capture.h"

const char *ipt_arm_device_name(const struct ipt_ini *device)
{
	return ipt_ini_text(device, "device", "name");
}

static bool has_class(const struct ipt_ini *device, const char *class)
{
	return !strcasecmp(ipt_ini_text(device, "device", "class"), class);
}

bool ipt_arm_device_is_core(const struct ipt_ini *device)
{
	return has_class(device, "core");
}

bool ipt_arm_device_is(const struct ipt_ini *device, const char *family)
{
	return !strncasecmp(ipt_ini_text(device, "device", "type"), family, strlen(family));
}

char *ipt_arm_path_of(const struct ipt_arm_files *files, const char *name)
{
	int length = *name == '/' ? 0 : files->folder_length;
	const char *slash = !length || files->path[length - 1] == '/' ? "" : "/";
	char *path;

	if (asprintf(&path, "%.*s%s%s", length, files->path, slash, name) < 0)
		return NULL;
	/* Arm's debugger also runs on Windows, which has backslashes between the parts of a path. */
	for (char *at = path + length; (at = strchr(at, '\\'));)
		*at = '/';
	return path;
}

static int read_device(struct ipt_arm_files *files, const char *name)
{
	struct ipt_ini *device;
	int error;

	if (files->device_count == ARM_MOST_DEVICES)
		return ipt_fail(-E2BIG, "%s has more than %d devices", files->path,
				ARM_MOST_DEVICES);
	device = IPT_APPEND(files->devices, files->device_count);
	if (!device)
		return ipt_fail_memory();
	error = ipt_ini_read(device, ipt_arm_path_of(files, name));
	if (!error && !*ipt_arm_device_name(device) &&
	    (has_class(device, "") || has_class(device, "core") ||
	     has_class(device, "trace_source")))
		return ipt_fail(-EINVAL, "%s has no name in [device]", device->path);
	return error;
}

int ipt_arm_files_read(struct ipt_arm_files *files, const char *path, bool is_index)
{
	const char *metadata;
	int error;

	*files = (struct ipt_arm_files){
		.path = path,
		.folder_length = (int)(is_index ? (size_t)(basename(path) - path) : strlen(path)),
		.index_name = is_index ? basename(path) : ARM_SNAPSHOT_INDEX,
	};
	error = ipt_ini_read(&files->index, ipt_arm_path_of(files, files->index_name));
	if (error)
		return error;
	metadata = ipt_ini_text(&files->index, "trace", "metadata");
	if (!*metadata)
		return ipt_fail(-ENODATA, "%s holds no trace: it has no metadata in [trace]",
				files->index.path);
	for_each_ini_entry(entry, &files->index) {
		if (!strcasecmp(entry->section, "device_list"))
			error = read_device(files, entry->value);
		if (error)
			return error;
	}
	return ipt_ini_read(&files->metadata, ipt_arm_path_of(files, metadata));
}

void ipt_arm_files_free(struct ipt_arm_files *files)
{
	for (size_t n = 0; n < files->device_count; n++)
		ipt_ini_free(&files->devices[n]);
	free(files->devices);
	ipt_ini_free(&files->index);
	ipt_ini_free(&files->metadata);
}
