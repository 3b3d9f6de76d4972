/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes the dumps of memory in Arm's snapshot the mappings of a process for each core. */
#ifndef IPT_STORE_ARM_MEMORY_H
#define IPT_STORE_ARM_MEMORY_H

#include "arm_files.h"
#include "capture.h"

/**
 * ipt_arm_add_memory() - Add the records for each core's memory to an input
 * @capture: the input. A core's process is the one of ipt_arm_snapshot_pid().
 * @files: the snapshot
 *
 * Return: 0; -ENOTSUP for a microcontroller's core; or another negative errno.
 */
int ipt_arm_add_memory(struct ipt_capture *capture, const struct ipt_arm_files *files);

#endif
