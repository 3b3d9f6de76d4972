/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Leads from the code of a binary to its source: lines, and inlined functions. */
#ifndef IPT_IMAGE_LINES_H
#define IPT_IMAGE_LINES_H

#include "binary.h"

/**
 * ipt_binary_source() - Find the source line of an instruction
 * @binary: the binary
 * @address: the instruction's address as linked
 * @line: receives the line's number
 *
 * Return: The source file's path, which lasts as long as @binary; or NULL if it is not known.
 */
const char *ipt_binary_source(struct ipt_binary *binary, uint64_t address, int *line);

/**
 * ipt_binary_inlined() - Find the innermost inlined function that an instruction belongs to
 * @binary: the binary
 * @address: the instruction's address as linked
 * @size: receives for how many bytes from @address on the answer holds
 *
 * Return: As iptflow_inlined().
 */
const struct iptflow_inlined *ipt_binary_inlined(struct ipt_binary *binary, uint64_t address,
						 uint64_t *size);

/**
 * ipt_binary_lines() - Go through a binary's whole table of lines
 * @binary: the binary
 * @bias: is added to each address as linked
 * @take: gets each row, and returns 0 to go on
 * @context: passed to @take
 *
 * Return: 0; the first other result of @take; or -ENOMEM if rows may have been left out.
 */
int ipt_binary_lines(struct ipt_binary *binary, uint64_t bias,
		     int (*take)(const struct iptflow_line *line, void *context), void *context);

/**
 * ipt_lines_free() - Free what these functions have kept for a binary
 * @table: may be NULL
 */
void ipt_lines_free(struct ipt_lines *table);

#endif
