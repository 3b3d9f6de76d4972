// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <endian.h>
#include <string.h>

#include "chunks.h"
#include "lib/base/compiler.h"
#include "topa/types.h"

/* A chunk's TNTs, a header, and a word of payload. */
#define LONGEST_CHUNK (CHUNK_TNT_BYTES + 1 + 8)
#define TNT_BYTES (TOPA_BIT(8 * CHUNK_TNT_BYTES) - 1)
#define EACH_BYTE 0x0101010101010101ULL
#define EXTENDED_OPCODE 0x02

/* The top byte of a key's chunk. */
#define TAG_TIP TOPA_BIT(56)
#define TAG_ENABLE TOPA_BIT(57)
#define TAG_DISABLE TOPA_BIT(58)
#define TAG_MODE_SHIFT 59
#define TAG_IN_USE TOPA_BIT(62)
#define TAG_HAS_IP TOPA_BIT(63)

/* By a packet's first byte: which bits of the last IP it replaces, and with which of its own. */
struct ip_form {
	uint64_t replaced;
	uint64_t taken;
	uint64_t sign;
	uint64_t tag;
};

/* clang-format off */
#define IP_FORMS(header, tag) \
	[0x20 | (header)] = { 0xffff, 0xffff, 0, TAG_HAS_IP | (tag) }, \
	[0x40 | (header)] = { 0xffffffff, 0xffffffff, 0, TAG_HAS_IP | (tag) }, \
	[0x60 | (header)] = { ~0ULL, 0xffffffffffff, TOPA_BIT(47), TAG_HAS_IP | (tag) }, \
	[0x80 | (header)] = { 0xffffffffffff, 0xffffffffffff, 0, TAG_HAS_IP | (tag) }, \
	[0xc0 | (header)] = { ~0ULL, ~0ULL, 0, TAG_HAS_IP | (tag) }

#define IP_SIZES(header) \
	[0x20 | (header)] = 3, [0x40 | (header)] = 5, [0x60 | (header)] = 7, \
	[0x80 | (header)] = 7, [0xc0 | (header)] = 9

#define SHORT_CYCS(high) \
	[(high) | 0x03] = 1, [(high) | 0x0b] = 1, [(high) | 0x13] = 1, [(high) | 0x1b] = 1, \
	[(high) | 0x23] = 1, [(high) | 0x2b] = 1, [(high) | 0x33] = 1, [(high) | 0x3b] = 1

static const struct ip_form ip_forms[256] = {
	IP_FORMS(0x0d, TAG_TIP),
	IP_FORMS(0x11, TAG_ENABLE),
	IP_FORMS(0x01, TAG_DISABLE),
	[0x01] = { .tag = TAG_DISABLE },
};

/* The packets that can end a chunk: those above, and TSC, MTC and a CYC of one byte. */
static const uint8_t packet_sizes[256] = {
	IP_SIZES(0x0d), IP_SIZES(0x11), IP_SIZES(0x01), [0x01] = 1,
	[0x19] = 8, [0x59] = 2,
	SHORT_CYCS(0x00), SHORT_CYCS(0x40), SHORT_CYCS(0x80), SHORT_CYCS(0xc0),
};

/* clang-format on */

/* A chunk, as it lies in the trace. */
struct chunk {
	/* Its TNT and PAD bytes, the first lowest. */
	uint64_t tnts;
	/* The packet after those, and the end of the chunk. They are equal if it has no packet. */
	const uint8_t *header;
	const uint8_t *end;
	/* The last IP after it, and its TAG_ bits. */
	uint64_t last_ip;
	uint64_t tag;
};

static inline uint64_t load_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

/* Sets the lowest bit of the first byte that begins an extended packet, and perhaps of later ones. */
static inline uint64_t find_extended(uint64_t word)
{
	word ^= EXTENDED_OPCODE * EACH_BYTE;
	return ((word - EACH_BYTE) & ~word) >> 7 & EACH_BYTE;
}

/*
 * Short TNTs and PADs are the even bytes, but for the one that begins an extended packet. Unless
 * the cut @is_exact, that passes for a TNT too. No such chunk is ever in the memo.
 */
