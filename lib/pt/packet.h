/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Splits Intel PT trace into packets (SDM vol. 3, "Trace Packets and Data Types"). */
#ifndef IPTDEV_PACKET_H
#define IPTDEV_PACKET_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/word.h"

#define PSB_SIZE 16
#define PSB_BYTES "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define OVF_SIZE 2
/* The first byte of the packets whose second byte gives their type. */
#define EXTENDED_OPCODE 0x02
#define TSC_HEADER 0x19
#define MTC_HEADER 0x59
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

/**
 * struct ipt_packet - One packet
 * @type: its type
 * @size: its length in bytes
 * @payload: the bytes after its header. For a TIP or FUP it is the whole address, for a TNT the
 *	results with the oldest highest, and for a CYC the count.
 * @count: the number of results in a TNT. For a TIP or FUP it is the IPBytes field, and 0 means
 *	that there is no address.
 */
struct ipt_packet {
	enum ipt_packet_type type;
	unsigned int size;
	uint64_t payload;
	unsigned int count;
};

/**
 * struct ipt_packet_reader - A place in some trace. Set the first three fields, and zero the rest.
 * @data: the trace
 * @size: its length
 * @errata: the ERRATUM_ bits of the CPU that wrote it
 * @offset: where the next packet begins
 * @last_ip: the address that the next compressed one refers to
 * @item_size: the payload size of a BIP while inside a block, else 0
 */
struct ipt_packet_reader {
	const uint8_t *data;
	size_t size;
	unsigned int errata;
	size_t offset;
	uint64_t last_ip;
	unsigned int item_size;
};

/**
 * ipt_packet_next() - Read the packet at the reader's offset, and move past it
 * @reader: stays where it is after an error
 * @packet: receives the packet. What an erratum has made useless comes as a long PAD.
 *
 * Return: 1; 0 at the end; -ENODATA if the data ends inside the packet; -EILSEQ if it is not one,
 * or is a timing packet inside which a PSB begins.
 */
int ipt_packet_next(struct ipt_packet_reader *reader, struct ipt_packet *packet);

/**
 * ipt_expand_ip() - Undo the compression of an address
 * @last_ip: the address in the IP packet before
 * @form: the packet's IPBytes field: 1, 2, 3, 4 or 6
 * @payload: the packet's payload
 *
 * Return: The whole address.
 */
static inline uint64_t ipt_expand_ip(uint64_t last_ip, unsigned int form, uint64_t payload)
{
	static const uint64_t kept[8] = { [1] = ~0ULL << 16, [2] = ~0ULL << 32, [4] = ~0ULL << 48 };
	uint64_t sign = (uint64_t)(form == 3) << 47;

	return (last_ip & kept[form]) | ((payload ^ sign) - sign);
}

/**
 * ipt_packet_skip_pads() - Move past any PADs, faster than by reading them
 * @reader: between two packets
 */
static inline void ipt_packet_skip_pads(struct ipt_packet_reader *reader)
{
	size_t offset = reader->offset;

	for (uint64_t word; offset + sizeof(word) <= reader->size; offset += sizeof(word)) {
		word = load_word(reader->data + offset);
		if (word) {
			reader->offset = offset + __builtin_ctzll(word) / 8;
			return;
		}
	}
	while (offset < reader->size && !reader->data[offset])
		offset++;
	reader->offset = offset;
}

/**
 * ipt_packet_name() - Name a type of packet
 * @type: the type
 *
 * Return: The manual's name for it, such as "TIP.PGE".
 */
const char *ipt_packet_name(enum ipt_packet_type type);

/**
 * ipt_is_psb_byte() - Tell the two bytes of which a PSB is made
 * @byte: the byte
 *
 * Return: true for 0x02 and 0x82.
 */
static inline bool ipt_is_psb_byte(uint8_t byte)
{
	return (byte & 0x7f) == EXTENDED_OPCODE;
}

/**
 * ipt_find_psb() - Find the first place at which decoding can start
 * @data: the trace
 * @size: its length
 *
 * Return: The offset of the first PSB, or @size if there is none.
 */
size_t ipt_find_psb(const uint8_t *data, size_t size);

/**
 * ipt_find_psb_portable() - Do what ipt_find_psb() does, without vector instructions
 * @data: the trace
 * @size: its length
 *
 * Return: As ipt_find_psb().
 */
size_t ipt_find_psb_portable(const uint8_t *data, size_t size);

/**
 * ipt_packet_is_flow() - Tell the packets that say where execution went
 * @packet: the packet
 *
 * Return: true for a TNT, a FUP and each kind of TIP.
 */
static inline bool ipt_packet_is_flow(const struct ipt_packet *packet)
{
	return packet->type >= PACKET_TNT_8 && packet->type <= PACKET_FUP;
}

/**
 * ipt_packet_is_timing() - Tell the packets that can come whether or not anything is traced
 * @packet: the packet
 *
 * Return: true for TSC, TMA, MTC, CYC and CBR, and for PAD.
 */
static inline bool ipt_packet_is_timing(const struct ipt_packet *packet)
{
	return packet->type == PACKET_PAD ||
	       (packet->type >= PACKET_TSC && packet->type <= PACKET_CBR);
}

/**
 * ipt_resync_from() - Tell where to look for a PSB after a malformed packet
 * @offset: where that packet begins
 *
 * If a packet is cut short by a PSB, it takes the PSB's first bytes for its own, and often only the
 * rest seems malformed. So the search begins 15 bytes earlier. A PSB that has been read whole
 * begins at least 16 bytes back, so it is not found again.
 *
 * Return: The offset.
 */
static inline uint64_t ipt_resync_from(uint64_t offset)
{
	return offset < PSB_SIZE ? 0 : offset - (PSB_SIZE - 1);
}

/**
 * ipt_packet_resync() - Move to the PSB at which reading goes on after a malformed packet
 * @reader: at that packet. Without such a PSB, it moves to its end.
 */
void ipt_packet_resync(struct ipt_packet_reader *reader);

/**
 * ipt_packet_skip_to_last_psb() - Move to the last PSB in a stretch, if it has one
 * @reader: at the start of the stretch
 * @before: its end
 */
void ipt_packet_skip_to_last_psb(struct ipt_packet_reader *reader, size_t before);

/**
 * ipt_packet_skip_to_ovf() - Move a reader past the next OVF
 * @reader: between two packets
 *
 * Return: false if there is none, or a malformed packet comes first.
 */
bool ipt_packet_skip_to_ovf(struct ipt_packet_reader *reader);

#endif
