/* SPDX-License-Identifier: GPL-2.0 */
/* Connects the holds of task/hold.c to the session that is loaded for the held task. */
#ifndef IPT_LOSSLESS_H
#define IPT_LOSSLESS_H

/**
 * ipt_lossless_init() - Set up each CPU's hold_work, and tell task/hold.c how to reach sessions
 *
 * Context: Module load.
 */
void ipt_lossless_init(void);

/**
 * ipt_lossless_exit() - Wait for the last holds to leave the module's code
 *
 * Context: Module unload, when no session is left.
 */
void ipt_lossless_exit(void);

#endif
