/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The lists in which a memo keeps the edges of a chunk, for OUTPUT_EDGES. An entry only counts its
 * hits, which are multiplied by its edges once a run.
 */
#ifndef IPT_PT_EDGE_LISTS_H
#define IPT_PT_EDGE_LISTS_H

#include "memo.h"

/* A list has only this many bits of each edge's hash. A larger map gets no help from a memo. */
#define LIST_EDGE_BITS 24

/**
 * struct ipt_edge_map - Counters of edges, which stay at 255
 * @counters: one for each edge's hash; NULL if edges are not counted
 * @mask: their number less one
 */
struct ipt_edge_map {
	uint8_t *counters;
	size_t mask;
};

/**
 * ipt_edges_remember() - Add a list of edges for a new entry, which gets one hit
 * @memo: has room
 * @entry: the entry
 * @edges: their hashes, in any order and with repeats
 * @count: their number, at most 64
 */
void ipt_edges_remember(struct ipt_memo *memo, struct ipt_memo_entry *entry, const uint64_t *edges,
			unsigned int count);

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
	uint16_t hits = entry->hits;

	hit[count] = entry;
	count += hits < 1;
	entry->hits = ++hits;
	/* Counters stay at 255, so that number can stand in for one that has wrapped around. */
	if (unlikely(!hits))
		entry->hits = hidden(UINT8_MAX);
	return count;
}

/**
 * ipt_edges_count() - Add the edges of all hits to a map, and forget the hits
 * @memo: the memo, which need not be for coverage
 * @map: the map
 */
void ipt_edges_count(struct ipt_memo *memo, const struct ipt_edge_map *map);

#endif
