// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "chunks.h"
#include "cutter.h"

/* For counting, this many chunks are cut at a time. Their entries arrive from memory meanwhile. */
#define BATCH 48
#define MOST_KEPT_CALLS (CALL_ROOM - NO_CALLS - MEMO_LINKS - 1)
#define STATE_NODE_BITS 21

/* Between two chunks, this and the open calls decide what the next one does. */
union state {
	struct {
		uint32_t node : STATE_NODE_BITS;
		uint32_t mode : 2;
		/* Whether results are left for a deferred TIP. */
		uint32_t is_waiting : 1;
		/*
		 * If so, a TNT byte with them. If not, for coverage, a hash of the calls that the chunk
		 * before has opened. A chunk that returns to different callers then mostly has a
		 * first place for each.
		 */
		uint32_t detail : 8;
	};
	uint32_t bits;
};

/*
 * A state's number is its bits times the first of these, which mixes them enough to serve as a
 * hash. The second undoes that, since the product of the two is 1 modulo 2^32.
 */
#define STATE_MIXER 0x9e3779b1U
#define STATE_UNMIXER 0x0e8b2f51U

/* The path and the reader, and the state that they are in. */
struct lane {
	struct ipt_path *path;
	struct ipt_packet_reader *reader;
	/* No word of TNTs may begin here or later. */
	const uint8_t *end;
	/* While entries are used, this number is kept up to date in place of the path's state. */
	uint32_t state;
};

static inline unsigned int results_in(uint8_t tnt)
{
	return 30 - __builtin_clz(tnt | 2);
}

/* Joins the results of up to seven TNTs that have six each. The first comes highest. */
static inline uint64_t join_full_tnts(uint64_t tnts)
{
	uint64_t bits = __builtin_bswap64(tnts) >> 1 & 0x3f3f3f3f3f3f3f3f;

	bits = (bits & 0x003f003f003f003f) | (bits & 0x3f003f003f003f00) >> 2;
	bits = (bits & 0x00000fff00000fff) | (bits & 0x0fff00000fff0000) >> 4;
	return ((bits & 0xffffff) | (bits & 0x00ffffff00000000) >> 8) << 16;
}

/* Puts the results of the TNT bytes in @key into the path. */
static __always_inline void load_results(struct ipt_path *path, uint64_t key)
{
	uint64_t tnts = key & TNT_BYTES;
	/* As a rule, only the last TNT has fewer than six results. */
	unsigned int full = __builtin_ctzll(~tnts & EACH_BYTE << 7) / 8, count = 6 * full;
	uint64_t results = join_full_tnts(tnts & (TOPA_BIT(8 * full) - 1));

	tnts >>= 8 * full;
	do {
		unsigned int more = results_in(tnts);

		/* The bit that marks where the results begin is shifted out at the top. */
		results |= (tnts & 0xff) << (63 - more) >> count;
		count += more;
		tnts >>= 8;
	} while (unlikely(tnts));
	path->results = results;
	path->result_count = count;
}

/* Returns false if the path is in a state that has no number. @context is for its detail. */
static inline bool pack_state(struct lane *lane, uint8_t context)
{
	const struct ipt_path *path = lane->path;
	union state state = { .node = path->node, .mode = path->mode, .detail = context };

	if (unlikely(path->result_count)) {
		state.is_waiting = true;
		state.detail = (TOPA_BIT(63) | path->results >> 1) >> (63 - path->result_count)
									      << 1;
	}
	lane->state = state.bits * STATE_MIXER;
	return !(path->node >> STATE_NODE_BITS);
}

/* Gives the path its node. Returns a TNT byte with the results that wait, or 0. */
static inline uint8_t unpack_state(const struct lane *lane)
{
	union state state = { .bits = lane->state * STATE_UNMIXER };

	lane->path->node = state.node;
	return state.is_waiting ? state.detail : 0;
}

/* The last of the TNT bytes in @key, which must have one. */
static uint8_t last_tnt(uint64_t key)
{
	return key >> ((63 - __builtin_clzll(key & TNT_BYTES)) & 56);
}

/* Makes the moves for a chunk up to and through its IP packet. False if one fails. */
static __always_inline bool walk(struct ipt_path *path, uint64_t key, unsigned int type,
				 uint64_t ip)
{
	load_results(path, key);
	if (!path->node) {
		if (path->result_count)
			return false;
		return type == NO_PACKET || (type == TYPE_ENABLE && !ipt_path_place(path, ip));
	}
	if ((path->result_count && ipt_path_use_results(path)) || type == TYPE_ENABLE)
		return false;
	/* Only the latest TNT can have results that wait for a TIP. */
	if (path->result_count && path->result_count > results_in(last_tnt(key)))
		return false;
	if (type == TYPE_TIP)
		return !ipt_path_use_target(path, ip);
	return type == NO_PACKET || !ipt_path_leave(path, type == DISABLE_WITHOUT_IP ? 0 : ip);
}

