/* SPDX-License-Identifier: GPL-2.0 */
/* The probes from which sidebands learn what tasks do. They are on only while there is one. */
#ifndef IPT_SIDEBAND_WATCH_H
#define IPT_SIDEBAND_WATCH_H

#include "state.h"

/**
 * ipt_watch_init() - Find the tracepoints, and begin to hear of modules
 *
 * Context: Module load.
 * Return: 0, or a negative errno.
 */
int ipt_watch_init(void);

/**
 * ipt_watch_exit() - Undo ipt_watch_init()
 *
 * Context: Module unload.
 */
void ipt_watch_exit(void);

/**
 * ipt_watch_add() - Let the probes find a sideband
 * @sideband: a new one
 * @target: the process tree that it covers, or NULL for all tasks
 *
 * Context: Process. May sleep.
 * Return: 0; -EBUSY if @target has a sideband; or another negative errno.
 */
int ipt_watch_add(struct ipt_sideband *sideband, struct ipt_target *target);

/**
 * ipt_watch_remove() - Undo ipt_watch_add(). No probe uses the sideband after this has returned.
 * @sideband: a sideband whose queue has been closed
 * @target: as for ipt_watch_add()
 *
 * Context: Process. May sleep.
 */
void ipt_watch_remove(struct ipt_sideband *sideband, struct ipt_target *target);

#endif
