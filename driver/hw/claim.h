/* SPDX-License-Identifier: GPL-2.0 */
/* Taking the CPUs' units from perf and handing them back, as CPUs come and go. */
#ifndef IPT_CLAIM_H
#define IPT_CLAIM_H

#include "../../uapi/ipt.h"

/* Logs why if the module cannot work here. */
int ipt_claim_init(void);
/* Once no claim is left. */
void ipt_claim_exit(void);

/* @cpu is a number, or IPT_ANY_CPU for all. Claims are counted. */
int ipt_claim_acquire(int cpu);
void ipt_claim_release(int cpu);
void ipt_claim_caps(int cpu, struct ipt_caps *caps);

/* CPU hotplug callbacks, which run on that CPU. */
void ipt_claim_cpu_online(unsigned int number);
int ipt_claim_cpu_offline(unsigned int number);

enum ipt_suspension { IPT_FOR_SLEEP = 1, IPT_FOR_DEVICES = 2, IPT_FOR_REBOOT = 4 };

/* While any reason holds, no unit is used. */
void ipt_claim_suspend(enum ipt_suspension reason, bool suspend);

#endif
