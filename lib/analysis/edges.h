/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counts the edges of runs, and keeps what it has learnt about the code from run to run. */
#ifndef IPT_ANALYSIS_EDGES_H
#define IPT_ANALYSIS_EDGES_H

#include <iptdev.h>

#include "lib/pt/walker.h"

/**
 * struct ipt_edge_counter - A walker that is set up for edges. It must stay where it is.
 * @walker: needs its code from ipt_walker_set_code(). At first it stops at errors, gaps and guests.
 * @cache: is for the owner to free
 * @hasher: says which counter an edge has
 * @census: tells the walker whether there are guests
 * @vmx_seen: the kinds of PIP in all runs so far
 * @is_searched: whether the present run has been searched for those
 */
struct ipt_edge_counter {
	struct ipt_walker walker;
	struct ipt_cache cache;
	struct ipt_edge_hasher hasher;
	struct ipt_census census;
	unsigned int vmx_seen;
	bool is_searched;
};

/**
 * ipt_edge_mix() - Scramble a number. Users keep maps that depend on this, so it must never change.
 * @value: the number
 *
 * Return: Its hash.
 */
static inline uint64_t ipt_edge_mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

/**
 * ipt_edge_counter_init() - Set up a counter that knows no code
 * @counter: the counter. Whatever it held is forgotten, and not freed.
 * @hasher: numbers the edges
 */
void ipt_edge_counter_init(struct ipt_edge_counter *counter, struct ipt_edge_hasher hasher);

/**
 * ipt_edge_counter_add() - Count the edges of some trace that decodes alone
 * @counter: has its code
 * @run: the trace
 * @map: takes the edges
 *
 * Return: As iptdev_coverage_add().
 */
int ipt_edge_counter_add(struct ipt_edge_counter *counter, const struct iptdev_span *run,
			 struct ipt_edge_map map);

#endif