/*
 * After a walk has failed, this moves the reader from the start of the chunk past the TNT that
 * has the first of the path's results, and leaves only that TNT's results in the path. If the
 * path has none, the reader passes all TNTs in @tnts.
 */
static void pass_used_tnts(struct lane *lane, uint64_t tnts)
{
	struct ipt_path *path = lane->path;
	struct ipt_packet packet;
	unsigned int left = 0;

	for (tnts &= TNT_BYTES; tnts; tnts >>= 8)
		left += results_in(tnts);
	while (left && left >= path->result_count && ipt_packet_next(lane->reader, &packet) > 0)
		if (packet.type == PACKET_TNT_8)
			left -= packet.count;
	path->result_count -= left;
}

/*
 * Fills in what an entry says about calls, after its walk. Before that, the index of the latest
 * open call was @top, and @before had the latest few. False if the entry cannot hold it all.
 */
static inline bool describe_calls(struct ipt_memo_entry *entry, const struct ipt_path *path,
				  unsigned int top, const uint32_t *before)
{
	/* An uncompressed return is the chunk's last branch. It drops whichever call is open. */
	bool drops_call = path->has_returned_by_tip && path->top_at_return <= path->lowest_top;
	unsigned int returns = top - path->lowest_top;
	unsigned int calls = drops_call ? 0 : path->top - path->lowest_top;

	if (calls > MEMO_LINKS || returns > MEMO_LINKS - calls)
		return false;
	entry->call_count = calls;
	entry->return_count = returns;
	entry->ended_count = returns + drops_call;
	for (unsigned int n = 0; n < MEMO_LINKS; n++)
		entry->links[n] = n < calls ? path->calls[path->lowest_top + 1 + n] : before[n];
	return true;
}

/* Gives the detail of the state after an entry. Only coverage with compressed returns needs one. */
static inline uint8_t detail_after(const struct ipt_memo *memo, const struct ipt_memo_entry *entry)
{
	uint32_t hash = 0;

	if (!memo->lists || !memo->has_returns)
		return 0;
	for (unsigned int n = 0; n < entry->call_count; n++)
		hash = (hash + entry->links[n]) * STATE_MIXER;
	return hash >> 24;
}

/*
 * Walks the reader's next chunk, and makes its entry at the empty @place. Returns false if the
 * lane has to be left, with the path and the reader up to date.
 */
static __hot_loop bool learn(struct lane *lane, struct ipt_chunk chunk,
			     struct ipt_memo_entry *place)
{
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	uint8_t waiting = unpack_state(lane);
	unsigned int top = path->top;
	uint64_t count = path->count;
	uint32_t before[MEMO_LINKS];
	bool fits;

	if (unlikely(waiting) && (chunk.key & TNT_BYTES)) {
		load_results(path, waiting);
		return false;
	}
	if (unlikely(top - NO_CALLS >= MOST_KEPT_CALLS)) {
		ipt_path_drop_old_calls(path);
		top = path->top;
	}
	place->target = chunk.target;
	place->from = lane->state;
	memcpy(before, path->calls + top + 1 - MEMO_LINKS, sizeof(before));
	path->lowest_top = top;
	path->has_returned_by_tip = false;
	if (unlikely(!walk(path, chunk.key | waiting, chunk.key >> KEY_TYPE_SHIFT, chunk.target))) {
		pass_used_tnts(lane, chunk.key);
		return false;
	}
	lane->reader->offset = chunk.end - lane->reader->data;
	lane->reader->last_ip = chunk.target;
	if (unlikely(path->result_count) && ipt_path_use_results(path))
		return false;
	fits = path->count - count < TOPA_BIT(MEMO_COUNT_BITS) &&
	       describe_calls(place, path, top, before);
	if (unlikely(!pack_state(lane, fits ? detail_after(memo, place) : 0)))
		return false;
	place->to = lane->state;
	place->count = path->count - count;
	if (fits)
		ipt_memo_add(memo, place, chunk.key, path->new_edges, path->new_edge_count);
	else
		ipt_path_count_edges(path);
	path->new_edge_count = 0;
	if (unlikely(!ipt_memo_has_room(memo)))
		ipt_memo_make_room(memo, path->cache->memo_bytes, &path->map);
	if (unlikely(ipt_path_is_graph_full(path)))
		return false;
	path->result_count = 0;
	return true;
}

/* Finds the entry for a chunk in the lane's state, or the empty place for it. */
static __always_inline struct ipt_memo_entry *search(const struct lane *lane,
						     struct ipt_chunk chunk, uint32_t hash)
{
	const struct ipt_path *path = lane->path;
	const struct ipt_memo *memo = &path->slot->memo;

