// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <endian.h>
#include <errno.h>
#include <string.h>

#include "errata.h"
#include "lib/base/compiler.h"
#include "packet.h"
#include "topa/types.h"

#define OVF_OPCODE 0xf3
/* The byte after a TMA's crystal value, and the bits above its fast counter. */
#define TMA_RESERVED 0xfe00ff0000ULL

/* By second byte. A size of 0 marks a byte that starts no packet. */
static const struct {
	uint8_t type;
	uint8_t size;
} extended[256] = {
	[0x03] = { PACKET_CBR, 4 },    [0x12] = { PACKET_PTW, 6 },    [0x13] = { PACKET_CFE, 4 },
	[0x22] = { PACKET_PWRE, 4 },   [0x23] = { PACKET_PSBEND, 2 }, [0x32] = { PACKET_PTW, 10 },
	[0x33] = { PACKET_BEP, 2 },    [0x43] = { PACKET_PIP, 8 },    [0x53] = { PACKET_EVD, 11 },
	[0x62] = { PACKET_EXSTOP, 2 }, [0x63] = { PACKET_BBP, 3 },    [0x73] = { PACKET_TMA, 7 },
	[0x82] = { PACKET_PSB, 16 },   [0x83] = { PACKET_STOP, 2 },   [0x92] = { PACKET_PTW, 6 },
	[0xa2] = { PACKET_PWRX, 7 },   [0xa3] = { PACKET_TNT_64, 8 }, [0xb2] = { PACKET_PTW, 10 },
	[0xb3] = { PACKET_BEP, 2 },    [0xc2] = { PACKET_MWAIT, 10 }, [0xc3] = { PACKET_MNT, 11 },
	[0xc8] = { PACKET_VMCS, 7 },   [0xe2] = { PACKET_EXSTOP, 2 }, [0xf3] = { PACKET_OVF, 2 },
};

/* The packet has @header bytes, and the rest of @size as its payload. */
static inline int take(const struct ipt_packet_reader *reader, struct ipt_packet *packet,
		       enum ipt_packet_type type, unsigned int header, unsigned int size)
{
	const uint8_t *at = reader->data + reader->offset;

	if (size > reader->size - reader->offset)
		return -ENODATA;
	*packet = (struct ipt_packet){ .type = type, .size = size };
	if (size - header - 1 < 8 && header + 8 <= reader->size - reader->offset) {
		memcpy(&packet->payload, at + header, 8);
		packet->payload = le64toh(packet->payload) & ~0ULL >> (64 - 8 * (size - header));
		return 1;
	}
	for (unsigned int n = size; n > header; n--)
		packet->payload = packet->payload << 8 | at[n - 1];
	return 1;
}

/* The highest set bit only marks where the results begin. */
static int unpack_tnt(struct ipt_packet *packet, uint64_t bits)
{
	if (!bits)
		return -EILSEQ;
	packet->count = 63 - __builtin_clzll(bits);
	packet->payload = bits ^ 1ULL << packet->count;
	return 1;
}

static int read_extended(struct ipt_packet_reader *reader, struct ipt_packet *packet)
{
	const uint8_t *at = reader->data + reader->offset;
	unsigned int size;
	int result;

	if (reader->size - reader->offset < 2)
		return -ENODATA;
	size = extended[at[1]].size;
	if (!size)
		return -EILSEQ;
	result = take(reader, packet, extended[at[1]].type, size > 10 ? size - 8 : 2, size);
	if (result < 0)
		return result;
	switch (packet->type) {
	case PACKET_TNT_64:
		return unpack_tnt(packet, packet->payload);
	case PACKET_TMA:
		if (!(packet->payload & TMA_RESERVED))
			return 1;
		if (reader->errata & ERRATUM_SKZ84)
			return take(reader, packet, PACKET_PAD, size + 1, size + 1);
		return -EILSEQ;
	case PACKET_MNT:
		return at[2] == 0x88 ? 1 : -EILSEQ;
	case PACKET_PSB:
		if (memcmp(at, PSB_BYTES, PSB_SIZE) != 0)
			return -EILSEQ;
		packet->payload = 0;
		reader->last_ip = 0;
		reader->item_size = 0;
		return 1;
	case PACKET_BBP:
		reader->item_size = packet->payload & 0x80 ? 4 : 8;
		return 1;
	case PACKET_BEP:
	case PACKET_OVF:
		reader->item_size = 0;
		return 1;
	default:
		return 1;
	}
}

