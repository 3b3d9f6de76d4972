/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Splits trace into packets. */
#ifndef IPTDEV_PACKET_H
#define IPTDEV_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PSB_SIZE 16
#define PSB_BYTES "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define OVF_SIZE 2
#define TSC_BITS 56

enum ipt_packet_type {
	PACKET_PAD,
	PACKET_TNT_8,
	PACKET_TNT_64,
	PACKET_TIP,
	PACKET_TIP_PGE,
	PACKET_TIP_PGD,
	PACKET_FUP,
	PACKET_MODE,
	PACKET_PIP,
	PACKET_TSC,
	PACKET_TMA,
	PACKET_MTC,
	PACKET_CYC,
	PACKET_CBR,
	PACKET_PSB,
	PACKET_PSBEND,
	PACKET_OVF,
	PACKET_STOP,
	PACKET_VMCS,
	PACKET_MNT,
	PACKET_PTW,
	PACKET_EXSTOP,
	PACKET_MWAIT,
	PACKET_PWRE,
	PACKET_PWRX,
	PACKET_CFE,
	PACKET_EVD,
	PACKET_BBP,
	PACKET_BIP,
	PACKET_BEP,
	PACKET_TRIG,
	PACKET_TYPES,
};

struct ipt_packet {
	enum ipt_packet_type type;
	unsigned int size;
	/*
	 * The bytes behind the header, except: the whole address for TIP and FUP,
	 * the results with the oldest highest for TNT, and the count for CYC.
	 */
	uint64_t payload;
	/* Results in a TNT; for TIP and FUP, IPBytes, 0 meaning no address. */
	unsigned int count;
};

/* Start with data and size set and the rest zero. */
struct ipt_packet_reader {
	const uint8_t *data;
	size_t size;
	size_t offset;
	uint64_t last_ip;
	/* The payload size of a BIP while inside a block, else 0. */
	unsigned int item_size;
};

/*
 * Reads the packet at the offset and moves past it. Returns 1, or 0 at the end;
 * -ENODATA if the data ends inside the packet, and -EILSEQ if it is not one.
 */
int ipt_packet_next(struct ipt_packet_reader *reader, struct ipt_packet *packet);

const char *ipt_packet_name(enum ipt_packet_type type);

/* The offset of the first PSB, or @size if there is none. */
size_t ipt_find_psb(const uint8_t *data, size_t size);
/* What that does on a CPU without AVX2. */
size_t ipt_find_psb_portable(const uint8_t *data, size_t size);

/* Whether it is a TNT, or has an address of execution. */
static inline bool ipt_packet_is_flow(const struct ipt_packet *packet)
{
	return packet->type >= PACKET_TNT_8 && packet->type <= PACKET_FUP;
}

/* Moves the reader, which is between two packets, past the next OVF, if there is one. */
bool ipt_packet_skip_to_ovf(struct ipt_packet_reader *reader);

#endif
