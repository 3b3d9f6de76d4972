// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "range_lists.h"

#define MOST_RANGES 24
/* Most lists have no more ranges than this. */
#define SHORT_LIST 4

/* The end of an item, in two words: its count, and then the rest from its kind on. */
typedef uint32_t item_end __attribute__((vector_size(8), aligned(4), may_alias));

/* A range, as in struct iptflow_item. It needs no address, since the range before it leads there. */
struct listed_range {
	uint64_t last;
	uint64_t next;
	/* The count leaves out what had run before the list. */
	item_end end;
} __attribute__((may_alias));

struct range_list {
	uint32_t length;
	/* What runs after the last range, as in struct ipt_path. */
	uint32_t open_range;
	uint32_t open_count;
	uint32_t open_last;
	struct listed_range ranges[];
} __attribute__((may_alias));

_Static_assert(sizeof(struct range_list) + MOST_RANGES * sizeof(struct listed_range) <=
		       LONGEST_LIST * sizeof(uint32_t),
	       "the longest list must fit");

_Static_assert(offsetof(struct iptflow_item, count) + sizeof(item_end) ==
		       sizeof(struct iptflow_item),
	       "a listed range must have all of an item's end");
_Static_assert(offsetof(struct iptflow_item, next) - offsetof(struct iptflow_item, last) ==
		       offsetof(struct listed_range, next),
	       "the two addresses must lie as in an item");

bool ipt_ranges_remember(struct ipt_path *path, const struct ipt_range_mark *mark)
{
	struct ipt_memo *memo = &path->slot->memo;
	struct range_list *list = (struct range_list *)(memo->lists + memo->list_words);
	uint32_t earlier = mark->open_count;

	if (path->sink->flushes != mark->flushes || path->sink->next - mark->next > MOST_RANGES ||
	    earlier >= LONGEST_RANGE - (1U << MEMO_COUNT_BITS))
		return false;
	list->length = path->sink->next - mark->next;
	for (size_t n = 0; n < list->length; n++, earlier = 0) {
		const struct iptflow_item *item = &mark->next[n];

		list->ranges[n].last = item->last;
		list->ranges[n].next = item->next;
		list->ranges[n].end = *(const item_end *)&item->count - (item_end){ earlier };
	}
	list->open_count = path->open_count - earlier;
	list->open_range = !list->open_count ? 0 : list->length ? path->open_range : mark->node;
	list->open_last = path->open_last;
	memo->list_words +=
		(sizeof(*list) + list->length * sizeof(*list->ranges)) / sizeof(uint32_t);
	return true;
}

static inline const struct range_list *list_at(const uint32_t *words, uint32_t index)
{
	return (const struct range_list *)(words + index);
}

/* What the next range begins with, and the time that all get. */
struct range_start {
	uint64_t address;
	uint64_t tsc;
	uint32_t open_count;
};

static __always_inline void emit_range(struct iptflow_item *item, const struct listed_range *range,
				       struct range_start *start)
{
	item->address = start->address;
	/* This copies both addresses in one instruction. */
	memcpy(&item->last, range, offsetof(struct listed_range, end));
	item->tsc = start->tsc;
	*(item_end *)&item->count = range->end + (item_end){ start->open_count };
	start->address = range->next;
	start->open_count = 0;
}

/*
 * Fills SHORT_LIST items, however few ranges the list has, since the CPU could not guess their
 * number. The items beyond its length hold nonsense, and are overwritten later.
 */
static __always_inline void emit_short_list(struct iptflow_item *items,
					    const struct range_list *list,
					    struct range_start *start)
{
	uint64_t addresses[SHORT_LIST + 1] = { start->address };
	struct range_start next = *start;

#pragma GCC unroll 4
	for (size_t n = 0; n < SHORT_LIST; n++) {
		emit_range(&items[n], &list->ranges[n], &next);
		addresses[n + 1] = next.address;
	}
	start->address = addresses[list->length];
	start->open_count *= !list->length;
}

static __hot_loop void emit_ranges(struct ipt_path *path, const uint32_t *indices, size_t count)
{
	struct range_start start = {
		.address = path->slot->graph.layouts[path->open_range ?: path->node].start,
		.tsc = path->tsc,
		.open_count = path->open_count,
	};
	struct iptflow_item *item = path->sink->next, *end = path->sink->end;
	const uint32_t *words = path->slot->memo.lists;

	for (const uint32_t *index = indices; index < indices + count; index++) {
		const struct range_list *list = list_at(words, *index);
		size_t length = list->length, done = 0;

		if (likely(length <= SHORT_LIST && end - item >= SHORT_LIST)) {
			emit_short_list(item, list, &start);
			item += length;
			done = length;
		}
		for (; done < length; done++) {
			if (unlikely(item == end)) {
				path->sink->next = item;
				path->sink->flush(path->sink);
				item = path->sink->next;
				end = path->sink->end;
			}
			emit_range(item++, &list->ranges[done], &start);
		}
		start.open_count += list->open_count;
	}
	path->sink->next = item;
	path->open_count = start.open_count;
}

void ipt_ranges_replay(struct ipt_path *path, const uint32_t *indices, size_t count)
{
	const uint32_t *words = path->slot->memo.lists;
	size_t first = count;

	emit_ranges(path, indices, count);
	/* The open range begins after the last range, so earlier lists do not matter to it. */
	while (first && !list_at(words, indices[first - 1])->length)
		first--;
	if (first) {
		first--;
		path->open_range = 0;
	}
	for (size_t n = first; n < count; n++) {
		const struct range_list *list = list_at(words, indices[n]);

		path->open_range = path->open_range ?: list->open_range;
		path->open_last = list->open_count ? list->open_last : path->open_last;
	}
}
