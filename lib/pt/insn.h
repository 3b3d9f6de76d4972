/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one place that classifies x86 instructions by what they mean to a trace. */
#ifndef IPT_PT_INSN_H
#define IPT_PT_INSN_H

#include <iptflow.h>

#include "lib/image/image.h"

/* The execution mode, as a MODE.Exec packet gives it. This is an item's isa. */
enum ipt_mode { MODE_16, MODE_32, MODE_64 };

/* Instructions that a packet other than a TNT or a TIP can belong to. */
enum ipt_insn_role {
	ROLE_NONE,
	/* PIP, or a TIP.PGD where the CR3 filter turns tracing off. */
	ROLE_MOV_CR3,
	/* VMCS. */
	ROLE_VMPTRLD,
	/* PTW. */
	ROLE_PTWRITE,
	/* The FUP of erratum SKD022. */
	ROLE_VM_ENTRY,
};

/**
 * struct ipt_insn - One instruction
 * @target: where a conditional branch or a direct jump or call leads
 * @size: its length in bytes
 * @branch: an enum iptflow_branch. A call to the next instruction counts as a jump, since it
 *	only fetches its own address and the CPU expects no return from it.
 * @role: an enum ipt_insn_role
 */
struct ipt_insn {
	uint64_t target;
	uint8_t size;
	uint8_t branch;
	uint8_t role;
};

/**
 * ipt_insn_decode() - Classify the instruction at the start of some bytes
 * @insn: receives the result
 * @bytes: the code
 * @size: how many bytes may be read
 * @address: where the code runs
 * @mode: how it runs
 *
 * Return: 0; -ENODATA if the instruction is longer than @size; -EILSEQ if it is not known.
 */
int ipt_insn_decode(struct ipt_insn *insn, const uint8_t *bytes, size_t size, uint64_t address,
		    enum ipt_mode mode);

/**
 * ipt_insn_at() - Classify the instruction at an address, also if it spans two regions
 * @insn: receives the result
 * @image: the code
 * @address: the instruction
 * @mode: how it runs
 *
 * Return: As ipt_insn_decode(), with -ENODATA if @image lacks any of its bytes.
 */
int ipt_insn_at(struct ipt_insn *insn, const struct ipt_image *image, uint64_t address,
		enum ipt_mode mode);

#endif
