/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The events of a perf.data file, whose settings give the layout of its samples and sample ids. */
#ifndef IPTDEV_PERF_EVENTS_H
#define IPTDEV_PERF_EVENTS_H

#include "perf_reader.h"

struct perf_event_id;

/**
 * struct perf_events - All events of a file. Start with all zero.
 * @attrs: their settings, in the file's order
 * @count: their number
 * @ids: which event each id belongs to
 * @id_count: their number
 * @places: which CPU and thread each id belongs to
 * @place_count: their number
 * @have_aux_samples: whether any of them has trace in its samples
 */
struct perf_events {
	struct perf_event_attr *attrs;
	size_t count;
	struct perf_event_id *ids;
	size_t id_count;
	struct perf_id_place *places;
	size_t place_count;
	bool have_aux_samples;
};

/**
 * ipt_perf_add_event() - Read an event's settings and ids
 * @events: the events
 * @window: a window on the file
 * @attr: where the settings lie
 * @ids: where the ids lie
 *
 * Return: 0; -EILSEQ, without a message, if the file cannot hold that; or -ENOMEM.
 */
int ipt_perf_add_event(struct perf_events *events, struct ipt_window *window,
		       struct perf_section attr, struct perf_section ids);

/**
 * ipt_perf_add_id_index() - Learn the CPU and the thread of some ids
 * @events: the events
 * @record: a PERF_USER_ID_INDEX
 *
 * Return: 0; -EILSEQ, without a message, if the record is damaged; or -ENOMEM.
 */
int ipt_perf_add_id_index(struct perf_events *events, const union perf_record *record);

/**
 * ipt_perf_find_origins() - Give each note its origin, and add the samples' trace to the pieces
 * @events: all events of the file
 * @reader: has passed over the whole file. Its notes are left in order of time.
 *
 * Return: 0 or a negative errno.
 */
int ipt_perf_find_origins(struct perf_events *events, struct perf_reader *reader);

/**
 * ipt_perf_count_cpus() - Count the CPUs for which an event was opened
 * @events: have been through ipt_perf_find_origins()
 * @type: the event's perf_event_attr.type
 *
 * Return: Their number; or 0 if the event follows threads to any CPU, or the file does not say.
 */
size_t ipt_perf_count_cpus(const struct perf_events *events, uint32_t type);

/**
 * ipt_perf_free_events() - Free what the events own
 * @events: the events
 */
void ipt_perf_free_events(struct perf_events *events);

#endif
