// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast lane's loop for coverage, which cuts each chunk and looks it up at once. */
#include "lane_loops.h"

#define FEWEST_LONG_ROWS 1024
/* A run is read only once, so it comes from memory. This many bytes of it are asked for early. */
#define FETCH_AHEAD 512

/*
 * Notes that a long row has to be learnt with a cut at a fixed distance. Anchors cost time in each
 * cut, so they are used only once such chunks are many, and have come to be most of the memo.
 */
static inline void count_long_row(struct ipt_memo *memo)
{
	memo->long_rows++;
	memo->has_anchors = memo->long_rows >= FEWEST_LONG_ROWS &&
			    memo->long_rows > memo->count / 2;
}

/* Counts a hit for each of the reader's next chunks, while they are usual and have entries. */
static __always_inline void hit_entries(struct ipt_lane *lane, const uint8_t *end, bool has_returns,
					bool has_anchors)
{
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries, **hit = memo->hit;
	size_t height = path->top - NO_CALLS, hit_count = memo->hit_count;
	uint32_t state = lane->state, shift = memo->shift;
	struct ipt_chunk latest = ipt_lane_latest(lane);
	uint64_t word = load_word(latest.end) ^ latest.patch;
	uint32_t *calls = path->calls + NO_CALLS + 1;

	while (latest.end < end) {
		struct ipt_memo_entry *entry;
		struct ipt_chunk chunk;
		uint64_t next_word;
		uint32_t hash;

		__builtin_prefetch(latest.end + FETCH_AHEAD);
		/* With the patch in the next word, the usual chunk spends nothing on it. */
		if (has_anchors && ipt_is_long_row(word)) {
			chunk = ipt_cut_at_anchor(latest.end, word, latest.target);
			next_word = load_word(chunk.end) ^ chunk.patch;
		} else {
			chunk = ipt_cut_quickly(latest.end, word, latest.target);
			next_word = load_word(chunk.end);
		}
		hash = ipt_memo_hash(chunk.key, chunk.target, state);
		entry = ipt_memo_find(memo, entries + (hash >> shift), chunk.key, chunk.target,
				      state, calls + height, has_returns);
		if (unlikely(!entry))
			break;
		height = ipt_lane_apply_calls(calls, height, entry);
		hit_count = ipt_edges_hit(hit, hit_count, entry);
		state = entry->to;
		latest = chunk;
		word = next_word;
	}
	memo->hit_count = hit_count;
	path->top = NO_CALLS + height;
	lane->state = state;
	latest.patch = word ^ *latest.end;
	ipt_lane_pass(lane, &latest);
}

static __hot_loop void hit_entries_with_anchors(struct ipt_lane *lane, const uint8_t *end)
{
	hit_entries(lane, end, true, true);
}

static __hot_loop void hit_entries_with_returns(struct ipt_lane *lane, const uint8_t *end)
{
	hit_entries(lane, end, true, false);
}

static __hot_loop void hit_entries_without_returns(struct ipt_lane *lane, const uint8_t *end)
{
	hit_entries(lane, end, false, false);
}

/* Takes a chunk at which hit_entries() has stopped. Returns false if it has left the lane. */
static __always_inline bool take_chunk(struct ipt_lane *lane, const struct ipt_chunk *chunk)
{
	uint32_t hash = ipt_memo_hash(chunk->key, chunk->target, lane->state);
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entry = ipt_memo_find(memo, memo->entries + (hash >> memo->shift),
						     chunk->key, chunk->target, lane->state,
						     path->calls + path->top + 1, true);

	if (!entry)
		return ipt_lane_learn(lane, chunk, lane->state);
	path->top = NO_CALLS +
		    ipt_lane_apply_calls(path->calls + NO_CALLS + 1, path->top - NO_CALLS, entry);
	memo->hit_count = ipt_edges_hit(memo->hit, memo->hit_count, entry);
	lane->state = entry->to;
	ipt_lane_pass(lane, chunk);
	return true;
}

/* Moves the reader past any PADs, and tells whether a chunk can begin there. */
static inline bool can_go_on(struct ipt_packet_reader *reader, const uint8_t *end)
{
	ipt_packet_skip_pads(reader);
	return reader->data + reader->offset < end && ipt_can_cut(reader->data + reader->offset);
}

static __hot_loop void take_edges(struct ipt_lane *lane, const uint8_t *end)
{
	struct ipt_memo *memo = &lane->path->slot->memo;

	do {
		struct ipt_chunk latest, chunk;
		uint64_t word;

		if (memo->has_anchors)
			hit_entries_with_anchors(lane, end);
		else if (memo->has_returns)
			hit_entries_with_returns(lane, end);
		else
			hit_entries_without_returns(lane, end);
		latest = ipt_lane_latest(lane);
		if (latest.end >= end || !ipt_can_cut(latest.end))
			break;
		word = load_word(latest.end) ^ latest.patch;
		if (ipt_is_long_row(word) && memo->has_anchors) {
			chunk = ipt_cut_at_anchor(latest.end, word, latest.target);
		} else {
			/* A long row has no unusual packet, so it comes here only to be learnt. */
			if (ipt_is_long_row(word))
				count_long_row(memo);
			chunk = ipt_cut_carefully(latest.end, word, end, latest.target);
		}
		if (chunk.end == latest.end)
			break;
		if (!take_chunk(lane, &chunk))
			return;
	} while (can_go_on(lane->reader, end));
	ipt_lane_leave(lane);
}

void ipt_lane_take_edges(struct ipt_lane *lane, const uint8_t *end)
{
	take_edges(lane, end);
}
