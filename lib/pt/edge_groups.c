// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "edge_groups.h"

#define FIRST_ROOM 128
/* A share has 16 bits for a group's number. */
#define MOST_ROOM (UINT16_MAX + 1)
/* The index and the shortcuts each have this many slots for a group. */
#define SLOTS_PER_GROUP (2 * GROUP_SUMS)

/* An edge's number and its place. One that is not in use has the number INDIRECT_EDGE. */
struct ipt_edge_shortcut {
	uint32_t number;
	uint32_t place;
};

_Static_assert(sizeof(struct ipt_edge_share) == GROUP_SUMS, "a share has a byte for each sum");
_Static_assert((MOST_CHUNK_EDGES + 1) * UINT8_MAX <= INT16_MAX, "a sum can overflow");

static size_t slots_for(size_t room)
{
	return room * SLOTS_PER_GROUP;
}

static size_t bytes_for(size_t room)
{
	const struct ipt_edge_groups *all;

	return room * (sizeof(*all->sums) + sizeof(*all->has_sums) + sizeof(*all->drafts) +
		       sizeof(*all->has_draft) + GROUP_SUMS * sizeof(*all->hashes)) +
	       slots_for(room) * (sizeof(*all->index) + sizeof(*all->shortcuts));
}

static size_t groups_in_use(const struct ipt_edge_groups *all)
{
	return (all->next_place + GROUP_SUMS - 1) / GROUP_SUMS;
}

/* The slot of the index that has this edge, or the empty one where it belongs. */
static inline uint32_t *find_slot(const struct ipt_edge_groups *all, uint32_t hash)
{
	for (uint64_t at = hash * GOLDEN_RATIO;; at += 1ULL << all->shift) {
		uint32_t *slot = &all->index[at >> all->shift];

		if (unlikely(!*slot) || likely(all->hashes[*slot - 1UL] == hash))
			return slot;
	}
}

/* Gives a new edge the next place, and notes that in its empty @slot of the index. */
static inline void add_edge(struct ipt_edge_groups *all, uint32_t *slot, uint32_t hash)
{
	uint32_t place = all->next_place++, group = place / GROUP_SUMS;

	if (!(place % GROUP_SUMS)) {
		memset(&all->sums[group], 0, sizeof(*all->sums));
		all->drafts[group].group = group;
	}
	all->hashes[place] = hash;
	if (all->next_place % GROUP_SUMS == GROUP_EDGES)
		all->next_place += GROUP_SUMS - GROUP_EDGES;
	*slot = place + 1;
}

bool ipt_edge_groups_grow(struct ipt_edge_groups *all, size_t most_bytes)
{
	struct ipt_edge_groups larger = { .room = all->room ? 2 * all->room : FIRST_ROOM };

	if (larger.room > MOST_ROOM || bytes_for(larger.room) > most_bytes)
		return false;
	larger.sums = aligned_alloc(sizeof(*larger.sums), larger.room * sizeof(*larger.sums));
	larger.has_sums = calloc(larger.room, sizeof(*larger.has_sums));
	larger.drafts = calloc(larger.room, sizeof(*larger.drafts));
	larger.has_draft = calloc(larger.room, sizeof(*larger.has_draft));
	larger.hashes = calloc(larger.room, GROUP_SUMS * sizeof(*larger.hashes));
	larger.index = calloc(slots_for(larger.room), sizeof(*larger.index));
	larger.shift = 64 - __builtin_ctz(slots_for(larger.room));
	larger.shortcuts = calloc(slots_for(larger.room), sizeof(*larger.shortcuts));
	if (!larger.sums || !larger.has_sums || !larger.drafts || !larger.has_draft ||
	    !larger.hashes || !larger.index || !larger.shortcuts) {
		ipt_edge_groups_free(&larger);
		return false;
	}
	for (uint32_t place = 0; place < all->next_place; place++)
		if (place % GROUP_SUMS < GROUP_EDGES)
			add_edge(&larger, find_slot(&larger, all->hashes[place]),
				 all->hashes[place]);
	ipt_edge_groups_free(all);
	*all = larger;
	return true;
}

