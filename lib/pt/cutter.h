/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Cuts trace into the chunks that the memo knows. It is all inline, so that its users can compile it
 * for each kind of CPU.
 *
 * A chunk is up to CHUNK_TNT_BYTES short TNTs, and the TIP, TIP.PGE or TIP.PGD that follows them,
 * if one does. PADs and timing packets are left out, so they change no chunk.
 *
 * In a longer row of TNTs, cuts at a fixed distance would fall anywhere in the code, and so make
 * ever new chunks of the same few paths. Such a row is cut after an anchor: a certain pattern of
 * results. The same path then has the same cuts, wherever its row has begun.
 */
#ifndef IPT_PT_CUTTER_H
#define IPT_PT_CUTTER_H

#include "lib/base/compiler.h"
#include "lib/base/word.h"
#include "packet.h"
#include "topa/types.h"

/* A cut and the word after it reach this far from the start of a word of TNTs, and one byte back. */
#define CUTTER_MARGIN 32

#define CHUNK_TNT_BYTES 7
#define TNT_BYTES (TOPA_BIT(8 * CHUNK_TNT_BYTES) - 1)
#define EACH_BYTE 0x0101010101010101ULL

/* The low bits of an IP packet's header give its type, and the others the form of its address. */
#define IP_TYPE_MASK 0x1f
#define IP_FORM_SHIFT 5
#define TYPE_TIP 0x0d
#define TYPE_ENABLE 0x11
#define TYPE_DISABLE 0x01
#define FORM_SIGN_EXTENDED 3
#define FORM_FULL 6

/* The top byte of a key is its IP packet's type, or one of these. */
#define KEY_TYPE_SHIFT 56
#define NO_PACKET 0x04
#define OTHER_PACKET 0x06
#define DISABLE_WITHOUT_IP 0x08
#define AT_ANCHOR 0x0a

/* The results in a chunk that ends at an anchor. The first seven TNTs of a long row have 37 or more. */
#define FEWEST_BEFORE_ANCHOR 12
#define MOST_BEFORE_ANCHOR 37

/**
 * struct ipt_chunk - A chunk
 * @key: its TNT bytes, the oldest lowest, and in the top byte the type of its IP packet. With
 *	AT_ANCHOR it has its results instead, the oldest highest, and a bit set above them.
 * @target: that packet's address. If it has none, the last address without its low 16 bits. It
 *	also serves as the last IP for the chunk after it.
 * @end: the place after it in the trace, or the TNT inside which it ends
 * @patch: 0, or what turns that TNT into one with only its unused results, by an exclusive or. If
 *	four results of 0xd6 are used, the patch is 0xd8, which gives 0x0e.
 */
struct ipt_chunk {
	uint64_t key;
	uint64_t target;
	const uint8_t *end;
	uint8_t patch;
};

/* clang-format off */
#define FORM_OF(byte) ((byte) >> IP_FORM_SHIFT)
#define PAYLOAD_SIZE(form) ((form) == FORM_FULL ? 8 : (form) == 4 ? 6 : 2 * (form))
#define IS_IP_TYPE(type, form) \
	((type) == TYPE_DISABLE || ((form) && ((type) == TYPE_TIP || (type) == TYPE_ENABLE)))
#define IS_IP(byte) \
	(IS_IP_TYPE((byte) & IP_TYPE_MASK, FORM_OF(byte)) && FORM_OF(byte) != 5 && FORM_OF(byte) != 7)

#define SIZE_OF(byte) (IS_IP(byte) ? 1 + PAYLOAD_SIZE(FORM_OF(byte)) : 0)
#define GIVEN_OF(byte) \
	(SIZE_OF(byte) <= 1 ? 0 : \
	 FORM_OF(byte) == FORM_SIGN_EXTENDED ? ~0ULL : ~0ULL >> ((72 - 8 * SIZE_OF(byte)) & 63))
#define KEPT_OF(byte) (~(GIVEN_OF(byte) | 0xffff))
#define TYPE_OF(byte) \
	(!((byte) & 1) ? NO_PACKET : \
	 !IS_IP(byte) || FORM_OF(byte) == FORM_FULL ? OTHER_PACKET : \
	 (byte) == TYPE_DISABLE ? DISABLE_WITHOUT_IP : (byte) & IP_TYPE_MASK)
#define TOP_OF(byte) ((uint64_t)TYPE_OF(byte) << KEY_TYPE_SHIFT)

#define FOR_4(f, n) { f(n), f((n) + 1), f((n) + 2), f((n) + 3) }
#define FOR_16(f, n) { FOR_4(f, n), FOR_4(f, (n) + 4), FOR_4(f, (n) + 8), FOR_4(f, (n) + 12) }
#define FOR_64(f, n) { FOR_16(f, n), FOR_16(f, (n) + 16), FOR_16(f, (n) + 32), FOR_16(f, (n) + 48) }
#define FOR_EACH_BYTE(f) { .nested = { FOR_64(f, 0), FOR_64(f, 64), FOR_64(f, 128), FOR_64(f, 192) } }

