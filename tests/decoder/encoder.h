/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes packets as a CPU may. Wherever the manual leaves it a choice, the choice is random: the
 * length of a TNT, whether a TIP waits for it, how an address is compressed, and which padding
 * and timing packets come in between.
 */
#ifndef IPT_TESTS_ENCODER_H
#define IPT_TESTS_ENCODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The clock of every trace: each MTC is one crystal tick, which is this many TSC ticks. */
#define TICKS_PER_MTC 100

#define MOST_DEFERRED_TIPS 8

/* The low bits of the first byte of each packet that has an address. */
enum ip_packet { TIP = 0x0d, TIP_PGE = 0x11, TIP_PGD = 0x01, FUP = 0x1d };

/* The low bits of MODE.TSX. */
enum transaction_state { TSX_OUTSIDE, TSX_INSIDE, TSX_ABORTED };

/**
 * struct encoding - The habits of a CPU. A rate of N means once in N times, and 0 means never.
 * @has_long_tnts: whether a TNT takes up to 47 outcomes, and not 6
 * @defers_tips: whether the TIP of an indirect branch can wait for a TNT that is not full
 * @early_tnt_rate: a TNT is written before it is full
 * @wide_ip_rate: an address takes more bytes than it needs
 * @pad_rate: PADs come before a packet
 * @mtc_rate: an MTC does. Without this, a PSB+ has no time either.
 * @cyc_rate: a CYC does
 */
struct encoding {
	bool has_long_tnts;
	bool defers_tips;
	unsigned int early_tnt_rate;
	unsigned int wide_ip_rate;
	unsigned int pad_rate;
	unsigned int mtc_rate;
	unsigned int cyc_rate;
};

/**
 * struct encoder - A trace in the making. Start with @habits set and the rest zero.
 * @habits: which choices it makes
 * @data: the trace, which the caller frees
 * @size: its bytes
 * @room: how many bytes are allocated
 * @last_ip: what addresses are compressed against
 * @needs_whole_ip: whether an OVF has made @last_ip unknown
 * @outcomes: the TNT that has not been written yet, the oldest highest
 * @outcome_count: its length
 * @deferred: the targets of the TIPs that wait for it
 * @deferred_count: their number
 * @crystal: the time
 * @in_psb: whether a PSB+ is open
 */
struct encoder {
	struct encoding habits;
	uint8_t *data;
	size_t size;
	size_t room;
	uint64_t last_ip;
	bool needs_whole_ip;
	uint64_t outcomes;
	unsigned int outcome_count;
	uint64_t deferred[MOST_DEFERRED_TIPS];
	unsigned int deferred_count;
	uint64_t crystal;
	bool in_psb;
};

/**
 * one_in() - Decide whether something happens now
 * @rate: as in struct encoding
 *
 * Return: true once in @rate times.
 */
bool one_in(unsigned int rate);

/**
 * encode_outcome() - Add a bit to the pending TNT
 * @encoder: the trace
 * @is_taken: the bit
 */
void encode_outcome(struct encoder *encoder, bool is_taken);

/**
 * encode_indirect() - Write or defer the TIP of a near indirect jump or call
 * @encoder: the trace
 * @target: where it leads
 */
void encode_indirect(struct encoder *encoder, uint64_t target);

/* All that follow first write the pending TNT, and the TIPs that wait for it. */

/**
 * encode_packet() - Write any packet
 * @encoder: the trace
 * @bytes: its bytes, the first lowest
 * @size: their number, up to 8
 */
void encode_packet(struct encoder *encoder, uint64_t bytes, size_t size);

/**
 * encode_ip() - Write a packet that has an address
 * @encoder: the trace
 * @type: which packet
 * @address: the address, or 0 to suppress it
 */
void encode_ip(struct encoder *encoder, enum ip_packet type, uint64_t address);

/**
 * encode_mode() - Write a MODE.Exec
 * @encoder: the trace
 * @bits: 16, 32 or 64
 */
void encode_mode(struct encoder *encoder, unsigned int bits);

/**
 * encode_transaction() - Write a MODE.TSX
 * @encoder: the trace
 * @state: what it tells
 */
void encode_transaction(struct encoder *encoder, enum transaction_state state);

/**
 * encode_ptwrite() - Write a PTW, and the FUP that it announces
 * @encoder: the trace
 * @value: its payload
 * @address: the instruction's, or 0 for no FUP
 */
void encode_ptwrite(struct encoder *encoder, uint64_t value, uint64_t address);

/**
 * encode_paging() - Write a PIP
 * @encoder: the trace
 * @cr3: the address of the page tables
 */
void encode_paging(struct encoder *encoder, uint64_t cr3);

/**
 * encode_overflow() - Write an OVF
 * @encoder: the trace
 */
void encode_overflow(struct encoder *encoder);

/**
 * encode_psb() - Open a PSB+, with its timing packets
 * @encoder: the trace
 */
void encode_psb(struct encoder *encoder);

/**
 * encode_psbend() - Close a PSB+
 * @encoder: the trace
 */
void encode_psbend(struct encoder *encoder);

#endif