/* Gives the place of the edge with this number, and adds the edge if it is new. */
static inline size_t place_of(struct ipt_edge_groups *all, uint32_t number, const uint64_t *hashes)
{
	struct ipt_edge_shortcut *shortcut = &all->shortcuts[number & (slots_for(all->room) - 1)];
	uint32_t *slot;

	if (likely(shortcut->number == number && number != INDIRECT_EDGE))
		return shortcut->place;
	slot = find_slot(all, hashes[number]);
	if (!*slot)
		add_edge(all, slot, hashes[number]);
	*shortcut = (struct ipt_edge_shortcut){ number, *slot - 1 };
	return shortcut->place;
}

size_t ipt_edge_groups_divide(struct ipt_edge_groups *all, const struct ipt_chunk_edges *edges,
			      struct ipt_edge_share *shares)
{
	/* A store of a byte could alias *all, but not this copy, which can stay in registers. */
	struct ipt_edge_groups copy = *all;
	/* The drafts lie so that an edge's place is also the offset of its count. */
	uint8_t *counts = (uint8_t *)copy.drafts;
	size_t length = 0;

	for (const uint32_t *number = edges->numbers, *end = number + edges->count; number < end;
	     number++) {
		size_t place = place_of(&copy, *number, edges->hashes), group = place / GROUP_SUMS;

		/* This appends the group at its first edge, with no branch to mispredict. */
		shares[length].group = group;
		length += !copy.has_draft[group];
		copy.has_draft[group] = true;
		counts[place]++;
	}
	for (size_t n = 0; n < length; n++) {
		size_t group = shares[n].group;

		shares[n] = copy.drafts[group];
		memset(copy.drafts[group].counts, 0, GROUP_EDGES);
		copy.has_draft[group] = false;
	}
	all->next_place = copy.next_place;
	return length;
}

static inline void count_group(ipt_edge_sums *sums, const uint32_t *hashes, struct ipt_edge_map map)
{
#pragma GCC unroll 14
	for (size_t n = 0; n < GROUP_EDGES; n++) {
		unsigned int sum = (uint16_t)(*sums)[n];
		uint8_t *counter;

		/* Another thread may be using the counter of an edge that this run has not taken. */
		if (!sum)
			continue;
		counter = &map.counters[hashes[n] & map.mask];
		sum += *counter;
		*counter = sum < UINT8_MAX ? sum : UINT8_MAX;
	}
	*sums = (ipt_edge_sums){};
}

void ipt_edge_groups_count(struct ipt_edge_groups *all, const struct ipt_edge_map *map)
{
	uint8_t *flag = all->has_sums, *end = flag + groups_in_use(all);

	for (; flag < end; flag++) {
		size_t group;

		/* A short run of a large program has sums in few groups. */
		flag = *flag ? flag : memchr(flag, 1, end - flag);
		if (!flag)
			break;
		*flag = 0;
		group = flag - all->has_sums;
		count_group(&all->sums[group], all->hashes + group * GROUP_SUMS, *map);
	}
}

size_t ipt_edge_groups_bytes(const struct ipt_edge_groups *all)
{
	return bytes_for(all->room);
}

void ipt_edge_groups_empty(struct ipt_edge_groups *all)
{
	if (!all->room)
		return;
	memset(all->index, 0, slots_for(all->room) * sizeof(*all->index));
	memset(all->shortcuts, 0, slots_for(all->room) * sizeof(*all->shortcuts));
	all->next_place = 0;
}

void ipt_edge_groups_free(struct ipt_edge_groups *all)
{
	free(all->sums);
	free(all->has_sums);
	free(all->drafts);
	free(all->has_draft);
	free(all->hashes);
	free(all->index);
	free(all->shortcuts);
}
