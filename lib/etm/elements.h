/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns OpenCSD's elements into items.
 *
 * An element says where execution is, and an item also says where it went. So the latest range or
 * interrupt is held back, with the events after it, until another element has an address.
 */
#ifndef IPT_ETM_ELEMENTS_H
#define IPT_ETM_ELEMENTS_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "decoder.h"

#define MOST_HELD_ITEMS 16

/**
 * struct ipt_etm_held - An item that has not been given to the client
 * @item: the item
 * @who: who has run it
 */
struct ipt_etm_held {
	struct iptflow_item item;
	struct ipt_etm_context who;
};

/**
 * struct ipt_etm_translator - The state between elements. Set @client, and zero the rest.
 * @client: takes the items
 * @who: who runs
 * @times: the timestamps so far
 * @tsc: the latest timestamp since tracing came on, or 0
 * @is_a64: whether the CPU is in the state AArch64
 * @is_on: whether an item has said that tracing is on
 * @is_lost: whether the latest item is an error or a gap, so that another would say nothing new
 * @has_overflowed: whether a gap has been given for an overflow, of which OpenCSD can tell twice
 * @held: a range or an interrupt whose next address is open, and the items after it
 * @held_count: their number
 */
struct ipt_etm_translator {
	struct ipt_etm_client *client;
	struct ipt_etm_context who;
	struct ipt_etm_times times;
	uint64_t tsc;
	bool is_a64;
	bool is_on;
	bool is_lost;
	bool has_overflowed;
	struct ipt_etm_held held[MOST_HELD_ITEMS];
	size_t held_count;
};

/**
 * ipt_etm_translate() - Take the next element
 * @translator: the translator
 * @element: the element
 * @offset: where its packet lies in the stream
 */
void ipt_etm_translate(struct ipt_etm_translator *translator,
		       const ocsd_generic_trace_elem *element, uint64_t offset);

/**
 * ipt_etm_break() - Give all held items, and then one that says why the flow does not go on
 * @translator: the translator
 * @item: a gap, an error or a skip
 */
void ipt_etm_break(struct ipt_etm_translator *translator, struct iptflow_item item);

/**
 * ipt_etm_turn_off() - Give all held items, after which tracing is off
 * @translator: the translator
 */
void ipt_etm_turn_off(struct ipt_etm_translator *translator);

#endif
