/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Gathers the edges that a memo has met into groups, and adds up how often a run takes each.
 *
 * The counters of a map lie far apart, so each addition there is a step of its own. Edges join
 * the groups in the order in which they are first taken. The edges of one chunk then lie in a few
 * groups, and one vector addition counts all that are in the same group. The sums go into the
 * map at the end of a run, and before the memo grows or is emptied.
 */
#ifndef IPT_PT_EDGE_GROUPS_H
#define IPT_PT_EDGE_GROUPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

#define GROUP_EDGES 14
/* A group's sums are padded to a whole vector. */
#define GROUP_SUMS 16
/* A group has only this many bits of each edge's hash. A larger map gets no help from a memo. */
#define GROUP_HASH_BITS 32
/* No chunk takes more edges than this, as lane.c checks. They fill at most this many new groups. */
#define MOST_CHUNK_EDGES 43
#define MOST_NEW_GROUPS ((MOST_CHUNK_EDGES + GROUP_EDGES - 1) / GROUP_EDGES)

/* The number that each edge of an indirect branch borrows in turn. All others keep theirs. */
#define INDIRECT_EDGE 0

/**
 * struct ipt_chunk_edges - The edges that a chunk takes
 * @numbers: their numbers in the graph, with repeats
 * @count: how many there are, at most MOST_CHUNK_EDGES
 * @hashes: by number, the hashes of the graph's edges
 */
struct ipt_chunk_edges {
	const uint32_t *numbers;
	size_t count;
	const uint64_t *hashes;
};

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
 * struct ipt_edge_share - The edges of a chunk that lie in one group
 * @counts: how often the chunk takes each of that group's edges
 * @group: the group's number
 */
struct ipt_edge_share {
	uint8_t counts[GROUP_EDGES];
	uint16_t group;
} __attribute__((may_alias));

/* A number for each edge of a group, and the padding. */
typedef int16_t ipt_edge_sums __attribute__((vector_size(GROUP_SUMS * sizeof(int16_t))));

/**
 * struct ipt_edge_groups - The groups of one memo. Start with all zero.
 * @sums: by group, how often each edge has been taken since it last went into the map, up to 255.
 *	The padding has no meaning.
 * @has_sums: by group, 1 if any of its sums is not 0, and otherwise 0
 * @drafts: by group, the share that ipt_edge_groups_divide() is filling. Its counts are 0 at other
 *	times.
 * @has_draft: by group, whether any count of its draft is not 0
 * @hashes: by place, the hash of each edge. An edge's place is its group's number times GROUP_SUMS,
 *	plus its position in that group.
 * @room: the number of groups for which those arrays have room
 * @next_place: the place of the next new edge
 * @index: a hash table with linear probing, from an edge's hash to its place plus one
 * @shift: a mixed hash that is shifted right by this gives a slot of @index
 * @shortcuts: by the low bits of an edge's number, what @index has given for it. Edges that follow
 *	each other mostly have close numbers, so these take fewer cache lines than @index does.
 */
struct ipt_edge_groups {
	ipt_edge_sums *sums;
	uint8_t *has_sums;
	struct ipt_edge_share *drafts;
	bool *has_draft;
	uint32_t *hashes;
	uint32_t room;
	uint32_t next_place;
	uint32_t *index;
	uint32_t shift;
	struct ipt_edge_shortcut *shortcuts;
};

/**
 * ipt_edge_groups_have_room() - Tell whether the edges of another chunk fit, even if all are new
 * @all: the groups
 *
 * Return: false if they have to grow or be emptied first.
 */
static inline bool ipt_edge_groups_have_room(const struct ipt_edge_groups *all)
{
	return all->next_place / GROUP_SUMS + MOST_NEW_GROUPS < all->room;
}

/**
 * ipt_edge_groups_grow() - Make room for more groups
 * @all: the groups, which have no sums. They move, and keep their numbers.
 * @most_bytes: the most memory that they may take
 *
 * Return: false if that or the memory does not allow it. Then nothing has changed.
 */
bool ipt_edge_groups_grow(struct ipt_edge_groups *all, size_t most_bytes);

/**
 * ipt_edge_groups_divide() - Divide a chunk's edges into shares, and put new edges into groups
 * @all: the groups, which have room
 * @edges: come from the same graph as all others since the groups were last empty
 * @shares: has room for one for each edge, and receives one for each group that has any of them
 *
 * Return: The number of shares.
 */
size_t ipt_edge_groups_divide(struct ipt_edge_groups *all, const struct ipt_chunk_edges *edges,
			      struct ipt_edge_share *shares);

/**
 * ipt_edge_groups_add() - Add a share to the sums of its group
 * @all: the groups
 * @share: the share
 * @times: how often its chunk has come, up to 255
 */
static __always_inline void ipt_edge_groups_add(const struct ipt_edge_groups *all,
						const struct ipt_edge_share *share, int16_t times)
{
	/*
	 * All 16 bytes of the share are added, so that this becomes vector instructions. The two
	 * bytes of the group's number land in the padding of the sums, which never reaches the map.
	 * GCC widens a list of bytes in one instruction, but a loop over them only half at a time.
	 */
	const uint8_t *of = (const uint8_t *)share;
	ipt_edge_sums counts = { of[0], of[1], of[2],  of[3],  of[4],  of[5],  of[6],  of[7],
				 of[8], of[9], of[10], of[11], of[12], of[13], of[14], of[15] };
	size_t number = share->group;
	int16_t *sums = (int16_t *)&all->sums[number];

	for (size_t n = 0; n < GROUP_SUMS; n++) {
		int16_t sum = (int16_t)(sums[n] + counts[n] * times);

		sums[n] = (int16_t)(sum < UINT8_MAX ? sum : UINT8_MAX);
	}
	all->has_sums[number] = 1;
}

/**
 * ipt_edge_groups_count() - Add all sums to a map, and set them to 0
 * @all: the groups
 * @map: the map
 */
void ipt_edge_groups_count(struct ipt_edge_groups *all, const struct ipt_edge_map *map);

/**
 * ipt_edge_groups_bytes() - Measure the groups
 * @all: the groups
 *
 * Return: The memory that they hold.
 */
size_t ipt_edge_groups_bytes(const struct ipt_edge_groups *all);

/**
 * ipt_edge_groups_empty() - Forget all edges, and keep the room
 * @all: the groups, which have no sums
 */
void ipt_edge_groups_empty(struct ipt_edge_groups *all);

/**
 * ipt_edge_groups_free() - Free the memory of the groups
 * @all: must be zeroed before it is used again
 */
void ipt_edge_groups_free(struct ipt_edge_groups *all);

#endif
