/* SPDX-License-Identifier: GPL-2.0 */
/* Sets of tracepoint probes, which are registered only while somebody needs them. */
#ifndef IPT_TRACEPOINTS_H
#define IPT_TRACEPOINTS_H

#include <linux/tracepoint.h>

/**
 * struct ipt_probe - One probe
 * @name: of its tracepoint
 * @function: the probe
 * @tracepoint: found by name at module load, since the kernel does not export these
 */
struct ipt_probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint;
};

/**
 * struct ipt_probes - A set of probes
 * @list: in the order in which they are registered
 * @count: their number
 * @priority: of two probes on one tracepoint, that with the higher priority runs first
 * @users: how many need them. Protected by a mutex in tracepoints.c.
 */
struct ipt_probes {
	struct ipt_probe *list;
	size_t count;
	int priority;
	unsigned int users;
};

/**
 * ipt_probes_find() - Find the tracepoints of a set
 * @probes: the set
 *
 * Context: Module load.
 * Return: 0, or -ENODEV after a message that names the tracepoint which this kernel lacks.
 */
int ipt_probes_find(struct ipt_probes *probes);

/**
 * ipt_probes_get() - Count a user of a set, and register it for the first
 * @probes: the set
 *
 * Context: Process. May sleep.
 * Return: 0, or a negative errno with nothing changed.
 */
int ipt_probes_get(struct ipt_probes *probes);

/**
 * ipt_probes_put() - Undo ipt_probes_get(). A probe can still be running when this returns.
 * @probes: the set
 *
 * Context: Process. May sleep.
 */
void ipt_probes_put(struct ipt_probes *probes);

#endif