	return ipt_memo_search(memo, memo->entries + (hash >> memo->shift), chunk.key, chunk.target,
			       lane->state, path->calls + path->top + 1);
}

/* Finds the entry for a chunk, or NULL. @entry is the first place for its hash. */
static __always_inline struct ipt_memo_entry *find(const struct ipt_memo *memo,
						   struct ipt_memo_entry *entry,
						   struct ipt_chunk chunk, uint32_t state,
						   const uint32_t *calls_end, bool has_returns)
{
	if (likely(entry->key == chunk.key) && likely(entry->target == chunk.target) &&
	    likely(entry->from == state) &&
	    (!has_returns || likely(!ipt_memo_returns_differ(entry, calls_end))))
		return entry;
	entry = ipt_memo_search(memo, entry, chunk.key, chunk.target, state, calls_end);
	return entry->key ? entry : NULL;
}

/* Ends and opens the calls that an entry does. Takes and gives the number of open ones at @calls. */
static __always_inline size_t apply_calls(uint32_t *calls, size_t height,
					  const struct ipt_memo_entry *entry)
{
	height -= entry->ended_count;
	/* One comparison finds too many calls, and a return that drops one although none is open. */
	if (unlikely(height >= MOST_KEPT_CALLS)) {
		size_t kept = height == SIZE_MAX ? 0 : COMPRESSED_CALLS;

		for (size_t n = 0; n < kept; n += MEMO_LINKS)
			*(ipt_links *)(calls + n) = *(ipt_links *)(calls + height - kept + n);
		height = kept;
	}
	*(ipt_links *)(calls + height) = *(const ipt_links *)entry->links;
	return height + entry->call_count;
}

/* Counts a hit, and at the first adds the entry to the @count at @hit. Gives their new number. */
static __always_inline size_t count_hit(struct ipt_memo_entry **hit, size_t count,
					struct ipt_memo_entry *entry)
{
	uint16_t hits = entry->hits;

	hit[count] = entry;
	count += hits < 1;
	entry->hits = ++hits;
	if (unlikely(!hits))
		entry->hits = hidden(UINT8_MAX);
	return count;
}

/* Counts a hit for each of the reader's next chunks, while they are usual and have entries. */
static __always_inline void hit_entries(struct lane *lane, bool has_returns)
{
	struct ipt_path *path = lane->path;
	const struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries, **hit = memo->hit;
	const uint8_t *at = lane->reader->data + lane->reader->offset, *end = lane->end;
	size_t height = path->top - NO_CALLS, hit_count = memo->hit_count;
	uint32_t state = lane->state, shift = memo->shift;
	uint32_t *calls = path->calls + NO_CALLS + 1;
	uint64_t last_ip = lane->reader->last_ip;

	while (at < end) {
		struct ipt_chunk chunk = ipt_cut_quickly(at, last_ip);
		uint32_t hash = ipt_memo_hash(chunk.key, chunk.target, state);
		struct ipt_memo_entry *entry = find(memo, entries + (hash >> shift), chunk, state,
						    calls + height, has_returns);

		if (unlikely(!entry))
			break;
		height = apply_calls(calls, height, entry);
		hit_count = count_hit(hit, hit_count, entry);
		state = entry->to;
		last_ip = chunk.target;
		at = chunk.end;
	}
	path->slot->memo.hit_count = hit_count;
	path->top = NO_CALLS + height;
	lane->reader->offset = at - lane->reader->data;
	lane->reader->last_ip = last_ip;
	lane->state = state;
}

static __hot_loop void hit_entries_with_returns(struct lane *lane)
{
	hit_entries(lane, true);
}

static __hot_loop void hit_entries_without_returns(struct lane *lane)
{
	hit_entries(lane, false);
}

/* Moves the reader past any PADs, and tells whether a chunk can begin there. */
static inline bool can_go_on(const struct lane *lane)
{
	struct ipt_packet_reader *reader = lane->reader;

	ipt_packet_skip_pads(reader);
	return reader->data + reader->offset < lane->end &&
	       ipt_can_cut(reader->data + reader->offset);
}

