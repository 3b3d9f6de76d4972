/* SPDX-License-Identifier: GPL-2.0 */
/* Notices a panic or an oops, and freezes the recorder's sessions on all CPUs. */
#ifndef IPT_CRASH_H
#define IPT_CRASH_H

#include <linux/types.h>

/**
 * ipt_crash_watch() - Begin to watch for crashes
 * @report: called once for each, after the freeze, in any context. It gets "panic" or "oops".
 *
 * Context: Module load.
 * Return: 0 or a negative errno.
 */
int ipt_crash_watch(void (*report)(const char *reason));

/**
 * ipt_crash_unwatch() - Undo ipt_crash_watch(), and wait for its callbacks to return
 *
 * Context: Module unload.
 */
void ipt_crash_unwatch(void);

/**
 * ipt_crash_in_progress() - Tell whether the sessions must stay frozen
 *
 * Context: Any.
 * Return: true from before the first session is frozen until ipt_crash_recover() ends the crash.
 */
bool ipt_crash_in_progress(void);

/**
 * ipt_crash_recover() - Get ready for the next crash, if the kernel has lived through the last
 *
 * It takes two calls in a row that find no oops in progress.
 *
 * Context: The recorder's periodic work.
 */
void ipt_crash_recover(void);

#endif
