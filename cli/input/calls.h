/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the commands that follow calls share: the reader, which calls they show, and their words. */
#ifndef IPT_INPUT_CALLS_H
#define IPT_INPUT_CALLS_H

#include "listing.h"

/* After calls_open(): the reader. */
extern struct iptflow_calls *calls;

/* For calls_shows(): the number of the first call that this pass has shown. */
extern uint64_t calls_first_shown;

/**
 * calls_open() - Begin a pass over the selected calls, or die
 * @options: what to read. The reader of the pass before is closed.
 */
void calls_open(const struct iptflow_call_options *options);

/**
 * calls_drain() - Read the open reader to its end with a progress bar, and close it
 * @take: NULL, or gets each entry and returns 0 or a negative errno to die of
 * @context: passed to @take
 * @reports: whether gaps and errors go to listing_report(), which one pass should do
 */
void calls_drain(int (*take)(void *context, const struct iptflow_call *entry), void *context,
		 bool reports);

/**
 * calls_feed() - Give an analysis all selected calls and items, through calls_drain()
 * @flags: bits of enum iptflow_call_flag, beside IPTFLOW_WITH_ITEMS
 * @take: as for calls_drain()
 * @context: likewise
 * @reports: likewise
 */
void calls_feed(uint32_t flags, int (*take)(void *context, const struct iptflow_call *entry),
		void *context, bool reports);

/**
 * calls_shows() - Count a call for --last N
 * @call: a call, its start or its end; not a remark
 *
 * Return: false if it is hidden. An end is shown if its start was.
 */
static inline bool calls_shows(const struct iptflow_call *call)
{
	if (call->kind == IPTFLOW_CALL_ENDS)
		return call->detail >= calls_first_shown;
	if (!listing_shows_line())
		return false;
	if (call->detail < calls_first_shown)
		calls_first_shown = call->detail;
	return true;
}

/**
 * calls_report() - Put a remark into words, and report it if it is a skip, a gap or an error
 * @remark: the remark
 *
 * Return: The text, valid up to the next call; or NULL if the remark is not to be shown.
 */
const char *calls_report(const struct iptflow_call *remark);

#endif
