// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <intel-pt.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/pt/packet.h"
#include "../check.h"

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define STREAM_PACKETS 40

static const enum ipt_packet_type our_types[] = {
	[ppt_pad] = PACKET_PAD,		[ppt_psb] = PACKET_PSB,	    [ppt_psbend] = PACKET_PSBEND,
	[ppt_fup] = PACKET_FUP,		[ppt_tip] = PACKET_TIP,	    [ppt_tip_pge] = PACKET_TIP_PGE,
	[ppt_tip_pgd] = PACKET_TIP_PGD, [ppt_tnt_8] = PACKET_TNT_8, [ppt_tnt_64] = PACKET_TNT_64,
	[ppt_mode] = PACKET_MODE,	[ppt_pip] = PACKET_PIP,	    [ppt_vmcs] = PACKET_VMCS,
	[ppt_cbr] = PACKET_CBR,		[ppt_tsc] = PACKET_TSC,	    [ppt_tma] = PACKET_TMA,
	[ppt_mtc] = PACKET_MTC,		[ppt_cyc] = PACKET_CYC,	    [ppt_stop] = PACKET_STOP,
	[ppt_ovf] = PACKET_OVF,		[ppt_mnt] = PACKET_MNT,	    [ppt_exstop] = PACKET_EXSTOP,
	[ppt_mwait] = PACKET_MWAIT,	[ppt_pwre] = PACKET_PWRE,   [ppt_pwrx] = PACKET_PWRX,
	[ppt_ptw] = PACKET_PTW,
};

static uint64_t random_bits(unsigned int bits)
{
	return random_below(bits < 64 ? 1ULL << bits : UINT64_MAX);
}

/* The encoder takes from a payload only the bits that the packet has. */
static struct pt_packet random_packet(void)
{
	static const enum pt_ip_compression forms[] = {
		pt_ipc_suppressed, pt_ipc_update_16, pt_ipc_update_32,
		pt_ipc_sext_48,	   pt_ipc_update_48, pt_ipc_full,
	};
	struct pt_packet packet = { .type = ppt_pad + random_below(ppt_ptw - ppt_pad + 1) };
	uint64_t noise[2] = { random_bits(64), random_bits(64) };

	memcpy(&packet.payload, noise, sizeof(noise));
	switch (packet.type) {
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		packet.payload.ip.ipc = forms[random_below(ARRAY_SIZE(forms))];
		break;
	case ppt_tnt_8:
	case ppt_tnt_64:
		packet.payload.tnt.bit_size = 1 + random_below(packet.type == ppt_tnt_8 ? 6 : 47);
		packet.payload.tnt.payload = random_bits(packet.payload.tnt.bit_size);
		break;
	case ppt_mode:
		packet.payload.mode.leaf = random_below(2) ? pt_mol_exec : pt_mol_tsx;
		break;
	case ppt_tma:
		packet.payload.tma.fc = random_bits(9);
		break;
	case ppt_cyc:
		packet.payload.cyc.value = random_bits(1 + random_below(61));
		break;
	case ppt_ptw:
		packet.payload.ptw.plc = random_below(2);
		break;
	default:
		break;
	}
	return packet;
}

static struct pt_config libipt_config(uint8_t *data, size_t size)
{
	return (struct pt_config){ .size = sizeof(struct pt_config),
				   .begin = data,
				   .end = data + size };
}

static size_t encode_stream(uint8_t *data, size_t capacity)
{
	struct pt_config config = libipt_config(data, capacity);
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	size_t size = 0;

	CHECK(encoder);
	for (unsigned int n = 0; n < STREAM_PACKETS; n++) {
		struct pt_packet packet = random_packet();
		int length = pt_enc_next(encoder, &packet);

		CHECK(length > 0);
		size += length;
	}
	pt_free_encoder(encoder);
	return size;
}

/* libipt's packet layer leaves addresses compressed. */
static uint64_t expand(const struct pt_packet_ip *ip, uint64_t *last_ip)
{
	static const uint8_t replaced[] = { 0, 2, 4, 6, 6, 0, 8 };

	if (ip->ipc == pt_ipc_suppressed)
		return 0;
	if (ip->ipc == pt_ipc_sext_48)
		*last_ip = ip->ip & 0x800000000000 ? UINT64_MAX : 0;
	memcpy(last_ip, &ip->ip, replaced[ip->ipc]);
	return *last_ip;
}

static uint64_t mode_payload(const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_tsx)
		return 0x20 | mode->bits.tsx.intx | mode->bits.tsx.abrt << 1;
#if LIBIPT_VERSION >= 0x201
	return mode->bits.exec.csl | mode->bits.exec.csd << 1 | mode->bits.exec.iflag << 2;
#else
	return mode->bits.exec.csl | mode->bits.exec.csd << 1;
#endif
}

