/* SPDX-License-Identifier: GPL-2.0 */
/* A snapshot of the kernel on every CPU, for the console to show after a panic or an oops. */
#ifndef IPT_RECORDER_H
#define IPT_RECORDER_H

/* These do nothing unless the module's parameters ask for it. A failure is logged. */
int ipt_recorder_init(void);
void ipt_recorder_exit(void);

#endif
