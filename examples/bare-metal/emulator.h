/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BARE_EMULATOR_H
#define BARE_EMULATOR_H

#include <linux/types.h>

/* Lets the emulated unit write to these pages, and to no other. Silicon needs no such call. */
void emulator_allow(const void *start, __u64 size);

#endif
