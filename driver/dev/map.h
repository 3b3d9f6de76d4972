/* SPDX-License-Identifier: GPL-2.0 */
/* The shared mappings. Each keeps the file open, and has references to its pages. */
#ifndef IPT_MAP_H
#define IPT_MAP_H

#include <linux/fs.h>

/**
 * ipt_mmap() - Map the part of a session's buffer that an IPT_MAP_ offset names
 * @file: the file
 * @vma: the new mapping
 *
 * read() can fault while it holds read_lock, so this must take none of the session's locks.
 *
 * Context: Process, with mmap_lock held for writing.
 * Return: 0, or an error that docs/abi.md lists for mmap().
 */
int ipt_mmap(struct file *file, struct vm_area_struct *vma);

#endif
