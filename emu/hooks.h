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

void pt_reset(CPUX86State *env);
bool pt_has_ptwrite(CPUX86State *env);
void pt_cpuid(CPUX86State *env, uint32_t leaf, uint32_t subleaf);

/* False if the register is QEMU's. A #GP does not return. */
bool pt_rdmsr(CPUX86State *env, uintptr_t retaddr);
bool pt_wrmsr(CPUX86State *env, uint64_t value, uintptr_t retaddr);
void pt_rdpmc(CPUX86State *env, uintptr_t retaddr);

/* After an interrupt or exception at @from has been delivered. */
void pt_event(CPUX86State *env, uint64_t from, int vector);
void pt_halt(CPUX86State *env);

#endif
