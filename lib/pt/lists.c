// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "lists.h"

#define FIRST_WORDS 4096
/* Lists of edges are read this many words at a time, and so beyond their end. */
#define LIST_STEP 16
#define HITS_AHEAD 8
#define PENDING_EDGES 512

/* Edges on their way to the map: for each, the place of its counter and what to add to that. */
struct pending_edges {
	uint32_t places[PENDING_EDGES + LONGEST_LIST];
	uint32_t amounts[PENDING_EDGES + LONGEST_LIST];
};

static bool resize(uint32_t **array, size_t count)
{
	uint32_t *resized = reallocarray(*array, count, sizeof(*resized));

	if (resized)
		*array = resized;
	return resized;
}

bool ipt_lists_grow(struct ipt_lists *lists, size_t most_bytes, bool has_edges)
{
	size_t room = lists->room ? 2 * (size_t)lists->room : FIRST_WORDS;

	if (room * sizeof(*lists->words) > most_bytes || room > MOST_LIST_WORDS ||
	    !resize(&lists->words, room) || (has_edges && !resize(&lists->hit, room)))
		return false;
	lists->room = room;
	return true;
}

/* A loop takes the same edges again and again, so each is listed once, with its number. */
uint32_t ipt_lists_add_edges(struct ipt_lists *lists, const uint64_t *edges, unsigned int count)
{
	uint32_t index = lists->used, *list = lists->words + index, length = 0;
	/* By an edge's low bits, the latest word that had them. Missing a repeat does no harm. */
	uint8_t latest[256] = {};

	for (unsigned int n = 0; n < count; n++) {
		uint8_t *at = &latest[edges[n] & 0xff];
		uint32_t word = edges[n] << 8;

		if (!*at || (list[*at] & ~0xffU) != word) {
			*at = ++length;
			list[length] = word;
		}
		list[*at]++;
	}
	*list = length + ONE_HIT;
	lists->used += 1 + length;
	lists->hit[lists->hit_count++] = index;
	return index;
}

static __always_inline void add_to_map(uint8_t *counters, const struct pending_edges *pending,
				       size_t count)
{
#pragma GCC unroll 4
	for (size_t n = 0; n < count; n++) {
		uint8_t *counter = &counters[pending->places[n]];
		unsigned int sum = *counter + pending->amounts[n];

		*counter = sum < UINT8_MAX ? sum : UINT8_MAX;
	}
}

/*
 * The CPU cannot guess the length of each list. So the lists are first joined, in steps that the
 * compiler turns into vector instructions, and then one long loop goes through them all.
 */
static __hot_loop void count_edges(struct ipt_lists *lists, const struct ipt_edge_map *map)
{
	uint32_t *words = lists->words, *hit = lists->hit;
	struct pending_edges pending;
	uint32_t mask = map->mask;
	size_t filled = 0;

	for (size_t n = 0, count = lists->hit_count; n < count; n++) {
		uint32_t *list = words + hit[n], hits = *list / ONE_HIT;
		size_t length = *list % ONE_HIT, done = 0;

		if (n + HITS_AHEAD < count)
			__builtin_prefetch(words + hit[n + HITS_AHEAD] + LIST_STEP);
		*list++ = length;
		do {
			for (size_t step = 0; step < LIST_STEP; step++) {
				uint32_t word = list[done + step], amount = (word & 0xff) * hits;

				pending.places[filled + done + step] = word >> 8 & mask;
				pending.amounts[filled + done + step] = amount;
			}
			done += LIST_STEP;
		} while (done < length);
		filled += length;
		if (filled >= PENDING_EDGES) {
			add_to_map(map->counters, &pending, filled);
			filled = 0;
		}
	}
	add_to_map(map->counters, &pending, filled);
	lists->hit_count = 0;
}

void ipt_lists_count_edges(struct ipt_lists *lists, const struct ipt_edge_map *map)
{
	if (lists->hit_count)
		count_edges(lists, map);
}

size_t ipt_lists_bytes(const struct ipt_lists *lists)
{
	return lists->room * sizeof(*lists->words) * (lists->hit ? 2 : 1);
}

void ipt_lists_clear(struct ipt_lists *lists)
{
	free(lists->words);
	free(lists->hit);
	*lists = (struct ipt_lists){};
}
