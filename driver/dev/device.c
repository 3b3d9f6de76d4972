// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpumask.h>

#include "../compat.h"
#include "device.h"
#include "file.h"

/* Minor 0 is /dev/ipt, and minor N + 1 is /dev/iptN. */
#define MINOR_COUNT (nr_cpu_ids + 1)

static bool is_open;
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

bool ipt_device_is_main(const struct device *device)
{
	return device->devt == number_of(IPT_ANY_CPU);
}

bool ipt_device_exists(int cpu)
{
	/* Pairs with ipt_device_open_up(). */
	return smp_load_acquire(&is_open) &&
	       (cpu == IPT_ANY_CPU || cpumask_test_cpu(cpu, &cpus_with_node));
}

void ipt_device_open_up(void)
{
	/* A session must find all that the module's start has set up. */
	smp_store_release(&is_open, true);
}

void ipt_device_add(int cpu)
{
	if (cpumask_test_and_set_cpu(cpu, &cpus_with_node))
		return;
	if (IS_ERR(device_create(class, NULL, number_of(cpu), NULL, "ipt%d", cpu)))
		pr_warn("cannot create /dev/ipt%d\n", cpu);
}

int ipt_device_init(const struct dev_pm_ops *power)
{
	int error;

	major = __register_chrdev(0, 0, MINOR_COUNT, KBUILD_MODNAME, &ipt_file_operations);
	if (major < 0)
		return major;
	class = ipt_class_create(KBUILD_MODNAME);
	error = PTR_ERR_OR_ZERO(class);
	if (error)
		goto unregister;
	class->pm = power;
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
