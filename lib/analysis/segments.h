/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts a range of instructions into segments, each of which lies in one inlined function or none. */
#ifndef IPT_ANALYSIS_SEGMENTS_H
#define IPT_ANALYSIS_SEGMENTS_H

#include <iptflow.h>

/**
 * struct ipt_segment_of_range - One segment
 * @inlined: its innermost inlined function, or NULL
 * @range: its instructions. Only the last segment has a branch. All have the whole range's time.
 */
struct ipt_segment_of_range {
	const struct iptflow_inlined *inlined;
	struct iptflow_item range;
};

/**
 * struct ipt_segments - A cache of where the segments lie. Start with all zero.
 * @entries: private to segments.c
 * @list: the segments of the latest range
 * @count: their number
 * @room: how many fit in @list
 */
struct ipt_segments {
	struct ipt_segments_entry *entries;
	struct ipt_segment_of_range *list;
	size_t count;
	size_t room;
};

/**
 * ipt_segments_cut() - Cut a range, into @segments->list
 * @segments: the cache
 * @flow: the input
 * @code: what was mapped
 * @range: as from IPTFLOW_FUNCTION_BLOCKS
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_segments_cut(struct ipt_segments *segments, struct iptflow *flow,
		     const struct iptflow_code *code, const struct iptflow_item *range);

/**
 * ipt_segments_free() - Free what a cache holds
 * @segments: must not be used afterwards
 */
void ipt_segments_free(struct ipt_segments *segments);

#endif
