/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a snapshot of the kernel on every CPU, for the console to show after a panic or an oops. */
#ifndef IPT_RECORDER_H
#define IPT_RECORDER_H

/**
 * ipt_recorder_init() - Start a session on each CPU, if the parameter recorder_kib asks for it
 *
 * Context: Module load.
 * Return: 0 or a negative errno. A refused parameter is logged.
 */
int ipt_recorder_init(void);

/**
 * ipt_recorder_exit() - Close those sessions
 *
 * Context: Module unload.
 */
void ipt_recorder_exit(void);

#endif