/* Takes chunks for coverage. Returns false if it has left the lane as learn() does. */
static __hot_loop bool run_for_edges(struct lane *lane)
{
	struct ipt_packet_reader *reader = lane->reader;
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	uint32_t *calls = path->calls + NO_CALLS + 1;

	do {
		struct ipt_memo_entry *entry;
		struct ipt_chunk chunk;
		const uint8_t *at;

		if (memo->has_returns)
			hit_entries_with_returns(lane);
		else
			hit_entries_without_returns(lane);
		at = reader->data + reader->offset;
		if (at >= lane->end || !ipt_can_cut(at))
			return true;
		chunk = ipt_cut_carefully(at, lane->end, reader->last_ip);
		if (chunk.end == at)
			return true;
		entry = search(lane, chunk, ipt_memo_hash(chunk.key, chunk.target, lane->state));
		if (entry->key) {
			path->top = NO_CALLS + apply_calls(calls, path->top - NO_CALLS, entry);
			memo->hit_count = count_hit(memo->hit, memo->hit_count, entry);
			lane->state = entry->to;
			reader->offset = chunk.end - reader->data;
			reader->last_ip = chunk.target;
		} else if (!learn(lane, chunk, entry)) {
			return false;
		}
	} while (can_go_on(lane));
	return true;
}

/* A chunk in a batch. The one before it tells where it begins. */
struct planned_chunk {
	struct ipt_chunk chunk;
	uint64_t hash;
};

/*
 * Cuts up to BATCH chunks after @last, and begins to fetch their entries. Returns the last one.
 * The target of a chunk stands in for the node at which the next begins.
 */
static __hot_loop struct planned_chunk *plan_batch(const struct lane *lane,
						   struct planned_chunk *last)
{
	const struct ipt_memo *memo = &lane->path->slot->memo;
	const struct ipt_memo_entry *entries = memo->entries;
	const struct planned_chunk *full = last + BATCH;
	const uint8_t *at = last->chunk.end, *end = lane->end;
	uint64_t last_ip = last->chunk.target;
	uint32_t shift = memo->shift;

	while (at < end && last < full) {
		struct ipt_chunk chunk = ipt_cut_quickly(at, last_ip);
		uint32_t hash;

		if (unlikely(!ipt_chunk_is_usual(chunk))) {
			chunk = ipt_cut_carefully(at, end, last_ip);
			if (chunk.end == at)
				break;
		}
		hash = ipt_memo_hash(chunk.key, chunk.target, last_ip * STATE_MIXER);
		__builtin_prefetch(entries + (hash >> shift));
		__builtin_prefetch(entries + (hash >> shift) + 1);
		*++last = (struct planned_chunk){ chunk, hash };
		last_ip = chunk.target;
		at = chunk.end;
	}
	return last;
}

/* Adds up the entries of the chunks after @done, up to @last. Returns the last that it has used. */
static __hot_loop struct planned_chunk *add_entries(struct lane *lane, struct planned_chunk *done,
						    const struct planned_chunk *last)
{
	struct ipt_path *path = lane->path;
	const struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries;
	uint32_t state = lane->state, shift = memo->shift;
	uint32_t *calls = path->calls + NO_CALLS + 1;
	size_t height = path->top - NO_CALLS;
	uint64_t count = path->count;

	for (; done < last; done++) {
		const struct ipt_memo_entry *entry = find(memo, entries + (done[1].hash >> shift),
							  done[1].chunk, state, calls + height,
							  true);

		if (unlikely(!entry))
			break;
		height = apply_calls(calls, height, entry);
		count += entry->count;
		state = entry->to;
	}
	path->count = count;
	path->top = NO_CALLS + height;
	lane->reader->offset = done->chunk.end - lane->reader->data;
	lane->reader->last_ip = done->chunk.target;
	lane->state = state;
	return done;
}

/* Takes chunks for counting. Returns false if it has left the lane as learn() does. */
static __hot_loop bool run_for_count(struct lane *lane)
{
	struct ipt_packet_reader *reader = lane->reader;
	struct planned_chunk batch[1 + BATCH], *last;

	for (;;) {
		batch->chunk = (struct ipt_chunk){ .target = reader->last_ip,
						   .end = reader->data + reader->offset };
		last = plan_batch(lane, batch);
		if (last == batch)
			return true;
		for (struct planned_chunk *done = batch;
		     (done = add_entries(lane, done, last)) < last;) {
			struct ipt_chunk chunk = (++done)->chunk;

			if (!learn(lane, chunk, search(lane, chunk, done->hash)))
				return false;
		}
	}
}

void ipt_chunks_run(struct ipt_path *path, struct ipt_packet_reader *reader, size_t limit)
{
	struct lane lane = { .path = path, .reader = reader };

	if (!reader->offset || limit < CUTTER_MARGIN)
		return;
	lane.end = reader->data + limit - CUTTER_MARGIN;
	if (!can_go_on(&lane) || path->map.mask >> MEMO_EDGE_BITS || !pack_state(&lane, 0) ||
	    !ipt_memo_prepare(&path->slot->memo, path->output == OUTPUT_EDGES))
		return;
	if (path->output == OUTPUT_EDGES ? run_for_edges(&lane) : run_for_count(&lane))
		load_results(path, unpack_state(&lane));
	ipt_path_count_edges(path);
}
