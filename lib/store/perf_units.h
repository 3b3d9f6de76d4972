/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads what a perf.data file says of its CoreSight units. tools/perf/util/cs-etm.h has the formats. */
#ifndef IPT_STORE_PERF_UNITS_H
#define IPT_STORE_PERF_UNITS_H

#include "perf_reader.h"

/**
 * ipt_perf_read_units() - Give the input an empty stream for each CPU's unit, and set its clock
 * @reader: has its CoreSight settings and its notes
 *
 * Return: 0; -ENOTSUP for a kind of unit or file that is not known; or another negative errno.
 */
int ipt_perf_read_units(struct perf_reader *reader);

/**
 * ipt_perf_find_unit() - Find one of those streams
 * @capture: the input
 * @cpu: the unit's CPU
 *
 * Return: The stream, or NULL.
 */
struct ipt_stream *ipt_perf_find_unit(const struct ipt_capture *capture, int cpu);

#endif
