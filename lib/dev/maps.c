// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses /proc/PID/maps. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "maps.h"

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static void unescape(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

/* Skips a line that is not of an executable mapping. Returns false only without memory. */
static bool add_line(struct ipt_maps *maps, char *line)
{
	struct ipt_mapping mapping, *list;
	char rights[5];
	int path_at = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping.start,
		   &mapping.end, rights, &mapping.offset, &path_at) != 4 ||
	    rights[2] != 'x' || !path_at)
		return true;
	list = reallocarray(maps->list, maps->count + 1, sizeof(*list));
	if (!list)
		return false;
	maps->list = list;
	mapping.path = strdup(line + path_at);
	if (!mapping.path)
		return false;
	unescape(mapping.path);
	list[maps->count++] = mapping;
	return true;
}

int ipt_maps_read(struct ipt_maps *maps, pid_t pid)
{
	char path[32], *line = NULL;
	size_t room = 0;
	int error = 0;
	FILE *file;

	*maps = (struct ipt_maps){};
	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	file = fopen(path, "re");
	if (!file)
		return ipt_fail_errno(path);
	while (!error && getline(&line, &room, file) > 0)
		if (!add_line(maps, line))
			error = ipt_fail_errno(path);
	free(line);
	fclose(file);
	if (error)
		ipt_maps_free(maps);
	return error;
}

void ipt_maps_free(struct ipt_maps *maps)
{
	for (size_t n = 0; n < maps->count; n++)
		free(maps->list[n].path);
	free(maps->list);
	*maps = (struct ipt_maps){};
}

bool ipt_is_name_of(const char *name, const char *path)
{
	bool is_path = strchr(name, '/');
	const char *rest = is_path ? path : basename(path);
	size_t length = strlen(name);

	if (strncmp(rest, name, length) != 0)
		return false;
	rest += length;
	return !*rest || !strcmp(rest, " (deleted)") || (!is_path && *rest == '.');
}

int ipt_maps_find_file(const struct ipt_maps *maps, pid_t pid, const char *file,
		       const struct ipt_mapping **found)
{
	char real[PATH_MAX] = "", link[32];

	*found = NULL;
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	if (!file && readlink(link, real, sizeof(real) - 1) < 0)
		return ipt_fail_errno(link);
	if (!file || (strchr(file, '/') && realpath(file, real)))
		file = real;
	for (const struct ipt_mapping *at = maps->list; at < maps->list + maps->count; at++) {
		if (*at->path != '/' || !ipt_is_name_of(file, at->path))
			continue;
		if (!*found)
			*found = at;
		else if (strcmp((*found)->path, at->path) != 0)
			return ipt_fail(-ENOTUNIQ, "'%s' can mean %s or %s", file, (*found)->path,
					at->path);
	}
	return *found ? 0 : ipt_fail(-ENOENT, "process %d has no code of '%s' mapped", pid, file);
}

int ipt_maps_range_of(const struct ipt_maps *maps, pid_t pid, const char *file,
		      struct ipt_range *range)
{
	const struct ipt_mapping *first, *last;
	int error = ipt_maps_find_file(maps, pid, file, &first);

	if (error || !first)
		return error;
	last = first;
	for (const struct ipt_mapping *at = first + 1; at < maps->list + maps->count; at++) {
		if (strcmp(at->path, first->path) != 0)
			continue;
		if (at != last + 1)
			return ipt_fail(-ENOTUNIQ, "%s is mapped more than once", first->path);
		last = at;
	}
	*range = (struct ipt_range){ .first = first->start,
				     .last = last->end - 1,
				     .type = IPT_RANGE_FILTER };
	return 0;
}
