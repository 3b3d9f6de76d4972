// SPDX-License-Identifier: GPL-2.0-or-later
/* Encodes each packet (SDM, "Packet Definitions"), and holds back partial TNTs and TIPs. */
#include "qemu/osdep.h"
#include "control.h"
#include "output.h"
#include "packet.h"

#define EXTENDED(opcode) (0x02 | (opcode) << 8)
#define FUP_FOLLOWS 0x80

static void put(struct pt_unit *u, uint64_t value, unsigned int size)
{
	uint8_t bytes[8];

	stq_le_p(bytes, value);
	u->packets.since_psb += size;
	pt_output_write(u, bytes, size);
}

/* Leave out the upper bytes that equal those of the last IP (SDM, "IP Compression"). */
static void put_ip(struct pt_unit *u, enum pt_ip_packet type, uint64_t ip)
{
	uint64_t changed = u->packets.needs_whole_ip ? ~0ULL : ip ^ u->packets.last_ip;
	unsigned int form = 6, size = 8;

	if (!(changed >> 16)) {
		form = 1;
		size = 2;
	} else if (!(changed >> 32)) {
		form = 2;
		size = 4;
	} else if ((uint64_t)sextract64(ip, 0, 48) == ip) {
		form = !(changed >> 48) && pt_random(u, 2) ? 4 : 3;
		size = 6;
	}
	u->packets.last_ip = ip;
	u->packets.needs_whole_ip = false;
	put(u, type | form << 5, 1);
	put(u, ip, size);
}

void pt_packet_discard(struct pt_unit *u)
{
	u->packets.tnt = 0;
	u->packets.tnt_count = 0;
	u->packets.deferred_count = 0;
}

void pt_packet_flush(struct pt_unit *u)
{
	struct pt_packets *p = &u->packets;

	if (!p->tnt_count)
		return;
	put(u, (BIT(p->tnt_count) | p->tnt) << 1, 1);
	for (unsigned int i = 0; i < p->deferred_count; i++)
		put_ip(u, PACKET_TIP, p->deferred[i]);
	pt_packet_discard(u);
}

/* Write the header of a packet that must come after the partial TNT. */
static void put_header(struct pt_unit *u, uint64_t header, unsigned int size)
{
	pt_packet_flush(u);
	put(u, header, size);
}

void pt_packet_tnt(struct pt_unit *u, bool taken)
{
	u->packets.tnt = u->packets.tnt << 1 | taken;
	if (++u->packets.tnt_count == TNT_BITS)
		pt_packet_flush(u);
}

void pt_packet_ip(struct pt_unit *u, enum pt_ip_packet type, uint64_t ip)
{
	pt_packet_flush(u);
	put_ip(u, type, ip);
}

void pt_packet_deferrable_tip(struct pt_unit *u, uint64_t ip)
{
	struct pt_packets *p = &u->packets;

	if (p->tnt_count && p->deferred_count < MAX_DEFERRED_TIPS && pt_random(u, 2))
		p->deferred[p->deferred_count++] = ip;
	else
		pt_packet_ip(u, PACKET_TIP, ip);
}

void pt_packet_pgd_without_ip(struct pt_unit *u)
{
	put_header(u, PACKET_PGD, 1);
}

void pt_packet_bare(struct pt_unit *u, enum pt_bare_packet type)
{
	put_header(u, EXTENDED(type), 2);
	if (type == PACKET_OVF && !pt_inject(u, FAULT_SHORT_IP_AFTER_OVF, 1))
		u->packets.needs_whole_ip = true;
}

void pt_packet_mode(struct pt_unit *u, uint8_t payload)
{
	put_header(u, 0x99 | payload << 8, 2);
}

void pt_packet_pip(struct pt_unit *u, uint64_t cr3)
{
	put_header(u, EXTENDED(0x43), 2);
	put(u, extract64(cr3, 5, 47) << 1, 6);
}

void pt_packet_pad(struct pt_unit *u)
{
	put_header(u, 0, 1);
}

void pt_packet_psb(struct pt_unit *u)
{
	pt_packet_flush(u);
	u->packets.since_psb = 0;
	u->packets.last_ip = 0;
	for (unsigned int i = 0; i < 8; i++)
		put(u, EXTENDED(0x82), 2);
}

void pt_packet_tsc(struct pt_unit *u, uint64_t tsc)
{
	put_header(u, 0x19, 1);
	put(u, tsc, 7);
}

void pt_packet_tma(struct pt_unit *u, uint16_t ctc, uint16_t fast)
{
	put_header(u, EXTENDED(0x73), 2);
	put(u, ctc, 3);
	put(u, fast, 2);
}

void pt_packet_mtc(struct pt_unit *u, uint8_t ctc)
{
	put_header(u, 0x59 | ctc << 8, 2);
}

void pt_packet_cbr(struct pt_unit *u, uint8_t ratio)
{
	put_header(u, EXTENDED(0x03), 2);
	put(u, ratio, 2);
}

void pt_packet_cyc(struct pt_unit *u, uint64_t cycles)
{
	put_header(u, (cycles & 0x1f) << 3 | (cycles > 0x1f) << 2 | 3, 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put(u, (cycles & 0x7f) << 1 | (cycles > 0x7f), 1);
}

void pt_packet_ptw(struct pt_unit *u, uint64_t value, unsigned int size, bool fup)
{
	put_header(u, EXTENDED((size == 8 ? 0x32 : 0x12) | fup * FUP_FOLLOWS), 2);
	put(u, value, size);
}

void pt_packet_power_entry(struct pt_unit *u)
{
	put_header(u, EXTENDED(0x22), 4);
}

void pt_packet_exstop(struct pt_unit *u, bool fup)
{
	put_header(u, EXTENDED(0x62 | fup * FUP_FOLLOWS), 2);
}

void pt_packet_power_exit(struct pt_unit *u)
{
	put_header(u, EXTENDED(0xa2), 2);
	put(u, BIT(8), 5);
}

void pt_packet_fault_address(struct pt_unit *u, uint64_t cr2)
{
	put_header(u, EXTENDED(0x53), 3);
	put(u, cr2, 8);
}

void pt_packet_interrupt(struct pt_unit *u, uint8_t vector, bool fup)
{
	put_header(u, EXTENDED(0x13), 2);
	put(u, 1 | fup * FUP_FOLLOWS | vector << 8, 2);
}
