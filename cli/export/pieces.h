/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The chosen part of the input in pieces, for the formats that copy trace and decode none. */
#ifndef IPT_PIECES_H
#define IPT_PIECES_H

#include "cli/input/packets.h"
#include "lib/flow/plan.h"

/**
 * export_pieces() - Go through the pieces that the options have chosen, and warn of their gaps
 * @take: gets each piece, and the end of its bytes, which takes in the OVF of its gap
 * @context: passed to @take
 *
 * Return: The number of gaps.
 */
uint64_t export_pieces(void (*take)(const struct ipt_piece *piece, uint64_t end, void *context),
		       void *context);

/**
 * copy_bytes() - Copy part of a file, and count it as progress
 * @out: where to
 * @file: the file
 * @from: the first byte's offset
 * @to: the offset after the last
 */
void copy_bytes(FILE *out, const struct ipt_file *file, uint64_t from, uint64_t to);

#endif
