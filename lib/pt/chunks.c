// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "chunks.h"
#include "cutter.h"

/* For counting, this many chunks are cut at a time. Their entries arrive from memory meanwhile. */
#define BATCH 48
#define MOST_KEPT_CALLS (CALL_ROOM - NO_CALLS - MEMO_MOST_CALLS - 1)

/*
 * A state has the node in its low bits, then the mode, and then the last IP. Every form of
 * address replaces the low 16 bits of that, and a canonical one has 57 bits at most.
 */
#define STATE_NODE_BITS 21
#define STATE_IP_SHIFT (STATE_NODE_BITS + 2)
#define REPLACED_IP_BITS 16

/* The path and the reader, and the state that they are in. */
struct lane {
	struct ipt_path *path;
	struct ipt_packet_reader *reader;
	/* No word of TNTs may begin here or later. */
	const uint8_t *end;
	/* While entries are used, this is kept up to date in place of the node and the last IP. */
	uint64_t state;
};

/* A chunk in a batch. The one before it tells where it begins. */
struct planned_chunk {
	struct ipt_chunk chunk;
	uint64_t hash;
};

/* Returns false if the path and the reader are in a state that has no number. */
static inline bool pack_state(struct lane *lane)
{
	uint64_t high = lane->reader->last_ip >> REPLACED_IP_BITS << STATE_IP_SHIFT;

	lane->state = high | lane->path->mode << STATE_NODE_BITS | lane->path->node;
	return (int64_t)high >> STATE_IP_SHIFT ==
		       (int64_t)lane->reader->last_ip >> REPLACED_IP_BITS &&
	       !(lane->path->node >> STATE_NODE_BITS);
}

static inline void unpack_state(struct lane *lane, const uint8_t *at)
{
	lane->path->node = lane->state & (TOPA_BIT(STATE_NODE_BITS) - 1);
	lane->reader->last_ip = (uint64_t)((int64_t)lane->state >> STATE_IP_SHIFT)
				<< REPLACED_IP_BITS;
	lane->reader->offset = at - lane->reader->data;
}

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
	return type == NO_PACKET || !ipt_path_leave(path, ip);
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

	if (calls > MEMO_MOST_CALLS || calls + returns > MEMO_LINKS)
		return false;
	entry->call_count = calls;
	entry->return_count = returns;
	entry->ended_count = returns + drops_call;
	for (unsigned int n = 0; n < MEMO_LINKS; n++)
		entry->links[n] = n < calls ? path->calls[path->lowest_top + 1 + n] : before[n];
	return true;
}

/*
 * Walks the chunk from @at on, which has no entry, and offers the memo one. @waiting is a TNT
 * byte that the chunk before has left. Returns the same of this chunk; or -1 if the lane has to
 * be left, with the path and the reader up to date.
 */
static __hot_loop int learn(struct lane *lane, const uint8_t *at, struct ipt_chunk chunk,
			    uint8_t waiting, uint64_t hash)
{
	struct ipt_memo_entry entry = { .key = chunk.key,
					.payload = chunk.payload,
					.from = lane->state };
	unsigned int header = chunk.key >> KEY_HEADER_SHIFT, form = header >> IP_FORM_SHIFT;
	struct ipt_path *path = lane->path;
	unsigned int top = path->top;
	uint64_t count = path->count, ip;
	uint32_t before[MEMO_LINKS];

	unpack_state(lane, at);
	ip = form ? ipt_expand_ip(lane->reader->last_ip, form, chunk.payload) : 0;
	memcpy(before, path->calls + top + 1 - MEMO_LINKS, sizeof(before));
	path->lowest_top = top;
	path->has_returned_by_tip = false;
	if (unlikely(!walk(path, chunk.key, header & IP_TYPE_MASK, ip))) {
		pass_used_tnts(lane, waiting ? 0 : chunk.key);
		return -1;
	}
	lane->reader->offset = chunk.end - lane->reader->data;
	if (form)
		lane->reader->last_ip = ip;
	if (unlikely((path->result_count && ipt_path_use_results(path)) || !pack_state(lane)))
		return -1;
	if (unlikely(path->result_count))
		entry.waiting =
			(TOPA_BIT(path->result_count) | path->results >> (64 - path->result_count))
			<< 1;
	entry.to = lane->state;
	entry.count = path->count - count;
	if (ipt_memo_wants_entry(&path->slot->memo) && path->count - count <= UINT32_MAX &&
	    describe_calls(&entry, path, top, before))
		ipt_memo_add(&path->slot->memo, &entry, hash, path->new_edges, path->new_edge_count,
			     path->cache->memo_bytes, &path->map);
	ipt_path_count_edges(path);
	if (unlikely(ipt_path_is_graph_full(path)))
		return -1;
	path->result_count = 0;
	return entry.waiting;
}

static __always_inline bool matches(const struct ipt_memo_entry *entry, struct ipt_chunk chunk,
				    uint64_t state, const uint32_t *calls, size_t height)
{
	if (unlikely(entry->key != chunk.key) || unlikely(entry->payload != chunk.payload) ||
	    unlikely(entry->from != state))
		return false;
	for (size_t n = entry->return_count; unlikely(n); n--)
		if (unlikely(entry->links[MEMO_LINKS - n] != (calls + height)[-(ptrdiff_t)n]))
			return false;
	return true;
}

