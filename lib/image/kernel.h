/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's code as it runs. It differs from any file, because the kernel patches itself. */
#ifndef IPT_IMAGE_KERNEL_H
#define IPT_IMAGE_KERNEL_H

#include "symbols.h"

#define IPT_KALLSYMS "/proc/kallsyms"
#define IPT_KCORE "/proc/kcore"

/**
 * ipt_kernel_read_symbols() - Read the names of the kernel's functions
 * @symbols: an empty table. It is sorted afterwards, or empty after a failure.
 * @kallsyms: IPT_KALLSYMS, or a copy of it
 * @module: the module to keep, "" for the kernel proper, or NULL for everything
 *
 * Each symbol reaches up to the next, and the last to the end of its page.
 *
 * Return: 0; -ENOENT if there are none; -EPERM if their addresses are hidden; or another
 * negative errno.
 */
int ipt_kernel_read_symbols(struct ipt_symbols *symbols, const char *kallsyms, const char *module);

/**
 * ipt_kernel_save_text() - Write an ELF file with the code and names of a kernel and its modules
 * @fd: an empty file
 * @kallsyms: IPT_KALLSYMS, or a copy of it
 * @kcore: IPT_KCORE, or a copy of its code
 *
 * Return: 0 or a negative errno.
 */
int ipt_kernel_save_text(int fd, const char *kallsyms, const char *kcore);

#endif
