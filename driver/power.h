/* SPDX-License-Identifier: GPL-2.0 */
/* CPU hotplug, sleep and shutdown, during which no unit may be tracing. */
#ifndef IPT_POWER_H
#define IPT_POWER_H

int ipt_power_init(void);
void ipt_power_exit(void);

#endif
