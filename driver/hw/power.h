/* SPDX-License-Identifier: GPL-2.0 */
/* CPU hotplug, sleep and shutdown, during which no unit may be tracing. */
#ifndef IPT_POWER_H
#define IPT_POWER_H

#include <linux/pm.h>

/* For the devices' class. */
extern const struct dev_pm_ops ipt_power_operations;

int ipt_power_init(void);
void ipt_power_exit(void);

#endif
