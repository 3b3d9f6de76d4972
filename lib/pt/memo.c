// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "memo.h"
#include "topa/types.h"

#define FIRST_SIZE 512
#define GROWTH 4
/* A table is at most half full, and has room for this many edges for each of its places. */
#define EDGES_PER_PLACE 8
#define MOST_EDGES_OF_ENTRY 64
#define SEEN_BITS_PER_PLACE 64

static size_t bytes_for(size_t size, bool has_edges)
{
	return size * (sizeof(struct ipt_memo_entry) + SEEN_BITS_PER_PLACE / 8 +
		       (has_edges ? sizeof(uint32_t) + EDGES_PER_PLACE * sizeof(uint64_t) : 0));
}

static struct ipt_memo_key key_of(const struct ipt_memo_entry *entry)
{
	return (struct ipt_memo_key){ entry->chunk, entry->ip, entry->node };
}

/* Replaces the table by one of @size places that has the same entries. */
static bool resize(struct ipt_memo *memo, uint32_t size, bool has_edges)
{
	struct ipt_memo next = {
		.entries = aligned_alloc(sizeof(*next.entries), size * sizeof(*next.entries)),
		.mask = size - 1,
		.count = memo->count,
		.hit = has_edges ? reallocarray(NULL, size, sizeof(*next.hit)) : NULL,
		.edge_count = memo->edge_count,
		.edge_room = has_edges ? size * EDGES_PER_PLACE : 0,
		.seen = calloc(size, SEEN_BITS_PER_PLACE / 8),
	};

	if (next.entries && next.seen && next.hit)
		next.edges = reallocarray(memo->edges, next.edge_room, sizeof(*next.edges));
	if (!next.entries || !next.seen || (has_edges && !next.edges)) {
		ipt_memo_clear(&next);
		return false;
	}
	memset(next.entries, 0, size * sizeof(*next.entries));
	for (uint32_t n = 0; memo->entries && n <= memo->mask; n++)
		if (memo->entries[n].chunk)
			*ipt_memo_find(next.entries, next.mask, key_of(&memo->entries[n])) =
				memo->entries[n];
	memo->edges = NULL;
	ipt_memo_clear(memo);
	*memo = next;
	return true;
}

bool ipt_memo_make_room(struct ipt_memo *memo, size_t most_bytes, const struct ipt_edge_map *map)
{
	bool has_edges = map->counters;
	uint32_t size = memo->mask + 1;

	if (!memo->entries)
		return resize(memo, FIRST_SIZE, has_edges);
	if (memo->count < size / 2 &&
	    (!has_edges || memo->edge_count + MOST_EDGES_OF_ENTRY <= memo->edge_room))
		return true;
	ipt_memo_count_edges(memo, map);
	if (bytes_for((size_t)size * GROWTH, has_edges) <= most_bytes &&
	    resize(memo, size * GROWTH, has_edges))
		return true;
	memset(memo->entries, 0, size * sizeof(*memo->entries));
	memo->count = 0;
	memo->edge_count = 0;
	return true;
}

bool ipt_memo_sight(struct ipt_memo *memo, struct ipt_memo_key key)
{
	uint32_t bits = (memo->mask + 1) * SEEN_BITS_PER_PLACE;
	uint32_t bit = ipt_memo_hash(key) & (bits - 1);

	if (memo->seen[bit / 64] & TOPA_BIT(bit % 64))
		return true;
	/* Few bits are ever set, so that few new keys pass for old ones. */
	if (++memo->seen_count > bits / 16) {
		memset(memo->seen, 0, bits / 8);
		memo->seen_count = 1;
	}
	memo->seen[bit / 64] |= TOPA_BIT(bit % 64);
	return false;
}

void ipt_memo_add(struct ipt_memo *memo, const struct ipt_memo_entry *entry, const uint64_t *edges,
		  unsigned int edge_count)
{
	struct ipt_memo_entry *added = ipt_memo_find(memo->entries, memo->mask, key_of(entry));

	*added = *entry;
	added->hits = 0;
	added->first_edge = memo->edge_count;
	/* A loop takes the same edges again and again, so each is listed once, with its number. */
	for (unsigned int n = 0; n < edge_count; n++) {
		uint64_t edge = edges[n] << 8;
		uint32_t at = added->first_edge;

		while (at < memo->edge_count && (memo->edges[at] & ~0xffULL) != edge)
			at++;
		if (at == memo->edge_count)
			memo->edges[memo->edge_count++] = edge;
		memo->edges[at]++;
	}
	added->edge_count = memo->edge_count - added->first_edge;
	memo->count++;
}

void ipt_memo_count_edges(struct ipt_memo *memo, const struct ipt_edge_map *map)
{
	uint8_t *counters = map->counters;
	size_t mask = map->mask;

	for (uint32_t n = 0; n < memo->hit_count; n++) {
		struct ipt_memo_entry *entry = &memo->entries[memo->hit[n]];
		const uint64_t *edge = memo->edges + entry->first_edge;
		uint64_t hits = entry->hits;

		for (const uint64_t *end = edge + entry->edge_count; edge < end; edge++) {
			uint8_t *counter = &counters[*edge >> 8 & mask];

			*counter = topa_min(*counter + hits * (*edge & 0xff), UINT8_MAX);
		}
		entry->hits = 0;
	}
	memo->hit_count = 0;
}

size_t ipt_memo_bytes(const struct ipt_memo *memo)
{
	return memo->entries ? bytes_for(memo->mask + 1, memo->edges) : 0;
}

void ipt_memo_clear(struct ipt_memo *memo)
{
	free(memo->entries);
	free(memo->hit);
	free(memo->edges);
	free(memo->seen);
	*memo = (struct ipt_memo){};
}
