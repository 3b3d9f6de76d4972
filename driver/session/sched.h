/* SPDX-License-Identifier: GPL-2.0 */
/* The scheduler's tracepoints, which are in use only while a session needs them. */
#ifndef IPT_SCHED_H
#define IPT_SCHED_H

int ipt_sched_init(void);
void ipt_sched_exit(void);

int ipt_sched_watch(void);
void ipt_sched_unwatch(void);

#endif
