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

int ipt_backtraces_take(struct ipt_backtraces *backtraces, const struct iptflow_call *entry)
{
	struct ipt_backtrace **slot = IPT_ELEMENT(backtraces->open, backtraces->count, entry->slot);
	struct ipt_backtrace *call;

	if (!slot)
		return ipt_fail_memory();
	if (entry->kind == IPTFLOW_CALL_ENDS)
		ipt_backtrace_keep(slot, NULL);
	if (entry->kind != IPTFLOW_CALL_BEGINS)
		return 0;
	call = malloc(sizeof(*call));
	if (!call)
		return ipt_fail_memory();
	*call = (struct ipt_backtrace){ .code = entry->code,
					.address = entry->address,
					.from = entry->from,
					.marks = entry->marks };
	ipt_backtrace_keep(&call->caller, backtraces->open[entry->caller]);
	ipt_backtrace_keep(slot, call);
	return 0;
}

void ipt_backtraces_free(struct ipt_backtraces *backtraces)
{
	for (size_t n = 0; n < backtraces->count; n++)
		ipt_backtrace_keep(&backtraces->open[n], NULL);
	free(backtraces->open);
}
