// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "range_lists.h"

#define MOST_RANGES 24

/* A range, as in struct iptflow_item. It needs no address, since the range before it leads there. */
struct listed_range {
	uint64_t last;
	uint64_t next;
	/* This leaves out what had run before the list. */
	uint32_t count;
	/* The rest of the item, from its kind on. */
	uint8_t rest[sizeof(struct iptflow_item) - offsetof(struct iptflow_item, kind)];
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
		list->ranges[n].count = item->count - earlier;
		memcpy(list->ranges[n].rest,
		       (const char *)item + offsetof(struct iptflow_item, kind),
		       sizeof(list->ranges->rest));
	}
	list->open_count = path->open_count - earlier;
	list->open_range = !list->open_count ? 0 : list->length ? path->open_range : mark->node;
	list->open_last = path->open_last;
	memo->list_words +=
		(sizeof(*list) + list->length * sizeof(*list->ranges)) / sizeof(uint32_t);
	return true;
}

static __hot_loop void replay(struct ipt_path *path, const uint32_t *indices, size_t count)
{
	uint32_t open_range = path->open_range, open_count = path->open_count;
	uint64_t address = path->slot->graph.layouts[open_range ?: path->node].start;
	const uint32_t *words = path->slot->memo.lists;
	struct iptflow_item *item = path->sink->next, *end = path->sink->end;
	uint32_t open_last = path->open_last;
	uint64_t tsc = path->tsc;

	for (size_t n = 0; n < count; n++) {
		const struct range_list *list = (const struct range_list *)(words + indices[n]);
		const struct listed_range *range = list->ranges, *after = range + list->length;

		for (; range < after; range++, item++) {
			if (unlikely(item == end)) {
				path->sink->next = item;
				path->sink->flush(path->sink);
				item = path->sink->next;
				end = path->sink->end;
			}
			item->address = address;
			item->last = range->last;
			item->next = address = range->next;
			item->tsc = tsc;
			item->count = range->count + open_count;
			memcpy((char *)item + offsetof(struct iptflow_item, kind), range->rest,
			       sizeof(range->rest));
			open_count = 0;
			open_range = 0;
		}
		open_range = open_range ?: list->open_range;
		open_count += list->open_count;
		open_last = list->open_count ? list->open_last : open_last;
	}
	path->sink->next = item;
	path->open_range = open_range;
	path->open_count = open_count;
	path->open_last = open_last;
}

void ipt_ranges_replay(struct ipt_path *path, const uint32_t *indices, size_t count)
{
	replay(path, indices, count);
}