static uint64_t payload_of(const struct pt_packet *packet, uint64_t *last_ip, unsigned int *count)
{
	const typeof(packet->payload) *p = &packet->payload;

	switch (packet->type) {
	case ppt_psb:
		*last_ip = 0;
		return 0;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		*count = p->ip.ipc;
		return expand(&p->ip, last_ip);
	case ppt_tnt_8:
	case ppt_tnt_64:
		*count = p->tnt.bit_size;
		return p->tnt.payload;
	case ppt_mode:
		return mode_payload(&p->mode);
	case ppt_pip:
		return p->pip.cr3 >> 4 | p->pip.nr;
	case ppt_vmcs:
		return p->vmcs.base >> 12;
	case ppt_cbr:
		return p->cbr.ratio;
	case ppt_tsc:
		return p->tsc.tsc;
	case ppt_tma:
		return p->tma.ctc | (uint64_t)p->tma.fc << 24;
	case ppt_mtc:
		return p->mtc.ctc;
	case ppt_cyc:
		return p->cyc.value;
	case ppt_mnt:
		return p->mnt.payload;
	case ppt_mwait:
		return p->mwait.hints | (uint64_t)p->mwait.ext << 32;
	case ppt_pwre:
		return p->pwre.state << 12 | p->pwre.sub_state << 8 | p->pwre.hw << 3;
	case ppt_pwrx:
		return p->pwrx.last << 4 | p->pwrx.deepest | p->pwrx.interrupt << 8 |
		       p->pwrx.store << 10 | p->pwrx.autonomous << 11;
	case ppt_ptw:
		return p->ptw.payload;
	default:
		return 0;
	}
}

/* A block of the exact size, so that the sanitizer sees a read past the cut. */
static uint8_t *copy_of(const void *data, size_t size)
{
	uint8_t *copy = malloc(size ? size : 1);

	CHECK(copy);
	return memcpy(copy, data, size);
}

static void compare_with_libipt(const uint8_t *stream, size_t size)
{
	uint8_t *data = copy_of(stream, size);
	struct ipt_packet_reader reader = { .data = data, .size = size };
	struct pt_config config = libipt_config(data, size);
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	uint64_t last_ip = 0, offset;
	struct ipt_packet ours;
	struct pt_packet theirs;
	int result;

	CHECK(decoder);
	CHECK_EQ(pt_pkt_sync_set(decoder, 0), 0);
	while ((result = pt_pkt_next(decoder, &theirs, sizeof(theirs))) > 0) {
		unsigned int count = 0;

		CHECK_EQ(ipt_packet_next(&reader, &ours), 1);
		CHECK_EQ(ours.type, our_types[theirs.type]);
		CHECK_EQ(ours.size, theirs.size);
		CHECK_EQ(ours.payload, payload_of(&theirs, &last_ip, &count));
		CHECK_EQ(ours.count, count);
	}
	CHECK_EQ(result, -pte_eos);
	CHECK_EQ(pt_pkt_get_offset(decoder, &offset), 0);
	CHECK_EQ(ipt_packet_next(&reader, &ours), offset == size ? 0 : -ENODATA);
	CHECK_EQ(reader.offset, offset);
	CHECK_EQ(reader.last_ip, last_ip);
	pt_pkt_free_decoder(decoder);
	free(data);
}

/* Whole packets with the bytes of a PSB at their ends, which must not pass for ones that it has cut. */
TEST(packets_that_look_like_the_start_of_a_psb_are_read_as_libipt_does)
{
	static const char *const packets[] = {
		PSB_BYTES,
		"\x82",
		"\x07\x02",
		"\x07\x01\x02",
		"\x59\x02",
		"\x59\x82",
		"\x2d\x02\x82",
		"\x02\x12\x02\x82\x02\x82",
		"\x19\x82\x02\x82\x02\x82\x02\x82",
		"\x19\x02\x82\x02\x82\x02\x82\x02",
	};
	const size_t kinds = sizeof(packets) / sizeof(*packets);

	for (size_t choice = 0; choice < kinds * kinds * kinds; choice++) {
		char stream[5 * PSB_SIZE + 1];
		size_t size = snprintf(stream, sizeof(stream), "%s%s%s%s\x02\x23",
				       packets[choice % kinds], packets[choice / kinds % kinds],
				       packets[choice / kinds / kinds], PSB_BYTES);

		for (size_t cut = 1; cut <= size; cut++) {
			context("choice %zu, cut at %zu", choice, cut);
			compare_with_libipt((const uint8_t *)stream, cut);
		}
	}
}

TEST(packets_agree_with_libipt_wherever_the_stream_is_cut)
{
	for (unsigned int round = 0; round < scaled(200, 50000); round++) {
		uint8_t stream[16 * STREAM_PACKETS];
		size_t size = encode_stream(stream, sizeof(stream));

		for (size_t cut = 1; cut <= size; cut++) {
			context("round %u, cut at %zu", round, cut);
			compare_with_libipt(stream, cut);
		}
	}
}

struct bytes {
	const char *data;
	size_t size;
};

#define BYTES(text)                    \
	{                              \
		text, sizeof(text) - 1 \
	}
