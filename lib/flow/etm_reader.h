/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A reader of a CoreSight input. It merges the streams, and applies the selection and the detail. */
#ifndef IPT_FLOW_ETM_READER_H
#define IPT_FLOW_ETM_READER_H

#include "input.h"

struct ipt_etm_reader;

/**
 * ipt_etm_reader_open() - Do the work of iptflow_reader_open()
 * @reader: receives the reader. Close it after a failure too.
 * @flow: has CoreSight trace
 * @selection: has been checked, and must outlive the reader
 * @detail: all but IPTFLOW_COUNTS give a range for each branch
 *
 * Return: 0 or a negative errno.
 */
int ipt_etm_reader_open(struct ipt_etm_reader **reader, struct iptflow *flow,
			const struct iptflow_selection *selection, enum iptflow_detail detail);

/**
 * ipt_etm_read() - Do the work of iptflow_read()
 * @reader: the reader
 * @batch: receives the batch
 *
 * Return: As iptflow_read().
 */
int ipt_etm_read(struct ipt_etm_reader *reader, struct iptflow_batch *batch);

/**
 * ipt_etm_complete_until() - Do the work of ipt_reader_complete_until()
 * @reader: the reader
 *
 * Return: As ipt_reader_complete_until().
 */
uint64_t ipt_etm_complete_until(const struct ipt_etm_reader *reader);

/**
 * ipt_etm_reader_close() - Free a reader
 * @reader: may be NULL
 */
void ipt_etm_reader_close(struct ipt_etm_reader *reader);

#endif