static __always_inline struct chunk cut(const uint8_t *at, uint64_t last_ip, bool is_exact)
{
	uint64_t word = load_word(at);
	uint64_t stops = (word & EACH_BYTE) | (TNT_BYTES + 1) |
			 (is_exact ? find_extended(word) : 0);
	unsigned int bits = __builtin_ctzll(stops);
	const uint8_t *header = at + bits / 8;
	uint8_t first = word >> bits;
	const struct ip_form *form = &ip_forms[first];
	uint64_t payload = load_word(header + 1) & form->taken;

	return (struct chunk){
		.tnts = word & (stops - 1) & ~stops,
		.header = header,
		.end = header + packet_sizes[first],
		.last_ip = (last_ip & ~form->replaced) | ((payload ^ form->sign) - form->sign),
		.tag = form->tag,
	};
}

/* Leading PADs are shifted out, and those at the end are zeros in any case. */
static inline uint64_t without_pads(uint64_t tnts)
{
	return tnts >> (__builtin_ctzll(tnts | TOPA_BIT(63)) & 56);
}

static inline unsigned int results_in(uint8_t tnt)
{
	return 30 - __builtin_clz(tnt | 2);
}

static void load_results(struct ipt_path *path, uint64_t tnts)
{
	unsigned int count = 0;
	uint64_t results = 0;

	for (tnts &= TNT_BYTES; tnts; tnts >>= 8) {
		unsigned int more = results_in(tnts);

		results = results << more | (tnts >> 1 & (TOPA_BIT(more) - 1));
		count += more;
	}
	path->results = results << 1 << (63 - count);
	path->result_count = count;
}

/* Finds the byte of @tnts with the first of its last *@count results, and leaves how many it has. */
static unsigned int find_unused(uint64_t tnts, unsigned int *count)
{
	unsigned int byte = CHUNK_TNT_BYTES - 1;

	for (; results_in(tnts >> 8 * byte) < *count; byte--)
		*count -= results_in(tnts >> 8 * byte);
	return byte;
}

/* The TNT bytes that hold only the last @count results of @tnts. */
static uint64_t last_results(uint64_t tnts, unsigned int count)
{
	if (!count)
		return 0;
	tnts = (tnts & TNT_BYTES) >> 8 * find_unused(tnts, &count);
	return (tnts & ~0xffULL) | TOPA_BIT(count + 1) | (tnts & (TOPA_BIT(count + 1) - 1));
}

/* How far the moves for a chunk got. */
enum progress {
	/* Some of its results, or none, have been used, and its packet has not. */
	BEFORE_PACKET,
	/* Its packet has been used, and results are left. */
	AFTER_PACKET,
	FINISHED,
};

/* Makes the moves for the chunk in @key. *@move tells how the last one ended. */
static enum progress walk(struct ipt_path *path, struct ipt_memo_key key, enum ipt_move *move)
{
	load_results(path, key.chunk);
	if (!path->node) {
		*move = MOVE_MISMATCH;
		if (path->result_count || (key.chunk & (TAG_TIP | TAG_DISABLE)))
			return BEFORE_PACKET;
		*move = key.chunk & TAG_ENABLE ? ipt_path_place(path, key.ip) : MOVE_DONE;
		return *move ? BEFORE_PACKET : FINISHED;
	}
	*move = ipt_path_use_results(path);
	if (*move || (key.chunk & TAG_ENABLE))
		return BEFORE_PACKET;
	/* Only the latest TNT can have results that wait for a TIP. */
	if (path->result_count && last_results(key.chunk, path->result_count) > UINT8_MAX)
		return BEFORE_PACKET;
	if (key.chunk & TAG_TIP)
		*move = ipt_path_use_target(path, key.ip);
	else if (key.chunk & TAG_DISABLE)
		*move = ipt_path_leave(path, key.ip);
	if (*move)
		return BEFORE_PACKET;
	if (path->result_count && (key.chunk & TAG_TIP))
		*move = ipt_path_use_results(path);
	return path->result_count ? AFTER_PACKET : FINISHED;
}