#define FIND_PSB(text) find_psb(text, sizeof(text) - 1)

TEST(packets_newer_than_libipt_have_their_documented_layout)
{
	/* One stream: the same header is a BIP inside a block and a TNT outside. */
	static const struct {
		struct bytes bytes;
		enum ipt_packet_type type;
		uint64_t payload;
	} packets[] = {
		{ BYTES("\x02\x13\x81\x0e"), PACKET_CFE, 0x0e81 },
		{ BYTES("\x02\x53\x00\x01\x02\x03\x04\x05\x06\x07\x08"), PACKET_EVD,
		  0x0807060504030201 },
		{ BYTES("\xd9\x80\x05"), PACKET_TRIG, 0x0580 },
		{ BYTES("\xd9\x40\x05\x34\x12"), PACKET_TRIG, 0x12340540 },
		{ BYTES("\x0c"), PACKET_TNT_8, 2 },
		{ BYTES("\x02\x63\x81"), PACKET_BBP, 0x81 },
		{ BYTES("\x0c\x01\x02\x03\x04"), PACKET_BIP, 0x04030201 },
		{ BYTES("\x59\x07"), PACKET_MTC, 7 },
		{ BYTES("\x02\x63\x01"), PACKET_BBP, 0x01 },
		{ BYTES("\xfc\x01\x02\x03\x04\x05\x06\x07\x08"), PACKET_BIP, 0x0807060504030201 },
		{ BYTES("\x02\x33"), PACKET_BEP, 0 },
		{ BYTES("\x0c"), PACKET_TNT_8, 2 },
		{ BYTES("\x02\x63\x01"), PACKET_BBP, 0x01 },
		{ BYTES("\x02\xb3"), PACKET_BEP, 0 },
		{ BYTES("\x0c"), PACKET_TNT_8, 2 },
		{ BYTES("\x02\x63\x01"), PACKET_BBP, 0x01 },
		{ BYTES("\x02\xf3"), PACKET_OVF, 0 },
		{ BYTES("\x0c"), PACKET_TNT_8, 2 },
		{ BYTES("\x02\x63\x01"), PACKET_BBP, 0x01 },
		{ BYTES(PSB), PACKET_PSB, 0 },
		{ BYTES("\x0c"), PACKET_TNT_8, 2 },
	};
	struct ipt_packet_reader reader = {};
	struct ipt_packet packet;

	for (size_t n = 0; n < ARRAY_SIZE(packets); n++) {
		reader.offset = 0;
		for (reader.size = 1; reader.size <= packets[n].bytes.size; reader.size++) {
			uint8_t *data = copy_of(packets[n].bytes.data, reader.size);

			context("packet %zu, cut at %zu", n, reader.size);
			reader.data = data;
			CHECK_EQ(ipt_packet_next(&reader, &packet),
				 reader.size < packets[n].bytes.size ? -ENODATA : 1);
			free(data);
		}
		CHECK_EQ(packet.type, packets[n].type);
		CHECK_EQ(packet.payload, packets[n].payload);
		CHECK_EQ(reader.offset, packets[n].bytes.size);
	}
}

TEST(bytes_that_are_no_packet_are_refused_in_place)
{
	static const uint8_t cases[][16] = {
		{ 0x05 },
		{ 0x02, 0xff },
		/* The reserved address forms, and a reserved MODE leaf. */
		{ 0xad },
		{ 0xed },
		{ 0x99, 0x40 },
		/* A long TNT without its marker, an MNT without its 88, and a broken PSB. */
		{ 0x02, 0xa3 },
		{ 0x02, 0xc3, 0x89 },
		{ 0x02, 0x82, 0x02, 0x82 },
		/* A CYC of more than 64 bits. */
		{ 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff },
	};

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		struct ipt_packet_reader reader = { .data = cases[n], .size = sizeof(cases[n]) };
		struct ipt_packet packet;

		context("case %zu", n);
		CHECK_EQ(ipt_packet_next(&reader, &packet), -EILSEQ);
		CHECK_EQ(reader.offset, 0);
	}
}

static size_t find_psb(const char *bytes, size_t size)
{
	uint8_t *data = copy_of(bytes, size);
	size_t offset = ipt_find_psb(data, size);

	free(data);
	return offset;
}

TEST(the_first_psb_is_found_behind_a_payload_that_looks_like_one)
{
	CHECK_EQ(ipt_find_psb(NULL, 0), 0);
	CHECK_EQ(find_psb(PSB, 15), 15);
	CHECK_EQ(FIND_PSB(PSB), 0);
	CHECK_EQ(FIND_PSB("\x02" PSB "\x02"), 1);
	CHECK_EQ(FIND_PSB("\x06" PSB "\x02\x23" PSB), 1);
	CHECK_EQ(FIND_PSB("\x2d\x02\x82" PSB "\x02\x23"), 3);
	CHECK_EQ(FIND_PSB("\x4d\x02\x82\x02\x82" PSB), 5);
}
