/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Builds the tree of a flame graph: every stack of a trace, under the name of its thread. */
#ifndef IPT_ANALYSIS_FLAME_H
#define IPT_ANALYSIS_FLAME_H

#include "tree.h"

/**
 * struct ipt_flame - The tree as it grows. Start with all zero but @meter.functions.
 * @meter: the meter
 * @tree: the result
 * @calls: private to flame.c, as are the rest: the open calls, by slot
 * @call_count: the length of that array
 * @thread: whose root is at hand
 * @root: that root
 */
struct ipt_flame {
	struct ipt_meter meter;
	struct ipt_tree tree;
	struct ipt_flame_call *calls;
	size_t call_count;
	const struct iptflow_thread *thread;
	struct ipt_node *root;
};

/**
 * ipt_flame_take() - Take the next entry of a call reader that has IPTFLOW_WITH_ITEMS
 * @flame: the tree
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_flame_take(struct ipt_flame *flame, const struct iptflow_call *entry);

/**
 * ipt_flame_free() - Free the tree, but not its functions
 * @flame: must not be used afterwards
 */
void ipt_flame_free(struct ipt_flame *flame);

#endif
