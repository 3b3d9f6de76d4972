/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores that are checked against what Linux knows of each page. */
#ifndef PT_MEMORY_H
#define PT_MEMORY_H

#include "unit.h"

/**
 * pt_memory_init() - Allocate the copy of guest memory by which stores are judged
 */
void pt_memory_init(void);

/**
 * pt_memory_enable() - Find the guest kernel's array of struct page, at an enable
 * @u: the unit
 */
void pt_memory_enable(struct pt_unit *u);

/**
 * pt_memory_write() - Store trace in guest memory
 * @u: the unit
 * @address: the physical address
 * @bytes: the trace
 * @size: its length
 *
 * A store outside a live ring is left out, and is a violation.
 */
void pt_memory_write(struct pt_unit *u, uint64_t address, const uint8_t *bytes, uint64_t size);

#endif
