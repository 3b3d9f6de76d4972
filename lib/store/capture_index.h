/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Appends trace to a capture's stream together with the checksums of its blocks. */
#ifndef IPT_STORE_CAPTURE_INDEX_H
#define IPT_STORE_CAPTURE_INDEX_H

#include "capture_write.h"

/**
 * ipt_capture_append_span() - Append trace from a ring, with the checksums that the driver gives
 * @capture: the capture
 * @stream: one of its streams. Write the span's events first.
 * @session: whose ring still holds @span
 * @span: the trace
 *
 * The driver takes its sums in the ring, so they also reveal a fault in the copying.
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_append_span(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			    struct iptdev *session, const struct iptdev_span *span);

/**
 * ipt_capture_append_bytes() - Append trace that no ring need hold, and work out its checksums
 * @capture: the capture
 * @stream: one of its streams. Write the events of the bytes first.
 * @data: whole packets
 * @size: their bytes
 *
 * Return: 0 or a negative errno.
 */
int ipt_capture_append_bytes(struct ipt_capture_writer *capture, struct ipt_stream_writer *stream,
			     const uint8_t *data, size_t size);

#endif
