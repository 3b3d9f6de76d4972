/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Hash tables from keys of three numbers to entries that never move, on libiberty's. */
#ifndef IPT_ANALYSIS_TABLE_H
#define IPT_ANALYSIS_TABLE_H

#include <stddef.h>
#include <stdint.h>

/**
 * struct ipt_key - What an entry is found by. It must be the entry's first member.
 * @words: numbers or pointers. Those that are not needed are 0.
 */
struct ipt_key {
	uint64_t words[3];
};

/* Makes a key of up to three numbers or pointers. */
#define IPT_KEY(...) IPT_KEY_OF_THREE(__VA_ARGS__, 0, 0)
#define IPT_KEY_OF_THREE(a, b, c, ...) \
	((struct ipt_key){ { (uint64_t)(a), (uint64_t)(b), (uint64_t)(c) } })

/**
 * struct ipt_table - A table. Start with all zero.
 * @slots: libiberty's table, or NULL while this one is empty
 */
struct ipt_table {
	struct htab *slots;
};

/**
 * ipt_table_find() - Find an entry
 * @table: the table
 * @key: the entry's
 *
 * Return: The entry, or NULL.
 */
void *ipt_table_find(const struct ipt_table *table, struct ipt_key key);

/**
 * ipt_table_get() - Find an entry, or add one that is all zero but for its key
 * @table: the table
 * @key: the entry's
 * @size: of an entry
 *
 * Return: The entry, or NULL without memory.
 */
void *ipt_table_get(struct ipt_table *table, struct ipt_key key, size_t size);

/**
 * ipt_table_remove() - Free an entry
 * @table: the table
 * @entry: one of its entries
 */
void ipt_table_remove(struct ipt_table *table, void *entry);

/**
 * ipt_table_count() - Count the entries
 * @table: the table
 *
 * Return: Their number.
 */
size_t ipt_table_count(const struct ipt_table *table);

/**
 * ipt_table_next() - Step through the entries, in no order
 * @table: a table that does not change meanwhile
 * @cursor: is 0 at first
 *
 * Return: The next entry, or NULL after the last.
 */
void *ipt_table_next(const struct ipt_table *table, size_t *cursor);

/**
 * ipt_table_sort() - List the entries in an order
 * @table: the table
 * @compare: as for qsort(), on pointers to the entries
 *
 * Return: An array of pointers that ends with NULL, for the caller to free; or NULL without memory.
 */
void *ipt_table_sort(const struct ipt_table *table, int (*compare)(const void *, const void *));

/**
 * ipt_table_free() - Free all entries
 * @table: is empty afterwards
 */
void ipt_table_free(struct ipt_table *table);

/**
 * ipt_hash_text() - Add text to a hash, by FNV-1a
 * @hash: the hash so far
 * @text: any bytes
 * @length: their number
 *
 * Return: The new hash.
 */
static inline uint64_t ipt_hash_text(uint64_t hash, const char *text, size_t length)
{
	for (size_t n = 0; n < length; n++)
		hash = (hash ^ (unsigned char)text[n]) * 0x100000001b3;
	return hash;
}

/**
 * ipt_compare() - Compare two numbers, for qsort()
 * @a: one
 * @b: the other
 *
 * Return: -1, 0 or 1, as @a is less than, equal to or greater than @b.
 */
static inline int ipt_compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

#endif
