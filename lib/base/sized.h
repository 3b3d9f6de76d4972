/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Structs of the public interface that begin with their size, so that they can grow. */
#ifndef IPT_BASE_SIZED_H
#define IPT_BASE_SIZED_H

#include <stddef.h>

/**
 * ipt_copy_sized() - Copy a struct that begins with its size, and may be of another release
 * @ours: receives the fields that both releases have, and zeros for the rest
 * @size: the size of @ours, which is also the least that the caller's may have
 * @theirs: the caller's struct, or NULL for all zeros
 * @name: the struct's name, for a message
 *
 * Return: 0, or -EINVAL if it is too small or sets a field that this release lacks.
 */
int ipt_copy_sized(void *ours, size_t size, const void *theirs, const char *name);

#endif
