/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A tree with a node for each distinct call stack, and the cost of what ran with that stack. */
#ifndef IPT_ANALYSIS_TREE_H
#define IPT_ANALYSIS_TREE_H

#include "meter.h"

/* A stack that is deeper, or that would make more nodes, is charged to its outer part. */
#define IPT_DEEPEST_NODE 1000
#define IPT_MOST_NODES (1 << 21)

/**
 * struct ipt_node - One stack
 * @key: private to tree.c
 * @parent: the stack without its innermost function, or NULL for a root
 * @older: the node that was made before it. A parent is older than its children.
 * @function: its innermost function; or NULL for a root, and for calls that are not known
 * @name: for a root, what it stands for
 * @depth: 0 for a root
 * @calls: how many have led here
 * @self: the cost of its innermost function's own code
 * @code: what was mapped at the first of those calls
 * @from: where that call came from, or 0
 * @inlined: which copy that call was of, or NULL
 * @latest_child: private to tree.c
 */
struct ipt_node {
	struct ipt_key key;
	struct ipt_node *parent;
	struct ipt_node *older;
	const struct ipt_function *function;
	const char *name;
	uint32_t depth;
	uint64_t calls;
	struct ipt_cost self;
	const struct iptflow_code *code;
	uint64_t from;
	const struct iptflow_inlined *inlined;
	struct ipt_node *latest_child;
};

/**
 * struct ipt_tree - A tree. Start with all zero.
 * @nodes: private to tree.c
 * @newest: the node that was made last
 * @is_cut: whether a stack has been charged to its outer part
 */
struct ipt_tree {
	struct ipt_table nodes;
	struct ipt_node *newest;
	bool is_cut;
};

/**
 * ipt_tree_root() - Find a root, or add it
 * @tree: the tree
 * @name: what it stands for. It must last as long as @tree.
 *
 * Return: The root, or NULL without memory.
 */
struct ipt_node *ipt_tree_root(struct ipt_tree *tree, const char *name);

/**
 * ipt_tree_find() - Find a child
 * @tree: the tree
 * @parent: one of its nodes
 * @function: the child's
 *
 * Return: The child, or NULL.
 */
struct ipt_node *ipt_tree_find(const struct ipt_tree *tree, const struct ipt_node *parent,
			       const struct ipt_function *function);

/**
 * ipt_tree_child() - Find a child, or add it
 * @tree: the tree
 * @parent: one of its nodes, or NULL after a failure
 * @function: the child's
 *
 * Return: The child; @parent if the tree may not grow there; or NULL without memory.
 */
struct ipt_node *ipt_tree_child(struct ipt_tree *tree, struct ipt_node *parent,
				const struct ipt_function *function);

/**
 * ipt_tree_charge() - Add a call or a cost
 * @tree: the tree
 * @node: the stack of the call's caller, or of the item's innermost call; or NULL after a failure
 * @entry: the start of a call, or an item
 * @charge: what the meter has made of it, with a function
 *
 * Return: The node that has got it, or NULL without memory.
 */
struct ipt_node *ipt_tree_charge(struct ipt_tree *tree, struct ipt_node *node,
				 const struct iptflow_call *entry, const struct ipt_charge *charge);

/**
 * ipt_tree_free() - Free all nodes
 * @tree: must not be used afterwards
 */
void ipt_tree_free(struct ipt_tree *tree);

#endif
