// SPDX-License-Identifier: GPL-2.0
/* Logs how many CPUs are tracing as a reboot or kexec begins, and once all have been told. */
#include <linux/module.h>
#include <linux/reboot.h>
#include <linux/smp.h>
#include <asm/msr.h>

static void count_if_tracing(void *count)
{
	if (__rdmsr(MSR_IA32_RTIT_CTL) & RTIT_CTL_TRACEEN)
		atomic_inc(count);
}

static int report(struct notifier_block *block, unsigned long event, void *unused)
{
	atomic_t count = ATOMIC_INIT(0);

	on_each_cpu(count_if_tracing, &count, true);
	pr_crit("witness: %d tracing %s the notifiers\n", atomic_read(&count),
		block->priority > 0 ? "before" : "after");
	return NOTIFY_OK;
}

static struct notifier_block first = { .notifier_call = report, .priority = INT_MAX };
static struct notifier_block last = { .notifier_call = report, .priority = INT_MIN };

static int __init witness_init(void)
{
	return register_reboot_notifier(&first) ?: register_reboot_notifier(&last);
}

module_init(witness_init);

MODULE_DESCRIPTION("Watches a reboot for the tests of ipt");
MODULE_LICENSE("GPL");
