/* SPDX-License-Identifier: GPL-2.0 */
/* Reports a process's executable mappings, and moves its ranges and triggers along with them. */
#ifndef IPT_SIDEBAND_MAPPINGS_H
#define IPT_SIDEBAND_MAPPINGS_H

#include "state.h"

/**
 * ipt_mappings_report() - Report the code that the calling task has just mapped
 * @sideband: the sideband
 * @start: the first address that may have changed
 * @end: the address after the last
 *
 * If the reader has yet to answer for any of that code, the task waits for it after this.
 *
 * Context: Deferred work.
 */
void ipt_mappings_report(struct ipt_sideband *sideband, u64 start, u64 end);

/**
 * ipt_mappings_place() - Move a process's ranges and triggers after an answer
 * @sideband: the sideband
 * @task: one of its threads, with a reference
 *
 * Context: Process. Takes that process's mmap_lock.
 */
void ipt_mappings_place(struct ipt_sideband *sideband, struct task_struct *task);

/**
 * ipt_mappings_scan() - Report all code and all threads that a process has now
 * @sideband: the sideband
 * @pid: the process, as the caller numbers it
 *
 * Context: Process, in the reader. Takes that process's exec_update_lock and mmap_lock.
 * Return: 0; -ESRCH if the sideband does not cover such a process, or it has no memory; -EPERM if
 * the opener may no longer trace it; -ENOSPC if the queue is full, or records of the last scan are
 * unread; -EDQUOT; or -EINTR.
 */
int ipt_mappings_scan(struct ipt_sideband *sideband, pid_t pid);

#endif
