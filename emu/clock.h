/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The crystal that CPUID describes also drives the TSC and the APIC timer, as
 * on silicon. Linux derives both rates from CPUID and does not measure them.
 */
#ifndef PT_CLOCK_H
#define PT_CLOCK_H

/**
 * pt_tsc() - Read the time-stamp counter
 *
 * Return: Its value, without the CPU's offset.
 */
uint64_t pt_tsc(void);

/**
 * pt_crystal_from_ns() - Convert a time to ticks of the crystal
 * @ns: nanoseconds
 *
 * Return: The ticks, rounded down.
 */
int64_t pt_crystal_from_ns(int64_t ns);

/**
 * pt_crystal_to_ns() - Convert ticks of the crystal to a time
 * @ticks: the ticks
 *
 * Return: Nanoseconds, rounded up.
 */
int64_t pt_crystal_to_ns(int64_t ticks);

#endif
