// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tree.h"

static struct ipt_node *add_node(struct ipt_tree *tree, struct ipt_key key)
{
	struct ipt_node *node = ipt_table_get(&tree->nodes, key, sizeof(*node));

	if (node) {
		node->older = tree->newest;
		tree->newest = node;
	}
	return node;
}

struct ipt_node *ipt_tree_root(struct ipt_tree *tree, const char *name)
{
	struct ipt_key key = IPT_KEY(0, ipt_hash_text(1, name, strlen(name)));
	struct ipt_node *root = ipt_table_find(&tree->nodes, key) ?: add_node(tree, key);

	if (root)
		root->name = name;
	return root;
}

struct ipt_node *ipt_tree_find(const struct ipt_tree *tree, const struct ipt_node *parent,
			       const struct ipt_function *function)
{
	return ipt_table_find(&tree->nodes, IPT_KEY(parent, function));
}

struct ipt_node *ipt_tree_child(struct ipt_tree *tree, struct ipt_node *parent,
				const struct ipt_function *function)
{
	struct ipt_node *child = parent ? parent->latest_child : NULL;

	if (!parent || (child && child->function == function))
		return child;
	child = ipt_tree_find(tree, parent, function);
	if (!child) {
		if (parent->depth == IPT_DEEPEST_NODE ||
		    ipt_table_count(&tree->nodes) >= IPT_MOST_NODES) {
			tree->is_cut = true;
			return parent;
		}
		child = add_node(tree, IPT_KEY(parent, function));
		if (!child)
			return NULL;
		child->parent = parent;
		child->function = function;
		child->depth = parent->depth + 1;
	}
	parent->latest_child = child;
	return child;
}

struct ipt_node *ipt_tree_charge(struct ipt_tree *tree, struct ipt_node *node,
				 const struct iptflow_call *entry, const struct ipt_charge *charge)
{
	if (entry->kind == IPTFLOW_CALL_BEGINS || charge->is_outside_call)
		node = ipt_tree_child(tree, node, charge->function);
	if (!node)
		return NULL;
	if (entry->kind != IPTFLOW_CALL_BEGINS) {
		ipt_cost_add(&node->self, &charge->cost);
	} else if (!node->calls++) {
		node->code = entry->code;
		node->from = entry->from;
		node->inlined = entry->inlined;
	}
	return node;
}

void ipt_tree_free(struct ipt_tree *tree)
{
	ipt_table_free(&tree->nodes);
}
