/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lets a probe, which may not sleep, have its task do something before it returns to user mode.
 *
 * Few kernels export task_work_add(). But on all, the last fput() of a file has the calling task
 * run the file's release function as task work. So each piece of work is a file without a name,
 * made in advance. As the file pins the module, no work can outlive the module's code.
 */
#ifndef IPT_SIDEBAND_DEFER_H
#define IPT_SIDEBAND_DEFER_H

#include "state.h"

/* Runs in the task that deferred it, and may sleep. If that task is exiting, it has no memory. */
typedef void (*ipt_work_fn)(struct ipt_sideband *sideband, u64 first, u64 second);

/**
 * ipt_defer() - Have the calling task run a function before it next runs user code, or exits
 * @sideband: is kept until then. If it has no work to spare, that counts as a loss of records.
 * @run: the function
 * @first: its first number
 * @second: its second
 *
 * Context: The task's own, but not in an interrupt or the scheduler. It need not be able to sleep.
 */
void ipt_defer(struct ipt_sideband *sideband, ipt_work_fn run, u64 first, u64 second);

/**
 * ipt_defer_wait() - Have the calling task wait for an answer, after all its other task work
 * @sideband: the sideband
 * @number: as for ipt_queue_wait()
 *
 * The kernel takes a task's queued work as one batch, so work that a piece of it adds runs after
 * the whole batch. That matters, since the batch can hold the last close of the very session whose
 * reader would be waited for.
 *
 * Context: In a function that ipt_defer() runs.
 */
void ipt_defer_wait(struct ipt_sideband *sideband, u64 number);

/**
 * ipt_defer_refill() - Make spare work, up to the usual amount
 * @sideband: the sideband
 *
 * Context: Process. May sleep.
 * Return: 0 or a negative errno.
 */
int ipt_defer_refill(struct ipt_sideband *sideband);

/**
 * ipt_defer_close() - Free the spare work
 * @sideband: a sideband that is no longer open
 *
 * Context: Process.
 */
void ipt_defer_close(struct ipt_sideband *sideband);

#endif
