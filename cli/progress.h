/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A bar on standard error, if that is a terminal and the work takes a while. */
#ifndef IPT_PROGRESS_H
#define IPT_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* Work that @prints as it goes gets a bar only if its output goes to a file. */
void progress_begin(const char *title, uint64_t total, bool prints);
void progress_add(uint64_t done);

/* Adds the way from *@counted up to @offset, and moves it there. */
static inline void progress_reach(uint64_t *counted, uint64_t offset)
{
	progress_add(offset - *counted);
	*counted = offset;
}

/* Takes the bar off the screen, up to the next progress_add(). */
void progress_hide(void);

#endif
