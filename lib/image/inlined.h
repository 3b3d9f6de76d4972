/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The inlined functions of one compilation unit. DWARF has them as a tree, each with any number
 * of address ranges. This flattens it, so that a lookup is a binary search.
 */
#ifndef IPT_IMAGE_INLINED_H
#define IPT_IMAGE_INLINED_H

#include "dwarf_names.h"

/**
 * struct ipt_inlined_table - The flat table. Start with all zero.
 * @steps: each address at which the innermost inlined function changes, in order
 * @step_count: their number
 * @copies: the inlined functions, which the table owns
 * @copy_count: their number
 */
struct ipt_inlined_table {
	struct ipt_inlined_step *steps;
	size_t step_count;
	struct iptflow_inlined **copies;
	size_t copy_count;
};

/**
 * ipt_inlined_read() - Fill a table
 * @table: an empty table. It stays empty if memory runs out.
 * @unit: the compilation unit
 * @names: keeps the names, and must outlive @table
 *
 * Return: false if memory has run out.
 */
bool ipt_inlined_read(struct ipt_inlined_table *table, Dwarf_Die *unit,
		      struct ipt_dwarf_names *names);

/**
 * ipt_inlined_find() - Find the innermost inlined function at an address
 * @table: the table
 * @address: as the DWARF has it
 * @end: receives the next address that has another answer, or UINT64_MAX
 *
 * Return: The function's copy, or NULL.
 */
const struct iptflow_inlined *ipt_inlined_find(const struct ipt_inlined_table *table,
					       uint64_t address, uint64_t *end);

/**
 * ipt_inlined_free() - Free what a table holds
 * @table: is empty afterwards
 */
void ipt_inlined_free(struct ipt_inlined_table *table);

#endif
