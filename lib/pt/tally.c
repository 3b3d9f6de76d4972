// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A packet's first two bytes nearly always give its type and size, through one table. If it has only
 * one byte, they often give those of the next packet too. But each look-up has to wait for the one
 * before it. So the trace is cut at PSBs into spans, and several "lanes" each walk one span, taking
 * turns step by step, which the CPU can overlap. The lanes count in vector registers, since with
 * counters in memory they wait for each other's stores.
 */
#include <pthread.h>
#include <string.h>

#include "lib/base/word.h"
#include "topa/types.h"
#include "errata.h"
#include "tally.h"

#define LANES 10
#define SPANS 64
/*
 * The look-ups that each lane makes between two checks. Each can count two TNTs of 6 results, and
 * the sum has to fit in 8 bits, so this can be 21 at most.
 */
#define STEPS 20
#define LONGEST_IN_TABLE 10
/* An MTC has two bytes, and a row of eight fills two words. */
#define MTC_SIZE 2
#define MTC_ROW_SIZE 16
#define EVERY_OTHER_BYTE 0x0001000100010001ULL

typedef uint8_t counts8 __attribute__((vector_size(16)));
typedef uint16_t counts16 __attribute__((vector_size(16)));
typedef uint32_t counts32 __attribute__((vector_size(16)));

/* What each element of a vector counts. The element after these counts the results in TNTs. */
static const enum ipt_packet_type counted[] = {
	PACKET_PAD, PACKET_TNT_8, PACKET_TIP, PACKET_TIP_PGE, PACKET_TIP_PGD,
	PACKET_FUP, PACKET_MODE,  PACKET_PIP, PACKET_TMA,     PACKET_MTC,
	PACKET_CYC, PACKET_CBR,	  PACKET_PTW, PACKET_PSBEND,
};

#define COUNTED (sizeof(counted) / sizeof(*counted))
/* Packets that count alike are of one kind. Kind 0 is no packet, and each length of TNT has one. */
#define KINDS (1 + COUNTED + 7)

static pthread_once_t table_once = PTHREAD_ONCE_INIT;
/*
 * By the next two bytes: an index in increments[] times 16, plus the size of the one or two packets
 * that it counts. The entry is 0 for a packet that needs the packet reader. Both tables are constant
 * once they are filled.
 */
static uint16_t table[1 << 16];
static counts8 increments[KINDS * KINDS];

struct span {
	struct ipt_packet_reader reader;
	/* This counts only the packets that are not in the table. */
	struct ipt_tally tally;
	/* No steps may begin here or later, at the span's end or too near that of the trace. */
	const uint8_t *limit;
};

struct walk {
	struct span spans[SPANS];
	size_t count;
	size_t claimed;
	/* A lane with no span left stands on a packet that is not in the table. */
	struct span *span[LANES];
	const uint8_t *at[LANES];
	/* Element N of the lanes' vectors adds up in total[N % 4][N / 4]. */
	counts32 total[4];
};

/* Returns the packet's kind, and puts what it counts alone at that index of increments[]; or 0. */
static size_t add_kind(const struct ipt_packet *packet)
{
	for (size_t n = 0; n < COUNTED; n++) {
		size_t kind = 1 + (packet->type == PACKET_TNT_8 ? COUNTED + packet->count : n);

		if (counted[n] != packet->type)
			continue;
		increments[kind][n] = 1;
		increments[kind][COUNTED] = packet->type == PACKET_TNT_8 ? packet->count : 0;
		return kind;
	}
	return 0;
}

/* Whether a packet is valid and has this type and size, whatever comes after its first byte. */
static bool is_known_by_first_byte(const struct ipt_packet *packet)
{
	switch (packet->type) {
	case PACKET_PAD:
	case PACKET_TNT_8:
	case PACKET_TIP:
	case PACKET_TIP_PGE:
	case PACKET_TIP_PGD:
	case PACKET_FUP:
	case PACKET_MTC:
		return true;
	default:
		return packet->type == PACKET_CYC && packet->size == 1;
	}
}

