/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The INI files of Arm's snapshot: its index, a file for each device, and the trace's metadata. */
#ifndef IPT_STORE_ARM_FILES_H
#define IPT_STORE_ARM_FILES_H

#include <stdbool.h>

#include "ini_file.h"

#define ARM_MOST_DEVICES 1024

/**
 * struct ipt_arm_files - The INI files of a snapshot
 * @path: the snapshot as the user has named it
 * @folder_length: how much of @path is its folder
 * @index_name: the name of the index in that folder
 * @index: lists the other files
 * @metadata: ties sources to cores and to buffers
 * @devices: the cores, the trace sources and any others, in the index's order
 * @device_count: their number
 */
struct ipt_arm_files {
	const char *path;
	int folder_length;
	const char *index_name;
	struct ipt_ini index;
	struct ipt_ini metadata;
	struct ipt_ini *devices;
	size_t device_count;
};

/**
 * ipt_arm_files_read() - Read a snapshot's INI files
 * @files: receives them. Free it after a failure too.
 * @path: must outlive @files
 * @is_index: whether @path is that of the index, and not of the folder
 *
 * Return: 0 or a negative errno.
 */
int ipt_arm_files_read(struct ipt_arm_files *files, const char *path, bool is_index);

/**
 * ipt_arm_path_of() - Get the path of a file that a snapshot names
 * @files: the snapshot
 * @name: as an INI file has it
 *
 * Return: The path, for the caller to free; or NULL without memory.
 */
char *ipt_arm_path_of(const struct ipt_arm_files *files, const char *name);

/**
 * ipt_arm_device_name() - Get the name by which the metadata knows a device
 * @device: its file
 *
 * Return: The name. It can be "" only for a device that is neither a core nor a trace source.
 */
const char *ipt_arm_device_name(const struct ipt_ini *device);

/**
 * ipt_arm_device_is_core() - Tell a core from other devices
 * @device: its file
 *
 * Return: Whether it is one.
 */
bool ipt_arm_device_is_core(const struct ipt_ini *device);

/**
 * ipt_arm_device_is() - Test a device's type
 * @device: its file
 * @family: such as "ETM4" or "Cortex-M"
 *
 * Return: Whether the type begins with @family, in whatever letter case.
 */
bool ipt_arm_device_is(const struct ipt_ini *device, const char *family);

/**
 * ipt_arm_files_free() - Free a snapshot's INI files
 * @files: the snapshot
 */
void ipt_arm_files_free(struct ipt_arm_files *files);

#endif
