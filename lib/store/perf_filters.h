/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The address filters of a perf.data file. The decoder needs them to see where tracing went off. */
#ifndef IPTDEV_PERF_FILTERS_H
#define IPTDEV_PERF_FILTERS_H

#include "perf_reader.h"

/**
 * struct perf_filter - A range outside of which nothing was traced
 * @start: its offset in its file, or else its address
 * @size: its bytes, which are not 0
 * @path: the file, or NULL for the kernel
 */
struct perf_filter {
	uint64_t start;
	uint64_t size;
	const char *path;
};

/**
 * struct perf_filters - All such ranges of a recording
 * @list: by slot
 * @count: how many are in use
 * @is_any_placed: whether the address of any is known
 */
struct perf_filters {
	struct perf_filter list[IPT_MAX_RANGES];
	size_t count;
	bool is_any_placed;
};

/**
 * ipt_perf_read_filters() - Parse the filters' text, such as "filter 0x1139/0xb@/bin/a,filter ..."
 * @reader: its text is cut up, and the paths point into it. Its input gets a harmless complaint if
 *	the filters cannot be used.
 * @filters: receives the filters, or none
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_perf_read_filters(struct perf_reader *reader, struct perf_filters *filters);

/**
 * ipt_perf_place_filters() - Add a RECORD_RANGE for each filter that a new mapping holds
 * @capture: the input, whose last record is that mapping
 * @filters: the filters
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_perf_place_filters(struct ipt_capture *capture, struct perf_filters *filters);

/**
 * ipt_perf_use_filters() - Give the input its filters, once all mappings have been seen
 * @capture: the input
 * @filters: the filters
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_perf_use_filters(struct ipt_capture *capture, const struct perf_filters *filters);

#endif
