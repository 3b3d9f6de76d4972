/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns the bytes of one ETMv4 or ETE trace unit into ranges and events.
 *
 * OpenCSD does the decoding. It is loaded only when an input needs it, so that other users neither
 * need it nor wait for it.
 */
#ifndef IPT_ETM_DECODER_H
#define IPT_ETM_DECODER_H

#include <iptflow.h>

#include "unit.h"

/**
 * struct ipt_etm_context - Who runs, as the trace tells it
 * @id: CONTEXTIDR_EL1, or 0 if that is not traced
 * @vmid: the virtual machine's id or CONTEXTIDR_EL2, or 0 likewise
 */
struct ipt_etm_context {
	uint32_t id;
	uint32_t vmid;
};

/**
 * struct ipt_etm_client - What a decoder works for
 * @read: copies up to @size bytes of the code that @who has at @address, and returns their number
 * @take: gets the next item, which @who has run. Every branch ends a range. An IPTFLOW_STATE says
 *	only that @who has changed. An IPTFLOW_SKIP comes where a stretch begins with bytes from which
 *	decoding cannot start. An item's time is 0 if no timestamp has come since tracing came on.
 */
struct ipt_etm_client {
	size_t (*read)(struct ipt_etm_client *client, const struct ipt_etm_context *who,
		       uint64_t address, uint8_t *bytes, size_t size);
	void (*take)(struct ipt_etm_client *client, const struct ipt_etm_context *who,
		     const struct iptflow_item *item);
};

/**
 * struct ipt_etm_times - The timestamps that a decoder has seen
 * @count: their number
 * @first: the first, or 0
 * @latest: the highest, or 0
 * @step_back: the offset of the first that is lower than one before it, or 0
 */
struct ipt_etm_times {
	uint64_t count;
	uint64_t first;
	uint64_t latest;
	uint64_t step_back;
};

struct ipt_etm_decoder;

/**
 * ipt_etm_open() - Make a decoder
 * @decoder: receives it, or NULL on failure
 * @unit: whose trace it is to read
 * @client: must outlive it
 *
 * Return: 0; -ENOPKG, with a message that says what to install; -EINVAL if OpenCSD does not take the
 * unit's registers; or -ENOMEM.
 */
int ipt_etm_open(struct ipt_etm_decoder **decoder, const struct ipt_etm_unit *unit,
		 struct ipt_etm_client *client);

/**
 * ipt_etm_feed() - Decode the next bytes of a stretch of trace
 * @decoder: the decoder
 * @offset: where they lie in their stream
 * @bytes: the trace
 * @size: their number
 *
 * The latest items are held back until the trace has said where execution went from there.
 */
void ipt_etm_feed(struct ipt_etm_decoder *decoder, uint64_t offset, const uint8_t *bytes,
		  uint32_t size);

/**
 * ipt_etm_end() - End a stretch, and give all its items. The next bytes begin another.
 * @decoder: the decoder
 */
void ipt_etm_end(struct ipt_etm_decoder *decoder);

/**
 * ipt_etm_has_synchronised() - Tell whether decoding has ever been able to start
 * @decoder: the decoder
 *
 * Return: Whether any of its bytes so far were an A-Sync packet.
 */
bool ipt_etm_has_synchronised(const struct ipt_etm_decoder *decoder);

/**
 * ipt_etm_times() - Sum up the timestamps so far
 * @decoder: the decoder
 *
 * Return: The summary.
 */
struct ipt_etm_times ipt_etm_times(const struct ipt_etm_decoder *decoder);

/**
 * ipt_etm_close() - Free a decoder
 * @decoder: may be NULL
 */
void ipt_etm_close(struct ipt_etm_decoder *decoder);

#endif
