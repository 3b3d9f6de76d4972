// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "chunks.h"
#include "lane_loops.h"

static bool suits_lane(const struct ipt_path *path)
{
	if (path->output == OUTPUT_TRANSFERS)
		return path->node && path->open_count < LONGEST_RANGE_IN_LANE;
	return !((uint64_t)path->map.mask >> GROUP_HASH_BITS);
}

size_t ipt_chunks_run(struct ipt_path *path, struct ipt_packet_reader *reader, size_t limit,
		      bool is_timed)
{
	struct ipt_lane lane = { .path = path, .reader = reader };
	const uint8_t *end;

	if (!reader->offset || limit < CUTTER_MARGIN)
		return 0;
	end = reader->data + limit - CUTTER_MARGIN;
	if (reader->data + reader->offset >= end || !ipt_can_cut(reader->data + reader->offset) ||
	    !suits_lane(path) || !ipt_lane_enter(&lane))
		return 0;
	if (path->output == OUTPUT_EDGES)
		ipt_lane_take_edges(&lane, end);
	else
		ipt_lane_take_batches(&lane, end, is_timed);
	ipt_path_count_edges(path);
	return lane.tip_offset ?: reader->offset - 1;
}
