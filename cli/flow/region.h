/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Mapped code, and the file that has its bytes on this machine. */
#ifndef IPT_REGION_H
#define IPT_REGION_H

#include "lib/store/capture.h"
#include "cli/code/binary.h"

struct region {
	struct ipt_mapping mapping;
	uint64_t tsc;
	const char *build_id;
	const char *copy;
	/* After region_resolve(), one of these is set. */
	struct binary *binary;
	const char *problem;
};

struct region *region_of_record(const struct ipt_record *record);
void region_resolve(struct region *region);

/* Takes note of --elf FILE[:BASE]. */
void regions_add_elf(const char *argument);

/* What every process has: the kernel's code, and behind it the files of --elf. */
size_t regions_of_all(struct region ***regions);

/* After that call: the kernel's code, or NULL. */
struct binary *regions_kernel(void);

#endif
