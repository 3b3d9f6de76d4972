/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Makes an input's streams of CoreSight buffers, for the readers of perf.data and of Arm's snapshots.
 *
 * A buffer has the raw bytes of one trace unit, or frames with those of several. Each unit gets a
 * stream of its own bytes, which lie in a temporary file.
 */
#ifndef IPT_STORE_CORESIGHT_H
#define IPT_STORE_CORESIGHT_H

#include "capture.h"

/**
 * struct ipt_coresight_buffer - Trace that a sink has collected in one go
 * @file: holds it
 * @offset: where it begins there
 * @size: its bytes
 * @home: the stream of the CPU that it was collected for, or NULL. A raw buffer needs one.
 * @sink: as in the units whose trace ids its frames can have
 * @is_raw: whether it has no frames
 * @follows_loss: whether trace is missing before it
 * @precedes_loss: whether trace is missing after it
 * @is_other_id: NULL, or by trace id whether that is a source's that needs no stream, such as an STM's
 * @about: for each stretch that it gives
 * @pending: NULL, or for each stream what is known of its next stretch. Of @about, only the end then
 *	counts. The entry of a stream that gets a stretch begins anew.
 */
struct ipt_coresight_buffer {
	const struct ipt_file *file;
	uint64_t offset;
	uint64_t size;
	struct ipt_stream *home;
	uint32_t sink;
	bool is_raw;
	bool follows_loss;
	bool precedes_loss;
	const bool *is_other_id;
	struct ipt_stretch about;
	struct ipt_stretch *pending;
};

struct ipt_splitter;

/**
 * ipt_splitter_open() - Begin to fill the streams of an input
 * @splitter: receives the splitter, for the caller to free()
 * @capture: has a stream for each unit, and gets no more. It is a CoreSight input from now on.
 *
 * Return: 0 or a negative errno.
 */
int ipt_splitter_open(struct ipt_splitter **splitter, struct ipt_capture *capture);

/**
 * ipt_splitter_add() - Add a stretch to the stream of each unit that has bytes in a buffer
 * @splitter: the splitter
 * @buffer: the next buffer, in order of time
 *
 * Return: 0 or a negative errno.
 */
int ipt_splitter_add(struct ipt_splitter *splitter, const struct ipt_coresight_buffer *buffer);

/**
 * ipt_splitter_complain() - Complain if frames had bytes whose trace id is that of no stream
 * @splitter: has had all buffers
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_splitter_complain(const struct ipt_splitter *splitter);

#endif