/* Adds the entry for @key, by walking its chunk on a copy of the path that has no open calls. */
static void learn(const struct ipt_path *path, struct ipt_memo_key key)
{
	struct ipt_memo_entry entry = { .chunk = key.chunk, .ip = key.ip, .node = key.node };
	enum progress progress;
	struct ipt_path copy;
	enum ipt_move move;

	memcpy(&copy, path, offsetof(struct ipt_path, new_edges));
	ipt_path_forget_calls(&copy);
	copy.count = 0;
	copy.has_dropped_call = false;
	progress = walk(&copy, key, &move);
	if (move == MOVE_NO_CALLER) {
		copy.count += copy.slot->graph.nodes[copy.node].count;
		entry.ending = ENTRY_RETURNS;
		entry.rest = last_results(key.chunk, copy.result_count - 1) |
			     (key.chunk & ~TNT_BYTES &
			      (progress == AFTER_PACKET ? ~(TAG_TIP | TAG_HAS_IP) : ~0ULL));
	} else if (progress == AFTER_PACKET && !move) {
		entry.ending = ENTRY_WAITS;
		entry.rest = last_results(key.chunk, copy.result_count);
	} else if (progress != FINISHED) {
		/* The failure may be for want of code that another image of this graph has. */
		return;
	}
	if (copy.top > MEMO_MOST_CALLS || copy.count > UINT32_MAX) {
		entry.ending = ENTRY_UNFIT;
		copy.top = 0;
	}
	entry.next = copy.node;
	entry.count = copy.count;
	entry.drops_call = copy.has_dropped_call;
	entry.call_count = copy.top;
	memcpy(entry.calls, copy.calls + 1, copy.top * sizeof(*entry.calls));
	ipt_memo_add(&path->slot->memo, &entry, copy.new_edges, copy.new_edge_count);
}

/* The state of the fast lane. The loop keeps a copy of what it needs in registers. */
struct lane {
	struct ipt_path *path;
	struct ipt_packet_reader *reader;
	/* The chunk being taken begins at the reader's offset. */
	struct chunk chunk;
	/* What is left of it. */
	struct ipt_memo_key key;
};

static inline struct ipt_memo_key key_of(struct chunk chunk, uint64_t mode_tag, uint32_t node)
{
	return (struct ipt_memo_key){
		.chunk = without_pads(chunk.tnts) | chunk.tag | mode_tag,
		.ip = chunk.last_ip & (uint64_t)((int64_t)chunk.tag >> 63),
		.node = node,
	};
}

static inline uint64_t mode_tag_of(const struct ipt_path *path)
{
	return TAG_IN_USE | (uint64_t)path->mode << TAG_MODE_SHIFT;
}

static void pass_chunk(struct lane *lane)
{
	lane->reader->offset = lane->chunk.end - lane->reader->data;
	lane->reader->last_ip = lane->chunk.last_ip;
}

/* Moves the reader past the part of the chunk that a walk with this @progress has used. */
static void pass_part(struct lane *lane, enum progress progress)
{
	struct ipt_path *path = lane->path;

	if (progress != BEFORE_PACKET || (lane->chunk.tag & ~lane->key.chunk))
		pass_chunk(lane);
	else if (path->result_count && lane->chunk.tnts)
		lane->reader->offset += find_unused(lane->chunk.tnts, &path->result_count) + 1;
	else
		lane->reader->offset = lane->chunk.header - lane->reader->data;
}

enum next_step { LOOK_UP, NEXT_CHUNK, LEAVE };

/* Gives the results in @waiting, a TNT, to the chunk that follows, which should be their TIP. */
static enum next_step carry_over(struct lane *lane, uint64_t waiting, const uint8_t *end)
{
	const uint8_t *at = lane->chunk.end;

	pass_chunk(lane);
	load_results(lane->path, waiting);
	if (at >= end)
		return LEAVE;
	lane->chunk = cut(at, lane->reader->last_ip, true);
	if (lane->chunk.tnts || lane->chunk.end == at)
		return LEAVE;
	lane->path->result_count = 0;
	lane->key = key_of(lane->chunk, mode_tag_of(lane->path), lane->path->node);
	lane->key.chunk |= waiting;
	return LOOK_UP;
}

