/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns pieces into items, on one thread. It reads a piece's bytes, works out from which offset
 * on each generation of code ran, and has the walker decode from one such offset to the next.
 */
#ifndef IPT_FLOW_DECODER_H
#define IPT_FLOW_DECODER_H

#include "lib/pt/walker.h"
#include "outbox.h"
#include "plan.h"

/**
 * struct ipt_decoder - What one decoding thread keeps from piece to piece
 * @capture: the input, of which only what never changes is read
 * @names: its names
 * @outbox: takes the items
 * @has_silent_loop: a flag that it sets at an IPTFLOW_NOTE_SILENT_LOOP, whatever the detail is
 * @joiner: keeps ranges inside their functions, if the detail asks for that
 * @place: what the joiner has last looked up
 * @place_code: in which code
 * @place_start: where its function begins; or if it has none, its own address
 * @place_size: how far that function, or the code without one, is known to reach from there
 * @bytes: the piece's trace, from its begin up to its end
 * @room: the size of that buffer
 * @cache: the graphs
 * @walker: the walker
 */
struct ipt_decoder {
	const struct ipt_capture *capture;
	struct ipt_names *names;
	struct ipt_outbox *outbox;
	atomic_bool *has_silent_loop;
	struct ipt_range_joiner joiner;
	struct iptflow_place place;
	const struct iptflow_code *place_code;
	uint64_t place_start;
	uint64_t place_size;
	uint8_t *bytes;
	size_t room;
	struct ipt_cache cache;
	struct ipt_walker walker;
};

/**
 * ipt_decoder_init() - Prepare a decoder
 * @decoder: all zero but its @has_silent_loop. It must not move afterwards.
 * @capture: the input
 * @names: its names
 * @outbox: has the reader's selection and detail
 * @cache_bytes: about the most memory that the decoder may hold
 */
void ipt_decoder_init(struct ipt_decoder *decoder, const struct ipt_capture *capture,
		      struct ipt_names *names, struct ipt_outbox *outbox, size_t cache_bytes);

/**
 * ipt_decoder_run() - Put all items of a piece into the outbox
 * @decoder: the decoder
 * @piece: the piece
 *
 * Return: 0, or a negative errno if the trace cannot be read or memory runs out.
 */
int ipt_decoder_run(struct ipt_decoder *decoder, const struct ipt_piece *piece);

/**
 * ipt_decoder_free() - Free what a decoder holds
 * @decoder: the decoder
 */
void ipt_decoder_free(struct ipt_decoder *decoder);

#endif
