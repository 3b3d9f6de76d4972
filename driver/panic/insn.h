/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds the length of a 64-bit instruction, and how it passes control. Linux exports no decoder.
 * Like topa/, this is freestanding, so that it can be tested on the host.
 */
#ifndef IPT_INSN_H
#define IPT_INSN_H

#include "../../topa/types.h"

#define IPT_X86_MAX_SIZE 15

/**
 * enum ipt_x86_flow - What says where execution goes after an instruction
 * @IPT_X86_KNOWN: the code alone: on to the next instruction, or by a direct jump or call
 * @IPT_X86_CONDITIONAL: a TNT bit
 * @IPT_X86_INDIRECT: a packet with the address. Without RET compression, that holds for a RET too.
 */
enum ipt_x86_flow {
	IPT_X86_KNOWN,
	IPT_X86_CONDITIONAL,
	IPT_X86_INDIRECT,
};

/**
 * struct ipt_x86_insn - One decoded instruction
 * @size: its length in bytes
 * @flow: how it passes control
 * @distance: from its end to the target of a direct branch, or 0 if it is none
 */
struct ipt_x86_insn {
	unsigned int size;
	enum ipt_x86_flow flow;
	__s32 distance;
};

/**
 * ipt_x86_decode() - Decode the instruction at the start of some bytes
 * @insn: receives it
 * @bytes: the code
 * @size: how many bytes may be read
 *
 * Context: Any.
 * Return: false if the opcode is invalid, or the instruction is longer than @size.
 */
bool ipt_x86_decode(struct ipt_x86_insn *insn, const __u8 *bytes, unsigned int size);

#endif
