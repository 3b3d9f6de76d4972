// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A list has its length, and then a word for each edge: its hash shifted left by 8 bits, and below
 * that how often it is taken.
 */
#include "edge_lists.h"

/* Lists are read this many words at a time, and so beyond their end. */
#define LIST_STEP 16
#define HITS_AHEAD 8
#define PENDING_EDGES 512

/* Edges on their way to the map: for each, the place of its counter and what to add to that. */
struct pending_edges {
	uint32_t places[PENDING_EDGES + LONGEST_LIST];
	uint32_t amounts[PENDING_EDGES + LONGEST_LIST];
};

/* A loop takes the same edges again and again, so each is listed once, with its number. */
void ipt_edges_remember(struct ipt_memo *memo, struct ipt_memo_entry *entry, const uint64_t *edges,
			unsigned int count)
{
	uint32_t *list = memo->lists + memo->list_words, length = 0;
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
	*list = length;
	memo->list_words += 1 + length;
	entry->hits = 1;
	memo->hit[memo->hit_count++] = entry;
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
static __hot_loop void count_edges(struct ipt_memo *memo, const struct ipt_edge_map *map)
{
	struct ipt_memo_entry **hit = memo->hit;
	const uint32_t *lists = memo->lists;
	struct pending_edges pending;
	uint32_t mask = map->mask;
	size_t filled = 0;

	for (size_t n = 0, count = memo->hit_count; n < count; n++) {
		const uint32_t *list = lists + hit[n]->count;
		size_t length = *list++, done = 0;
		uint32_t hits = hit[n]->hits;

		if (n + HITS_AHEAD < count) {
			const char *ahead = (const char *)(lists + hit[n + HITS_AHEAD]->count);

			__builtin_prefetch(ahead);
			__builtin_prefetch(ahead + CACHE_LINE);
		}
		hit[n]->hits = 0;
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
	memo->hit_count = 0;
}

void ipt_edges_count(struct ipt_memo *memo, const struct ipt_edge_map *map)
{
	if (memo->hit_count)
		count_edges(memo, map);
}
