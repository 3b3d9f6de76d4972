/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's code as it runs. It differs from any file, because the kernel patches itself. */
#ifndef IPT_IMAGE_KERNEL_H
#define IPT_IMAGE_KERNEL_H

#include "symbols.h"

#define IPT_KALLSYMS "/proc/kallsyms"
#define IPT_KCORE "/proc/kcore"
#define IPT_KERNEL_STEPS 1000

/**
 * struct ipt_kcore - The kernel's memory, open for reading
 * @fd: the file
 * @elf: its table of segments
 */
struct ipt_kcore {
	int fd;
	struct Elf *elf;
};

/**
 * ipt_kcore_open() - Open the kernel's memory
 * @kcore: receives it
 * @path: IPT_KCORE, or a copy of its code
 *
 * Return: 0, or a negative errno with nothing to close.
 */
int ipt_kcore_open(struct ipt_kcore *kcore, const char *path);

/**
 * ipt_kcore_read() - Read the kernel's memory. Pages that are not mapped come as zeros.
 * @kcore: the memory
 * @address: where to begin
 * @to: receives the bytes
 * @size: their number
 *
 * Return: How many were read. It stops at the end of the segment that holds @address.
 */
size_t ipt_kcore_read(const struct ipt_kcore *kcore, uint64_t address, void *to, size_t size);

/**
 * ipt_kcore_close() - Close the kernel's memory
 * @kcore: open
 */
void ipt_kcore_close(struct ipt_kcore *kcore);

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
 * @progress: if not NULL, is told of each further step. They add up to IPT_KERNEL_STEPS at most.
 *
 * Return: 0 or a negative errno.
 */
int ipt_kernel_save_text(int fd, const char *kallsyms, const char *kcore,
			 void (*progress)(uint64_t steps));

/**
 * ipt_kernel_save_module() - Write an ELF file with the code and names of one running module
 * @fd: an empty file
 * @kcore: the running kernel's memory
 * @module: its name. Its init code is there until its init function has returned.
 * @progress: is called every few thousand symbols, since the kernel lists all of them first
 *
 * Return: 0 or a negative errno.
 */
int ipt_kernel_save_module(int fd, const struct ipt_kcore *kcore, const char *module,
			   void (*progress)(uint64_t steps));

#endif
