/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of CPU that can be emulated. */
#ifndef PT_PROFILE_H
#define PT_PROFILE_H

#include "unit.h"

/**
 * pt_profile() - Get the kind of CPU that QEMU_PT_CPU names
 *
 * An unknown name ends QEMU.
 *
 * Return: The profile of CPU 0, which has the clocks that all CPUs share.
 */
const struct pt_profile *pt_profile(void);

/**
 * pt_profile_of() - Get one CPU's profile
 * @cpu: its number
 *
 * Return: The profile. In a hybrid, the CPUs with odd numbers have another.
 */
const struct pt_profile *pt_profile_of(int cpu);

#endif
