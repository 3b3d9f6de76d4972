/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads a PSB+: the packets from a PSB to its PSBEND, which tell the state and no event. */
#ifndef IPT_PT_PSB_STATE_H
#define IPT_PT_PSB_STATE_H

#include "census.h"

#define LONGEST_KEPT_PSB 128
/* The bits of a MODE packet's payload from here up are 0 in a MODE.Exec. */
#define MODE_LEAF_SHIFT 5

/**
 * struct ipt_psb_state - What a PSB+ says
 * @ip: the instruction that runs next, if @is_enabled
 * @is_enabled: whether it has a FUP, which means that tracing is on
 * @has_mode: whether it has a MODE.Exec
 * @mode: that packet's payload
 * @has_maintenance: whether it has an MNT
 * @maintenance: that packet's payload
 * @vmx: what its PIP says. It has one only where the kernel and the running code are traced.
 * @vmcs: the payload of its VMCS packet, or 0
 */
struct ipt_psb_state {
	uint64_t ip;
	bool is_enabled;
	bool has_mode;
	uint8_t mode;
	bool has_maintenance;
	uint64_t maintenance;
	enum ipt_vmx vmx;
	uint64_t vmcs;
};

/**
 * struct ipt_psb_memory - The latest PSB+, for when the next has the same bytes. Start with zero.
 * @size: its length, or 0
 * @state: what it said
 * @bytes: its bytes
 */
struct ipt_psb_memory {
	size_t size;
	struct ipt_psb_state state;
	uint8_t bytes[LONGEST_KEPT_PSB];
};

/**
 * ipt_psb_read() - Read a PSB+
 * @reader: at its PSB. It moves past the PSBEND, or up to the packet that ends the PSB+ early.
 * @memory: saves the work if the PSB+ is the same as the last
 * @state: receives what it says. By erratum BDM70, a PSB+ can have a FUP although tracing comes
 *	on only with a TIP.PGE after it. That FUP is left out.
 *
 * Return: 1 if it ends in a PSBEND or an OVF; 0 if the data ends first; -ENODATA if that cuts a
 * packet; or -EILSEQ at a packet that is malformed or does not belong there.
 */
int ipt_psb_read(struct ipt_packet_reader *reader, struct ipt_psb_memory *memory,
		 struct ipt_psb_state *state);

/**
 * ipt_next_flow_packet() - Look ahead for the next packet that tells of execution
 * @reader: where to look from. It is not moved.
 *
 * Return: The type of the next TNT, TIP, FUP, PSB or OVF; or PACKET_PAD if none comes soon.
 */
enum ipt_packet_type ipt_next_flow_packet(const struct ipt_packet_reader *reader);

#endif