/* Makes the entry for @first, which @reader has just read. */
static uint16_t make_entry(struct ipt_packet_reader *reader, const struct ipt_packet *first)
{
	size_t index = add_kind(first), size = first->size;
	struct ipt_packet second;

	if (!index)
		return 0;
	if (size == 1 && ipt_packet_next(reader, &second) > 0 && is_known_by_first_byte(&second)) {
		size_t first_kind = index, second_kind = add_kind(&second);

		index += KINDS * second_kind;
		increments[index] = increments[first_kind] + increments[second_kind];
		size += second.size;
	}
	return index * sizeof(*increments) + size;
}

static void fill_table(void)
{
	for (unsigned int start = 0; start < 1 << 16; start++) {
		/* The filling makes a CYC of over two bytes invalid, so it gets no entry. */
		uint8_t bytes[PSB_SIZE];
		struct ipt_packet_reader reader = { .data = bytes, .size = sizeof(bytes) };
		struct ipt_packet packet;

		memset(bytes, 0xff, sizeof(bytes));
		bytes[0] = start;
		bytes[1] = start >> 8;
		/* By erratum SKD007, an OVF can begin at the second byte of a CYC. */
		if (ipt_packet_next(&reader, &packet) > 0 &&
		    (packet.type != PACKET_CYC || packet.size == 1 || bytes[1] != EXTENDED_OPCODE))
			table[start] = make_entry(&reader, &packet);
	}
}

static size_t entry_at(const uint8_t *at)
{
	uint16_t start;

	memcpy(&start, at, sizeof(start));
	return table[start];
}

/* Adds the first and the last TSC packet of trace that comes after all that @tally has. */
static void add_tscs(struct ipt_tally *tally, uint64_t first, uint64_t last)
{
	if (!tally->packets[PACKET_TSC])
		tally->first_tsc = first;
	else
		tally->tsc_backward_steps += topa_delta(tally->last_tsc, first, TSC_BITS) >>
					     (TSC_BITS - 1);
	tally->last_tsc = last;
}

void ipt_tally_packet(struct ipt_tally *tally, const struct ipt_packet *packet)
{
	if (packet->type == PACKET_TSC)
		add_tscs(tally, packet->payload, packet->payload);
	if (packet->type == PACKET_TNT_8 || packet->type == PACKET_TNT_64)
		tally->tnt_bits += packet->count;
	tally->packets[packet->type]++;
}

/* While time passes outside of the traced code, the CPU writes hundreds of MTC packets in a row. */
static bool is_mtc_row(const uint8_t *at)
{
	const uint64_t headers = MTC_HEADER * EVERY_OTHER_BYTE;
	uint64_t differences = (load_word(at) ^ headers) | (load_word(at + 8) ^ headers);

	return !(differences & 0xff * EVERY_OTHER_BYTE);
}

/* Counts such rows without the table, which would take one step for each packet. */
static void pass_mtc_rows(struct span *span)
{
	const uint8_t *first = span->reader.data + span->reader.offset, *at = first;

	while (at < span->limit && is_mtc_row(at))
		at += MTC_ROW_SIZE;
	span->reader.offset += at - first;
	span->tally.packets[PACKET_MTC] += (at - first) / MTC_SIZE;
}

static bool can_step(const struct span *span, const uint8_t *at)
{
	return at < span->limit && entry_at(at) && !is_mtc_row(at);
}

/*
 * Brings a lane to a packet that is in the table: reads the others one by one, and takes the next
 * span at the end of one. Returns false if the trace is malformed. That includes a lane that has
 * passed its span's end, since the PSB there would have stopped it unless a packet overlaps it.
 */
