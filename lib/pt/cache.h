/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All that one decoding thread has learnt about code, within a bound on its memory.
 *
 * It keeps a few graphs, each with its memo. An image gets a graph whose code it has, so the
 * threads and forks of a program share one, and so do generations that differ only in code that
 * has not run. If there is no such graph, the one that was used longest ago makes way.
 */
#ifndef IPT_PT_CACHE_H
#define IPT_PT_CACHE_H

#include "graph.h"
#include "memo.h"

#define CACHE_SLOTS 16

/**
 * struct ipt_cache_slot - A graph and what belongs to it
 * @graph: the graph
 * @memo: its entries name the graph's nodes
 * @image: the latest image that the graph was found to fit
 * @filters: a digest of the address filters under which the memo's entries were made
 * @used: when it was last chosen, by the cache's count; 0 if it is empty
 */
struct ipt_cache_slot {
	struct ipt_graph graph;
	struct ipt_memo memo;
	struct ipt_image image;
	uint64_t filters;
	uint64_t used;
};

/**
 * struct ipt_cache - The graphs. Set the first four fields, and zero the rest.
 * @graph_bytes: the bound on the graph that is in use; and again on all others, with their memos
 * @memo_bytes: the bound on the table of the memo that is in use, again on its lists, and again
 *	on its groups of edges
 * @hasher: for the graphs, or NULL
 * @joiner: likewise
 * @choices: how often a slot has been chosen
 * @slots: the graphs
 * @insns: for the graphs
 */
struct ipt_cache {
	size_t graph_bytes;
	size_t memo_bytes;
	const struct ipt_edge_hasher *hasher;
	const struct ipt_range_joiner *joiner;
	uint64_t choices;
	struct ipt_cache_slot slots[CACHE_SLOTS];
	struct ipt_insn_cache insns;
};

/**
 * ipt_cache_choose() - Get a graph for an image
 * @cache: the cache. Any slot but the result may be emptied.
 * @image: its regions must outlive the cache
 *
 * Return: The slot, whose graph fits @image and may be empty.
 */
struct ipt_cache_slot *ipt_cache_choose(struct ipt_cache *cache, const struct ipt_image *image);

/**
 * ipt_cache_clear_slot() - Drop a graph and its memo
 * @slot: stays chosen, if it was
 */
void ipt_cache_clear_slot(struct ipt_cache_slot *slot);

/**
 * ipt_cache_free() - Free all graphs
 * @cache: can be used again
 */
void ipt_cache_free(struct ipt_cache *cache);

#endif
