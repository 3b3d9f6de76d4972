/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The two loops of the fast lane, one for each way in which memo.h places entries. */
#ifndef IPT_PT_LANE_LOOPS_H
#define IPT_PT_LANE_LOOPS_H

#include "lane.h"

/* Counts and transfers cut this many chunks at a time. Their entries arrive from memory meanwhile. */
#define LANE_BATCH 48
/* The entries of one batch cannot take an open range from this length beyond LONGEST_RANGE. */
#define LONGEST_RANGE_IN_LANE (LONGEST_RANGE - (LANE_BATCH << MEMO_COUNT_BITS))

/**
 * ipt_lane_take_batches() - Take chunks for as long as they are ordinary, and leave the lane
 * @lane: has been entered, with OUTPUT_COUNT or OUTPUT_TRANSFERS
 * @end: no word of TNTs may begin here or later
 * @is_timed: whether to stop at timing packets
 */
void ipt_lane_take_batches(struct ipt_lane *lane, const uint8_t *end, bool is_timed);

/**
 * ipt_lane_take_edges() - Take chunks for as long as they are ordinary, and leave the lane
 * @lane: has been entered, with OUTPUT_EDGES
 * @end: no word of TNTs may begin here or later
 */
void ipt_lane_take_edges(struct ipt_lane *lane, const uint8_t *end);

#endif
