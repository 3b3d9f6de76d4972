// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mutex.h>

#include "tracepoints.h"

static DEFINE_MUTEX(users_lock);

static void match_tracepoint(struct tracepoint *tracepoint, void *argument)
{
	struct ipt_probes *probes = argument;

	for (size_t n = 0; n < probes->count; n++)
		if (!strcmp(tracepoint->name, probes->list[n].name))
			probes->list[n].tracepoint = tracepoint;
}

int ipt_probes_find(struct ipt_probes *probes)
{
	for_each_kernel_tracepoint(match_tracepoint, probes);
	for (size_t n = 0; n < probes->count; n++) {
		if (!probes->list[n].tracepoint) {
			pr_err("not loading: this kernel has no %s tracepoint\n",
			       probes->list[n].name);
			return -ENODEV;
		}
	}
	return 0;
}

static void unregister_probes(const struct ipt_probes *probes, size_t count)
{
	while (count--)
		tracepoint_probe_unregister(probes->list[count].tracepoint,
					    probes->list[count].function, NULL);
}

static int register_probes(const struct ipt_probes *probes)
{
	for (size_t n = 0; n < probes->count; n++) {
		int error = tracepoint_probe_register_prio(probes->list[n].tracepoint,
							   probes->list[n].function, NULL,
							   probes->priority);

		if (error) {
			unregister_probes(probes, n);
			return error;
		}
	}
	return 0;
}

int ipt_probes_get(struct ipt_probes *probes)
{
	int error = 0;

	mutex_lock(&users_lock);
	if (!probes->users)
		error = register_probes(probes);
	if (!error)
		probes->users++;
	mutex_unlock(&users_lock);
	return error;
}

void ipt_probes_put(struct ipt_probes *probes)
{
	mutex_lock(&users_lock);
	if (!--probes->users)
		unregister_probes(probes, probes->count);
	mutex_unlock(&users_lock);
}
