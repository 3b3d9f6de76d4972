/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What code was where, in which process and when. */
#ifndef IPT_SPACE_H
#define IPT_SPACE_H

#include "region.h"

/* The part of a region that nothing covers. */
struct span {
	uint64_t start;
	uint64_t end;
	const struct region *region;
};

/* A process's code over a time in which none was replaced. The spans rise. */
struct view {
	uint64_t since;
	struct span *spans;
	size_t count;
};

/* One process from an exec or its fork up to its next exec. */
struct space {
	int pid;
	uint64_t since;
	const char *name;
	struct space *earlier;
	/* Both in order of time. Once there are views, any thread may read them. */
	struct region **regions;
	size_t region_count;
	struct view *views;
	size_t view_count;
};

/* What lies over every view: the kernel, and the files of --elf. */
extern struct view common_view;

void spaces_load(void);

/* The space that @pid had at time @tsc, with its views. Never NULL. */
const struct space *space_at(int pid, uint64_t tsc);

const struct view *space_view(const struct space *space, uint64_t tsc);

/* NULL if nothing is known to be mapped at @address. */
const struct region *view_find(const struct view *view, uint64_t address);

/* Why there is no code at @address, for the caller to free. */
char *view_explain(const struct view *view, uint64_t address);

#endif
