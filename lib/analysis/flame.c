// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "flame.h"

struct ipt_flame_call {
	struct ipt_node *node;
	bool has_unknown_depth;
};

static struct ipt_node *root_of(struct ipt_flame *flame, const struct iptflow_thread *thread)
{
	if (thread != flame->thread)
		flame->root = ipt_tree_root(&flame->tree, *thread->thread_name ?
								  thread->thread_name :
								  thread->stream_name);
	flame->thread = thread;
	return flame->root;
}

/* Returns the stack under a new call. Where calls are missing, a node without a function says so. */
static struct ipt_node *stack_under(struct ipt_flame *flame, const struct iptflow_call *entry)
{
	const struct ipt_flame_call *caller = &flame->calls[entry->caller];
	struct ipt_node *node = entry->caller ? caller->node : root_of(flame, entry->thread);
	bool loses_depth = (entry->marks & IPTFLOW_MARK_UNKNOWN_DEPTH) &&
			   !caller->has_unknown_depth;
	const struct ipt_function *unseen;

	if (!loses_depth && (entry->caller || !entry->from))
		return node;
	node = ipt_tree_child(&flame->tree, node, NULL);
	if (!entry->from)
		return node;
	unseen = ipt_function_at(flame->meter.functions, entry->code, entry->from);
	return unseen ? ipt_tree_child(&flame->tree, node, unseen) : NULL;
}

int ipt_flame_take(struct ipt_flame *flame, const struct iptflow_call *entry)
{
	struct ipt_flame_call *call = IPT_ELEMENT(flame->calls, flame->call_count, entry->slot);
	struct ipt_charge charge;
	int error = call ? ipt_meter_take(&flame->meter, entry, &charge) : ipt_fail_memory();
	struct ipt_node *node;

	if (error || !charge.function || entry->kind == IPTFLOW_CALL_ENDS)
		return error;
	if (entry->kind == IPTFLOW_CALL_BEGINS) {
		node = ipt_tree_charge(&flame->tree, stack_under(flame, entry), entry, &charge);
		*call = (struct ipt_flame_call){ node, entry->marks & IPTFLOW_MARK_UNKNOWN_DEPTH };
	} else {
		node = call->node ?:
				    ipt_tree_child(&flame->tree, root_of(flame, entry->thread), NULL);
		node = ipt_tree_charge(&flame->tree, node, entry, &charge);
	}
	return node ? 0 : ipt_fail_memory();
}

void ipt_flame_free(struct ipt_flame *flame)
{
	ipt_tree_free(&flame->tree);
	ipt_meter_free(&flame->meter);
	free(flame->calls);
}
