// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpumask.h>

#include "../compat.h"
#include "../hw/claim.h"
#include "device.h"

/* Minor 0 is /dev/ipt, and minor N + 1 is /dev/iptN. */
#define MINOR_COUNT (nr_cpu_ids + 1)

static bool open_allowed;
static int major;
static struct class *class;
static struct cpumask cpus_with_node;

static dev_t number_of(int cpu)
{
	return MKDEV(major, cpu + 1);
}

int ipt_device_cpu(const struct inode *inode)
{
	return (int)iminor(inode) - 1;
}

/*
 * A kexec jump tells no notifier, but it does suspend the devices. These two are called for every
 * node, and act only for /dev/ipt.
 */
static int on_prepare(struct device *device)
{
	if (device->devt == number_of(IPT_ANY_CPU))
		ipt_claim_suspend(IPT_FOR_DEVICES, true);
	return 0;
}

static void on_complete(struct device *device)
{
	if (device->devt == number_of(IPT_ANY_CPU))
		ipt_claim_suspend(IPT_FOR_DEVICES, false);
}

static const struct dev_pm_ops power_operations = { .prepare = on_prepare,
						    .complete = on_complete };

bool ipt_device_can_open(int cpu)
{
	/* Pairs with ipt_device_allow_open(). */
	return smp_load_acquire(&open_allowed) &&
	       (cpu == IPT_ANY_CPU || cpumask_test_cpu(cpu, &cpus_with_node));
}

void ipt_device_allow_open(void)
{
	/* A session must find all that the module's start has set up. */
	smp_store_release(&open_allowed, true);
}

void ipt_device_add(int cpu)
{
	if (cpumask_test_and_set_cpu(cpu, &cpus_with_node))
		return;
	if (IS_ERR(device_create(class, NULL, number_of(cpu), NULL, "ipt%d", cpu)))
		pr_warn("cannot create /dev/ipt%d\n", cpu);
}

int ipt_device_init(const struct file_operations *operations)
{
	int error;

	major = __register_chrdev(0, 0, MINOR_COUNT, KBUILD_MODNAME, operations);
	if (major < 0)
		return major;
	class = ipt_class_create(KBUILD_MODNAME);
	error = PTR_ERR_OR_ZERO(class);
	if (error)
		goto unregister;
	class->pm = &power_operations;
	error = PTR_ERR_OR_ZERO(device_create(class, NULL, number_of(IPT_ANY_CPU), NULL, "ipt"));
	if (error)
		goto destroy_class;
	return 0;

destroy_class:
	class_destroy(class);
unregister:
	__unregister_chrdev(major, 0, MINOR_COUNT, KBUILD_MODNAME);
	return error;
}

void ipt_device_exit(void)
{
	int cpu;

	for_each_cpu(cpu, &cpus_with_node)
		device_destroy(class, number_of(cpu));
	device_destroy(class, number_of(IPT_ANY_CPU));
	class_destroy(class);
	__unregister_chrdev(major, 0, MINOR_COUNT, KBUILD_MODNAME);
}
