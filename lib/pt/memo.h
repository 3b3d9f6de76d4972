/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Remembers what a few bytes of trace did when they last came, so that the walker can get their
 * instruction count, their edges or their ranges with one look-up in place of a walk.
 *
 * The bytes are a chunk, as cutter.h describes. An entry holds only where the chunk begins in the
 * same state, and where its compressed returns find the same open calls.
 *
 * A memo for coverage serves short runs of the same code, so it mostly fits the CPU's cache. Its
 * entries are placed by chunk and state.
 *
 * Any other meets a whole program, and outgrows that cache. Its entries are placed by the trace
 * alone, so that those of many chunks can be on their way from memory at once.
 */
#ifndef IPT_PT_MEMO_H
#define IPT_PT_MEMO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "edge_groups.h"
#include "lib/base/compiler.h"

#define CACHE_LINE 64
/* No list has more words than this, with those that may be read beyond its end. */
#define LONGEST_LIST 192
#define MEMO_LINKS 8
#define MEMO_COUNT_BITS 24

/**
 * struct ipt_memo_entry - What a chunk does. It fills one cache line.
 * @key: as in struct ipt_chunk. It is 0 only in an empty entry.
 * @target: likewise
 * @from: the state before the chunk, as a number whose top bits are well mixed
 * @to: the state after it
 * @return_count: the number of its compressed returns among @links
 * @count: the instructions that it runs; or if the memo has lists, the index of its own
 * @hits: for coverage, how often it has been used since the edges were counted, up to 255
 * @share_count: for coverage, the length of its list
 * @context: except for coverage, the top half of the context in its hash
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
	union {
		struct {
			uint8_t hits;
			uint8_t share_count;
		};
		uint16_t context;
	};
	uint8_t call_count;
	uint8_t ended_count;
	uint32_t links[MEMO_LINKS];
};

/* All links of an entry, or as many open calls, for vector instructions. */
typedef uint64_t ipt_links __attribute__((vector_size(4 * MEMO_LINKS), aligned(4), may_alias));

/**
 * struct ipt_memo - The entries for one graph. Start with all zero.
 * @entries: a hash table with linear probing, or NULL
 * @end: its end
 * @shift: a hash that is shifted right by this gives a place in the table
 * @count: the entries in use
 * @most_count: when there are this many, ipt_memo_make_room() has work to do
 * @has_lists: whether its entries have lists. Set this before ipt_memo_make_room().
 * @has_edges: whether those are lists of edges, for coverage. Likewise.
 * @has_returns: whether any entry has had a compressed return
 * @has_anchors: for coverage, whether long rows of TNTs are cut at anchors
 * @long_rows: until then, how many chunks of such rows it has learnt
 * @lists: what does not fit in the entries, as edge_lists.h or range_lists.h has it
 * @list_words: how much of that is in use
 * @list_room: its length
 * @hit: for coverage, the entries that have hits
 * @hit_count: their number
 * @edge_groups: for coverage, the edges that the lists refer to
 */
struct ipt_memo {
	struct ipt_memo_entry *entries;
	struct ipt_memo_entry *end;
	uint32_t shift;
	uint32_t count;
	uint32_t most_count;
	bool has_lists;
	bool has_edges;
	bool has_returns;
	bool has_anchors;
	uint32_t long_rows;
	uint32_t *lists;
	uint32_t list_words;
	uint32_t list_room;
	struct ipt_memo_entry **hit;
	size_t hit_count;
	struct ipt_edge_groups edge_groups;
};

/**
 * ipt_memo_hash() - Hash a chunk
 * @key: as in its entry
 * @target: as in its entry
 * @context: a well-mixed number: for coverage the state before the chunk, and otherwise a hash of
 *	the target before it, whose low half is 0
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
 * ipt_memo_returns_surely_fit() - Check quickly that an entry's few returns fit the open calls
 * @entry: the entry
 * @calls_end: as for ipt_memo_returns_differ()
 *
 * Return: false if the returns differ, and perhaps also if there are more than four.
 */
static __always_inline bool ipt_memo_returns_surely_fit(const struct ipt_memo_entry *entry,
							const uint32_t *calls_end)
{
#ifdef __SSE2__
	/*
	 * Each of four links gives a bit if it fits, the latest call's highest. N returns need the top
	 * N bits. Four bits never make 16, so an entry with more returns never passes.
	 */
	static const int least_bits[MEMO_LINKS + 1] = { 0, 0x8, 0xc, 0xe, 0xf, 16, 16, 16, 16 };
	/*
	 * The calls are read one by one. They have just been written by several stores, and a load
	 * that spans more than one of those would have to wait until they reach the cache.
	 */
	const volatile int32_t *open = (const int32_t *)calls_end;
	__m128i same =
		_mm_cmpeq_epi32(_mm_set_epi32(open[-1], open[-2], open[-3], open[-4]),
				_mm_loadu_si128((const void *)&entry->links[MEMO_LINKS - 4]));

	return _mm_movemask_ps(_mm_castsi128_ps(same)) >= least_bits[entry->return_count];
#else
	return !ipt_memo_returns_differ(entry, calls_end);
#endif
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
 * ipt_memo_find() - Find a chunk's entry, quickly if it lies in its first place
 * @memo: has a table
 * @entry: the first place for the chunk's hash
 * @key: as in the entry
 * @target: as in the entry
 * @from: as in the entry
 * @calls_end: as for ipt_memo_returns_differ()
 * @has_returns: false only if that of @memo is
 *
 * Return: The entry, or NULL.
 */
static __always_inline struct ipt_memo_entry *ipt_memo_find(
	const struct ipt_memo *memo, struct ipt_memo_entry *entry, uint64_t key, uint64_t target,
	uint32_t from, const uint32_t *calls_end, bool has_returns)
{
	if (likely(entry->key == key) && likely(entry->target == target) &&
	    likely(entry->from == from) &&
	    (!has_returns || likely(ipt_memo_returns_surely_fit(entry, calls_end))))
		return entry;
	entry = ipt_memo_search(memo, entry, key, target, from, calls_end);
	return entry->key ? entry : NULL;
}

/**
 * ipt_memo_has_list_room() - Tell whether another entry's list fits
 * @memo: the memo
 *
 * Return: true if it does, or if the entries have no lists.
 */
static inline bool ipt_memo_has_list_room(const struct ipt_memo *memo)
{
	return !memo->has_lists || memo->list_words + LONGEST_LIST <= memo->list_room;
}

/**
 * ipt_memo_has_edge_room() - Tell whether another entry's edges fit
 * @memo: the memo
 *
 * Return: true if they do, or if the memo is not for coverage.
 */
static inline bool ipt_memo_has_edge_room(const struct ipt_memo *memo)
{
	return !memo->has_edges || ipt_edge_groups_have_room(&memo->edge_groups);
}

/**
 * ipt_memo_has_room() - Tell whether another entry fits, with its list and its edges
 * @memo: the memo
 *
 * Return: false if ipt_memo_make_room() has to come first.
 */
static inline bool ipt_memo_has_room(const struct ipt_memo *memo)
{
	return memo->count < memo->most_count && ipt_memo_has_list_room(memo) &&
	       ipt_memo_has_edge_room(memo);
}

/**
 * ipt_memo_make_room() - Let a memo grow, or else empty it
 * @memo: has no hits. Its table and its lists can move.
 * @most_bytes: the most memory that each of the table, the lists and the groups of edges may take
 *
 * Return: false if the memo has no table yet, and there is no memory for one.
 */
bool ipt_memo_make_room(struct ipt_memo *memo, size_t most_bytes);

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
