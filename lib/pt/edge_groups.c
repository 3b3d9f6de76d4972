// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "edge_groups.h"

#define FIRST_ROOM 128
/* A share has 16 bits for a group's number. */
#define MOST_ROOM (UINT16_MAX + 1)
/* An index this sparse has most edges in their first slot. */
#define SLOTS_PER_GROUP (4 * GROUP_SUMS)

_Static_assert(sizeof(struct ipt_edge_share) == GROUP_SUMS, "a share has a byte for each sum");
_Static_assert((MOST_CHUNK_EDGES + 1) * UINT8_MAX <= INT16_MAX, "a sum can overflow");

static size_t index_bytes(size_t room)
{
	return room * SLOTS_PER_GROUP * sizeof(uint32_t);
}

static size_t bytes_for(size_t room)
{
	return room * (sizeof(struct ipt_edge_group) + 1) + index_bytes(room);
}

static size_t groups_in_use(const struct ipt_edge_groups *all)
{
	return (all->next_place + GROUP_SUMS - 1) / GROUP_SUMS;
}

/* The slot of the index that has this edge, or the empty one where it belongs. */
static inline uint32_t *find_slot(const struct ipt_edge_groups *all, uint32_t hash)
{
	for (uint64_t at = hash * GOLDEN_RATIO;; at += 1ULL << all->shift) {
		uint32_t *slot = &all->index[at >> all->shift], place = *slot - 1;

		if (!*slot ||
		    likely(all->groups[place / GROUP_SUMS].hashes[place % GROUP_SUMS] == hash))
			return slot;
	}
}

bool ipt_edge_groups_grow(struct ipt_edge_groups *all, size_t most_bytes)
{
	struct ipt_edge_groups larger = { .room = all->room ? 2 * all->room : FIRST_ROOM,
					  .next_place = all->next_place };

	if (larger.room > MOST_ROOM || bytes_for(larger.room) > most_bytes)
		return false;
	larger.groups = aligned_alloc(_Alignof(struct ipt_edge_group),
				      larger.room * sizeof(*larger.groups));
	larger.has_sums = calloc(larger.room, 1);
	larger.index = calloc(index_bytes(larger.room), 1);
	larger.shift = 64 - __builtin_ctz(larger.room * SLOTS_PER_GROUP);
	if (!larger.groups || !larger.has_sums || !larger.index) {
		ipt_edge_groups_free(&larger);
		return false;
	}
	for (size_t n = 0; n < groups_in_use(all); n++)
		larger.groups[n] = all->groups[n];
	for (uint32_t place = 0; place < all->next_place; place++) {
		const uint32_t *hashes = all->groups[place / GROUP_SUMS].hashes;

		if (place % GROUP_SUMS < GROUP_EDGES)
			*find_slot(&larger, hashes[place % GROUP_SUMS]) = place + 1;
	}
	ipt_edge_groups_free(all);
	*all = larger;
	return true;
}

/* Gives a new edge the next place, and returns that. */
static inline uint32_t add_edge(struct ipt_edge_groups *all, uint32_t hash)
{
	uint32_t place = all->next_place++;
	struct ipt_edge_group *group = &all->groups[place / GROUP_SUMS];

	if (!(place % GROUP_SUMS))
		*group = (struct ipt_edge_group){ .draft.group = place / GROUP_SUMS };
	group->hashes[place % GROUP_SUMS] = hash;
	if (all->next_place % GROUP_SUMS == GROUP_EDGES)
		all->next_place += GROUP_SUMS - GROUP_EDGES;
	return place;
}

size_t ipt_edge_groups_divide(struct ipt_edge_groups *all, const uint64_t *edges, size_t count,
			      struct ipt_edge_share *shares)
{
	/* A store of a byte could alias *all, but not this copy, which can stay in registers. */
	struct ipt_edge_groups copy = *all;
	uint16_t drafted[MOST_CHUNK_EDGES] = {};
	size_t length = 0;

	for (size_t n = 0; n < count; n++) {
		uint32_t *slot = find_slot(&copy, edges[n]), place;
		struct ipt_edge_group *group;

		if (unlikely(!*slot))
			*slot = add_edge(&copy, edges[n]) + 1;
		place = *slot - 1;
		group = &copy.groups[place / GROUP_SUMS];
		/* This appends the group at its first edge, with no branch to mispredict. */
		drafted[length] = place / GROUP_SUMS;
		length += !group->has_draft;
		group->has_draft = true;
		group->draft.counts[place % GROUP_SUMS]++;
	}
	for (size_t n = 0; n < length; n++) {
		struct ipt_edge_group *group = &copy.groups[drafted[n]];

		shares[n] = group->draft;
		memset(group->draft.counts, 0, GROUP_EDGES);
		group->has_draft = false;
	}
	all->next_place = copy.next_place;
	return length;
}

static inline void count_group(struct ipt_edge_group *group, struct ipt_edge_map map)
{
#pragma GCC unroll 14
	for (size_t n = 0; n < GROUP_EDGES; n++) {
		unsigned int sum = (uint16_t)group->sums[n];
		uint8_t *counter;

		/* Another thread may be using the counter of an edge that this run has not taken. */
		if (!sum)
			continue;
		counter = &map.counters[group->hashes[n] & map.mask];
		sum += *counter;
		*counter = sum < UINT8_MAX ? sum : UINT8_MAX;
	}
	memset(group->sums, 0, sizeof(group->sums));
}

void ipt_edge_groups_count(struct ipt_edge_groups *all, const struct ipt_edge_map *map)
{
	uint8_t *flag = all->has_sums, *end = flag + groups_in_use(all);

	for (; flag < end; flag++) {
		/* A short run of a large program has sums in few groups. */
		flag = *flag ? flag : memchr(flag, 1, end - flag);
		if (!flag)
			break;
		*flag = 0;
		count_group(&all->groups[flag - all->has_sums], *map);
	}
}

size_t ipt_edge_groups_bytes(const struct ipt_edge_groups *all)
{
	return bytes_for(all->room);
}

void ipt_edge_groups_empty(struct ipt_edge_groups *all)
{
	if (all->index)
		memset(all->index, 0, index_bytes(all->room));
	all->next_place = 0;
}

void ipt_edge_groups_free(struct ipt_edge_groups *all)
{
	free(all->groups);
	free(all->has_sums);
	free(all->index);
}
