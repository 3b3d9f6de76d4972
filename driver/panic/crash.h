/* SPDX-License-Identifier: GPL-2.0 */
/* Notices a panic or an oops, and freezes the recorder's sessions on all CPUs. */
#ifndef IPT_CRASH_H
#define IPT_CRASH_H

#include <linux/types.h>

/* @report is called once for each crash, after the freeze, in any context. */
int ipt_crash_watch(void (*report)(const char *reason));
void ipt_crash_unwatch(void);

/* True from before the first session is frozen until ipt_crash_recover() succeeds. */
bool ipt_crash_is_on(void);

/* Gets ready for the next crash, if the kernel has lived through the last. */
void ipt_crash_recover(void);

#endif
