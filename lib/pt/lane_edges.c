// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast lane's loop for coverage, which cuts each chunk and looks it up at once. */
#include "lane_loops.h"

/* Counts a hit for each of the reader's next chunks, while they are usual and have entries. */
static __always_inline void hit_entries(struct ipt_lane *lane, const uint8_t *end, bool has_returns)
{
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries;
	uint32_t *words = memo->lists.words, *hit = memo->lists.hit + memo->lists.hit_count;
	uint32_t state = lane->state, shift = memo->shift;
	struct ipt_chunk latest = ipt_lane_latest(lane);
	uint32_t *calls = path->calls + NO_CALLS + 1;
	size_t height = path->top - NO_CALLS;

	while (latest.end < end) {
		uint64_t word = load_word(latest.end) ^ latest.patch;
		struct ipt_chunk chunk =
			ipt_is_long_row(word) ? ipt_cut_at_anchor(latest.end, word, latest.target) :
						ipt_cut_quickly(latest.end, word, latest.target);
		uint32_t hash = ipt_memo_hash(chunk.key, chunk.target, state);
		const struct ipt_memo_entry *entry = ipt_memo_find(memo, entries + (hash >> shift),
								   chunk.key, chunk.target, state,
								   calls + height, has_returns);

		if (unlikely(!entry))
			break;
		height = ipt_lane_apply_calls(calls, height, entry);
		hit = ipt_list_hit(words, hit, entry->count);
		state = entry->to;
		latest = chunk;
	}
	memo->lists.hit_count = hit - memo->lists.hit;
	path->top = NO_CALLS + height;
	lane->state = state;
	ipt_lane_pass(lane, &latest);
}

static __hot_loop void hit_entries_with_returns(struct ipt_lane *lane, const uint8_t *end)
{
	hit_entries(lane, end, true);
}

static __hot_loop void hit_entries_without_returns(struct ipt_lane *lane, const uint8_t *end)
{
	hit_entries(lane, end, false);
}

/* Takes a chunk at which hit_entries() has stopped. Returns false if it has left the lane. */
static __always_inline bool take_chunk(struct ipt_lane *lane, const struct ipt_chunk *chunk)
{
	uint32_t hash = ipt_memo_hash(chunk->key, chunk->target, lane->state);
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	struct ipt_lists *lists = &memo->lists;
	const struct ipt_memo_entry *entry =
		ipt_memo_find(memo, memo->entries + (hash >> memo->shift), chunk->key,
			      chunk->target, lane->state, path->calls + path->top + 1, true);

	if (!entry)
		return ipt_lane_learn(lane, chunk, lane->state);
	path->top = NO_CALLS +
		    ipt_lane_apply_calls(path->calls + NO_CALLS + 1, path->top - NO_CALLS, entry);
	lists->hit_count = ipt_list_hit(lists->words, lists->hit + lists->hit_count, entry->count) -
			   lists->hit;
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
	do {
		struct ipt_chunk latest, chunk;
		uint64_t word;

		if (lane->path->slot->memo.has_returns)
			hit_entries_with_returns(lane, end);
		else
			hit_entries_without_returns(lane, end);
		latest = ipt_lane_latest(lane);
		if (latest.end >= end || !ipt_can_cut(latest.end))
			break;
		word = load_word(latest.end) ^ latest.patch;
		chunk = ipt_is_long_row(word) ?
				ipt_cut_at_anchor(latest.end, word, latest.target) :
				ipt_cut_carefully(latest.end, word, end, latest.target);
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
