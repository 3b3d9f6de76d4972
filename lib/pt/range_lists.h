/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The lists in which a memo keeps the ranges of a chunk, for OUTPUT_TRANSFERS. */
#ifndef IPT_PT_RANGE_LISTS_H
#define IPT_PT_RANGE_LISTS_H

#include "path.h"

/**
 * struct ipt_range_mark - How far a path has come with its ranges
 * @next: its sink's
 * @flushes: likewise
 * @node: the path's
 * @open_count: likewise
 */
struct ipt_range_mark {
	const struct iptflow_item *next;
	uint64_t flushes;
	uint32_t node;
	uint32_t open_count;
};

/**
 * ipt_ranges_mark() - Note how far a path has come with its ranges
 * @path: has a sink
 *
 * Return: The mark.
 */
static inline struct ipt_range_mark ipt_ranges_mark(const struct ipt_path *path)
{
	return (struct ipt_range_mark){ path->sink->next, path->sink->flushes, path->node,
					path->open_count };
}

/**
 * ipt_ranges_remember() - Add a list of what has run since a mark
 * @path: has emitted only ranges since then. The lists of its memo have room.
 * @mark: the mark
 *
 * Return: false if the ranges are too many or have left the sink, or if the open range may have
 * been ended only for its length.
 */
bool ipt_ranges_remember(struct ipt_path *path, const struct ipt_range_mark *mark);

/**
 * ipt_ranges_replay() - Emit the ranges of some lists, and extend the open range as they do
 * @path: is at the node where the first list begins, and stays there
 * @indices: the lists, each of which begins where the one before ends
 * @count: their number
 */
void ipt_ranges_replay(struct ipt_path *path, const uint32_t *indices, size_t count);

#endif
