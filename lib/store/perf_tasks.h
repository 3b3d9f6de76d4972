/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the processes, mappings, names and task switches of a perf.data file. */
#ifndef IPTDEV_PERF_TASKS_H
#define IPTDEV_PERF_TASKS_H

#include "perf_streams.h"

/**
 * ipt_perf_read_tasks() - Turn the notes into the input's records and its streams' timed events
 * @reader: has its notes in order of time. Its input has its timebase.
 * @sources: the file's rings, whose streams have been joined
 *
 * Return: 0 or a negative errno.
 */
int ipt_perf_read_tasks(struct perf_reader *reader, const struct perf_sources *sources);

#endif
