/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Leads from a capture's copies of the kernel and its modules, which have the patched bytes, to
 * the vmlinux and the .ko files that the user has named, which have the source lines.
 */
#ifndef IPT_FLOW_KERNEL_LINES_H
#define IPT_FLOW_KERNEL_LINES_H

#include "programs_files.h"

/**
 * struct ipt_kernel_lines - Where the sections of those files were loaded. Start with all zero.
 * @sections: private to kernel_lines.c
 * @count: their number
 */
struct ipt_kernel_lines {
	struct ipt_kernel_section *sections;
	size_t count;
};

/**
 * ipt_kernel_lines_load() - Match the user's files with the input's records, by build id
 * @lines: receives the result. Free it after a failure too.
 * @files: the input's files, with the kernel's code open
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_kernel_lines_load(struct ipt_kernel_lines *lines, struct ipt_code_files *files);

/**
 * ipt_kernel_lines_translate() - Replace a place in a copy by the same place in the user's file
 * @lines: the sections
 * @binary: a file. It stays as it is, like @address, unless the user has named its original.
 * @address: an address in it, as linked
 */
void ipt_kernel_lines_translate(const struct ipt_kernel_lines *lines, struct ipt_binary **binary,
				uint64_t *address);

/**
 * ipt_kernel_lines_free() - Free the sections
 * @lines: is empty afterwards
 */
void ipt_kernel_lines_free(struct ipt_kernel_lines *lines);

#endif
