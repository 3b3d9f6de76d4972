// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast lane's loop for counts and transfers, which cuts a batch of chunks before it uses any. */
#include "lane_loops.h"
#include "range_lists.h"

/* A chunk in a batch. The one before it tells where it begins. */
struct planned_chunk {
	struct ipt_chunk chunk;
	uint32_t hash;
};

/* Where the cutting has to stop, as for ipt_lane_take_batches(). */
struct bounds {
	const uint8_t *end;
	bool is_timed;
};

/* The target of a chunk stands in for the node at which the next begins. */
static inline uint32_t context_of(uint64_t target)
{
	return target * (uint32_t)(GOLDEN_RATIO >> 32) & 0xffff0000U;
}

/* Whether a chunk turns tracing on or off, which gives an event among the ranges. */
static inline bool has_event(uint64_t key)
{
	return (TOPA_BIT(TYPE_ENABLE) | TOPA_BIT(TYPE_DISABLE) | TOPA_BIT(DISABLE_WITHOUT_IP)) &
	       TOPA_BIT(key >> KEY_TYPE_SHIFT);
}

/* Cuts a batch of chunks after @last, and begins to fetch their entries. Returns the last one. */
static __always_inline struct planned_chunk *plan(const struct ipt_memo *memo, struct bounds bounds,
						  struct planned_chunk *last, bool has_ranges)
{
	const struct ipt_memo_entry *entries = memo->entries;
	const struct planned_chunk *full = last + LANE_BATCH;
	struct ipt_chunk chunk = last->chunk;
	uint32_t shift = memo->shift;

	while (chunk.end < bounds.end && last < full) {
		uint64_t word = load_word(chunk.end) ^ chunk.patch, last_ip = chunk.target;
		const uint8_t *at = chunk.end;

		if (ipt_is_long_row(word)) {
			chunk = ipt_cut_at_anchor(at, word, last_ip);
		} else {
			chunk = ipt_cut_quickly(at, word, last_ip);
			if (unlikely(!ipt_chunk_is_usual(chunk))) {
				if (has_ranges && bounds.is_timed)
					break;
				chunk = ipt_cut_carefully(at, word, bounds.end, last_ip);
				if (chunk.end == at)
					break;
			}
			if (has_ranges && unlikely(has_event(chunk.key)))
				break;
		}
		last++;
		last->chunk = chunk;
		last->hash = ipt_memo_hash(chunk.key, chunk.target, context_of(last_ip));
		__builtin_prefetch(entries + (last->hash >> shift));
		__builtin_prefetch(entries + (last->hash >> shift) + 1);
	}
	return last;
}

static __hot_loop struct planned_chunk *plan_counts(const struct ipt_memo *memo,
						    struct bounds bounds,
						    struct planned_chunk *last)
{
	return plan(memo, bounds, last, false);
}

static __hot_loop struct planned_chunk *plan_ranges(const struct ipt_memo *memo,
						    struct bounds bounds,
						    struct planned_chunk *last)
{
	return plan(memo, bounds, last, true);
}

/*
 * Uses the entries of the chunks after @done, up to @last, and returns the last that has one. It
 * adds up their counts; or with @has_ranges, puts the indices of their lists at @lists.
 */
static __always_inline struct planned_chunk *use(struct ipt_lane *lane, struct planned_chunk *done,
						 const struct planned_chunk *last, bool has_ranges,
						 uint32_t *lists)
{
	struct ipt_path *path = lane->path;
	const struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries;
	uint32_t state = lane->state, shift = memo->shift;
	uint32_t *calls = path->calls + NO_CALLS + 1;
	const uint32_t *words = memo->lists;
	size_t height = path->top - NO_CALLS;
	uint64_t count = path->count;

	for (; done < last; done++) {
		const struct ipt_memo_entry *entry =
			ipt_memo_find(memo, entries + (done[1].hash >> shift), done[1].chunk.key,
				      done[1].chunk.target, state, calls + height, true);

		if (unlikely(!entry))
			break;
		height = ipt_lane_apply_calls(calls, height, entry);
		state = entry->to;
		if (has_ranges) {
			uint32_t index = entry->count;

			*lists++ = index;
			__builtin_prefetch(words + index);
			__builtin_prefetch(words + index + CACHE_LINE / sizeof(*words));
			__builtin_prefetch(words + index + 2 * CACHE_LINE / sizeof(*words));
		} else {
			count += entry->count;
		}
	}
	path->count = count;
	path->top = NO_CALLS + height;
	lane->state = state;
	ipt_lane_pass(lane, &done->chunk);
	return done;
}

static __hot_loop struct planned_chunk *use_counts(struct ipt_lane *lane,
						   struct planned_chunk *done,
						   const struct planned_chunk *last)
{
	return use(lane, done, last, false, NULL);
}

static __hot_loop struct planned_chunk *use_ranges(struct ipt_lane *lane,
						   struct planned_chunk *done,
						   const struct planned_chunk *last)
{
	struct planned_chunk *used;
	uint32_t lists[LANE_BATCH];

	lane->path->node = ipt_lane_node(lane);
	used = use(lane, done, last, true, lists);
	ipt_ranges_replay(lane->path, lists, used - done);
	return used;
}

/* Takes the chunks after @done, up to @last. Returns false if it has left the lane. */
static bool take_batch(struct ipt_lane *lane, struct planned_chunk *done,
		       const struct planned_chunk *last)
{
	for (; done < last; done++) {
		done = lane->path->output == OUTPUT_COUNT ? use_counts(lane, done, last) :
							    use_ranges(lane, done, last);
		if (done == last)
			break;
		if (!ipt_lane_learn(lane, &done[1].chunk, context_of(done->chunk.target)))
			return false;
	}
	return true;
}

void ipt_lane_take_batches(struct ipt_lane *lane, const uint8_t *end, bool is_timed)
{
	const struct bounds bounds = { end, is_timed };
	const struct ipt_path *path = lane->path;
	struct planned_chunk batch[1 + LANE_BATCH], *last;

	do {
		batch->chunk = ipt_lane_latest(lane);
		last = path->output == OUTPUT_COUNT ?
			       plan_counts(&path->slot->memo, bounds, batch) :
			       plan_ranges(&path->slot->memo, bounds, batch);
		if (!take_batch(lane, batch, last))
			return;
	} while (last == batch + LANE_BATCH && path->open_count < LONGEST_RANGE_IN_LANE);
	ipt_lane_leave(lane);
}
