/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's code as it runs, which differs from any file: it patches itself. */
#ifndef IPT_KERNEL_H
#define IPT_KERNEL_H

#include "lib/store/capture.h"
#include "binary.h"

#define KALLSYMS "/proc/kallsyms"
#define KCORE "/proc/kcore"

/* These return NULL, or a message for the caller to free. */

/*
 * Adds to @table the text symbols of @module, of the kernel proper if it is "", or
 * all if it is NULL. Their offsets are addresses, and each reaches up to the next.
 */
char *kernel_read_symbols(struct binary *table, const char *kallsyms, const char *module);

/* Writes to @fd an ELF file with the code that @kcore has at the symbols of @kallsyms. */
char *kernel_save_text(int fd, const char *kallsyms, const char *kcore);

/* excerpts.c: the same with these, which it sorts. */
char *excerpts_save(int fd, struct ipt_excerpt *excerpts, size_t count);

#endif
