/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The executable mappings of a running process. */
#ifndef IPTDEV_MAPS_H
#define IPTDEV_MAPS_H

#include <stdint.h>
#include <sys/types.h>

struct ipt_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	/* A file, a name in brackets such as [vdso], or empty. */
	char *path;
};

struct ipt_maps {
	struct ipt_mapping *list;
	size_t count;
};

/* @pid can be any thread. On failure @maps is empty. */
int ipt_maps_read(struct ipt_maps *maps, pid_t pid);
void ipt_maps_free(struct ipt_maps *maps);

#endif
