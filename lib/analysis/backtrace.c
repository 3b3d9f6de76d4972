// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "backtrace.h"

void ipt_backtrace_keep(struct ipt_backtrace **kept, struct ipt_backtrace *stack)
{
	struct ipt_backtrace *old = *kept;

	if (stack)
		stack->users++;
	*kept = stack;
	while (old && !--old->users) {
		struct ipt_backtrace *caller = old->caller;

		free(old);
		old = caller;
	}
}

static int keep_new(struct ipt_backtrace **kept, struct ipt_backtrace *caller,
		    const struct iptflow_call *entry, uint64_t address)
{
	struct ipt_backtrace *call = malloc(sizeof(*call));

	if (!call)
		return ipt_fail_memory();
	*call = (struct ipt_backtrace){ .code = entry->code,
					.address = address,
					.from = entry->from,
					.marks = entry->marks,
					.is_hidden = entry->kind == IPTFLOW_REMARK_ITEM };
	ipt_backtrace_keep(&call->caller, caller);
	ipt_backtrace_keep(kept, call);
	return 0;
}

int ipt_backtraces_take(struct ipt_backtraces *backtraces, const struct iptflow_call *entry)
{
	struct ipt_backtrace **slot = IPT_ELEMENT(backtraces->open, backtraces->count, entry->slot);
	struct ipt_backtrace **hidden =
		IPT_ELEMENT(backtraces->hidden, backtraces->thread_count, entry->thread->id);
	const struct iptflow_item *item = &entry->event;
	struct ipt_backtrace *caller;

	if (!slot || !hidden)
		return ipt_fail_memory();
	switch (entry->kind) {
	case IPTFLOW_CALL_BEGINS:
		caller = backtraces->open[entry->caller];
		if (*hidden && (*hidden)->caller == caller && (*hidden)->address == entry->from)
			caller = *hidden;
		return keep_new(slot, caller, entry, entry->address);
	case IPTFLOW_CALL_ENDS:
		ipt_backtrace_keep(slot, NULL);
		break;
	case IPTFLOW_REMARK_ITEM:
		if (entry->from || entry->marks)
			return keep_new(hidden, *slot, entry,
					item->kind == IPTFLOW_RANGE ? item->last : item->address);
		ipt_backtrace_keep(hidden, NULL);
		break;
	}
	return 0;
}

struct ipt_backtrace *ipt_backtraces_at(const struct ipt_backtraces *backtraces,
					const struct iptflow_call *item)
{
	return backtraces->hidden[item->thread->id] ?: backtraces->open[item->slot];
}

void ipt_backtraces_free(struct ipt_backtraces *backtraces)
{
	for (size_t n = 0; n < backtraces->count; n++)
		ipt_backtrace_keep(&backtraces->open[n], NULL);
	for (size_t n = 0; n < backtraces->thread_count; n++)
		ipt_backtrace_keep(&backtraces->hidden[n], NULL);
	free(backtraces->hidden);
	free(backtraces->open);
}
