/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel code that a crash log has to carry. One CPU uses this at a time. */
#ifndef IPT_CODE_H
#define IPT_CODE_H

#include "../topa/ring.h"

int ipt_code_init(size_t most_bytes);
void ipt_code_exit(void);

/*
 * Adds what the block from @from to @to runs through, if the new bytes fit in
 * @room, and takes them from it. Otherwise changes nothing.
 */
bool ipt_code_add(const struct topa_ring *ring, u64 from, u64 to, size_t *room);

/* Prints the code and its symbols, and forgets them. */
void ipt_code_print(void);

#endif