/*
 * Finds the entry for a chunk that does not have the first place for *@hash. NULL if it has none,
 * and then *@hash is the one under which to add it.
 *
 * A chunk can come in many states, and return to many callers. Only one of its entries lies under
 * the chunk's own hash. The hash of the others takes in the state and the open calls too.
 */
static __always_inline struct ipt_memo_entry *search(const struct ipt_memo *memo, uint64_t *hash,
						     struct ipt_chunk chunk, uint64_t state,
						     const uint32_t *calls, size_t height)
{
	struct ipt_memo_entry *entry = &memo->entries[*hash >> memo->shift];
	const struct ipt_memo_entry *end = entry + memo->reach;
	uint64_t context = state;

	while (entry->key != chunk.key || entry->payload != chunk.payload)
		if (!entry->key || ++entry == end)
			return NULL;
	if (matches(entry, chunk, state, calls, height))
		return entry;
	for (int n = entry->return_count ? entry->return_count : 1; n; n--)
		context = (context << 13 | context >> 51) + (calls + height)[-n];
	*hash = ipt_memo_hash(*hash >> 32, 0, context);
	entry = &memo->entries[*hash >> memo->shift];
	for (end = entry + memo->reach; entry < end && entry->key; entry++)
		if (matches(entry, chunk, state, calls, height))
			return entry;
	return NULL;
}

/* Finds the entry for a chunk, as search() does. @first is the first place for *@hash. */
static __always_inline struct ipt_memo_entry *find(const struct ipt_memo *memo,
						   struct ipt_memo_entry *first, uint64_t *hash,
						   struct ipt_chunk chunk, uint64_t state,
						   const uint32_t *calls, size_t height)
{
	if (likely(matches(first, chunk, state, calls, height)))
		return first;
	return search(memo, hash, chunk, state, calls, height);
}

/*
 * Ends and opens the calls that an entry does. *@height counts the open ones, of which @calls is
 * the oldest. Returns false, with nothing done, if make_call_room() has to come first.
 */
static __always_inline bool apply_calls(uint32_t *calls, size_t *height,
					const struct ipt_memo_entry *entry)
{
	size_t kept = *height - entry->ended_count;

	/* One comparison finds too many calls, and a return that drops one although none is open. */
	if (unlikely(kept >= MOST_KEPT_CALLS)) {
		if (kept != SIZE_MAX)
			return false;
		kept = 0;
	}
	memcpy(calls + kept, entry->links, MEMO_MOST_CALLS * sizeof(*calls));
	*height = kept + entry->call_count;
	return true;
}

static inline void make_call_room(struct ipt_path *path)
{
	if (unlikely(path->top - NO_CALLS >= MOST_KEPT_CALLS))
		ipt_path_drop_old_calls(path);
}

/* Counts a hit, and at the first adds the entry to the list that ends at @hit. Gives the new end. */
static __always_inline struct ipt_memo_entry **count_hit(struct ipt_memo_entry **hit,
							 struct ipt_memo_entry *entry)
{
	unsigned int hits = entry->hits;

	entry->hits = hits + (hits < UINT8_MAX);
	*hit = entry;
	return hit + (hits < 1);
}

static void leave(struct lane *lane, const uint8_t *at, uint8_t waiting)
{
	unpack_state(lane, at);
	load_results(lane->path, waiting);
}

/*
 * Counts a hit for each chunk from @at on, while they have entries, and returns where it has
 * stopped. If the last entry leaves results, *@waiting receives them.
 */
static __hot_loop const uint8_t *hit_entries(struct lane *lane, const uint8_t *at, int *waiting)
{
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries;
	uint32_t *calls = path->calls + NO_CALLS + 1;
	size_t height = path->top - NO_CALLS;
	struct ipt_memo_entry **hit = memo->hit + memo->hit_count;
	uint64_t state = lane->state, shift = memo->shift;
	const uint8_t *end = lane->end;

	while (at < end) {
		struct ipt_chunk chunk = ipt_cut_quickly(at);
		uint64_t hash = ipt_memo_hash(chunk.key, chunk.payload, state);
		struct ipt_memo_entry *entry =
			find(memo, &entries[hash >> shift], &hash, chunk, state, calls, height);

		if (unlikely(!entry) || !apply_calls(calls, &height, entry))
			break;
		hit = count_hit(hit, entry);
		state = entry->to;
		at = chunk.end;
		if (unlikely(entry->waiting)) {
			*waiting = entry->waiting;
			break;
		}
	}
	memo->hit_count = hit - memo->hit;
	path->top = NO_CALLS + height;
	lane->state = state;
	return at;
}

