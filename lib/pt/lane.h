/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where the fast lane of chunks.h stands, and how it learns a chunk that the memo lacks. */
#ifndef IPT_PT_LANE_H
#define IPT_PT_LANE_H

#include "cutter.h"
#include "path.h"

/* With this many open calls, the old ones have to make room before an entry adds its own. */
#define MOST_KEPT_CALLS (CALL_ROOM - NO_CALLS - MEMO_LINKS - 1)

/**
 * struct ipt_lane - A path and a reader, and the state that they are in
 * @path: entries change @state in place of its node and its results, until ipt_lane_leave()
 * @reader: at the end of the latest chunk
 * @patch: as in that chunk. No results wait after a chunk that has one.
 * @state: a well-mixed number for the node, the mode and any results that wait for a deferred TIP.
 *	This and the open calls decide what the next chunk does.
 * @tip_offset: 0, or where the deferred TIP lies after which the path's results do not fit
 */
struct ipt_lane {
	struct ipt_path *path;
	struct ipt_packet_reader *reader;
	uint8_t patch;
	uint32_t state;
	size_t tip_offset;
};

/**
 * ipt_lane_enter() - Give a lane the state of its path, and see that the memo has room
 * @lane: has only its path and its reader
 *
 * Return: false if the state has no number, or the memo no memory.
 */
bool ipt_lane_enter(struct ipt_lane *lane);

/**
 * ipt_lane_node() - Get the node at which the next chunk begins
 * @lane: the lane
 *
 * Return: The node, or 0 if tracing is off.
 */
uint32_t ipt_lane_node(const struct ipt_lane *lane);

/**
 * ipt_lane_leave() - Bring the path and the reader up to date
 * @lane: the lane
 */
void ipt_lane_leave(struct ipt_lane *lane);

/**
 * ipt_lane_apply_calls() - End and open the calls that an entry does
 * @calls: the oldest open call of a path
 * @height: the number of open calls
 * @entry: the entry
 *
 * Return: Their new number.
 */
static __always_inline size_t ipt_lane_apply_calls(uint32_t *calls, size_t height,
						   const struct ipt_memo_entry *entry)
{
	/* After a PSB, an uncompressed return often finds no open call to drop. */
	bool lacks_call = __builtin_sub_overflow(height, entry->ended_count, &height);

	height += lacks_call;
	if (unlikely(height >= MOST_KEPT_CALLS)) {
		const uint32_t *kept = calls + height - COMPRESSED_CALLS;

		for (size_t n = 0; n < COMPRESSED_CALLS; n += MEMO_LINKS)
			*(ipt_links *)(calls + n) = *(const ipt_links *)(kept + n);
		height = COMPRESSED_CALLS;
	}
	*(ipt_links *)(calls + height) = *(const ipt_links *)entry->links;
	return height + entry->call_count;
}

/**
 * ipt_lane_pass() - Move a lane's reader to the end of a chunk
 * @lane: the lane
 * @chunk: the chunk
 */
static inline void ipt_lane_pass(struct ipt_lane *lane, const struct ipt_chunk *chunk)
{
	lane->reader->offset = chunk->end - lane->reader->data;
	lane->reader->last_ip = chunk->target;
	lane->patch = chunk->patch;
}

/**
 * ipt_lane_latest() - Make up the chunk after which a lane stands
 * @lane: the lane
 *
 * Return: A chunk with all that the next cut needs, and no key.
 */
static inline struct ipt_chunk ipt_lane_latest(const struct ipt_lane *lane)
{
	return (struct ipt_chunk){ .target = lane->reader->last_ip,
				   .end = lane->reader->data + lane->reader->offset,
				   .patch = lane->patch };
}

/**
 * ipt_lane_learn() - Walk the reader's next chunk, and add its entry to the memo if it fits in one
 * @lane: the lane
 * @chunk: the chunk
 * @context: as for ipt_memo_hash()
 *
 * Return: false if it has left the lane, because the walker has to deal with something.
 */
bool ipt_lane_learn(struct ipt_lane *lane, const struct ipt_chunk *chunk, uint32_t context);

#endif
