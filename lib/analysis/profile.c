// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "profile_calls.h"

struct recursion {
	struct ipt_key key;
	uint64_t calls;
};

struct ipt_row *ipt_profile_row(struct ipt_profile *profile, const struct ipt_function *function,
				const struct iptflow_thread *thread)
{
	struct ipt_row **latest =
		IPT_ELEMENT(profile->latest_rows, profile->function_count, function->number);
	struct ipt_key key = IPT_KEY(function);
	struct ipt_row *row;

	if (!latest)
		return NULL;
	if (likely(*latest && (!profile->is_by_thread || (*latest)->thread == thread)))
		return *latest;
	if (profile->is_by_thread)
		key = IPT_KEY(function, thread->id, thread->program);
	row = ipt_table_get(&profile->rows, key, sizeof(*row));
	if (!row)
		return NULL;
	row->function = function;
	row->thread = profile->is_by_thread ? thread : NULL;
	*latest = row;
	return row;
}

void ipt_profile_add_outside(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack,
			     uint64_t ticks)
{
	if ((row->owner_calls && row->owner == stack) ||
	    (row->other_stacks && ipt_table_find(&profile->recursions, IPT_KEY(row, stack))))
		return;
	row->total += ticks;
	row->is_total_unsure = true;
}

uint64_t ipt_profile_enter_other_stack(struct ipt_profile *profile, struct ipt_row *row,
				       uint64_t stack)
{
	struct recursion *recursion = ipt_table_find(&profile->recursions, IPT_KEY(row, stack));

	if (!recursion && !row->owner_calls) {
		row->owner = stack;
		return ++row->owner_calls;
	}
	recursion = ipt_table_get(&profile->recursions, IPT_KEY(row, stack), sizeof(*recursion));
	if (!recursion)
		return 0;
	row->other_stacks += !recursion->calls;
	return ++recursion->calls;
}

void ipt_profile_leave_other_stack(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack)
{
	struct recursion *recursion = ipt_table_find(&profile->recursions, IPT_KEY(row, stack));

	if (recursion && !--recursion->calls) {
		ipt_table_remove(&profile->recursions, recursion);
		row->other_stacks--;
	}
}

void ipt_row_add_unsure(struct ipt_row *row, const struct ipt_profiled_call *call,
			uint64_t duration)
{
	struct ipt_bin *unsure = &row->longest_unsure;

	row->is_total_unsure |= call->is_outermost;
	if (!unsure->count++ || duration < row->shortest_unsure)
		row->shortest_unsure = duration;
	if (duration >= unsure->longest) {
		unsure->longest = duration;
		unsure->ordinal = call->ordinal;
	}
}

int ipt_profile_take(struct ipt_profile *profile, const struct iptflow_call *entry)
{
	struct ipt_profiled_call *call =
		IPT_ELEMENT(profile->calls, profile->call_count, entry->slot);
	struct ipt_charge charge;
	int error = call ? ipt_meter_take(&profile->meter, entry, &charge) : ipt_fail_memory();
	struct ipt_row *row;

	if (error || !charge.function)
		return error;
	if (entry->kind == IPTFLOW_CALL_ENDS)
		return ipt_profile_end_call(profile, call, entry->caller, entry->start_tsc,
					    entry->end_tsc, entry->marks);
	row = ipt_profile_row(profile, charge.function, entry->thread);
	if (!row)
		return ipt_fail_memory();
	if (entry->kind == IPTFLOW_CALL_BEGINS)
		return ipt_profile_begin_call(profile, call, row,
					      ipt_profile_stack(entry->thread, entry->stack));
	ipt_cost_add(&row->self, &charge.cost);
	call->instructions += charge.cost.instructions;
	if (unlikely(charge.is_outside_call))
		ipt_profile_add_outside(profile, row,
					ipt_profile_stack(entry->thread, entry->stack),
					charge.cost.ticks);
	return 0;
}

const struct ipt_bin *ipt_row_longest(const struct ipt_row *row)
{
	const struct ipt_bin *known =
		row->durations.count ? &row->durations.bins[row->durations.bin_count - 1] : NULL;

	return known && known->longest >= row->longest_unsure.longest ? known :
									&row->longest_unsure;
}

void ipt_profile_free(struct ipt_profile *profile)
{
	size_t cursor = 0;

	for (struct ipt_row *row; (row = ipt_table_next(&profile->rows, &cursor));)
		free(row->durations.bins);
	ipt_table_free(&profile->rows);
	ipt_table_free(&profile->recursions);
	ipt_meter_free(&profile->meter);
	free(profile->latest_rows);
	free(profile->calls);
	free(profile->sink);
}