static void run_for_edges(struct lane *lane, const uint8_t *at)
{
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	int waiting = 0;

	while (waiting >= 0) {
		struct ipt_memo_entry *entry;
		struct ipt_chunk chunk;
		uint64_t hash;
		size_t height;

		if (!waiting)
			at = hit_entries(lane, at, &waiting);
		if (at >= lane->end)
			break;
		chunk = ipt_cut_carefully(at, lane->end);
		if (chunk.end == at || (waiting && (chunk.key & TNT_BYTES)))
			break;
		chunk.key |= waiting;
		hash = ipt_memo_hash(chunk.key, chunk.payload, lane->state);
		make_call_room(path);
		height = path->top - NO_CALLS;
		entry = find(memo, &memo->entries[hash >> memo->shift], &hash, chunk, lane->state,
			     path->calls + NO_CALLS + 1, height);
		if (entry) {
			memo->hit_count = count_hit(memo->hit + memo->hit_count, entry) - memo->hit;
			apply_calls(path->calls + NO_CALLS + 1, &height, entry);
			path->top = NO_CALLS + height;
			lane->state = entry->to;
			waiting = entry->waiting;
		} else {
			waiting = learn(lane, at, chunk, waiting, hash);
		}
		at = chunk.end;
	}
	if (waiting >= 0)
		leave(lane, at, waiting);
}

/*
 * Cuts up to BATCH chunks after @last, and begins to fetch their entries. Returns the last one.
 * The payload of an IP packet stands in for the node at which the chunk after it begins.
 */
static __hot_loop struct planned_chunk *plan_batch(const struct lane *lane,
						   struct planned_chunk *last, uint64_t *anchor)
{
	const struct ipt_memo *memo = &lane->path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries;
	const struct planned_chunk *full = last + BATCH;
	const uint8_t *at = last->chunk.end, *end = lane->end;
	uint64_t before = *anchor, shift = memo->shift;

	while (at < end && last < full) {
		struct ipt_chunk chunk = ipt_cut_quickly(at);
		uint64_t hash;

		if (unlikely(!ipt_chunk_is_usual(chunk))) {
			chunk = ipt_cut_carefully(at, end);
			if (chunk.end == at)
				break;
		}
		hash = ipt_memo_hash(chunk.key, chunk.payload, before);
		before = chunk.payload;
		__builtin_prefetch(&entries[hash >> shift]);
		__builtin_prefetch(&entries[hash >> shift] + 1);
		*++last = (struct planned_chunk){ chunk, hash };
		at = chunk.end;
	}
	*anchor = before;
	return last;
}

/* Adds up the entries of the chunks after @done, up to @last. Returns the last that it has used. */
static __hot_loop struct planned_chunk *add_entries(struct lane *lane, struct planned_chunk *done,
						    const struct planned_chunk *last, int *waiting)
{
	struct ipt_path *path = lane->path;
	const struct ipt_memo *memo = &path->slot->memo;
	struct ipt_memo_entry *entries = memo->entries;
	uint64_t state = lane->state, shift = memo->shift, count = path->count;
	uint32_t *calls = path->calls + NO_CALLS + 1;
	size_t height = path->top - NO_CALLS;

	while (done < last) {
		const struct ipt_memo_entry *entry = find(memo, &entries[done[1].hash >> shift],
							  &done[1].hash, done[1].chunk, state,
							  calls, height);

		if (unlikely(!entry) || !apply_calls(calls, &height, entry))
			break;
		count += entry->count;
		state = entry->to;
		done++;
		if (unlikely(entry->waiting)) {
			*waiting = entry->waiting;
			break;
		}
	}
	path->count = count;
	path->top = NO_CALLS + height;
	lane->state = state;
	return done;
}

static void run_for_count(struct lane *lane, const uint8_t *at)
{
	struct planned_chunk batch[1 + BATCH], *done = batch, *last = batch;
	uint64_t anchor = 0;
	int waiting = 0;

	batch->chunk.end = at;
	while (waiting >= 0) {
		struct planned_chunk *first;
		int given = waiting;

		if (done == last) {
			batch->chunk.end = done->chunk.end;
			done = batch;
			last = plan_batch(lane, batch, &anchor);
		}
		if (done == last || (given && (done[1].chunk.key & TNT_BYTES)))
			break;
		done[1].chunk.key |= given;
		make_call_room(lane->path);
		waiting = 0;
		first = done;
		done = add_entries(lane, done, last, &waiting);
		if (done == last || waiting)
			continue;
		waiting = learn(lane, done->chunk.end, done[1].chunk, done == first ? given : 0,
				done[1].hash);
		done++;
	}
	if (waiting >= 0)
		leave(lane, done->chunk.end, waiting);
}

void ipt_chunks_run(struct ipt_path *path, struct ipt_packet_reader *reader, size_t limit)
{
	struct lane lane = { .path = path, .reader = reader };
	const uint8_t *at = reader->data + reader->offset;

	if (reader->offset + CUTTER_MARGIN >= limit || !ipt_can_cut(at) ||
	    path->map.mask >> MEMO_EDGE_BITS || !pack_state(&lane) ||
	    !ipt_memo_prepare(&path->slot->memo, path->output == OUTPUT_EDGES))
		return;
	lane.end = reader->data + limit - CUTTER_MARGIN;
	if (path->output == OUTPUT_EDGES)
		run_for_edges(&lane, at);
	else
		run_for_count(&lane, at);
}
