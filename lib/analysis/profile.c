// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "profile.h"

struct ipt_profiled_call {
	struct ipt_row *row;
	uint64_t ordinal;
	/* Those of its callees count too. */
	uint64_t instructions;
	/* Whether no other call of its function is open on its stack. */
	bool is_outermost;
};

struct recursion {
	struct ipt_key key;
	uint64_t calls;
};

static struct ipt_row *row_of(struct ipt_profile *profile, const struct ipt_function *function,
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

/* A fibre's stack can move between threads. Every thread has a stack 0 of its own. */
static uint64_t stack_of(const struct iptflow_call *call)
{
	return call->stack ? (uint64_t)call->stack << 32 : call->thread->id + 1ULL;
}

/* Returns how many calls of the row's function are now open on @stack, or 0 without memory. */
static uint64_t enter(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack)
{
	struct recursion *recursion;

	if (likely(row->owner_calls ? row->owner == stack :
				      !row->other_stacks || !ipt_table_find(&profile->recursions,
									    IPT_KEY(row, stack)))) {
		row->owner = stack;
		return ++row->owner_calls;
	}
	recursion = ipt_table_get(&profile->recursions, IPT_KEY(row, stack), sizeof(*recursion));
	if (!recursion)
		return 0;
	row->other_stacks += !recursion->calls;
	return ++recursion->calls;
}

static void leave(struct ipt_profile *profile, struct ipt_row *row, uint64_t stack)
{
	struct recursion *recursion;

	if (likely(row->owner_calls && row->owner == stack)) {
		row->owner_calls--;
		return;
	}
	recursion = ipt_table_find(&profile->recursions, IPT_KEY(row, stack));
	if (!--recursion->calls) {
		ipt_table_remove(&profile->recursions, recursion);
		row->other_stacks--;
	}
}

static int begin_call(struct ipt_profile *profile, const struct iptflow_call *entry,
		      struct ipt_row *row, struct ipt_profiled_call *call)
{
	uint64_t open = enter(profile, row, stack_of(entry));

	*call = (struct ipt_profiled_call){ row, ++row->calls, .is_outermost = open == 1 };
	return open ? 0 : ipt_fail_memory();
}

static int end_call(struct ipt_profile *profile, const struct iptflow_call *entry,
		    const struct ipt_profiled_call *call)
{
	uint64_t ticks = entry->start_tsc && entry->end_tsc > entry->start_tsc ?
				 entry->end_tsc - entry->start_tsc :
				 0;
	uint64_t duration = profile->is_timed ? ticks : call->instructions;
	struct ipt_row *row = call->row;
	struct ipt_bin *unsure = &row->longest_unsure;

	leave(profile, row, stack_of(entry));
	profile->calls[entry->caller].instructions += call->instructions;
	row->total += call->is_outermost ? ticks : 0;
	if (likely(!(entry->marks & (IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNSURE_END))))
		return ipt_durations_add(&row->durations, duration, call->ordinal);
	row->is_total_unsure |= call->is_outermost;
	unsure->count++;
	if (duration >= unsure->longest) {
		unsure->longest = duration;
		unsure->ordinal = call->ordinal;
	}
	return 0;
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
		return end_call(profile, entry, call);
	row = row_of(profile, charge.function, entry->thread);
	if (!row)
		return ipt_fail_memory();
	if (entry->kind == IPTFLOW_CALL_BEGINS)
		return begin_call(profile, entry, row, call);
	ipt_cost_add(&row->self, &charge.cost);
	call->instructions += charge.cost.instructions;
	/* Such code can have callees, whose time is then missing from its total. */
	if (unlikely(charge.is_outside_call) &&
	    !(row->owner_calls && row->owner == stack_of(entry))) {
		row->total += charge.cost.ticks;
		row->is_total_unsure = true;
	}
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
}
