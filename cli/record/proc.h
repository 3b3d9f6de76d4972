/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The tasks that /proc lists. Any of them can be gone a moment later. */
#ifndef IPT_PROC_H
#define IPT_PROC_H

#include <sys/types.h>

/* The value of field @name in /proc/@tid/status, or "". */
void read_status(pid_t tid, const char *name, char *value, size_t size);

/* Calls @visit for @root and its descendants, or for all processes if it is 0. */
void visit_processes(pid_t root, void (*visit)(pid_t pid));
void visit_threads(pid_t pid, void (*visit)(pid_t pid, pid_t tid));
/* A number from /proc/@tid/status, or 0. */
pid_t read_status_field(pid_t tid, const char *name);

#endif
