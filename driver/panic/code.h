/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel code that a crash log has to carry. One CPU uses this at a time. */
#ifndef IPT_CODE_H
#define IPT_CODE_H

#include "walk.h"

int ipt_code_init(size_t most_bytes);
void ipt_code_exit(void);

/*
 * Adds what the block from @psb to @to runs through, or as much of its end as fits, and takes the
 * new bytes from @room. Returns where that begins: at @to, if nothing fits.
 */
struct ipt_walk_entry ipt_code_add(const struct topa_ring *ring, u64 psb, u64 to, size_t *room);

/* Prints the code and its symbols, and forgets them. */
void ipt_code_print(void);

#endif
