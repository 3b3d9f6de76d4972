/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a reader tells the stack tracker, beyond its public interface. */
#ifndef IPT_FLOW_READER_H
#define IPT_FLOW_READER_H

#include <iptflow.h>

/**
 * ipt_reader_complete_until() - Tell up to which time all streams have been read
 * @reader: iptflow_read() has just returned 1
 * @batch: what it has given
 *
 * Return: A time before which no later batch has a range. It is 0 for PT without times. For
 * CoreSight without times it is UINT64_MAX, unless instructions stand in for them.
 */
uint64_t ipt_reader_complete_until(const struct iptflow_reader *reader,
				   const struct iptflow_batch *batch);

#endif
