/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The length of a 64-bit instruction, and how it passes control. Linux exports no decoder. */
#ifndef IPT_INSN_H
#define IPT_INSN_H

#include "../../topa/types.h"

#define IPT_X86_MAX_SIZE 15

enum ipt_x86_flow {
	/* To the next instruction, or by a direct jump or call. */
	IPT_X86_KNOWN,
	/* A TNT bit decides. */
	IPT_X86_CONDITIONAL,
	/* A packet gives the address. Without RET compression, that holds for a RET too. */
	IPT_X86_INDIRECT,
};

struct ipt_x86_insn {
	unsigned int size;
	enum ipt_x86_flow flow;
	/* Of the target from the instruction's end; 0 if there is none. */
	__s32 distance;
};

/* False if the opcode is invalid, or the instruction is longer than @size. */
bool ipt_x86_decode(struct ipt_x86_insn *insn, const __u8 *bytes, unsigned int size);

#endif
