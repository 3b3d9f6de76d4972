/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of a memo entry that does not fit in its cache line: its edges, or its ranges. All lists
 * lie in one array of words, and an entry has the index of its own.
 *
 * A list of edges only counts its hits, which are multiplied by its edges once a run.
 */
#ifndef IPT_PT_LISTS_H
#define IPT_PT_LISTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

/* No list has more words than this, with those that may be read beyond its end. */
#define LONGEST_LIST 192
#define MOST_LIST_WORDS (1U << 24)
/* A list has only this many bits of each edge's hash. A larger map gets no help from a memo. */
#define LIST_EDGE_BITS 24
#define ONE_HIT 0x100
#define MOST_HITS (UINT16_MAX * ONE_HIT)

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
 * struct ipt_lists - The lists of one memo. Start with all zero.
 * @words: the lists. One of edges begins with its length plus ONE_HIT for each hit. Then it has a
 *	word for each edge: its hash shifted left by 8 bits, and below that how often it is taken.
 * @used: how many of them are in use
 * @room: how many there are
 * @hit: the indices of the lists that have hits, with room for all lists and one more
 * @hit_count: their number
 */
struct ipt_lists {
	uint32_t *words;
	uint32_t used;
	uint32_t room;
	uint32_t *hit;
	size_t hit_count;
};

/**
 * ipt_lists_have_room() - Tell whether another list fits
 * @lists: the lists
 *
 * Return: false if they have to grow first, or be emptied.
 */
static inline bool ipt_lists_have_room(const struct ipt_lists *lists)
{
	return lists->used + LONGEST_LIST <= lists->room;
}

/**
 * ipt_lists_grow() - Make room for more lists
 * @lists: their words can move
 * @most_bytes: the most memory that the words may take
 * @has_edges: whether they are lists of edges
 *
 * Return: false at that bound, or without memory.
 */
bool ipt_lists_grow(struct ipt_lists *lists, size_t most_bytes, bool has_edges);

/**
 * ipt_lists_add_edges() - Add a list of edges, which has one hit
 * @lists: have room
 * @edges: their hashes, in any order and with repeats
 * @count: their number, at most 64
 *
 * Return: The list's index.
 */
uint32_t ipt_lists_add_edges(struct ipt_lists *lists, const uint64_t *edges, unsigned int count);

/**
 * ipt_list_hit() - Count a hit for a list of edges
 * @words: those of all lists
 * @hit: the place after the last of the lists that have hits
 * @index: the list
 *
 * Return: The new place after the last.
 */
static __always_inline uint32_t *ipt_list_hit(uint32_t *words, uint32_t *hit, uint32_t index)
{
	uint32_t head = words[index];

	*hit = index;
	if (likely(head < MOST_HITS))
		words[index] = head + ONE_HIT;
	return hit + (head < ONE_HIT);
}

/**
 * ipt_lists_count_edges() - Add the edges of all hits to a map, and forget the hits
 * @lists: the lists
 * @map: the map
 */
void ipt_lists_count_edges(struct ipt_lists *lists, const struct ipt_edge_map *map);

/**
 * ipt_lists_bytes() - Measure lists
 * @lists: the lists
 *
 * Return: The memory that they hold.
 */
size_t ipt_lists_bytes(const struct ipt_lists *lists);

/**
 * ipt_lists_clear() - Drop all lists and their hits, and free their memory
 * @lists: can be used again
 */
void ipt_lists_clear(struct ipt_lists *lists);

#endif
