/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The code of a running process, copied out of its memory. It needs only libc. */
#ifndef IPT_IMAGE_PROCESS_H
#define IPT_IMAGE_PROCESS_H

#include "image.h"
#include "lib/dev/maps.h"

/**
 * struct ipt_process_code - A copy of all that a process had mapped as executable
 * @image: the code
 * @regions: one for each of @maps, cut to the part that could be read
 * @maps: the mappings
 * @pool: the memory of @image
 */
struct ipt_process_code {
	struct ipt_image image;
	struct ipt_region *regions;
	struct ipt_maps maps;
	struct ipt_image_pool pool;
};

/**
 * ipt_process_code_copy() - Copy a process's code, with its vDSO and files that are gone
 * @code: receives the copy. Free it after a failure too.
 * @pid: the process
 *
 * Return: 0 or a negative errno.
 */
int ipt_process_code_copy(struct ipt_process_code *code, pid_t pid);

/**
 * ipt_process_code_free() - Free a copy
 * @code: is empty afterwards
 */
void ipt_process_code_free(struct ipt_process_code *code);

#endif