/* clang-format on */

/**
 * union ipt_byte_table - A value for each byte
 * @of: by the byte
 * @nested: the same, in the shape that FOR_EACH_BYTE() fills in
 */
union ipt_byte_table {
	uint64_t of[256];
	uint64_t nested[4][4][4][4];
};

/* The tables lie together, so that a loop needs one register for them all. */
static const struct {
	/* By the byte after a chunk's TNTs: its packet's size, and the key's top. */
	union ipt_byte_table size, top;
	/* Likewise, the bits of the target that the packet gives, and those that the last IP does. */
	union ipt_byte_table given, kept;
	/* By a number of TNTs: the mask of their bytes. */
	uint64_t tnts[CHUNK_TNT_BYTES + 1];
} endings = {
	.size = FOR_EACH_BYTE(SIZE_OF),
	.top = FOR_EACH_BYTE(TOP_OF),
	.given = FOR_EACH_BYTE(GIVEN_OF),
	.kept = FOR_EACH_BYTE(KEPT_OF),
	.tnts = { 0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, TNT_BYTES },
};

/**
 * find_extended() - Look for the start of an extended packet among TNTs
 * @word: their bytes
 *
 * Return: The top bit of the first such byte, and perhaps those of later bytes; or 0.
 */
static inline uint64_t find_extended(uint64_t word)
{
	word ^= EXTENDED_OPCODE * EACH_BYTE;
	return (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
}

/**
 * timing_size() - Measure a timing packet that a chunk can pass over
 * @word: the trace from the packet on
 *
 * Return: The size of a TSC, an MTC or a CYC of up to three bytes; otherwise 0. It is also 0 if a
 * PSB may begin inside the packet, which is left to ipt_packet_next() to find out.
 */
static inline unsigned int timing_size(uint64_t word)
{
	uint8_t first = word, second = word >> 8, third = word >> 16;

	if (first == MTC_HEADER)
		return ipt_is_psb_byte(second) && ipt_is_psb_byte(third) ? 0 : 2;
	if (first == TSC_HEADER)
		return ipt_is_psb_byte(word >> 56) ? 0 : 8;
	if ((first & 3) != 3)
		return 0;
	if (!(first & 4))
		return 1;
	/* A PSB would end a CYC with its first byte. By erratum SKD007, so can an OVF. */
	if (!(second & 1))
		return second == EXTENDED_OPCODE ? 0 : 2;
	return (third & 1) || third == EXTENDED_OPCODE ? 0 : 3;
}

/**
 * make_chunk() - Put a chunk together
 * @tnts: its TNT and PAD bytes from the first TNT on, which is lowest
 * @packet: the place after them
 * @header: the byte there, or 0 if the chunk is to end before that
 * @last_ip: the address by which that packet is compressed
 *
 * Return: The chunk.
 */
static __always_inline struct ipt_chunk make_chunk(uint64_t tnts, const uint8_t *packet,
						   uint8_t header, uint64_t last_ip)
{
	/* This gives the six bytes after the header, with their sign extended. */
	uint64_t payload = (int64_t)load_word(packet - 1) >> 16;

	return (struct ipt_chunk){ .key = tnts | endings.top.of[header],
				   .target = (payload & endings.given.of[header]) |
					     (last_ip & endings.kept.of[header]),
				   .end = packet + endings.size.of[header] };
}

/**
 * ipt_can_cut() - Tell whether a chunk can begin at a packet
 * @at: the packet
 *
 * Return: false if it is an unusual one, other than a timing packet.
 */
static inline bool ipt_can_cut(const uint8_t *at)
{
	return *at & 1 ? endings.size.of[*at] || timing_size(load_word(at)) :
			 *at != EXTENDED_OPCODE;
}

/**
 * results_in() - Count the results in a short TNT
 * @tnt: the packet, or 0
 *
 * Return: Their number.
 */
static inline unsigned int results_in(uint8_t tnt)
{
	return 30 - __builtin_clz(tnt | 2);
}

/**
 * join_full_tnts() - Join bits 6 to 1 of each byte, which are the results of a full TNT
 * @tnts: the bytes, the first lowest
 *
 * Return: The 48 bits, the first in the top bit.
 */
static inline uint64_t join_full_tnts(uint64_t tnts)
{
	uint64_t bits = __builtin_bswap64(tnts) >> 1 & 0x3f3f3f3f3f3f3f3f;

	bits = (bits & 0x003f003f003f003f) | (bits & 0x3f003f003f003f00) >> 2;
	bits = (bits & 0x00000fff00000fff) | (bits & 0x0fff00000fff0000) >> 4;
	return ((bits & 0xffffff) | (bits & 0x00ffffff00000000) >> 8) << 16;
}

/**
 * ipt_is_long_row() - Tell whether a chunk is to end at an anchor
 * @word: the trace from its start on
 *
 * Return: true for a short TNT and seven more that are full.
 */
static inline bool ipt_is_long_row(uint64_t word)
{
	return !((word & hidden(EACH_BYTE)) | (~word & hidden(EACH_BYTE << 15))) &&
	       (uint8_t)word > EXTENDED_OPCODE;
}

/**
 * ipt_cut_at_anchor() - Cut a chunk after the last anchor in reach: taken, taken and not taken
 * @at: where it begins
 * @word: the trace there, for which ipt_is_long_row() holds
 * @last_ip: the target of the chunk before
 *
 * Without an anchor it has MOST_BEFORE_ANCHOR results.
 *
 * It ends before the last TNT of @word, so no deferred TIP belongs among its results.
 *
 * Return: The chunk.
 */
static __always_inline struct ipt_chunk ipt_cut_at_anchor(const uint8_t *at, uint64_t word,
							  uint64_t last_ip)
{
	const uint64_t reach =
		TOPA_BIT(65 - FEWEST_BEFORE_ANCHOR) - TOPA_BIT(64 - MOST_BEFORE_ANCHOR);
	unsigned int missing = 6 - results_in(word);
	uint64_t results = join_full_tnts(word) << missing;
	uint64_t anchors = results >> 2 & results >> 1 & ~results & reach;
	unsigned int count = anchors ? 64 - __builtin_ctzll(anchors) : MOST_BEFORE_ANCHOR;
	unsigned int bytes = (missing + count) / 6;
	uint8_t tnt = word >> 8 * bytes, marker = 0x80 >> (missing + count) % 6;

	return (struct ipt_chunk){ .key = (TOPA_BIT(63) | results >> 1) >> (63 - count) |
					  (uint64_t)AT_ANCHOR << KEY_TYPE_SHIFT,
				   .target = last_ip & ~0xffffULL,
				   .end = at + bytes,
				   .patch = (tnt & -marker) ^ marker };
}

/**
 * ipt_cut_quickly() - Cut a chunk on the guess that it has no unusual packet
 * @at: where it begins
 * @word: the trace there, with the patch of the chunk before
 * @last_ip: the address by which its IP packet is compressed
 *
 * Short TNTs and PADs are the even bytes, but for the extended opcode, which this overlooks. An
 * address of eight bytes counts as unusual too.
 *
 * Return: The chunk. No entry has its key if ipt_chunk_is_usual() is false of it.
 */
static __always_inline struct ipt_chunk ipt_cut_quickly(const uint8_t *at, uint64_t word,
							uint64_t last_ip)
{
	uint64_t bits, pads;

	/* Real CPUs often write more than a word of PADs. */
	if (unlikely(!word)) {
		at += sizeof(word);
		word = load_word(at);
	}
	/* PADs at the start are shifted out, and those at the end are zeros in any case. */
	pads = word ? __builtin_ctzll(word) & 56 : 0;
	bits = (unsigned int)__builtin_ctzll((word & hidden(EACH_BYTE)) | hidden(TNT_BYTES + 1));
	return make_chunk((word & endings.tnts[bits / 8]) >> pads, at + bits / 8, word >> bits,
			  last_ip);
}

/**
 * ipt_chunk_is_usual() - Check the guess of ipt_cut_quickly()
 * @chunk: its result
 *
 * Return: false if the chunk has to be cut again with ipt_cut_carefully().
 */
static __always_inline bool ipt_chunk_is_usual(struct ipt_chunk chunk)
{
	return !find_extended(chunk.key) && chunk.key >> KEY_TYPE_SHIFT != OTHER_PACKET;
}

/**
 * ipt_cut_carefully() - Cut a chunk past timing packets, and up to any other unusual one
 * @at: where it begins
 * @word: as for ipt_cut_quickly()
 * @end: no word of TNTs may begin here or later
 * @last_ip: the address by which its IP packet is compressed
 *
 * Return: The chunk, which is usual. It ends at @at if an unusual packet lies there.
 */
static __always_inline struct ipt_chunk ipt_cut_carefully(const uint8_t *at, uint64_t word,
							  const uint8_t *end, uint64_t last_ip)
{
	unsigned int filled = 0, size;
	uint64_t tnts = 0;
	uint8_t header;

	do {
		unsigned int bits = __builtin_ctzll((word & EACH_BYTE) | find_extended(word) >> 7 |
						    (TNT_BYTES + 1) >> filled);

		tnts |= (word & (TOPA_BIT(bits) - 1)) << filled;
		filled += bits;
		at += bits / 8;
		header = word >> bits;
		size = timing_size(load_word(at));
		at += size;
		word = load_word(at);
	} while (size && at < end);
	tnts >>= __builtin_ctzll(tnts | (TNT_BYTES + 1)) & 56;
	if (!endings.size.of[header] || FORM_OF(header) != FORM_FULL)
		return make_chunk(tnts, at, endings.size.of[header] ? header : 0, last_ip);
	return (struct ipt_chunk){ .key = tnts | (uint64_t)(header & IP_TYPE_MASK)
							 << KEY_TYPE_SHIFT,
				   .target = load_word(at + 1),
				   .end = at + endings.size.of[header] };
}

#endif
