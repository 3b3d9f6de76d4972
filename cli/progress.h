/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A bar on standard error, if that is a terminal and the work takes a while. */
#ifndef IPT_PROGRESS_H
#define IPT_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/**
 * progress_begin() - Begin a new piece of work, in place of the one before
 * @title: stands before the bar. The text must last as long as the work.
 * @total: the amount of work, in any unit; 0 for no bar
 * @prints: whether the work writes to standard output. It then gets a bar only if that is a file.
 */
void progress_begin(const char *title, uint64_t total, bool prints);

/**
 * progress_add() - Count work as done, and redraw the bar if that is due
 * @done: the amount since the last call
 */
void progress_add(uint64_t done);

/**
 * progress_reach() - Count the work up to an offset as done
 * @counted: the offset that was reached before. It is set to @offset.
 * @offset: the offset reached now
 */
static inline void progress_reach(uint64_t *counted, uint64_t offset)
{
	progress_add(offset - *counted);
	*counted = offset;
}

/**
 * progress_hide() - Take the bar off the screen, until progress_add() draws it again
 */
void progress_hide(void);

#endif