static bool refill_lane(struct walk *walk, size_t lane)
{
	struct span *span = walk->span[lane];
	struct ipt_packet packet;

	if (span)
		span->reader.offset = walk->at[lane] - span->reader.data;
	for (;;) {
		struct ipt_packet_reader *reader = span ? &span->reader : NULL;

		if (reader && !reader->item_size)
			pass_mtc_rows(span);
		if (!reader || reader->offset == reader->size) {
			span = walk->claimed < walk->count ? &walk->spans[walk->claimed++] : NULL;
			walk->span[lane] = span;
			walk->at[lane] = (const uint8_t *)PSB_BYTES;
			if (!span)
				return true;
			continue;
		}
		if (reader->offset > reader->size)
			return false;
		walk->at[lane] = reader->data + reader->offset;
		/* After a BBP, some first bytes begin a BIP, which the table does not know. */
		if (!reader->item_size && can_step(span, walk->at[lane]))
			return true;
		if (ipt_packet_next(reader, &packet) < 0 || packet.type == PACKET_OVF)
			return false;
		ipt_tally_packet(&span->tally, &packet);
	}
}

static void step_lanes(struct walk *walk)
{
	counts8 sums[LANES] = {};
	counts16 even = {}, odd = {};
	const uint8_t *at[LANES];

	memcpy(at, walk->at, sizeof(at));
	for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 10
		for (int lane = 0; lane < LANES; lane++) {
			size_t entry = entry_at(at[lane]);
			size_t size = entry % sizeof(*increments);

			at[lane] += size;
			sums[lane] += *(const counts8 *)((const char *)increments + (entry - size));
		}
	}
	memcpy(walk->at, at, sizeof(at));
#pragma GCC unroll 10
	for (int n = 0; n < LANES; n++) {
		even += (counts16)sums[n] & 0xff;
		odd += (counts16)sums[n] >> 8;
	}
	walk->total[0] += (counts32)even & 0xffff;
	walk->total[1] += (counts32)odd & 0xffff;
	walk->total[2] += (counts32)even >> 16;
	walk->total[3] += (counts32)odd >> 16;
}

static bool walk_spans(struct walk *walk)
{
	for (;;) {
		bool is_busy = false;

		for (size_t lane = 0; lane < LANES; lane++) {
			const struct span *span = walk->span[lane];
			bool goes_on = span && can_step(span, walk->at[lane]);

			if (!goes_on && !refill_lane(walk, lane))
				return false;
			is_busy |= walk->span[lane] != NULL;
		}
		if (!is_busy)
			return true;
		step_lanes(walk);
	}
}

static void add_tally(struct ipt_tally *tally, const struct ipt_tally *later)
{
	if (later->packets[PACKET_TSC])
		add_tscs(tally, later->first_tsc, later->last_tsc);
	tally->tsc_backward_steps += later->tsc_backward_steps;
	tally->tnt_bits += later->tnt_bits;
	for (int type = 0; type < PACKET_TYPES; type++)
		tally->packets[type] += later->packets[type];
}

bool ipt_tally_blocks(struct ipt_tally *tally, const uint8_t *data, size_t size)
{
	size_t limit = size - topa_min(size, STEPS * LONGEST_IN_TABLE);
	struct walk walk = {};

	pthread_once(&table_once, fill_table);
	for (size_t begin = 0, end; begin < size; begin = end) {
		/* The spans get ever shorter, so that the lanes finish at about the same time. */
		end = walk.count < SPANS - 1 ? begin + (size - begin) / (2 * LANES) + 1 : size;
		end += ipt_find_psb(data + end, size - end);
		walk.spans[walk.count].limit = data + topa_min(end, limit);
		walk.spans[walk.count++].reader = (struct ipt_packet_reader){
			.data = data + begin, .size = end - begin, .errata = ERRATUM_SKD007
		};
	}
	if (!walk_spans(&walk))
		return false;
	for (size_t n = 0; n < walk.count; n++)
		add_tally(tally, &walk.spans[n].tally);
	for (size_t n = 0; n < COUNTED; n++)
		tally->packets[counted[n]] += walk.total[n % 4][n / 4];
	tally->tnt_bits += walk.total[COUNTED % 4][COUNTED / 4];
	return true;
}
