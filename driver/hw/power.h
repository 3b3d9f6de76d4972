/* SPDX-License-Identifier: GPL-2.0 */
/* Tells claim.c about CPU hotplug, sleep and shutdown, during which no unit may be tracing. */
#ifndef IPT_POWER_H
#define IPT_POWER_H

/**
 * ipt_power_init() - Register the hotplug, sleep and reboot callbacks
 * @cpu_added: called for each CPU that is online now, and each time that one comes online. It may
 *	sleep.
 *
 * Context: Module load.
 * Return: 0, -ESHUTDOWN if the machine is shutting down, or an error of cpuhp_setup_state().
 */
int ipt_power_init(void (*cpu_added)(int cpu));

/**
 * ipt_power_exit() - Unregister the callbacks
 *
 * Context: Module unload.
 */
void ipt_power_exit(void);

#endif
