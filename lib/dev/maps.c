// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses /proc/PID/maps. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
