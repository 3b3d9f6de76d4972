/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The length of a 64-bit instruction, and how it passes control. Linux exports no decoder. */
#ifndef TOPA_INSN_H
#define TOPA_INSN_H

#include "types.h"

#define TOPA_INSN_MAX 15

enum topa_flow {
	/* To the next instruction, or by a direct jump or call. */
	TOPA_FLOW_KNOWN,
	/* A TNT bit decides. */
	TOPA_FLOW_CONDITIONAL,
	/* A packet gives the address. Without RET compression, that holds for a RET too. */
	TOPA_FLOW_INDIRECT,
};

struct topa_insn {
	unsigned int size;
	enum topa_flow flow;
	/* Of the target from the instruction's end; 0 if there is none. */
	__s32 distance;
};

/* False if the opcode is invalid, or the instruction is longer than @size. */
bool topa_insn_decode(struct topa_insn *insn, const __u8 *bytes, unsigned int size);

#endif
