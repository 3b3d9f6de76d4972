/* SPDX-License-Identifier: GPL-2.0 */
/* The nodes /dev/ipt and /dev/iptN. */
#ifndef IPT_DEVICE_H
#define IPT_DEVICE_H

#include <linux/device.h>
#include <linux/fs.h>

int ipt_device_init(const struct dev_pm_ops *power);
void ipt_device_exit(void);

/* Makes the node of @cpu, unless it exists. It stays when the CPU goes offline. */
void ipt_device_add(int cpu);

/* The CPU that @inode stands for, or IPT_ANY_CPU. */
int ipt_device_cpu(const struct inode *inode);

/* False for a CPU that has never been online, and until ipt_device_open_up(). */
bool ipt_device_exists(int cpu);
void ipt_device_open_up(void);

/* Whether this is /dev/ipt. */
bool ipt_device_is_main(const struct device *device);

#endif
