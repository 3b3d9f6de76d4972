/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What is known of an Arm instruction without a disassembler: its size, and in A64 its branch. */
#ifndef IPT_ETM_INSN_H
#define IPT_ETM_INSN_H

#include <iptflow.h>

/* The values of &iptflow_item.isa for Arm. They follow those of x86, which are enum ipt_mode. */
enum ipt_arm_isa { ISA_A64 = 16, ISA_A32, ISA_T32 };

/**
 * ipt_arm_instruction() - Describe an instruction
 * @bytes: the code
 * @size: how many bytes of it are known
 * @address: where it lies
 * @isa: its instruction set
 *
 * Return: As iptflow_disassemble(). The text of anything but an A64 branch is its encoding.
 */
struct iptflow_instruction ipt_arm_instruction(const uint8_t *bytes, size_t size, uint64_t address,
					       enum ipt_arm_isa isa);

/**
 * ipt_arm_instruction_size() - Measure an instruction
 * @bytes: the code
 * @size: how many bytes of it are known
 * @isa: its instruction set
 *
 * Return: Its size, or 0 if it is not all there.
 */
unsigned int ipt_arm_instruction_size(const uint8_t *bytes, size_t size, enum ipt_arm_isa isa);

/**
 * ipt_arm_is_stack_load() - Tell whether an instruction gives the stack pointer a saved value
 * @bytes: the code
 * @size: how many bytes of it are known
 * @isa: its instruction set
 *
 * Return: true in A64, if it adds a register to it, or copies any but the frame pointer there.
 */
bool ipt_arm_is_stack_load(const uint8_t *bytes, size_t size, enum ipt_arm_isa isa);

/**
 * ipt_arm_simplify_returns() - Replace each kind of return in a copy of A64 code by the plain one
 * @bytes: the copy
 * @size: its bytes
 * @address: where the code lies
 *
 * OpenCSD 1.3 does not know the returns of FEAT_PAuth_LR, and would decode on past them.
 */
void ipt_arm_simplify_returns(uint8_t *bytes, size_t size, uint64_t address);

#endif