static int read_ip(struct ipt_packet_reader *reader, struct ipt_packet *packet,
		   enum ipt_packet_type type)
{
	static const uint8_t sizes[8] = { 0, 2, 4, 6, 6, 0, 8, 0 };
	unsigned int form = reader->data[reader->offset] >> 5;
	int result;

	if (form == 5 || form == 7)
		return -EILSEQ;
	result = take(reader, packet, type, 1, 1 + sizes[form]);
	if (result < 0 || !form)
		return result;
	packet->payload = ipt_expand_ip(reader->last_ip, form, packet->payload);
	packet->count = form;
	reader->last_ip = packet->payload;
	return 1;
}

static int read_cyc(const struct ipt_packet_reader *reader, struct ipt_packet *packet)
{
	const uint8_t *at = reader->data + reader->offset;
	bool more = at[0] & 4;

	if (more && (reader->errata & ERRATUM_SKD007) && reader->size - reader->offset > 2 &&
	    at[1] == EXTENDED_OPCODE && at[2] == OVF_OPCODE)
		return take(reader, packet, PACKET_PAD, 1, 1);
	*packet = (struct ipt_packet){ .type = PACKET_CYC, .size = 1, .payload = at[0] >> 3 };
	for (unsigned int shift = 5; more; shift += 7) {
		if (packet->size == reader->size - reader->offset)
			return -ENODATA;
		if (shift + 7 > 64)
			return -EILSEQ;
		more = at[packet->size] & 1;
		packet->payload |= (uint64_t)(at[packet->size++] >> 1) << shift;
	}
	return 1;
}

static int read_other(const struct ipt_packet_reader *reader, struct ipt_packet *packet)
{
	const uint8_t *at = reader->data + reader->offset;

	switch (at[0]) {
	case TSC_HEADER:
		return take(reader, packet, PACKET_TSC, 1, 8);
	case MTC_HEADER:
		return take(reader, packet, PACKET_MTC, 1, 2);
	case 0x99:
		if (take(reader, packet, PACKET_MODE, 1, 2) < 0)
			return -ENODATA;
		return packet->payload >> 5 <= 1 ? 1 : -EILSEQ;
	case 0xd9:
		if (take(reader, packet, PACKET_TRIG, 1, 3) < 0)
			return -ENODATA;
		return at[1] & 0x40 ? take(reader, packet, PACKET_TRIG, 1, 5) : 1;
	default:
		return -EILSEQ;
	}
}

static int read_packet(struct ipt_packet_reader *reader, struct ipt_packet *packet)
{
	uint8_t first = reader->data[reader->offset];

	if (!first)
		return take(reader, packet, PACKET_PAD, 1, 1);
	if (first == EXTENDED_OPCODE)
		return read_extended(reader, packet);
	if (reader->item_size && (first & 7) == 4)
		return take(reader, packet, PACKET_BIP, 1, 1 + reader->item_size);
	if (!(first & 1)) {
		*packet = (struct ipt_packet){ .type = PACKET_TNT_8, .size = 1 };
		return unpack_tnt(packet, first >> 1);
	}
	if ((first & 3) == 3)
		return read_cyc(reader, packet);
	switch (first & 0x1f) {
	case 0x01:
		return read_ip(reader, packet, PACKET_TIP_PGD);
	case 0x0d:
		return read_ip(reader, packet, PACKET_TIP);
	case 0x11:
		return read_ip(reader, packet, PACKET_TIP_PGE);
	case 0x1d:
		return read_ip(reader, packet, PACKET_FUP);
	default:
		return read_other(reader, packet);
	}
}

/*
 * Tells whether a PSB begins inside the reader's next packet, which has @size bytes. That packet has
 * then been cut short, and has taken the PSB's first bytes for its own.
 */
