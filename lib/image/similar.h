/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Suggests functions for a name that none has. */
#ifndef IPT_IMAGE_SIMILAR_H
#define IPT_IMAGE_SIMILAR_H

#include <stdio.h>

#include "symbols.h"

/**
 * ipt_similar_list() - End a message with the functions whose names are most like a given one
 * @out: the message. It gains "; candidates: ..." or "; it has no symbols"; without memory, nothing.
 * @symbols: the functions
 * @name: the name, as typed
 */
void ipt_similar_list(FILE *out, struct ipt_symbols *symbols, const char *name);

#endif
