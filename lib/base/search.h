/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Binary search, in anything that has numbered elements. */
#ifndef IPT_BASE_SEARCH_H
#define IPT_BASE_SEARCH_H

#include <stddef.h>
#include <stdint.h>

/**
 * ipt_order_u64() - Compare two elements that each begin with a uint64_t, for qsort() and bsearch()
 * @left: one
 * @right: the other
 *
 * Return: -1, 0 or 1, as the number at @left is less than, equal to or greater than that at @right.
 */
static inline int ipt_order_u64(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/**
 * IPT_COUNT_BEFORE() - Count the elements at the start of a sequence for which a condition holds
 * @count: the length of the sequence
 * @index: a name by which @condition knows the number of an element
 * @condition: once it is false, it must be false for all later elements
 *
 * Return: The number of the first element for which it is false, or @count.
 */
#define IPT_COUNT_BEFORE(count, index, condition)                                   \
	({                                                                          \
		size_t search_low = 0, search_high = (count);                       \
		while (search_low < search_high) {                                  \
			size_t index = search_low + (search_high - search_low) / 2; \
			if (condition)                                              \
				search_low = (index) + 1;                           \
			else                                                        \
				search_high = (index);                              \
		}                                                                   \
		search_low;                                                         \
	})

/**
 * IPT_LAST_OR_FIRST() - Find the last element for which a condition holds, or else the first of all
 * @count: the length of the sequence, from 1 up
 * @index: as for IPT_COUNT_BEFORE()
 * @condition: likewise
 *
 * Return: The element's number.
 */
#define IPT_LAST_OR_FIRST(count, index, condition) \
	((IPT_COUNT_BEFORE(count, index, condition) ?: 1) - 1)

#endif
