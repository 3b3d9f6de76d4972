// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "proc.h"

void read_status(pid_t tid, const char *name, char *value, size_t size)
{
	char path[32], line[256];
	size_t length = strlen(name);
	FILE *file;

	*value = '\0';
	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	file = fopen(path, "re");
	if (!file)
		return;
	while (!*value && fgets(line, sizeof(line), file))
		if (!strncmp(line, name, length) && !strncmp(line + length, ":\t", 2))
			snprintf(value, size, "%.*s", (int)strcspn(line + length + 2, "\n"),
				 line + length + 2);
	fclose(file);
}

pid_t read_status_field(pid_t tid, const char *name)
{
	char value[32];

	read_status(tid, name, value, sizeof(value));
	return (pid_t)strtol(value, NULL, 10);
}

/* Gives the next number in a folder of /proc, and closes it behind the last. */
static pid_t next_task(DIR *folder)
{
	const struct dirent *entry;
	uint64_t number;

	if (!folder)
		return 0;
	while ((entry = readdir(folder)))
		if (read_number(entry->d_name, &number))
			return (pid_t)number;
	closedir(folder);
	return 0;
}

static bool descends_from(pid_t pid, pid_t root)
{
	while (pid && pid != root)
		pid = read_status_field(pid, "PPid");
	return pid;
}

void visit_processes(pid_t root, void (*visit)(pid_t pid))
{
	DIR *folder = opendir("/proc");

	for (pid_t pid; (pid = next_task(folder));)
		if (!root || descends_from(pid, root))
			visit(pid);
}

void visit_threads(pid_t pid, void (*visit)(pid_t pid, pid_t tid))
{
	char path[32];
	DIR *folder;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	folder = opendir(path);
	for (pid_t tid; (tid = next_task(folder));)
		visit(pid, tid);
}
