/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Inputs for parsers, as varied as those of a fuzzer. */
#ifndef BENCH_DOCUMENTS_H
#define BENCH_DOCUMENTS_H

#include <stddef.h>

enum format { JSON, XML };

/*
 * Returns the next document from random(), for the caller to free. About every fourth has a byte
 * changed, and most of those do not parse.
 */
char *make_document(enum format format, size_t *size);

#endif
