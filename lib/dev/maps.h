/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The executable mappings of a running process. */
#ifndef IPTDEV_MAPS_H
#define IPTDEV_MAPS_H

#include <ipt.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/**
 * struct ipt_mapping - Executable memory of a process
 * @start: its first address
 * @end: the address after its last
 * @offset: where @start lies in the file
 * @path: the file, a name in brackets such as [vdso], or ""
 */
struct ipt_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	char *path;
};

/**
 * struct ipt_maps - All executable mappings of a process. All zero is an empty list.
 * @list: in order of address
 * @count: their number
 */
struct ipt_maps {
	struct ipt_mapping *list;
	size_t count;
};

/**
 * ipt_maps_read() - List what a process has mapped now
 * @maps: receives the list, which is empty after a failure
 * @pid: the process, or any of its threads
 *
 * Return: 0 or a negative errno.
 */
int ipt_maps_read(struct ipt_maps *maps, pid_t pid);

/**
 * ipt_maps_free() - Free a list of mappings, with its paths
 * @maps: is left empty
 */
void ipt_maps_free(struct ipt_maps *maps);

/**
 * ipt_is_name_of() - Tell whether a name that a user has typed stands for a mapped file
 * @name: a path; or a file's name up to a dot, as "libz" and "libz.so.1" are for libz.so.1.2.13
 * @path: that of the mapping
 *
 * Return: true if it does.
 */
bool ipt_is_name_of(const char *name, const char *path);

/**
 * ipt_maps_find_file() - Find the first mapping of the one file that a name means
 * @maps: the mappings
 * @pid: whose they are
 * @file: a path, or a file's name up to a dot; NULL for the program
 * @found: receives the mapping
 *
 * Return: 0; -ENOENT if there is no such file; -ENOTUNIQ if there are several; or another negative
 * errno.
 */
int ipt_maps_find_file(const struct ipt_maps *maps, pid_t pid, const char *file,
		       const struct ipt_mapping **found);

/**
 * ipt_maps_range_of() - Make a filter for all code of a mapped file
 * @maps: the mappings
 * @pid: whose they are
 * @file: as for ipt_maps_find_file()
 * @range: receives the filter
 *
 * Return: As ipt_maps_find_file().
 */
int ipt_maps_range_of(const struct ipt_maps *maps, pid_t pid, const char *file,
		      struct ipt_range *range);

#endif
