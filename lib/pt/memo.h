/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Remembers what a few bytes of trace did when they last came at the same node, so that the
 * walker can count them, or their edges, with one look-up in place of a walk.
 *
 * The bytes are a chunk: up to CHUNK_TNT_BYTES short TNTs and PADs, and the TIP, TIP.PGE or
 * TIP.PGD that follows them, if one does. An entry must not depend on the calls that were open
 * before it. So it ends at a compressed return to such a call, and holds the rest of the chunk,
 * which is then looked up at whichever node the return leads to.
 *
 * For coverage, an entry only counts its hits. They are multiplied by its edges once a run.
 *
 * Much of a trace never comes again, so a chunk gets an entry only at its second sighting.
 */
#ifndef IPT_PT_MEMO_H
#define IPT_PT_MEMO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

#define CHUNK_TNT_BYTES 7
#define MEMO_MOST_CALLS 4

/**
 * struct ipt_memo_key - A chunk at a node
 * @chunk: the TNT bytes, the oldest lowest. The top byte holds the type of the IP packet and
 *	the execution mode, and is never 0.
 * @ip: the address in the IP packet, or 0
 * @node: where execution stands, or 0 while tracing is off
 */
struct ipt_memo_key {
	uint64_t chunk;
	uint64_t ip;
	uint32_t node;
};

enum ipt_entry_ending {
	ENTRY_WHOLE,
	/* It ends with a compressed return to a call that was open before it. */
	ENTRY_RETURNS,
	/* It ends at an indirect branch, with results left that wait for a further deferred TIP. */
	ENTRY_WAITS,
	/* No entry can describe the chunk, so it has to be walked. */
	ENTRY_UNFIT,
};

/**
 * struct ipt_memo_entry - What a chunk does. It fills one cache line.
 * @chunk: of the key; 0 in an empty entry
 * @ip: of the key
 * @node: of the key
 * @next: the node at which it ends, or 0 if tracing is then off
 * @count: the instructions that it runs
 * @hits: how often it has been used since the edges were last counted
 * @rest: what is left of @chunk, unless it ends with ENTRY_WHOLE
 * @first_edge: where its edges begin in the memo's list
 * @edge_count: their number
 * @call_count: how many of its calls have not returned at its end
 * @drops_call: 1 if it ends in an uncompressed return from an earlier call
 * @ending: an enum ipt_entry_ending
 * @calls: the nodes to which its open calls return, the oldest first
 */
struct ipt_memo_entry {
	uint64_t chunk;
	uint64_t ip;
	uint32_t node;
	uint32_t next;
	uint32_t count;
	uint32_t hits;
	uint64_t rest;
	uint32_t first_edge;
	uint8_t edge_count;
	uint8_t call_count;
	uint8_t drops_call;
	uint8_t ending;
	uint32_t calls[MEMO_MOST_CALLS];
};

/**
 * struct ipt_edge_map - Counters of edges, which stay at 255
 * @counters: one for each edge's hash
 * @mask: their number less one
 */
struct ipt_edge_map {
	uint8_t *counters;
	size_t mask;
};

/**
 * struct ipt_memo - The entries for one graph. Start with all zero.
 * @entries: a hash table with linear probing, or NULL
 * @mask: its length less one
 * @count: the entries in use
 * @hit: the numbers of the entries that have hits
 * @hit_count: how many those are
 * @edges: each is a hash shifted left by 8 bits, with how often its entry takes it below that
 * @edge_count: their number
 * @edge_room: the length of @edges
 * @seen: a bit for each hash of a key that has been sighted
 * @seen_count: the bits that are set
 */
struct ipt_memo {
	struct ipt_memo_entry *entries;
	uint32_t mask;
	uint32_t count;
	uint32_t *hit;
	uint32_t hit_count;
	uint64_t *edges;
	uint32_t edge_count;
	uint32_t edge_room;
	uint64_t *seen;
	uint32_t seen_count;
};

/**
 * ipt_memo_hash() - Hash a key
 * @key: the key
 *
 * The node is mixed in last and cheaply, since it comes from the look-up before.
 *
 * Return: The hash.
 */
static inline uint32_t ipt_memo_hash(struct ipt_memo_key key)
{
	uint64_t mixed = (key.chunk + key.ip * 0xff51afd7ed558ccd) * GOLDEN_RATIO;

	return __builtin_bswap64(mixed) ^ key.node;
}

/**
 * ipt_memo_find() - Look up a key
 * @entries: the memo's, which must not be NULL
 * @mask: the memo's
 * @key: the key
 *
 * Return: Its entry, or the empty one in which it belongs.
 */
static inline struct ipt_memo_entry *ipt_memo_find(struct ipt_memo_entry *entries, uint32_t mask,
						   struct ipt_memo_key key)
{
	for (uint32_t at = ipt_memo_hash(key);; at++) {
		struct ipt_memo_entry *entry = &entries[at & mask];

		if (__builtin_expect(entry->chunk == key.chunk && entry->ip == key.ip &&
					     entry->node == key.node,
				     1) ||
		    !entry->chunk)
			return entry;
	}
}

/**
 * ipt_memo_make_room() - See that a memo has a table, and that it can take one more entry
 * @memo: grows, or if it may not, drops all its entries
 * @most_bytes: the most memory that it may hold
 * @map: gets the edges of the entries that have hits, if they are moved or dropped
 *
 * Return: false without memory.
 */
bool ipt_memo_make_room(struct ipt_memo *memo, size_t most_bytes, const struct ipt_edge_map *map);

/**
 * ipt_memo_sight() - Note that a key without an entry has come
 * @memo: has a table
 * @key: the key
 *
 * Return: Whether it has probably come before, and so deserves an entry.
 */
bool ipt_memo_sight(struct ipt_memo *memo, struct ipt_memo_key key);

/**
 * ipt_memo_add() - Add an entry
 * @memo: has room, and lacks the entry's key
 * @entry: all but its edges and hits are used
 * @edges: the hashes of the edges that it takes, in any order and with repeats
 * @edge_count: their number, at most 64
 */
void ipt_memo_add(struct ipt_memo *memo, const struct ipt_memo_entry *entry, const uint64_t *edges,
		  unsigned int edge_count);

/**
 * ipt_memo_count_edges() - Add the edges of all hits to a map, and forget the hits
 * @memo: the memo
 * @map: the map
 */
void ipt_memo_count_edges(struct ipt_memo *memo, const struct ipt_edge_map *map);

/**
 * ipt_memo_bytes() - Measure a memo
 * @memo: the memo
 *
 * Return: The memory that it holds.
 */
size_t ipt_memo_bytes(const struct ipt_memo *memo);

/**
 * ipt_memo_clear() - Drop all entries and their hits, and free their memory
 * @memo: can be used again
 */
void ipt_memo_clear(struct ipt_memo *memo);

#endif
