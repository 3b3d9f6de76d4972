/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes one stream of a CoreSight input into batches, a few kilobytes at a time. */
#ifndef IPT_FLOW_ETM_STREAM_H
#define IPT_FLOW_ETM_STREAM_H

#include "input.h"

struct ipt_etm_stream;

/**
 * ipt_etm_stream_open() - Begin to decode a stream
 * @stream: receives the decoder. Close it after a failure too.
 * @flow: the input, whose code has been loaded
 * @number: the stream's
 *
 * Return: 0 or a negative errno.
 */
int ipt_etm_stream_open(struct ipt_etm_stream **stream, struct iptflow *flow, size_t number);

/**
 * struct ipt_etm_batch - A batch, with what is needed to merge it with those of other streams
 * @batch: the batch. Its items stay valid until the stream is read again.
 * @moment: the end of its stretch
 * @offset: how far the stream has been read
 */
struct ipt_etm_batch {
	struct iptflow_batch batch;
	uint64_t moment;
	uint64_t offset;
};

/**
 * ipt_etm_stream_read() - Take the next batch. A new one begins at least wherever tracing comes on.
 * @stream: the decoder
 * @batch: receives it
 *
 * Return: 1, 0 at the end, or a negative errno.
 */
int ipt_etm_stream_read(struct ipt_etm_stream *stream, struct ipt_etm_batch *batch);

/**
 * ipt_etm_stream_close() - Free a decoder
 * @stream: may be NULL
 */
void ipt_etm_stream_close(struct ipt_etm_stream *stream);

#endif
