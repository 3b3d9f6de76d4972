/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Takes the CPUs' trace units from perf and hands them back. A unit is usable while it has a
 * claim, its CPU is online, and the machine is not going to sleep or shutting down.
 */
#ifndef IPT_CLAIM_H
#define IPT_CLAIM_H

#include "unit.h"

/**
 * struct ipt_claim_ops - How the units' user learns that one comes or goes
 * @unit_added: the calling CPU's unit has become usable
 * @unit_removed: it is about to become unusable. TraceEn must be clear when this returns.
 *
 * Both run on the unit's CPU, with interrupts off.
 */
struct ipt_claim_ops {
	void (*unit_added)(void);
	void (*unit_removed)(void);
};

/**
 * enum ipt_suspension - A reason for which no unit may be used
 * @IPT_FOR_SLEEP: suspend or hibernation
 * @IPT_FOR_DEVICES: devices are suspended, which is all that shows of a kexec jump
 * @IPT_FOR_REBOOT: reboot or kexec
 */
enum ipt_suspension { IPT_FOR_SLEEP = 1, IPT_FOR_DEVICES = 2, IPT_FOR_REBOOT = 4 };

/**
 * ipt_claim_init() - Check that every online CPU can be traced, and find perf's PMU for it
 * @ops: must last as long as the module
 *
 * Context: Module load.
 * Return: 0, or -ENODEV after logging the reason.
 */
int ipt_claim_init(const struct ipt_claim_ops *ops);

/**
 * ipt_claim_exit() - Stop waiting for units that perf has taken
 *
 * Context: Module unload, when no claim is left.
 */
void ipt_claim_exit(void);

/**
 * ipt_claim_acquire() - Add a claim on a unit
 * @cpu: its CPU, or IPT_ANY_CPU for all, including those that come online later
 *
 * Context: Process. Takes the CPU hotplug lock and claim_lock.
 * Return: 0, -EBUSY if perf or another driver has a unit, -ENODEV if @cpu is offline, or another
 * error of perf's.
 */
int ipt_claim_acquire(int cpu);

/**
 * ipt_claim_release() - Drop a claim. The last one restores the unit's registers.
 * @cpu: as given to ipt_claim_acquire()
 *
 * Context: Process. Takes the CPU hotplug lock and claim_lock.
 */
void ipt_claim_release(int cpu);

/**
 * ipt_claim_caps() - Get a unit's capabilities
 * @cpu: its CPU, or IPT_ANY_CPU for those that all CPUs shared when the module was loaded
 * @caps: receives them. It is all zero for a CPU that has not yet come fully online.
 *
 * Context: Process. Takes claim_lock.
 */
void ipt_claim_caps(int cpu, struct ipt_caps *caps);

/**
 * ipt_claim_cpu_online() - Read a new CPU's capabilities, and take its unit if it has claims
 * @cpu: the CPU that is coming online
 *
 * Context: CPU hotplug callback. Takes claim_lock.
 */
void ipt_claim_cpu_online(unsigned int cpu);

/**
 * ipt_claim_cpu_offline() - Hand back a CPU's unit, but keep the claims on it
 * @cpu: the CPU that is going offline
 *
 * Context: CPU hotplug callback. Takes claim_lock.
 * Return: 0, since the driver never keeps a CPU online.
 */
int ipt_claim_cpu_offline(unsigned int cpu);

/**
 * ipt_claim_suspend() - Set or clear a reason for which no unit may be used
 * @reason: which one
 * @suspend: whether it holds from now on
 *
 * Context: Process. Takes the CPU hotplug lock and claim_lock.
 */
void ipt_claim_suspend(enum ipt_suspension reason, bool suspend);

#endif
