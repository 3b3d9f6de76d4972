// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memo.h"
#include "topa/types.h"

#define FIRST_PLACE_BITS 10
#define HUGE_PAGE (2 << 20)
#define LARGEST_SMALL_TABLE (256 << 10)
#define FIRST_LIST_WORDS 8192
#define LIST_GROWTH 8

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

/* A look-up can land on any page, so a large table or array of lists asks for huge ones. */
static void *allocate(size_t bytes)
{
	void *memory;

	if (posix_memalign(&memory, bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, bytes))
		return NULL;
	if (bytes >= HUGE_PAGE)
		madvise(memory, bytes, MADV_HUGEPAGE);
	return memory;
}

/* Puts an entry into another table. Its own returns stand in for the open calls. */
static void move_entry(struct ipt_memo *memo, const struct ipt_memo_entry *entry)
{
	uint32_t context = memo->has_edges ? entry->from : (uint32_t)entry->context << 16;
	uint32_t hash = ipt_memo_hash(entry->key, entry->target, context);

	*ipt_memo_search(memo, memo->entries + (hash >> memo->shift), entry->key, entry->target,
			 entry->from, entry->links + MEMO_LINKS) = *entry;
}

/* Changes to a table with 2 to the power of @bits places. */
static bool resize(struct ipt_memo *memo, unsigned int bits)
{
	struct ipt_memo_entry *old = memo->entries, *old_end = memo->end, *entries;

	if (memo->has_edges) {
		void *hit =
			reallocarray(memo->hit, full_count((size_t)1 << bits) + 1, sizeof(void *));

		if (!hit)
			return false;
		memo->hit = hit;
	}
	entries = allocate(sizeof(*entries) << bits);
	if (!entries)
		return false;
	memo->entries = memset(entries, 0, sizeof(*entries) << bits);
	memo->end = entries + ((size_t)1 << bits);
	memo->shift = 32 - bits;
	memo->most_count = sparse_count(memo);
	for (const struct ipt_memo_entry *entry = old; old && entry < old_end; entry++)
		if (entry->key)
			move_entry(memo, entry);
	free(old);
	return true;
}

/*
 * A memo for coverage is to stay in the CPU's cache for as long as it can, so it grows less. But
 * from 256 KiB it goes straight to 4 MiB: two huge pages cost less than the 256 small pages of a
 * table of 1 MiB, each of which takes a fault.
 */
static unsigned int growth_bits(const struct ipt_memo *memo)
{
	if (!memo->has_edges)
		return 3;
	if (table_bytes(memo) == LARGEST_SMALL_TABLE)
		return 4;
	return table_bytes(memo) < HUGE_PAGE ? 2 : 1;
}

static bool grow_table(struct ipt_memo *memo, size_t most_bytes)
{
	if (!memo->entries)
		return resize(memo, FIRST_PLACE_BITS);
	for (unsigned int more_bits = growth_bits(memo); more_bits; more_bits--)
		if (table_bytes(memo) << more_bits <= most_bytes)
			return resize(memo, 32 - memo->shift + more_bits);
	memo->most_count = full_count(places_of(memo));
	return memo->count < memo->most_count;
}

static bool grow_lists(struct ipt_memo *memo, size_t most_bytes)
{
	size_t room =
		topa_min(memo->list_room ? LIST_GROWTH * (size_t)memo->list_room : FIRST_LIST_WORDS,
			 topa_min(most_bytes / sizeof(*memo->lists), TOPA_BIT(MEMO_COUNT_BITS)));
	uint32_t *lists = room > memo->list_room ? allocate(room * sizeof(*lists)) : NULL;

	if (!lists)
		return false;
	if (memo->lists)
		memcpy(lists, memo->lists, memo->list_words * sizeof(*lists));
	free(memo->lists);
	memo->lists = lists;
	memo->list_room = room;
	return true;
}

bool ipt_memo_make_room(struct ipt_memo *memo, size_t most_bytes)
{
	if ((ipt_memo_has_list_room(memo) || grow_lists(memo, most_bytes)) &&
	    (ipt_memo_has_edge_room(memo) ||
	     ipt_edge_groups_grow(&memo->edge_groups, most_bytes)) &&
	    (memo->count < memo->most_count || grow_table(memo, most_bytes)))
		return true;
	if (!memo->entries)
		return false;
	memset(memo->entries, 0, table_bytes(memo));
	memo->count = 0;
	memo->list_words = 0;
	ipt_edge_groups_empty(&memo->edge_groups);
	return true;
}

size_t ipt_memo_bytes(const struct ipt_memo *memo)
{
	return table_bytes(memo) + memo->list_room * sizeof(*memo->lists) +
	       (memo->hit ? full_count(places_of(memo)) * sizeof(void *) : 0) +
	       ipt_edge_groups_bytes(&memo->edge_groups);
}

void ipt_memo_clear(struct ipt_memo *memo)
{
	free(memo->entries);
	free(memo->lists);
	free(memo->hit);
	ipt_edge_groups_free(&memo->edge_groups);
	*memo = (struct ipt_memo){};
}
