// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "blame.h"

/* What has been found out about a node of the slowest call. */
struct finding {
	struct ipt_key key;
	/* The same stack in the median call, or NULL. */
	const struct ipt_node *twin;
	/* The index of the cause that it is charged to. */
	size_t cause;
};

struct blame {
	const struct ipt_focus *focus;
	bool is_timed;
	struct ipt_table findings;
	struct ipt_cause *causes;
	size_t cause_count;
};

static int64_t weigh(const struct blame *blame, const struct ipt_node *node)
{
	if (!node)
		return 0;
	return (int64_t)(blame->is_timed ? node->self.ticks : node->self.instructions);
}

static bool is_system_library(const char *file)
{
	return !strncmp(file, "/usr/lib", 8) || !strncmp(file, "/lib", 4) ||
	       !strcmp(file, "[vdso]");
}

static const char *source_of(const struct blame *blame, const struct ipt_function *function)
{
	int line;

	return iptflow_source(blame->focus->meter.functions->flow, function->code,
			      function->address, &line);
}

/*
 * Returns the source file of an inlined function. Its first instruction may belong to another that
 * is inlined into it, and then the call of that one says.
 */
static const char *source_of_inlined(const struct blame *blame, const struct ipt_function *function)
{
	const struct iptflow_inlined *inner = iptflow_inlined(
		blame->focus->meter.functions->flow, function->code, function->address, NULL);

	for (; inner && inner->function != function->symbol; inner = inner->outer)
		if (inner->outer && inner->outer->function == function->symbol)
			return inner->file;
	return source_of(blame, function);
}

static bool is_library(const struct blame *blame, const struct ipt_function *function)
{
	const struct ipt_function *focused = blame->focus->function;
	const char *file = function->file ?: "";

	if (function->is_inlined)
		return ipt_is_toolchain_source(source_of_inlined(blame, function)) &&
		       !ipt_is_toolchain_source(source_of(blame, focused));
	if (ipt_is_stub(function->symbol))
		return true;
	if (ipt_is_kernel(function->address))
		return !ipt_is_kernel(focused->address);
	return is_system_library(file) && strcmp(file, focused->file ?: "") != 0;
}

/*
 * Inlined code is entered again whenever one of its caller's instructions lies in between. So it
 * counts as repeated only if its caller has made about as many more decisions, as a loop does.
 */
static bool is_repeated(const struct ipt_node *node, const struct ipt_node *twin,
			const struct ipt_node *parent_twin)
{
	uint64_t usual = twin ? twin->calls : 1;

	if (node->calls <= usual)
		return false;
	return !node->function->is_inlined ||
	       node->parent->self.conditions > (parent_twin ? parent_twin->self.conditions : 0) +
						       (node->calls - usual) / 2 + 1;
}

static bool is_own_cause(const struct blame *blame, const struct ipt_node *node,
			 const struct ipt_node *twin, const struct finding *parent)
{
	return blame->causes[parent->cause].node == node->parent && node->calls &&
	       !(blame->focus->samples[IPT_MEDIAN].node && is_repeated(node, twin, parent->twin)) &&
	       !is_library(blame, node->function);
}

static void charge(const struct blame *blame, struct ipt_cause *cause, const struct ipt_node *node,
		   const struct ipt_node *twin)
{
	int64_t extra = weigh(blame, node) - weigh(blame, twin);

	ipt_cost_add(&cause->costs[IPT_SLOWEST], &node->self);
	if (twin)
		ipt_cost_add(&cause->costs[IPT_MEDIAN], &twin->self);
	cause->extra += extra;
	cause->has_callees |= node != cause->node;
	if (cause->heaviest && extra <= cause->heaviest_extra)
		return;
	cause->heaviest = node;
	cause->heaviest_extra = extra;
	cause->heaviest_calls[IPT_SLOWEST] = node->calls;
	cause->heaviest_calls[IPT_MEDIAN] = twin ? twin->calls : 0;
}

/* A node's parent must have been taken before it. Returns false without memory. */
static bool take_node(struct blame *blame, const struct ipt_node *node)
{
	const struct ipt_sampled_call *median = &blame->focus->samples[IPT_MEDIAN];
	const struct finding *parent = ipt_table_find(&blame->findings, IPT_KEY(node->parent));
	struct finding *finding = ipt_table_get(&blame->findings, IPT_KEY(node), sizeof(*finding));

	if (!finding)
		return false;
	if (!parent)
		finding->twin = median->node;
	else if (parent->twin)
		finding->twin = ipt_tree_find(&median->tree, parent->twin, node->function);
	if (parent && !is_own_cause(blame, node, finding->twin, parent)) {
		finding->cause = parent->cause;
	} else {
		finding->cause = blame->cause_count;
		if (!IPT_APPEND(blame->causes, blame->cause_count))
			return false;
		blame->causes[finding->cause].node = node;
		blame->causes[finding->cause].is_new = !finding->twin;
	}
	charge(blame, &blame->causes[finding->cause], node, finding->twin);
	return true;
}

static int compare_causes(const void *left, const void *right)
{
	const struct ipt_cause *a = left, *b = right;

	if (a->extra != b->extra)
		return a->extra > b->extra ? -1 : 1;
	return ipt_compare(a->node->function->number, b->node->function->number);
}

int ipt_blame(const struct ipt_focus *focus, bool is_timed, struct ipt_cause **causes)
{
	const struct ipt_tree *tree = &focus->samples[IPT_SLOWEST].tree;
	const struct ipt_node **nodes = calloc(ipt_table_count(&tree->nodes), sizeof(void *));
	struct blame blame = { .focus = focus, .is_timed = is_timed };
	bool has_memory = nodes;
	size_t count = 0;

	for (const struct ipt_node *node = tree->newest; nodes && node->parent; node = node->older)
		nodes[count++] = node;
	while (has_memory && count)
		has_memory = take_node(&blame, nodes[--count]);
	free(nodes);
	ipt_table_free(&blame.findings);
	*causes = blame.causes;
	if (!has_memory || !blame.causes)
		return ipt_fail_memory();
	qsort(blame.causes, blame.cause_count, sizeof(*blame.causes), compare_causes);
	return (int)blame.cause_count;
}
