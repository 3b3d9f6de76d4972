/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The crystal that CPUID describes also drives the TSC and the APIC timer, as
 * on silicon. Linux derives both rates from CPUID and does not measure them.
 */
#ifndef PT_CLOCK_H
#define PT_CLOCK_H

uint64_t pt_tsc(void);
int64_t pt_crystal_from_ns(int64_t ns);
int64_t pt_crystal_to_ns(int64_t ticks);

#endif
