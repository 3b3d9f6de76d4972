// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A chunk's list has one struct ipt_edge_share for each group in which it takes an edge. */
#include "edge_lists.h"

/* Lists are joined this many shares at a time. The next list overwrites any that are too many. */
#define JOIN_STEP 8
#define MOST_JOINED 512

#define SHARE_WORDS (sizeof(struct ipt_edge_share) / sizeof(uint32_t))

_Static_assert(LONGEST_LIST / SHARE_WORDS > MOST_CHUNK_EDGES, "a list can be too long");

/* Shares on their way to the sums: for each, its index in the lists and the hits of its entry. */
struct joined_lists {
	uint32_t indices[MOST_JOINED + MOST_CHUNK_EDGES + JOIN_STEP];
	int16_t hits[MOST_JOINED + MOST_CHUNK_EDGES + JOIN_STEP];
};

void ipt_edges_remember(struct ipt_memo *memo, struct ipt_memo_entry *entry,
			const struct ipt_chunk_edges *edges)
{
	entry->share_count =
		ipt_edge_groups_divide(&memo->edge_groups, edges,
				       (struct ipt_edge_share *)(memo->lists + memo->list_words));
	memo->list_words += entry->share_count * SHARE_WORDS;
	entry->hits = 1;
	memo->hit[memo->hit_count++] = entry;
}

static __always_inline void add_shares(struct ipt_memo *memo, const struct joined_lists *joined,
				       size_t count)
{
	struct ipt_edge_groups all = memo->edge_groups;
	const uint32_t *lists = memo->lists;

#pragma GCC unroll 2
	for (size_t n = 0; n < count; n++)
		ipt_edge_groups_add(&all,
				    (const struct ipt_edge_share *)(lists + joined->indices[n]),
				    joined->hits[n]);
}

/*
 * The CPU cannot guess the length of each list. So the lists are first joined, in steps that the
 * compiler turns into vector instructions, and then one long loop goes through them all.
 */
static __hot_loop void add_hits(struct ipt_memo *memo)
{
	struct ipt_memo_entry **hit = memo->hit;
	const uint32_t *lists = memo->lists;
	struct joined_lists joined;
	size_t filled = 0;

	for (size_t n = 0, count = memo->hit_count; n < count; n++) {
		size_t length = hit[n]->share_count, done = 0;
		uint32_t index = hit[n]->count;
		int16_t hits = hit[n]->hits;

		hit[n]->hits = 0;
		__builtin_prefetch(lists + index);
		__builtin_prefetch(lists + index + length * SHARE_WORDS);
		do {
			for (uint32_t step = 0; step < JOIN_STEP; step++) {
				joined.indices[filled + done + step] = index + step * SHARE_WORDS;
				joined.hits[filled + done + step] = hits;
			}
			index += JOIN_STEP * SHARE_WORDS;
			done += JOIN_STEP;
		} while (unlikely(done < length));
		filled += length;
		if (filled >= MOST_JOINED) {
			add_shares(memo, &joined, filled);
			filled = 0;
		}
	}
	add_shares(memo, &joined, filled);
	memo->hit_count = 0;
}

void ipt_edges_count(struct ipt_memo *memo, const struct ipt_edge_map *map)
{
	if (!memo->hit_count)
		return;
	add_hits(memo);
	ipt_edge_groups_count(&memo->edge_groups, map);
}
