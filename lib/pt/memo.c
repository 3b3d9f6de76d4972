// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memo.h"
#include "topa/types.h"

#define FIRST_PLACE_BITS 10
/* While a table can grow it stays sparse, so that most entries have their first place. */
#define PLACES_PER_ENTRY 3
#define SPARSE_REACH 8
/* A full table is searched only as far as entries are fetched ahead. */
#define FULL_REACH 2
#define LISTS_AHEAD 4
#define CACHE_LINE 64
#define FIRST_LIST_WORDS 4096
#define LONGEST_LIST (1 + 64)

static size_t places_of(const struct ipt_memo *memo)
{
	return (size_t)1 << (64 - memo->shift);
}

/* The table has spare places at its end, so that a search never wraps around. */
static size_t table_bytes(size_t places)
{
	return (places + SPARSE_REACH) * sizeof(struct ipt_memo_entry);
}

static void put_entry(struct ipt_memo *memo, size_t place, const struct ipt_memo_entry *entry,
		      uint64_t hash)
{
	memo->entries[place] = *entry;
	if (memo->hashes)
		memo->hashes[place] = hash >> 32;
}

/* Puts an entry into the first empty place within reach. False if there is none. */
static bool place_entry(struct ipt_memo *memo, const struct ipt_memo_entry *entry, uint64_t hash)
{
	size_t first = hash >> memo->shift;

	for (size_t place = first; place < first + memo->reach; place++) {
		if (!memo->entries[place].key) {
			put_entry(memo, place, entry, hash);
			memo->count++;
			return true;
		}
	}
	return false;
}

/* All of a table's pages get used, and faulting them in one by one takes several times as long. */
static struct ipt_memo_entry *map_table(size_t places)
{
	void *entries = mmap(NULL, table_bytes(places), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	return entries == MAP_FAILED ? NULL : entries;
}

static void free_table(const struct ipt_memo *memo)
{
	if (memo->entries)
		munmap(memo->entries, table_bytes(places_of(memo)));
	free(memo->hashes);
	free(memo->hit);
}

/* Changes to a table with 2 to the power of @bits places. No entry may have hits. */
static bool resize(struct ipt_memo *memo, unsigned int bits)
{
	size_t places = (size_t)1 << bits;
	struct ipt_memo old = *memo;

	memo->entries = map_table(places);
	memo->shift = 64 - bits;
	if (memo->lists) {
		memo->hashes = reallocarray(NULL, places + SPARSE_REACH, sizeof(*memo->hashes));
		memo->hit = reallocarray(NULL, places + SPARSE_REACH + 1, sizeof(void *));
	}
	if (!memo->entries || (memo->lists && (!memo->hashes || !memo->hit))) {
		free_table(memo);
		*memo = old;
		return false;
	}
	memo->reach = SPARSE_REACH;
	memo->count = 0;
	/* A memo for counting keeps no hashes. It soon learns its frequent entries again. */
	for (size_t n = 0; old.hashes && n < places_of(&old) + SPARSE_REACH; n++)
		if (old.entries[n].key)
			place_entry(memo, &old.entries[n], (uint64_t)old.hashes[n] << 32);
	free_table(&old);
	return true;
}

static bool resize_lists(struct ipt_memo *memo, uint32_t room)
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

static void grow(struct ipt_memo *memo, size_t most_bytes, const struct ipt_edge_map *map)
{
	/* A table that forgets its entries as it grows takes larger steps. */
	unsigned int bits = 64 - memo->shift + (memo->lists ? 1 : 3);

	if (memo->lists)
		ipt_memo_count_edges(memo, map);
	while (sizeof(*memo->entries) << bits > most_bytes && bits > FIRST_PLACE_BITS)
		bits--;
	if (bits <= 64 - memo->shift || !resize(memo, bits)) {
		memo->is_full = true;
		memo->reach = FULL_REACH;
	}
}

/* Sees that another list fits. If the lists cannot grow, they are dropped with all entries. */
static void make_list_room(struct ipt_memo *memo, size_t most_bytes, const struct ipt_edge_map *map)
{
	size_t room = 2 * (size_t)memo->list_room;

	if (memo->list_words + LONGEST_LIST <= memo->list_room ||
	    (room * sizeof(*memo->lists) <= most_bytes && resize_lists(memo, room)))
		return;
	ipt_memo_count_edges(memo, map);
	memset(memo->entries, 0, table_bytes(places_of(memo)));
	memo->count = 0;
	memo->list_words = 0;
}

/* A loop takes the same edges again and again, so each is listed once, with its number. */
static uint32_t add_list(struct ipt_memo *memo, const uint64_t *edges, unsigned int edge_count)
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
	return list - memo->lists;
}

void ipt_memo_add(struct ipt_memo *memo, const struct ipt_memo_entry *entry, uint64_t hash,
		  const uint64_t *edges, unsigned int edge_count, size_t most_bytes,
		  const struct ipt_edge_map *map)
{
	struct ipt_memo_entry added = *entry;
	size_t victim;

	if (!memo->is_full && memo->count > places_of(memo) / PLACES_PER_ENTRY)
		grow(memo, most_bytes, map);
	if (memo->lists) {
		make_list_room(memo, most_bytes, map);
		added.hits = 0;
		added.edges = add_list(memo, edges, edge_count);
	}
	if (place_entry(memo, &added, hash))
		return;
	victim = (hash >> memo->shift) + memo->victim++ % memo->reach;
	if (memo->lists && memo->entries[victim].hits)
		ipt_memo_count_edges(memo, map);
	put_entry(memo, victim, &added, hash);
}

void ipt_memo_count_edges(struct ipt_memo *memo, const struct ipt_edge_map *map)
{
	struct ipt_memo_entry **hit = memo->hit;
	const uint32_t *lists = memo->lists;
	uint8_t *counters = map->counters;
	uint32_t mask = map->mask;

	for (uint32_t n = 0, count = memo->hit_count; n < count; n++) {
		const uint32_t *word = lists + hit[n]->edges, *last = word + *word;
		uint32_t hits = hit[n]->hits;

		if (n + LISTS_AHEAD < count) {
			const char *ahead = (const char *)(lists + hit[n + LISTS_AHEAD]->edges);

			__builtin_prefetch(ahead);
			__builtin_prefetch(ahead + CACHE_LINE);
			__builtin_prefetch(ahead + 2 * CACHE_LINE);
		}
		hit[n]->hits = 0;
		while (word < last) {
			uint32_t edge = *++word;
			uint8_t *counter = &counters[edge >> 8 & mask];
			uint32_t sum = *counter + hits * (uint8_t)edge;

			*counter = sum < UINT8_MAX ? sum : UINT8_MAX;
		}
	}
	memo->hit_count = 0;
}

size_t ipt_memo_bytes(const struct ipt_memo *memo)
{
	if (!memo->entries)
		return 0;
	return table_bytes(places_of(memo)) + memo->list_room * sizeof(*memo->lists) +
	       (memo->hit ? places_of(memo) * (sizeof(void *) + sizeof(*memo->hashes)) : 0);
}

void ipt_memo_clear(struct ipt_memo *memo)
{
	free_table(memo);
	free(memo->lists);
	*memo = (struct ipt_memo){};
}
