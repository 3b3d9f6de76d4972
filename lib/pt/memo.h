/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Remembers what a few bytes of trace did when they last came, so that the walker can count
 * their instructions, or their edges, with one look-up in place of a walk.
 *
 * The bytes are a chunk: up to CHUNK_TNT_BYTES short TNTs, and the TIP, TIP.PGE or TIP.PGD that
 * follows them, if one does. An entry holds only where the chunk begins in the same state, and
 * where its compressed returns find the same open calls.
 *
 * A memo for coverage serves short runs of the same code, so it mostly fits the CPU's cache. Its
 * entries are placed by chunk and state. They only count their hits, which are multiplied by
 * their edges once a run.
 *
 * A memo for counting meets a whole program, and outgrows that cache. Its entries are placed by
 * the trace alone, so that those of many chunks can be on their way from memory at once.
 */
#ifndef IPT_PT_MEMO_H
#define IPT_PT_MEMO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/compiler.h"

#define CHUNK_TNT_BYTES 7
#define MEMO_LINKS 6
#define MEMO_MOST_CALLS MEMO_LINKS
#define MEMO_OFFERS_PER_ENTRY 4

/**
 * struct ipt_memo_entry - What a chunk does. It fills one cache line.
 * @key: the chunk's TNT bytes, the oldest lowest. The top byte tells the type and the form of its
 *	IP packet. It is 0 only in an empty entry.
 * @payload: that packet's, still compressed
 * @from: the state before it: the node, the mode, and what matters of the last IP
 * @to: the state after it
 * @links: from the first on, the nodes to which its calls return, for those that stay open. From
 *	the last down, the open calls that its compressed returns go to, the latest first.
 * @count: the instructions that it runs
 * @edges: for coverage in place of @count, the index of its list in the memo's @lists
 * @hits: for coverage, how often it has been used since the edges were counted; 255 at most
 * @call_count: the number of its calls among @links
 * @return_count: the number of its returns among them
 * @ended_count: the open calls that it ends: those, and any that an uncompressed return drops
 * @waiting: a TNT byte with the results that are left for a further deferred TIP, or 0
 */
struct ipt_memo_entry {
	uint64_t key;
	uint64_t payload;
	uint64_t from;
	uint64_t to;
	uint32_t links[MEMO_LINKS];
	union {
		uint32_t count;
		struct {
			uint32_t hits : 8;
			uint32_t edges : 24;
		};
	};
	uint8_t call_count;
	uint8_t return_count;
	uint8_t ended_count;
	uint8_t waiting;
};

/**
 * ipt_memo_hash() - Hash a chunk
 * @key: as in its entry
 * @payload: as in its entry
 * @context: for coverage the state before it, and for counting the payload of the chunk before
 *
 * Return: A number whose top bits give the first place of its entry.
 */
static inline uint64_t ipt_memo_hash(uint64_t key, uint64_t payload, uint64_t context)
{
	return (key + (payload << 23 | payload >> 41)) * GOLDEN_RATIO +
	       context * 0xff51afd7ed558ccd;
}

/* A list has only this many bits of each edge's hash. A larger map gets no help from a memo. */
#define MEMO_EDGE_BITS 24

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
 * struct ipt_memo - The entries for one graph. Start with all zero.
 * @entries: a hash table with linear probing, or NULL
 * @shift: a hash that is shifted right by this gives a place in the table
 * @reach: at how many places in a row an entry can lie
 * @count: the entries in use
 * @is_full: whether the table is crowded and may not grow
 * @offers: how many entries it has been offered since it stopped growing
 * @victim: takes turns among the places within reach, when an entry has to make way
 * @lists: the entries' lists of edges. Each has its length, and then a word for each edge: its
 *	hash shifted left by 8 bits, and below that how often the entry takes it.
 * @list_words: how much of that is in use
 * @list_room: its length
 * @hashes: for coverage, the top half of the hash of the entry at each place
 * @hit: the entries that have hits
 * @hit_count: their number
 */
struct ipt_memo {
	struct ipt_memo_entry *entries;
	uint32_t shift;
	uint32_t reach;
	uint32_t count;
	bool is_full;
	uint32_t offers;
	uint32_t victim;
	uint32_t *lists;
	uint32_t list_words;
	uint32_t list_room;
	uint32_t *hashes;
	struct ipt_memo_entry **hit;
	uint32_t hit_count;
};

/**
 * ipt_memo_prepare() - See that a memo has a table
 * @memo: the memo
 * @has_edges: whether it is for coverage, and so needs lists too
 *
 * Return: false without memory.
 */
bool ipt_memo_prepare(struct ipt_memo *memo, bool has_edges);

/**
 * ipt_memo_wants_entry() - Ask whether to add the entry for a chunk that has just been walked
 * @memo: the memo
 *
 * Return: true while it can grow. A full memo takes only some, and so mostly frequent chunks.
 */
static inline bool ipt_memo_wants_entry(struct ipt_memo *memo)
{
	return !memo->is_full || !(++memo->offers % MEMO_OFFERS_PER_ENTRY);
}

/**
 * ipt_memo_add() - Add an entry, in place of another if there is no room
 * @memo: has a table, which can move
 * @entry: all but its edges and hits is used
 * @hash: decides its place
 * @edges: the hashes of the edges that it takes, in any order and with repeats
 * @edge_count: their number, at most 64
 * @most_bytes: the most memory that the table may take, and the same again the lists
 * @map: gets the edges of the hits so far, if entries have to be moved or dropped
 */
void ipt_memo_add(struct ipt_memo *memo, const struct ipt_memo_entry *entry, uint64_t hash,
		  const uint64_t *edges, unsigned int edge_count, size_t most_bytes,
		  const struct ipt_edge_map *map);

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
