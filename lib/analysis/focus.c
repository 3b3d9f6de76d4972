// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "focus.h"

struct ipt_focused_call {
	const struct ipt_function *function;
	/* Its stack in each sample that it lies in. */
	struct ipt_node *nodes[IPT_SAMPLES];
	/* Which call of the function in focus it is, or 0. */
	uint64_t ordinal;
	/* Whether it is such a call, or is inlined into one. */
	bool is_own_code;
	struct ipt_neighbour *caller;
	struct ipt_neighbour *callee;
};

static struct ipt_neighbour *add_caller(struct ipt_focus *focus, const struct iptflow_call *entry)
{
	const struct ipt_function *function = focus->calls[entry->caller].function;
	uint64_t site = (uintptr_t)entry->inlined;
	struct ipt_neighbour *caller;

	if (entry->from) {
		if (!function || function->symbol)
			function =
				ipt_function_at(focus->meter.functions, entry->code, entry->from);
		site = iptflow_locate(focus->meter.functions->flow, entry->code, entry->from)
			       .file_offset;
	}
	caller = ipt_table_get(&focus->callers, IPT_KEY(function, site), sizeof(*caller));
	if (caller && !caller->calls++) {
		caller->function = function;
		caller->code = entry->code;
		caller->from = entry->from;
		caller->inlined = entry->inlined;
	}
	return caller;
}

static struct ipt_neighbour *add_callee(struct ipt_focus *focus,
					const struct ipt_function *function)
{
	struct ipt_neighbour *callee =
		ipt_table_get(&focus->callees, IPT_KEY(function), sizeof(*callee));

	if (callee) {
		callee->function = function;
		callee->calls++;
	}
	return callee;
}

static bool begin_samples(struct ipt_focus *focus, const struct iptflow_call *entry,
			  const struct ipt_charge *charge, struct ipt_focused_call *call)
{
	for (int n = 0; n < IPT_SAMPLES; n++) {
		struct ipt_sampled_call *sample = &focus->samples[n];
		struct ipt_node *under = focus->calls[entry->caller].nodes[n];
		bool is_sample = call->ordinal && call->ordinal == sample->ordinal;

		if (is_sample)
			under = ipt_tree_root(&sample->tree, "");
		else if (!under)
			continue;
		call->nodes[n] = ipt_tree_charge(&sample->tree, under, entry, charge);
		if (!call->nodes[n])
			return false;
		if (is_sample)
			sample->node = call->nodes[n];
	}
	return true;
}

/* These return false without memory. */
static bool begin_call(struct ipt_focus *focus, const struct iptflow_call *entry,
		       const struct ipt_charge *charge, struct ipt_focused_call *call)
{
	bool is_in_own_code = focus->calls[entry->caller].is_own_code;

	*call = (struct ipt_focused_call){ .function = charge->function,
					   .is_own_code = is_in_own_code && entry->inlined };
	if (is_in_own_code && !entry->inlined) {
		call->callee = add_callee(focus, charge->function);
		if (!call->callee)
			return false;
	}
	if (charge->function == focus->function) {
		call->ordinal = ++focus->calls_begun;
		call->is_own_code = true;
		call->caller = add_caller(focus, entry);
		if (!call->caller)
			return false;
	}
	return begin_samples(focus, entry, charge, call);
}

static bool take_item(struct ipt_focus *focus, const struct iptflow_call *entry,
		      const struct ipt_charge *charge, const struct ipt_focused_call *call)
{
	for (int n = 0; n < IPT_SAMPLES; n++)
		if (call->nodes[n] &&
		    !ipt_tree_charge(&focus->samples[n].tree, call->nodes[n], entry, charge))
			return false;
	return true;
}

static void end_call(struct ipt_focus *focus, const struct iptflow_call *entry,
		     const struct ipt_focused_call *call)
{
	uint64_t ticks = entry->start_tsc ? entry->end_tsc - entry->start_tsc : 0;

	if (call->caller)
		call->caller->ticks += ticks;
	if (call->callee)
		call->callee->ticks += ticks;
	for (int n = 0; n < IPT_SAMPLES; n++)
		if (call->ordinal && call->ordinal == focus->samples[n].ordinal)
			focus->samples[n].call = *entry;
}

int ipt_focus_take(struct ipt_focus *focus, const struct iptflow_call *entry)
{
	struct ipt_focused_call *call = IPT_ELEMENT(focus->calls, focus->call_count, entry->slot);
	struct ipt_charge charge;
	int error = call ? ipt_meter_take(&focus->meter, entry, &charge) : ipt_fail_memory();
	bool has_memory = true;

	if (error || !charge.function)
		return error;
	if (entry->kind == IPTFLOW_CALL_BEGINS)
		has_memory = begin_call(focus, entry, &charge, call);
	else if (entry->kind == IPTFLOW_CALL_ENDS)
		end_call(focus, entry, call);
	else
		has_memory = take_item(focus, entry, &charge, call);
	return has_memory ? 0 : ipt_fail_memory();
}

void ipt_focus_free(struct ipt_focus *focus)
{
	for (int n = 0; n < IPT_SAMPLES; n++)
		ipt_tree_free(&focus->samples[n].tree);
	ipt_table_free(&focus->callers);
	ipt_table_free(&focus->callees);
	ipt_meter_free(&focus->meter);
	free(focus->calls);
}