static bool is_cut_short(const struct ipt_packet_reader *reader, size_t size)
{
	const uint8_t *at = reader->data + reader->offset;
	size_t left = reader->size - reader->offset, found;

	if (left == size || !ipt_is_psb_byte(at[size]))
		return false;
	/*
	 * A whole packet can end in 02 82, or in 02 before a TNT of 82. A PSB after that is the last 16
	 * bytes of the pattern, so the search has to see two bytes beyond what it finds.
	 */
	found = ipt_find_psb_portable(at, topa_min(size + PSB_SIZE + 2, left));
	return found < size && found + PSB_SIZE + 2 <= left;
}

int ipt_packet_next(struct ipt_packet_reader *reader, struct ipt_packet *packet)
{
	int result;

	if (reader->offset == reader->size)
		return 0;
	result = read_packet(reader, packet);
	if (result < 0)
		return result;
	/* A false time would outlast the error that follows, and could move both out of a window. */
	if (unlikely(ipt_is_psb_byte(reader->data[reader->offset + packet->size - 1])) &&
	    ipt_packet_is_timing(packet) && is_cut_short(reader, packet->size))
		return -EILSEQ;
	reader->offset += packet->size;
	return 1;
}

/*
 * The next place from @from on with the bytes of an OVF, or @size. memchr() takes a vector at a
 * time, and memmem() only a byte.
 */
static size_t find_ovf_bytes(const uint8_t *data, size_t from, size_t size)
{
	const uint8_t *at = data + from, *end = data + size;

	while (end - at > 1 && (at = memchr(at + 1, OVF_OPCODE, end - at - 1)))
		if (at[-1] == EXTENDED_OPCODE)
			return at - 1 - data;
	return size;
}

void ipt_packet_resync(struct ipt_packet_reader *reader)
{
	size_t from = ipt_resync_from(reader->offset);

	reader->offset = from + ipt_find_psb(reader->data + from, reader->size - from);
}

void ipt_packet_skip_to_last_psb(struct ipt_packet_reader *reader, size_t before)
{
	for (size_t at = reader->offset;
	     (at += ipt_find_psb(reader->data + at, before - at)) < before; at += PSB_SIZE)
		reader->offset = at;
}

/* Few blocks hold those bytes at all, and only they need parsing. */
bool ipt_packet_skip_to_ovf(struct ipt_packet_reader *reader)
{
	struct ipt_packet packet;

	while (reader->offset < reader->size) {
		size_t found = find_ovf_bytes(reader->data, reader->offset, reader->size);

		if (found == reader->size)
			break;
		ipt_packet_skip_to_last_psb(reader, found);
		while (reader->offset <= found) {
			if (ipt_packet_next(reader, &packet) <= 0)
				return false;
			if (packet.type == PACKET_OVF)
				return true;
		}
	}
	return false;
}

const char *ipt_packet_name(enum ipt_packet_type type)
{
	static const char *const names[PACKET_TYPES] = {
		[PACKET_PAD] = "PAD",	      [PACKET_TNT_8] = "TNT8",
		[PACKET_TNT_64] = "TNT64",    [PACKET_TIP] = "TIP",
		[PACKET_TIP_PGE] = "TIP.PGE", [PACKET_TIP_PGD] = "TIP.PGD",
		[PACKET_FUP] = "FUP",	      [PACKET_MODE] = "MODE",
		[PACKET_PIP] = "PIP",	      [PACKET_TSC] = "TSC",
		[PACKET_TMA] = "TMA",	      [PACKET_MTC] = "MTC",
		[PACKET_CYC] = "CYC",	      [PACKET_CBR] = "CBR",
		[PACKET_PSB] = "PSB",	      [PACKET_PSBEND] = "PSBEND",
		[PACKET_OVF] = "OVF",	      [PACKET_STOP] = "STOP",
		[PACKET_VMCS] = "VMCS",	      [PACKET_MNT] = "MNT",
		[PACKET_PTW] = "PTW",	      [PACKET_EXSTOP] = "EXSTOP",
		[PACKET_MWAIT] = "MWAIT",     [PACKET_PWRE] = "PWRE",
		[PACKET_PWRX] = "PWRX",	      [PACKET_CFE] = "CFE",
		[PACKET_EVD] = "EVD",	      [PACKET_BBP] = "BBP",
		[PACKET_BIP] = "BIP",	      [PACKET_BEP] = "BEP",
		[PACKET_TRIG] = "TRIG",
	};

	return names[type];
}
