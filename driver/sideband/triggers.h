/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A trigger is an instruction that gets a record each time that it is about to run. A stop range
 * would end the trace and raise no interrupt, so each thread has a hardware breakpoint for it.
 */
#ifndef IPT_SIDEBAND_TRIGGERS_H
#define IPT_SIDEBAND_TRIGGERS_H

#include "state.h"

/**
 * ipt_triggers_update_thread() - Move a thread's breakpoints to where its record has the triggers
 * @sideband: the sideband. A breakpoint that cannot be set gets an IPT_RECORD_NO_SLOT.
 * @task: the thread, with a reference
 *
 * Context: Process, without mmap_lock. Takes triggers_lock.
 */
void ipt_triggers_update_thread(struct ipt_sideband *sideband, struct task_struct *task);

/**
 * ipt_triggers_update_process() - Do the same for all threads of a process
 * @sideband: the sideband
 * @task: one of them, with a reference
 *
 * Context: Process, without mmap_lock. Takes triggers_lock.
 */
void ipt_triggers_update_process(struct ipt_sideband *sideband, struct task_struct *task);

/**
 * ipt_triggers_remove() - Take away the breakpoints of the calling thread, at its exec or exit
 * @sideband: the sideband
 *
 * Context: Process, without mmap_lock. Takes triggers_lock.
 */
void ipt_triggers_remove(struct ipt_sideband *sideband);

/**
 * ipt_triggers_close() - Take away all breakpoints. None fires after this has returned.
 * @sideband: a sideband that covers no task any more
 *
 * Context: Process. Takes triggers_lock.
 */
void ipt_triggers_close(struct ipt_sideband *sideband);

#endif
