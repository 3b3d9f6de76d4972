/* SPDX-License-Identifier: GPL-2.0 */
/* The nodes /dev/ipt and /dev/iptN. */
#ifndef IPT_DEVICE_H
#define IPT_DEVICE_H

#include <linux/fs.h>

/**
 * ipt_device_init() - Register the character device, and create /dev/ipt
 * @operations: for all the nodes
 *
 * Context: Module load.
 * Return: 0 or a negative errno.
 */
int ipt_device_init(const struct file_operations *operations);

/**
 * ipt_device_exit() - Remove all the nodes
 *
 * Context: Module unload, when ipt_device_add() can no longer be called.
 */
void ipt_device_exit(void);

/**
 * ipt_device_add() - Create a CPU's node, unless it exists. It stays when the CPU goes offline.
 * @cpu: the CPU
 *
 * Context: CPU hotplug callback. May sleep.
 */
void ipt_device_add(int cpu);

/**
 * ipt_device_allow_open() - Let the nodes be opened from now on
 *
 * Context: The last step of module load, after which nothing can fail.
 */
void ipt_device_allow_open(void);

/**
 * ipt_device_cpu() - Find the CPU that a node stands for
 * @inode: the node
 *
 * Context: Any.
 * Return: The CPU's number, or IPT_ANY_CPU for /dev/ipt.
 */
int ipt_device_cpu(const struct inode *inode);

/**
 * ipt_device_can_open() - Tell whether a node may be opened. mknod can make any of them.
 * @cpu: from ipt_device_cpu()
 *
 * Context: Any.
 * Return: false before ipt_device_allow_open(), and for a CPU that has never been online.
 */
bool ipt_device_can_open(int cpu);

#endif
