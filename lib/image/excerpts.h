/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes an ELF file of pieces of kernel code and their names, which objdump and perf read too. */
#ifndef IPT_IMAGE_EXCERPTS_H
#define IPT_IMAGE_EXCERPTS_H

#include <stddef.h>
#include <stdint.h>

/**
 * struct ipt_excerpt - A piece of code, or a function's name
 * @address: where it begins
 * @size: how many bytes it covers
 * @bytes: the code, or NULL for a name
 * @name: the name, or NULL for code
 */
struct ipt_excerpt {
	uint64_t address;
	uint64_t size;
	uint8_t *bytes;
	char *name;
};

/**
 * ipt_excerpts_save() - Write an ELF file that has each excerpt at its address
 * @fd: an empty file
 * @excerpts: are sorted in place. They may overlap.
 * @count: their number
 *
 * Return: 0, -ENODATA if none of them has code, or another negative errno.
 */
int ipt_excerpts_save(int fd, struct ipt_excerpt *excerpts, size_t count);

#endif
