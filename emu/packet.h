/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bytes of each packet. All but a TNT and a deferred TIP flush the partial TNT first. */
#ifndef PT_PACKET_H
#define PT_PACKET_H

#include "unit.h"

enum pt_ip_packet {
	PACKET_PGD = 0x01,
	PACKET_TIP = 0x0d,
	PACKET_PGE = 0x11,
	PACKET_FUP = 0x1d,
};

/* The second byte of a packet that has no payload. */
enum pt_bare_packet {
	PACKET_PSBEND = 0x23,
	PACKET_TRACESTOP = 0x83,
	PACKET_OVF = 0xf3,
};

/**
 * pt_packet_flush() - Write the partial TNT, if there is one, and the TIPs that wait behind it
 * @u: the unit
 */
void pt_packet_flush(struct pt_unit *u);

/**
 * pt_packet_discard() - Drop the partial TNT and the TIPs that wait behind it
 * @u: the unit
 */
void pt_packet_discard(struct pt_unit *u);

/**
 * pt_packet_tnt() - Add a result to the partial TNT, and write that once it is full
 * @u: the unit
 * @taken: the result
 */
void pt_packet_tnt(struct pt_unit *u, bool taken);

/**
 * pt_packet_ip() - Write a packet with an address, which is compressed against the last one
 * @u: the unit
 * @type: the kind of packet
 * @ip: the address
 */
void pt_packet_ip(struct pt_unit *u, enum pt_ip_packet type, uint64_t ip);

/**
 * pt_packet_deferrable_tip() - Write a TIP now or, at random, after the partial TNT
 * @u: the unit
 * @ip: the target
 */
void pt_packet_deferrable_tip(struct pt_unit *u, uint64_t ip);

/**
 * pt_packet_pgd_without_ip() - Write a TIP.PGD that has no address
 * @u: the unit
 */
void pt_packet_pgd_without_ip(struct pt_unit *u);

/**
 * pt_packet_bare() - Write a packet that has no payload
 * @u: the unit
 * @type: the kind of packet
 */
void pt_packet_bare(struct pt_unit *u, enum pt_bare_packet type);

/**
 * pt_packet_mode() - Write a MODE packet
 * @u: the unit
 * @payload: its second byte
 */
void pt_packet_mode(struct pt_unit *u, uint8_t payload);

/**
 * pt_packet_pip() - Write a PIP packet
 * @u: the unit
 * @cr3: the new value of CR3
 */
void pt_packet_pip(struct pt_unit *u, uint64_t cr3);

/**
 * pt_packet_pad() - Write a PAD packet
 * @u: the unit
 */
void pt_packet_pad(struct pt_unit *u);

/**
 * pt_packet_psb() - Write a PSB, which clears the last IP and begins a new period
 * @u: the unit
 */
void pt_packet_psb(struct pt_unit *u);

/**
 * pt_packet_tsc() - Write a TSC packet
 * @u: the unit
 * @tsc: the time, of which it has 56 bits
 */
void pt_packet_tsc(struct pt_unit *u, uint64_t tsc);

/**
 * pt_packet_tma() - Write a TMA packet
 * @u: the unit
 * @ctc: the crystal's count at the TSC packet before it
 * @fast: the TSC ticks since that count was reached
 */
void pt_packet_tma(struct pt_unit *u, uint16_t ctc, uint16_t fast);

/**
 * pt_packet_mtc() - Write an MTC packet
 * @u: the unit
 * @ctc: eight bits of the crystal's count
 */
void pt_packet_mtc(struct pt_unit *u, uint8_t ctc);

/**
 * pt_packet_cbr() - Write a CBR packet
 * @u: the unit
 * @ratio: the core's clock, in multiples of the bus clock
 */
void pt_packet_cbr(struct pt_unit *u, uint8_t ratio);

/**
 * pt_packet_cyc() - Write a CYC packet
 * @u: the unit
 * @cycles: the core clocks since the last one
 */
void pt_packet_cyc(struct pt_unit *u, uint64_t cycles);

/**
 * pt_packet_ptw() - Write a PTW packet
 * @u: the unit
 * @value: the operand of the PTWRITE
 * @size: its bytes, 4 or 8
 * @fup: whether a FUP follows
 */
void pt_packet_ptw(struct pt_unit *u, uint64_t value, unsigned int size, bool fup);

/**
 * pt_packet_power_entry() - Write a PWRE packet for an entry into C1 by software
 * @u: the unit
 */
void pt_packet_power_entry(struct pt_unit *u);

/**
 * pt_packet_exstop() - Write an EXSTOP packet
 * @u: the unit
 * @fup: whether a FUP follows
 */
void pt_packet_exstop(struct pt_unit *u, bool fup);

/**
 * pt_packet_power_exit() - Write a PWRX packet for a wake-up from C1 by an interrupt
 * @u: the unit
 */
void pt_packet_power_exit(struct pt_unit *u);

/**
 * pt_packet_fault_address() - Write an EVD packet for a page fault
 * @u: the unit
 * @cr2: the address that faulted
 */
void pt_packet_fault_address(struct pt_unit *u, uint64_t cr2);

/**
 * pt_packet_interrupt() - Write a CFE packet for an interrupt or exception
 * @u: the unit
 * @vector: its vector
 * @fup: whether a FUP follows
 */
void pt_packet_interrupt(struct pt_unit *u, uint8_t vector, bool fup);

#endif
