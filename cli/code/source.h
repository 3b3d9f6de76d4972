/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the programmer wrote: source lines, and names as C++ spells them. */
#ifndef IPT_SOURCE_H
#define IPT_SOURCE_H

#include "binary.h"

/* The source file of the code at @offset, and its line; NULL if that is not known. */
const char *source_line(struct binary *binary, uint64_t offset, int *line);

const char *source_name(struct symbol *symbol);

#endif
