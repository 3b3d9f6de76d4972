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
#define MEMO_LINKS 8
#define MEMO_COUNT_BITS 24
/* A list has only this many bits of each edge's hash. A larger map gets no help from a memo. */
#define MEMO_EDGE_BITS 24

/**
 * struct ipt_memo_entry - What a chunk does. It fills one cache line.
 * @key: the chunk's TNT bytes, the oldest lowest. The top byte tells the type of its IP packet.
 *	It is 0 only in an empty entry.
 * @target: that packet's address. If it has none, the last address without its low 16 bits.
 * @from: the state before the chunk, as a number whose top bits are well mixed
 * @to: the state after it
 * @return_count: the number of its compressed returns among @links
 * @count: the instructions that it runs; for coverage, the index of its edges in the memo's @lists
 * @hits: for coverage, how often it has been used since the edges were counted. Any number from
 *	255 on stands for that many or more.
 * @call_count: the number of its calls among @links
 * @ended_count: the open calls that it ends: by those returns, and any that an uncompressed return drops
 * @links: from the first on, the nodes to which its calls return, for those that stay open. From
 *	the last down, the open calls that its compressed returns go to, the latest first.
 */
struct ipt_memo_entry {
	uint64_t key;
	uint64_t target;
	uint32_t from;
	uint32_t to;
	uint32_t return_count : 8;
	uint32_t count : MEMO_COUNT_BITS;
	uint16_t hits;
	uint8_t call_count;
	uint8_t ended_count;
	uint32_t links[MEMO_LINKS];
};

/* All links of an entry, or as many open calls, for vector instructions. */
typedef uint64_t ipt_links __attribute__((vector_size(4 * MEMO_LINKS), aligned(4), may_alias));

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
 * @end: its end
 * @shift: a hash that is shifted right by this gives a place in the table
 * @count: the entries in use
 * @most_count: when there are this many, ipt_memo_make_room() has work to do
 * @has_returns: whether any entry has had a compressed return
 * @lists: for coverage, the entries' lists of edges; otherwise NULL. Each has its length, and then
 *	a word for each edge: its hash shifted left by 8 bits, and below that how often it is taken.
 * @list_words: how much of that is in use
 * @list_room: its length
 * @hit: the entries that have hits
 * @hit_count: their number
 */
struct ipt_memo {
	struct ipt_memo_entry *entries;
	struct ipt_memo_entry *end;
	uint32_t shift;
	uint32_t count;
	uint32_t most_count;
	bool has_returns;
	uint32_t *lists;
	uint32_t list_words;
	uint32_t list_room;
	struct ipt_memo_entry **hit;
	size_t hit_count;
};

/**
 * ipt_memo_hash() - Hash a chunk
 * @key: as in its entry
 * @target: as in its entry
 * @context: a well-mixed number: for coverage the state before the chunk, and for counting a hash
 *	of the target before it
 *
 * Return: A number whose top bits give the first place of its entry.
 */
static __always_inline uint32_t ipt_memo_hash(uint64_t key, uint64_t target, uint32_t context)
{
	return ((key + (target << 23 | target >> 41)) * hidden(GOLDEN_RATIO) >> 32) + context;
}

/**
 * ipt_memo_returns_differ() - Check an entry's compressed returns against the open calls
 * @entry: the entry
 * @calls_end: the place after the latest open call. MEMO_LINKS before it must be readable.
 *
 * The CPU could not guess the number of returns, so this has no branch.
 *
 * Return: Whether any return would go elsewhere than when the entry was made.
 */
static __always_inline bool ipt_memo_returns_differ(const struct ipt_memo_entry *entry,
						    const uint32_t *calls_end)
{
	static const uint32_t masks[] = { [MEMO_LINKS... 2 * MEMO_LINKS - 1] = UINT32_MAX };
	typedef uint64_t half __attribute__((vector_size(sizeof(ipt_links) / 2)));
	ipt_links all =
		(*(const ipt_links *)entry->links ^ *(const ipt_links *)(calls_end - MEMO_LINKS)) &
		*(const ipt_links *)(masks + entry->return_count);
	half folded = (half){ all[0], all[1] } | (half){ all[2], all[3] };

	return folded[0] | folded[1];
}

/**
 * ipt_memo_search() - Find the place of a chunk's entry
 * @memo: has a table
 * @entry: the first place for the chunk's hash
 * @key: as in the entry
 * @target: as in the entry
 * @from: as in the entry
 * @calls_end: as for ipt_memo_returns_differ()
 *
 * A chunk can come in many states, and return to many callers. Only one of its entries lies under
 * its own hash. From there the search hashes again, with the state or with the next open call,
 * whichever has made the difference. After MEMO_LINKS such steps it only probes linearly.
 *
 * Return: The entry if there is one, or else the empty place for it.
 */
static __always_inline struct ipt_memo_entry *ipt_memo_search(const struct ipt_memo *memo,
							      struct ipt_memo_entry *entry,
							      uint64_t key, uint64_t target,
							      uint32_t from,
							      const uint32_t *calls_end)
{
	for (ptrdiff_t rehashes = 0, depth = 0; entry->key;) {
		bool is_same_chunk = entry->key == key && entry->target == target;

		if (is_same_chunk && entry->from == from &&
		    !ipt_memo_returns_differ(entry, calls_end))
			break;
		if (is_same_chunk && rehashes++ < MEMO_LINKS) {
			uint32_t difference = entry->from != from ? from : calls_end[-++depth];

			entry = memo->entries +
				(ipt_memo_hash(difference, entry - memo->entries, 0) >>
				 memo->shift);
		} else if (++entry == memo->end) {
			entry = memo->entries;
		}
	}
	return entry;
}

/**
 * ipt_memo_prepare() - See that a memo has a table
 * @memo: the memo
 * @has_edges: whether it is for coverage, and so needs lists too
 *
 * Return: false without memory.
 */
bool ipt_memo_prepare(struct ipt_memo *memo, bool has_edges);

/**
 * ipt_memo_has_room() - Tell whether another entry fits
 * @memo: has a table
 *
 * Return: false if ipt_memo_make_room() has to come first.
 */
static inline bool ipt_memo_has_room(const struct ipt_memo *memo)
{
	return memo->count < memo->most_count;
}

/**
 * ipt_memo_make_room() - Let a memo grow, or else empty it
 * @memo: has a table, which can move
 * @most_bytes: the most memory that the table may take, and the same again the lists
 * @map: gets the edges of the hits so far, if entries have to be moved or dropped
 */
void ipt_memo_make_room(struct ipt_memo *memo, size_t most_bytes, const struct ipt_edge_map *map);

/**
 * ipt_memo_add() - Add an entry, which for coverage has one hit
 * @memo: has room
 * @place: an empty one from ipt_memo_search(), with all but its key and hits filled in
 * @key: the entry's key
 * @edges: the hashes of the edges that it takes, in any order and with repeats
 * @edge_count: their number, at most 64
 */
void ipt_memo_add(struct ipt_memo *memo, struct ipt_memo_entry *place, uint64_t key,
		  const uint64_t *edges, unsigned int edge_count);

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
