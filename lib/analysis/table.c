// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

/* It needs size_t. */
#include <libiberty/hashtab.h>

#include "lib/base/compiler.h"
#include "table.h"

#define FIRST_SIZE 64

static hashval_t hash_key(const void *entry)
{
	const struct ipt_key *key = entry;
	uint64_t hash = 0;

	for (int n = 0; n < 3; n++)
		hash = ((hash ^ hash >> 32) + key->words[n]) * GOLDEN_RATIO;
	return hash >> 32;
}

static int has_same_key(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct ipt_key));
}

void *ipt_table_find(const struct ipt_table *table, struct ipt_key key)
{
	return table->slots ? htab_find_with_hash(table->slots, &key, hash_key(&key)) : NULL;
}

void *ipt_table_get(struct ipt_table *table, struct ipt_key key, size_t size)
{
	struct ipt_key *entry = ipt_table_find(table, key);
	void **slot;

	if (entry)
		return entry;
	if (!table->slots)
		table->slots =
			htab_create_alloc(FIRST_SIZE, hash_key, has_same_key, free, calloc, free);
	entry = table->slots ? calloc(1, size) : NULL;
	slot = entry ? htab_find_slot(table->slots, &key, INSERT) : NULL;
	if (!slot) {
		free(entry);
		return NULL;
	}
	*entry = key;
	*slot = entry;
	return entry;
}

void ipt_table_remove(struct ipt_table *table, void *entry)
{
	htab_remove_elt(table->slots, entry);
}

size_t ipt_table_count(const struct ipt_table *table)
{
	return table->slots ? htab_elements(table->slots) : 0;
}

void *ipt_table_next(const struct ipt_table *table, size_t *cursor)
{
	while (table->slots && *cursor < table->slots->size) {
		void *entry = table->slots->entries[(*cursor)++];

		if (entry != HTAB_EMPTY_ENTRY && entry != HTAB_DELETED_ENTRY)
			return entry;
	}
	return NULL;
}

void *ipt_table_sort(const struct ipt_table *table, int (*compare)(const void *, const void *))
{
	size_t count = ipt_table_count(table), cursor = 0;
	void **list = calloc(count + 1, sizeof(*list));

	if (!list)
		return NULL;
	for (size_t n = 0; n < count; n++)
		list[n] = ipt_table_next(table, &cursor);
	qsort(list, count, sizeof(*list), compare);
	return list;
}

void ipt_table_free(struct ipt_table *table)
{
	if (table->slots)
		htab_delete(table->slots);
	table->slots = NULL;
}
