/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The lists in which a memo keeps the edges of a chunk, for OUTPUT_EDGES. An entry only counts its
 * hits, which are multiplied by its edges once a run.
 */
#ifndef IPT_PT_EDGE_LISTS_H
#define IPT_PT_EDGE_LISTS_H

#include "memo.h"

/**
 * ipt_edges_remember() - Add a list of edges for a new entry, which gets one hit
 * @memo: has room
 * @entry: already has the end of the memo's lists as the index of its own
 * @edges: those of the entry's chunk
 */
void ipt_edges_remember(struct ipt_memo *memo, struct ipt_memo_entry *entry,
			const struct ipt_chunk_edges *edges);

/**
 * ipt_edges_hit() - Count a hit for an entry
 * @hit: the memo's entries that have hits
 * @count: their number
 * @entry: is added to them at its first hit
 *
 * Return: Their new number.
 */
static __always_inline size_t ipt_edges_hit(struct ipt_memo_entry **hit, size_t count,
					    struct ipt_memo_entry *entry)
{
	uint8_t hits = entry->hits;

	hit[count] = entry;
	count += hits < 1;
	entry->hits = hits + (hits < UINT8_MAX);
	return count;
}

/**
 * ipt_edges_count() - Add the edges of all hits to a map, and forget the hits
 * @memo: the memo, which need not be for coverage
 * @map: the map
 */
void ipt_edges_count(struct ipt_memo *memo, const struct ipt_edge_map *map);

#endif
