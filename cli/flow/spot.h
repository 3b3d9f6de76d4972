/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What is known about the instruction at an address. */
#ifndef IPT_SPOT_H
#define IPT_SPOT_H

#include <stdio.h>

#include "space.h"

enum branch { NO_BRANCH, BRANCHES_IF, JUMPS, CALLS, RETURNS };

struct spot {
	const struct view *view;
	uint64_t address;
	/* NULL if nothing is known to be mapped there, and outside the known functions. */
	const struct region *region;
	struct symbol *symbol;
	/* In the region's file, and in the function. */
	uint64_t offset;
	uint64_t distance;
	/* After spot_measure(). The size is 0 if there is no instruction. */
	uint8_t bits;
	uint8_t size;
	enum branch branch;
	/* Of a direct call or jump; else 0. */
	uint64_t target;
	/* After spot_print(). */
	char *text;
	size_t length;
};

/* Whether spot_print() ends in the source line. */
extern bool spots_show_lines;

/* It lies in a cache, and lasts up to the next call. */
struct spot *spot_at(const struct view *view, uint64_t address);

/* The same, disassembled as code of 16, 32 or 64 @bits. */
struct spot *spot_measure(const struct view *view, uint64_t address, unsigned int bits);

/* function+offset, or failing that file+offset or the address. The caller frees it. */
char *spot_name(const struct spot *spot);

/* "file:line" for the caller to free, or NULL. */
char *spot_source(const struct spot *spot);

/* Prints the name, safe for a terminal. */
void spot_print(struct spot *spot);

static inline bool spot_begins_function(const struct spot *spot)
{
	return spot->symbol && !spot->distance;
}

#endif
