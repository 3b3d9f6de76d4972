/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The calls that qemu.patch adds to QEMU. Each runs on the thread of the CPU
 * that it names, except pt_reset(), for which that CPU is stopped.
 */
#ifndef PT_HOOKS_H
#define PT_HOOKS_H

#include "cpu.h"

/*
 * Set in hflags while the unit needs to see branches. It is part of a block's
 * key, so untraced code runs from blocks without instrumentation.
 */
#define HF_PT_MASK (1 << 29)

enum pt_transfer {
	PT_NONE,
	PT_CONDITIONAL,
	PT_JUMP,
	PT_CALL,
	PT_JUMP_INDIRECT,
	PT_CALL_INDIRECT,
	PT_RETURN,
	PT_FAR,
	PT_MOV_CR3,
	PT_EVENT,
	/* No transfer: an INT3 is about to run. */
	PT_BREAKPOINT,
};

/* Where in env->pt to find the bits that a read of CR4 gives beside QEMU's. */
extern const size_t pt_vmxe_offset;

/**
 * pt_reset() - Reset a CPU's unit, and at the first call create it
 * @env: the CPU
 */
void pt_reset(CPUX86State *env);

/**
 * pt_has_ptwrite() - Tell whether a CPU has the PTWRITE instruction
 * @env: the CPU
 *
 * Return: true if so.
 */
bool pt_has_ptwrite(CPUX86State *env);

/**
 * pt_cpuid() - Correct QEMU's answer to a CPUID, which is in the CPU's registers
 * @env: the CPU
 * @leaf: from EAX
 * @subleaf: from ECX
 */
void pt_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf);

/**
 * pt_rdmsr() - Serve an RDMSR. After a #GP it does not return
 * @env: the CPU
 * @retaddr: where in translated code the helper was called, for an exception
 *
 * Return: false if the register is QEMU's.
 */
bool pt_rdmsr(CPUX86State *env, uintptr_t retaddr);

/**
 * pt_wrmsr() - Serve a WRMSR. After a #GP it does not return
 * @env: the CPU
 * @value: from EDX and EAX
 * @retaddr: where in translated code the helper was called, for an exception
 *
 * Return: false if the register is QEMU's.
 */
bool pt_wrmsr(CPUX86State *env, uint64_t value, uintptr_t retaddr);

/**
 * pt_rdpmc() - Serve an RDPMC. After a #GP it does not return
 * @env: the CPU
 * @retaddr: where in translated code the helper was called, for an exception
 */
void pt_rdpmc(CPUX86State *env, uintptr_t retaddr);

/**
 * pt_event() - Trace an interrupt or exception that has just been delivered
 * @env: the CPU
 * @from: the instruction that has not run
 * @vector: its vector
 */
void pt_event(CPUX86State *env, uint64_t from, int vector);

/**
 * pt_halt() - Trace a HLT, and deliver any PMI that is on its way
 * @env: the CPU
 */
void pt_halt(CPUX86State *env);

#endif
