// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns the name of a function into its addresses in a running process. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/dev/maps.h"
#include "lib/image/lookup.h"

#define IDENTITY_SIZE 64

/* Gives the device and inode of the file that is mapped at @address. Returns false if none is. */
static bool read_identity(pid_t pid, uint64_t address, char *identity)
{
	char path[32], device[16], *line = NULL;
	uint64_t start, end, inode;
	bool found = false;
	size_t room = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	file = fopen(path, "re");
	if (!file)
		return false;
	while (!found && getline(&line, &room, file) > 0)
		found = sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %15s %" SCNu64, &start, &end,
			       device, &inode) == 4 &&
			start <= address && address < end;
	if (found)
		snprintf(identity, IDENTITY_SIZE, "%s %" PRIu64, device, inode);
	free(line);
	fclose(file);
	return found;
}

/*
 * Opens the file of a mapping, which its path need not lead to. Each way to it is checked against
 * our own mapping of the result, because stat() gives other numbers on some file systems.
 */
static struct ipt_binary *open_mapped(pid_t pid, const struct ipt_mapping *mapping)
{
	char in_root[PATH_MAX + 32], program[32], by_address[80];
	const char *const paths[] = { mapping->path, in_root, program, by_address };
	char theirs[IDENTITY_SIZE], ours[IDENTITY_SIZE];

	snprintf(in_root, sizeof(in_root), "/proc/%d/root%s", pid, mapping->path);
	snprintf(program, sizeof(program), "/proc/%d/exe", pid);
	snprintf(by_address, sizeof(by_address), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
		 mapping->start, mapping->end);
	if (!read_identity(pid, mapping->start, theirs))
		return NULL;
	for (size_t n = 0; n < sizeof(paths) / sizeof(*paths); n++) {
		struct ipt_binary *binary = ipt_binary_open(paths[n]);

		if (binary && read_identity(getpid(), (uintptr_t)binary->bytes, ours) &&
		    !strcmp(ours, theirs))
			return binary;
		ipt_binary_close(binary);
	}
	return NULL;
}

static int look_up(pid_t pid, const struct ipt_mapping *mapping, const char *function,
		   struct ipt_extent *extent)
{
	struct ipt_scope scope = { mapping->path, NULL, open_mapped(pid, mapping), pid };
	int error;

	if (!scope.binary)
		return ipt_fail(-ESTALE, "%s: the file that process %d has mapped cannot be opened",
				mapping->path, pid);
	scope.symbols = ipt_binary_symbols(scope.binary);
	error = scope.symbols ? ipt_lookup(&scope, function, extent, NULL) : ipt_fail_memory();
	ipt_binary_close(scope.binary);
	return error;
}

static int place(const struct ipt_maps *maps, const char *path, struct ipt_extent extent,
		 struct ipt_range *range)
{
	uint64_t first = 0;

	for (const struct ipt_mapping *at = maps->list; at < maps->list + maps->count; at++) {
		if (strcmp(at->path, path) != 0 || extent.first - at->offset >= at->end - at->start)
			continue;
		if (first)
			return ipt_fail(-ENOTUNIQ, "%s is mapped more than once", path);
		first = at->start + extent.first - at->offset;
	}
	if (!first)
		return ipt_fail(-ENOENT, "that part of %s is not mapped as code", path);
	*range = (struct ipt_range){ .first = first,
				     .last = first + (extent.last - extent.first),
				     .type = IPT_RANGE_FILTER };
	return 0;
}

int iptflow_find_range(pid_t pid, const char *function, const char *file, struct ipt_range *range)
{
	const struct ipt_mapping *mapping = NULL;
	struct ipt_extent extent = {};
	struct ipt_maps maps;
	int error;

	if (!function || !*function || (file && !*file))
		return ipt_fail(-EINVAL, "the name of the function or the file is empty");
	if (!pid)
		pid = getpid();
	error = ipt_maps_read(&maps, pid);
	if (!error)
		error = ipt_maps_find_file(&maps, pid, file, &mapping);
	if (!error && mapping)
		error = look_up(pid, mapping, function, &extent);
	if (!error && mapping)
		error = place(&maps, mapping->path, extent, range);
	ipt_maps_free(&maps);
	return error;
}
