// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lane.h"
#include "range_lists.h"

#define STATE_NODE_BITS 21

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

/* Each result can be an edge, and so can the IP packet. Waiting results never share a chunk with TNTs. */
_Static_assert(MOST_CHUNK_EDGES > 6 * CHUNK_TNT_BYTES && MOST_CHUNK_EDGES >= MOST_BEFORE_ANCHOR,
	       "a chunk can take too many edges");

/* Puts the results of a chunk's key, or of a TNT byte, into the path. */
static __always_inline void load_results(struct ipt_path *path, uint64_t key)
{
	uint64_t tnts = key & TNT_BYTES, results;
	unsigned int full, count;

	if (key >> KEY_TYPE_SHIFT == AT_ANCHOR) {
		path->result_count = 63 - __builtin_clzll(tnts);
		path->results = tnts << (64 - path->result_count);
		return;
	}
	/* As a rule, only the first TNT and the last have fewer than six results. */
	count = results_in(tnts);
	results = (tnts & 0xff) << (63 - count);
	tnts >>= 8;
	full = __builtin_ctzll(~tnts & EACH_BYTE << 7) / 8;
	results |= join_full_tnts(tnts & (TOPA_BIT(8 * full) - 1)) >> count;
	count += 6 * full;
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

/* Returns false if the path is in a state that has no number. */
static inline bool pack_state(struct ipt_lane *lane, uint8_t detail)
{
	const struct ipt_path *path = lane->path;
	union state state = { .node = path->node, .mode = path->mode, .detail = detail };

	if (unlikely(path->result_count)) {
		state.is_waiting = true;
		state.detail = (TOPA_BIT(63) | path->results >> 1) >> (63 - path->result_count)
									      << 1;
	}
	lane->state = state.bits * STATE_MIXER;
	return !(path->node >> STATE_NODE_BITS);
}

static inline union state unpack_state(const struct ipt_lane *lane)
{
	return (union state){ .bits = lane->state * STATE_UNMIXER };
}

/* Gives a TNT byte with the results that wait for a deferred TIP, or 0. */
static inline uint8_t waiting_tnt(const struct ipt_lane *lane)
{
	union state state = unpack_state(lane);

	return state.is_waiting ? state.detail : 0;
}

static inline bool make_room(struct ipt_path *path)
{
	struct ipt_memo *memo = &path->slot->memo;

	if (likely(ipt_memo_has_room(memo)))
		return true;
	ipt_edges_count(memo, &path->map);
	return ipt_memo_make_room(memo, path->cache->memo_bytes);
}

bool ipt_lane_enter(struct ipt_lane *lane)
{
	struct ipt_path *path = lane->path;

	path->slot->memo.has_lists = path->output != OUTPUT_COUNT;
	path->slot->memo.has_edges = path->output == OUTPUT_EDGES;
	return pack_state(lane, 0) && make_room(path);
}

uint32_t ipt_lane_node(const struct ipt_lane *lane)
{
	return unpack_state(lane).node;
}

/*
 * Gives the path the results that have been read and not used: those that wait, or else the rest of
 * the TNT inside which the latest chunk has ended. The reader moves past that TNT.
 */
static void load_unused_results(struct ipt_lane *lane)
{
	struct ipt_packet_reader *reader = lane->reader;
	uint8_t tnt = waiting_tnt(lane);

	if (lane->patch)
		tnt = reader->data[reader->offset++] ^ lane->patch;
	lane->path->result_count = results_in(tnt);
	lane->path->results = (uint64_t)tnt << (63 - results_in(tnt));
}

void ipt_lane_leave(struct ipt_lane *lane)
{
	lane->path->node = ipt_lane_node(lane);
	load_unused_results(lane);
}

/* The most results that can wait for a TIP after the TNTs in @key: those of the last one. */
static unsigned int most_waiting(uint64_t key)
{
	if (key >> KEY_TYPE_SHIFT == AT_ANCHOR)
		return 0;
	return results_in(key >> ((63 - __builtin_clzll(key & TNT_BYTES)) & 56));
}

/* Makes the moves for a chunk's results, which the path has, and its IP packet. False if one fails. */
static __always_inline bool walk(struct ipt_path *path, uint64_t key, uint64_t ip)
{
	unsigned int type = key >> KEY_TYPE_SHIFT;

	if (!path->node) {
		if (path->result_count)
			return false;
		return type == NO_PACKET || (type == TYPE_ENABLE && !ipt_path_place(path, ip));
	}
	if ((path->result_count && ipt_path_use_results(path)) || type == TYPE_ENABLE)
		return false;
	if (path->result_count && path->result_count > most_waiting(key))
		return false;
	if (type == TYPE_TIP)
		return !ipt_path_use_target(path, ip);
	return type == NO_PACKET || type == AT_ANCHOR ||
	       !ipt_path_leave(path, type == DISABLE_WITHOUT_IP ? 0 : ip);
}

/*
 * Leaves the lane after a walk has failed, which began with @count results. The reader moves from
 * the start of the chunk past the TNT that has the first unused one, and the path gets the rest of
 * that TNT. If all are used, the reader passes all of the chunk's TNTs.
 */
static void pass_used_tnts(struct ipt_lane *lane, unsigned int count)
{
	struct ipt_path *path = lane->path;
	unsigned int used = count - path->result_count, passed;
	struct ipt_packet packet;

	load_unused_results(lane);
	passed = path->result_count;
	while (passed <= used && passed < count && ipt_packet_next(lane->reader, &packet) > 0) {
		if (packet.type != PACKET_TNT_8)
			continue;
		path->results = packet.payload << (64 - packet.count);
		path->result_count = packet.count;
		passed += packet.count;
	}
	path->results <<= path->result_count - (passed - used);
	path->result_count = passed - used;
}

/* Leaves the lane after the results that have waited for a chunk's TIP have failed. */
static void pass_tip(struct ipt_lane *lane)
{
	struct ipt_packet packet;

	do
		lane->tip_offset = lane->reader->offset;
	while (ipt_packet_next(lane->reader, &packet) > 0 && packet.type != PACKET_TIP);
}

/* A mask for the first @count links. It replaces a loop whose length the CPU could not guess. */
static inline const ipt_links *first_links(unsigned int count)
{
	static const uint32_t masks[2 * MEMO_LINKS] = { [0 ... MEMO_LINKS - 1] = UINT32_MAX };

	return (const ipt_links *)(masks + MEMO_LINKS - count);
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
	const uint32_t *opened = path->calls + path->lowest_top + 1;

	if (calls > MEMO_LINKS || returns > MEMO_LINKS - calls)
		return false;
	entry->call_count = calls;
	entry->return_count = returns;
	entry->ended_count = returns + drops_call;
	*(ipt_links *)entry->links = (*(const ipt_links *)opened & *first_links(calls)) |
				     (*(const ipt_links *)before & ~*first_links(calls));
	return true;
}

/* Gives the detail of the state after an entry. Only coverage with compressed returns needs one. */
static inline uint8_t detail_after(const struct ipt_memo *memo, const struct ipt_memo_entry *entry)
{
	ipt_links opened = *(const ipt_links *)entry->links & *first_links(entry->call_count);

	if (!memo->has_edges || !memo->has_returns)
		return 0;
	/* Each element of this vector has 64 bits, and so holds two links. */
	return (opened[0] + 3 * opened[1] + 5 * opened[2] + 7 * opened[3]) * GOLDEN_RATIO >> 56;
}

/* Gives an entry what its walk has produced, which is @count instructions. False if it cannot. */
static inline bool describe_output(struct ipt_memo_entry *entry, struct ipt_path *path,
				   uint64_t count, const struct ipt_range_mark *mark)
{
	struct ipt_memo *memo = &path->slot->memo;

	if (count >> MEMO_COUNT_BITS)
		return false;
	entry->count = path->output == OUTPUT_COUNT ? count : memo->list_words;
	if (path->output == OUTPUT_EDGES) {
		struct ipt_chunk_edges edges = { path->new_edges, path->new_edge_count,
						 ipt_graph_edge_hashes(&path->slot->graph) };

		ipt_edges_remember(memo, entry, &edges);
		path->new_edge_count = 0;
	}
	return path->output != OUTPUT_TRANSFERS || ipt_ranges_remember(path, mark);
}

static __hot_loop bool learn(struct ipt_lane *lane, const struct ipt_chunk *chunk, uint32_t context)
{
	uint32_t hash = ipt_memo_hash(chunk->key, chunk->target, context);
	uint8_t waiting = waiting_tnt(lane);
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	struct ipt_range_mark mark = {};
	struct ipt_memo_entry *place;
	unsigned int top, result_count;
	uint64_t count = path->count;
	uint32_t before[MEMO_LINKS];
	bool fits;

	if (unlikely(waiting) && (chunk->key & TNT_BYTES)) {
		ipt_lane_leave(lane);
		return false;
	}
	if (unlikely(path->top - NO_CALLS >= MOST_KEPT_CALLS))
		ipt_path_drop_old_calls(path);
	top = path->top;
	memcpy(before, path->calls + top + 1 - MEMO_LINKS, sizeof(before));
	place = ipt_memo_search(memo, memo->entries + (hash >> memo->shift), chunk->key,
				chunk->target, lane->state, path->calls + top + 1);
	place->from = lane->state;
	path->node = ipt_lane_node(lane);
	path->lowest_top = top;
	path->has_returned_by_tip = false;
	if (path->output == OUTPUT_TRANSFERS)
		mark = ipt_ranges_mark(path);
	load_results(path, chunk->key | waiting);
	result_count = path->result_count;
	if (unlikely(!walk(path, chunk->key | waiting, chunk->target))) {
		pass_used_tnts(lane, result_count);
		return false;
	}
	/* These are results that have waited for the chunk's TIP. */
	if (unlikely(path->result_count) && ipt_path_use_results(path)) {
		pass_tip(lane);
		return false;
	}
	ipt_lane_pass(lane, chunk);
	fits = describe_calls(place, path, top, before);
	if (unlikely(!pack_state(lane, fits ? detail_after(memo, place) : 0))) {
		if (lane->patch)
			load_unused_results(lane);
		return false;
	}
	if (fits && describe_output(place, path, path->count - count, &mark)) {
		place->key = chunk->key;
		place->target = chunk->target;
		place->to = lane->state;
		if (!memo->has_edges)
			place->context = context >> 16;
		memo->has_returns |= place->return_count;
		memo->count++;
	}
	ipt_path_count_edges(path);
	if (likely(make_room(path) && !ipt_path_is_graph_full(path)))
		return true;
	ipt_lane_leave(lane);
	return false;
}

bool ipt_lane_learn(struct ipt_lane *lane, const struct ipt_chunk *chunk, uint32_t context)
{
	return learn(lane, chunk, context);
}