/* Takes what is left of a chunk that has no entry that can be used. */
static __attribute__((noinline)) enum next_step miss(struct lane *lane, bool has_entry,
						     const uint8_t *end)
{
	const uint8_t *at = lane->reader->data + lane->reader->offset;
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	enum progress progress;
	enum ipt_move move;

	if (find_extended(lane->chunk.tnts)) {
		lane->chunk = cut(at, lane->reader->last_ip, true);
		lane->key = key_of(lane->chunk, mode_tag_of(path), path->node);
		return lane->chunk.end == at ? LEAVE : LOOK_UP;
	}
	if (!has_entry && ipt_memo_sight(memo, lane->key) &&
	    ipt_memo_make_room(memo, path->cache->memo_bytes, &path->map))
		learn(path, lane->key);
	progress = walk(path, lane->key, &move);
	ipt_path_count_edges(path);
	if (progress == AFTER_PACKET && !move)
		return carry_over(lane, last_results(lane->key.chunk, path->result_count), end);
	pass_part(lane, progress);
	return progress == FINISHED && !ipt_path_is_graph_full(path) ? NEXT_CHUNK : LEAVE;
}

static __always_inline void run(struct lane *lane, const uint8_t *end, bool has_edges)
{
	struct ipt_packet_reader *reader = lane->reader;
	struct ipt_path *path = lane->path;
	struct ipt_memo *memo = &path->slot->memo;
	const uint8_t *at = reader->data + reader->offset;
	uint64_t last_ip = reader->last_ip, mode_tag = mode_tag_of(path);
	uint32_t node = path->node;

	while (at < end) {
		struct chunk chunk = cut(at, last_ip, false);
		struct ipt_memo_key key = key_of(chunk, mode_tag, node);
		struct ipt_memo_entry *entry;
		enum next_step step;
		unsigned int top;

		if (unlikely(chunk.end == at))
			break;
look_up:
		entry = ipt_memo_find(memo->entries, memo->mask, key);
		top = path->top;
		if (likely(entry->chunk) &&
		    (likely(entry->ending == ENTRY_WHOLE) || entry->ending == ENTRY_WAITS ||
		     (entry->ending == ENTRY_RETURNS && path->calls[top]))) {
			if (has_edges) {
				memo->hit[memo->hit_count] = entry - memo->entries;
				memo->hit_count += !entry->hits++;
			}
			path->count += entry->count;
			if (entry->ending == ENTRY_RETURNS) {
				path->top = top - 1;
				key.node = path->calls[top];
				key.chunk = entry->rest;
				key.ip &= (uint64_t)((int64_t)key.chunk >> 63);
				goto look_up;
			}
			top -= entry->drops_call & !!path->calls[top];
			memcpy(path->calls + top + 1, entry->calls, sizeof(entry->calls));
			path->top = top + entry->call_count;
			if (unlikely(path->top >= CALL_ROOM - 1))
				ipt_path_drop_old_calls(path);
			node = entry->next;
			if (likely(entry->ending == ENTRY_WHOLE)) {
				at = chunk.end;
				last_ip = chunk.last_ip;
				continue;
			}
			key.node = node;
			step = NEXT_CHUNK;
		} else {
			step = LOOK_UP;
		}
		reader->offset = at - reader->data;
		reader->last_ip = last_ip;
		path->node = key.node;
		lane->chunk = chunk;
		lane->key = key;
		step = step == NEXT_CHUNK ? carry_over(lane, entry->rest, end) :
					    miss(lane, entry->chunk, end);
		if (step == LEAVE)
			return;
		at = reader->data + reader->offset;
		last_ip = reader->last_ip;
		node = path->node;
		chunk = lane->chunk;
		key = lane->key;
		if (step == LOOK_UP)
			goto look_up;
	}
	reader->offset = at - reader->data;
	reader->last_ip = last_ip;
	path->node = node;
}

void ipt_chunks_run(struct ipt_path *path, struct ipt_packet_reader *reader, size_t limit)
{
	struct ipt_memo *memo = &path->slot->memo;
	struct lane lane = { .path = path, .reader = reader };
	const uint8_t *end;

	if (reader->offset + LONGEST_CHUNK >= limit ||
	    (!memo->entries && !ipt_memo_make_room(memo, path->cache->memo_bytes, &path->map)))
		return;
	end = reader->data + limit - LONGEST_CHUNK;
	if (path->output == OUTPUT_EDGES)
		run(&lane, end, true);
	else
		run(&lane, end, false);
}
