// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memo.h"
#include "topa/types.h"

#define FIRST_PLACE_BITS 10
#define HUGE_PAGE (2 << 20)
#define FIRST_LIST_WORDS 4096
/* Lists are read this many words at a time, and so beyond their end. */
#define LIST_STEP 16
#define LONGEST_LIST (1 + 64 + LIST_STEP)
#define HITS_AHEAD 8
#define CACHE_LINE 64
#define PENDING_EDGES 512

/* Edges on their way to the map: for each, the place of its counter and what to add to that. */
struct pending_edges {
	uint32_t places[PENDING_EDGES + LONGEST_LIST];
	uint32_t amounts[PENDING_EDGES + LONGEST_LIST];
};

static size_t places_of(const struct ipt_memo *memo)
{
	return memo->end - memo->entries;
}

static size_t table_bytes(const struct ipt_memo *memo)
{
	return places_of(memo) * sizeof(*memo->entries);
}

/* The entries at which a table grows. The sparser it is, the more of them have their first place. */
static size_t sparse_count(const struct ipt_memo *memo)
{
	return places_of(memo) / (table_bytes(memo) < HUGE_PAGE ? 8 : 3);
}

/* The entries at which a table that cannot grow is emptied. */
static size_t full_count(size_t places)
{
	return places / 2;
}

/* A look-up can land on any page, so a large table asks for huge ones. */
static struct ipt_memo_entry *allocate_table(size_t bytes)
{
	void *table = aligned_alloc(bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, bytes);

	if (table && bytes >= HUGE_PAGE)
		madvise(table, bytes, MADV_HUGEPAGE);
	return table ? memset(table, 0, bytes) : NULL;
}

static void free_table(const struct ipt_memo *memo)
{
	free(memo->entries);
	free(memo->hit);
}

/* Puts an entry for coverage into another table. Its own returns stand in for the open calls. */
static void move_entry(struct ipt_memo *memo, const struct ipt_memo_entry *entry)
{
	uint32_t hash = ipt_memo_hash(entry->key, entry->target, entry->from);

	*ipt_memo_search(memo, memo->entries + (hash >> memo->shift), entry->key, entry->target,
			 entry->from, entry->links + MEMO_LINKS) = *entry;
	memo->count++;
}

/* Changes to a table with 2 to the power of @bits places. No entry may have hits. */
static bool resize(struct ipt_memo *memo, unsigned int bits)
{
	size_t places = (size_t)1 << bits;
	struct ipt_memo old = *memo;

	memo->entries = allocate_table(places * sizeof(*memo->entries));
	memo->end = memo->entries ? memo->entries + places : NULL;
	if (memo->lists)
		memo->hit = reallocarray(NULL, full_count(places) + 1, sizeof(void *));
	if (!memo->entries || (memo->lists && !memo->hit)) {
		free_table(memo);
		*memo = old;
		return false;
	}
	memo->shift = 32 - bits;
	memo->count = 0;
	memo->most_count = sparse_count(memo);
	/* An entry for counting does not tell its hash. The frequent ones are soon learnt again. */
	for (const struct ipt_memo_entry *entry = old.entries; old.lists && entry < old.end;
	     entry++)
		if (entry->key)
			move_entry(memo, entry);
	free_table(&old);
	return true;
}

static bool resize_lists(struct ipt_memo *memo, size_t room)
{
	uint32_t *lists = reallocarray(memo->lists, room, sizeof(*lists));

	if (!lists)
		return false;
	memo->lists = lists;
	memo->list_room = room;
	return true;
}

bool ipt_memo_prepare(struct ipt_memo *memo, bool has_edges)
{
	if (memo->entries)
		return true;
	return (!has_edges || resize_lists(memo, FIRST_LIST_WORDS)) &&
	       resize(memo, FIRST_PLACE_BITS);
}

static bool grow_table(struct ipt_memo *memo, size_t most_bytes)
{
	/* A table that forgets its entries as it grows takes larger steps. */
	for (unsigned int more_bits = memo->lists ? 2 : 3; more_bits; more_bits--)
		if (table_bytes(memo) << more_bits <= most_bytes)
			return resize(memo, 32 - memo->shift + more_bits);
	return false;
}

static bool has_list_room(const struct ipt_memo *memo)
{
	return !memo->lists || memo->list_words + LONGEST_LIST <= memo->list_room;
}

static bool grow_lists(struct ipt_memo *memo, size_t most_bytes)
{
	size_t room = 2 * (size_t)memo->list_room;

	return room * sizeof(*memo->lists) <= most_bytes && room <= TOPA_BIT(MEMO_COUNT_BITS) &&
	       resize_lists(memo, room);
}

void ipt_memo_make_room(struct ipt_memo *memo, size_t most_bytes, const struct ipt_edge_map *map)
{
	if (has_list_room(memo) || grow_lists(memo, most_bytes)) {
		memo->most_count = sparse_count(memo);
		if (ipt_memo_has_room(memo))
			return;
		ipt_memo_count_edges(memo, map);
		if (!grow_table(memo, most_bytes))
			memo->most_count = full_count(places_of(memo));
		if (ipt_memo_has_room(memo))
			return;
	}
	ipt_memo_count_edges(memo, map);
	memset(memo->entries, 0, table_bytes(memo));
	memo->count = 0;
	memo->most_count = sparse_count(memo);
	memo->list_words = 0;
}

/* A loop takes the same edges again and again, so each is listed once, with its number. */
static void add_list(struct ipt_memo *memo, const uint64_t *edges, unsigned int edge_count)
{
	uint32_t *list = memo->lists + memo->list_words, length = 0;
	/* By an edge's low bits, the latest word that had them. Missing a repeat does no harm. */
	uint8_t latest[256] = {};

	for (unsigned int n = 0; n < edge_count; n++) {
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
}

void ipt_memo_add(struct ipt_memo *memo, struct ipt_memo_entry *place, uint64_t key,
		  const uint64_t *edges, unsigned int edge_count)
{
	place->key = key;
	memo->has_returns |= place->return_count;
	memo->count++;
	if (!memo->lists)
		return;
	place->count = memo->list_words;
	add_list(memo, edges, edge_count);
	if (!has_list_room(memo))
		memo->most_count = 0;
	place->hits = 1;
	memo->hit[memo->hit_count++] = place;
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

void ipt_memo_count_edges(struct ipt_memo *memo, const struct ipt_edge_map *map)
{
	if (memo->lists)
		count_edges(memo, map);
}

size_t ipt_memo_bytes(const struct ipt_memo *memo)
{
	return table_bytes(memo) + memo->list_room * sizeof(*memo->lists) +
	       (memo->hit ? full_count(places_of(memo)) * sizeof(void *) : 0);
}

void ipt_memo_clear(struct ipt_memo *memo)
{
	free_table(memo);
	free(memo->lists);
	*memo = (struct ipt_memo){};
}
