/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The errata that a decoder may allow for only on the CPUs that have them, because elsewhere
 * the same packets mean something else. The names are those of Intel's specification updates.
 *
 * Other errata give packets that no correct CPU writes, so the walker allows for them always:
 * BDM70, SKD010, SKL014, APL11 and APL12.
 */
#ifndef IPT_PT_ERRATA_H
#define IPT_PT_ERRATA_H

#include <stdbool.h>
#include <stdint.h>

/* The branch just before a transaction's abort can be reported with a wrong target. */
#define ERRATUM_BDM64 (1U << 0)
/* An OVF can replace all but the first byte of a CYC. */
#define ERRATUM_SKD007 (1U << 1)
/* A VM entry that turns tracing off writes a FUP, as if it had been interrupted. */
#define ERRATUM_SKD022 (1U << 2)
/* In a guest with TSC offsetting, a TMA is corrupt and has a stray byte after it. */
#define ERRATUM_SKZ84 (1U << 3)

/**
 * ipt_errata_of() - Look up a CPU's errata
 * @family: the family, as CPUID gives it
 * @model: the model
 * @errata: receives the ERRATUM_ bits, which are 0 for an unknown CPU
 *
 * Return: Whether the CPU is known.
 */
bool ipt_errata_of(uint32_t family, uint32_t model, unsigned int *errata);

#endif
