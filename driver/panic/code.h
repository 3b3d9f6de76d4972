/* SPDX-License-Identifier: GPL-2.0 */
/* Collects the kernel code that a crash log must carry for its trace to decode alone. */
#ifndef IPT_CODE_H
#define IPT_CODE_H

#include "walk.h"

/**
 * ipt_code_init() - Allocate the list of code, which cannot be done in a crash
 * @most_bytes: the most code that one log can carry
 *
 * Context: Module load.
 * Return: 0 or -ENOMEM.
 */
int ipt_code_init(size_t most_bytes);

/**
 * ipt_code_exit() - Free that list
 *
 * Context: Module unload.
 */
void ipt_code_exit(void);

/**
 * ipt_code_add() - Add the code that one PSB block runs through, or as much of its end as fits
 * @ring: a frozen ring
 * @psb: the position at which the block begins
 * @to: the position at which it ends
 * @room: the bytes of code that may still be added. It is reduced by those that were.
 *
 * Context: Any, including NMI, on the one CPU that prints the log.
 * Return: The place from which the block decodes with this code. Its position is @psb if all of
 * it fits, and @to if nothing does.
 */
struct ipt_walk_entry ipt_code_add(const struct topa_ring *ring, u64 psb, u64 to, size_t *room);

/**
 * ipt_code_print() - Print the code that has been added, with its symbols, and empty the list
 *
 * Context: Any, including NMI, on the one CPU that prints the log.
 */
void ipt_code_print(void);

#endif
