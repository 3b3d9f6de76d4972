/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes streams of the CoreSight trace in a perf.data file. */
#ifndef IPT_STORE_PERF_CORESIGHT_H
#define IPT_STORE_PERF_CORESIGHT_H

#include "perf_reader.h"

/**
 * ipt_perf_read_coresight() - Make a stream for each CPU's unit, with a stretch for each AUX record
 * @reader: has its CoreSight settings, all pieces, and its notes in order of time
 *
 * Return: 0; -ENOTSUP for a kind of unit or file that is not known; or another negative errno.
 */
int ipt_perf_read_coresight(struct perf_reader *reader);

#endif
