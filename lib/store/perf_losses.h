/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Marks each loss that a perf.data file records. */
#ifndef IPTDEV_PERF_LOSSES_H
#define IPTDEV_PERF_LOSSES_H

#include "perf_events.h"
#include "perf_streams.h"

/**
 * ipt_perf_mark_losses() - Turn the notes about losses into seams and complaints
 * @reader: has its notes in order of time
 * @events: the file's events
 * @sources: the file's rings, whose streams have been joined
 *
 * Return: 0 or a negative errno.
 */
int ipt_perf_mark_losses(struct perf_reader *reader, const struct perf_events *events,
			 const struct perf_sources *sources);

#endif
