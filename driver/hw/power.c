// SPDX-License-Identifier: GPL-2.0
#include <linux/cpuhotplug.h>
#include <linux/reboot.h>
#include <linux/suspend.h>

#include "../compat.h"
#include "claim.h"
#include "power.h"

static enum cpuhp_state hotplug_state;
static void (*report_cpu)(int cpu) __ro_after_init;

static int on_cpu_online(unsigned int cpu)
{
	ipt_claim_cpu_online(cpu);
	report_cpu(cpu);
	return 0;
}

static int on_sleep(struct notifier_block *block, unsigned long event, void *unused)
{
	ipt_claim_suspend(IPT_FOR_SLEEP, event == PM_SUSPEND_PREPARE ||
						 event == PM_HIBERNATION_PREPARE ||
						 event == PM_RESTORE_PREPARE);
	return NOTIFY_OK;
}

/* After a kexec, the rings would be the next kernel's memory. */
static int on_reboot(struct notifier_block *block, unsigned long event, void *unused)
{
	ipt_claim_suspend(IPT_FOR_REBOOT, true);
	return NOTIFY_OK;
}

static struct notifier_block sleep_notifier = { .notifier_call = on_sleep };
static struct notifier_block reboot_notifier = { .notifier_call = on_reboot };

int ipt_power_init(void (*cpu_added)(int cpu))
{
	/* reboot(2) holds this from before it calls the notifiers. */
	unsigned int flags = ipt_lock_system_sleep();
	int state;

	report_cpu = cpu_added;
	/* These fail only for a block that is registered already. */
	register_pm_notifier(&sleep_notifier);
	register_reboot_notifier(&reboot_notifier);
	ipt_unlock_system_sleep(flags);
	/* Programs run on during the kernel's own shutdown, whose notifiers have been called. */
	if (system_state > SYSTEM_RUNNING) {
		pr_err("ipt: not loading: the machine is shutting down\n");
		state = -ESHUTDOWN;
	} else {
		state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "ipt:online", on_cpu_online,
					  ipt_claim_cpu_offline);
	}
	if (state >= 0) {
		hotplug_state = state;
		return 0;
	}
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&sleep_notifier);
	return state;
}

void ipt_power_exit(void)
{
	cpuhp_remove_state(hotplug_state);
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&sleep_notifier);
}
