// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "meter.h"

static void pass_time(struct ipt_metered_thread *thread, uint64_t tsc, struct ipt_cost *cost)
{
	uint64_t ticks = thread->tsc ? tsc - thread->tsc : 0;

	if (tsc <= thread->tsc)
		return;
	thread->tsc = tsc;
	cost->ticks += ticks;
	if (thread->is_switched_out)
		cost->switched_out += ticks;
	else if (thread->place == IPT_IN_UNTRACED_CODE)
		cost->untraced += ticks;
	else if (thread->place == IPT_IN_KERNEL || thread->has_run_kernel_code)
		cost->kernel += ticks;
}

/* The thread may have run in any gap since it was last seen, so such a wait is nobody's. */
static void end_wait(const struct ipt_meter *meter, struct ipt_metered_thread *thread,
		     struct ipt_cost *cost)
{
	if (thread->gaps == meter->gaps && thread->tsc - thread->wait.ticks >= meter->gap_end_tsc)
		*cost = thread->wait;
	thread->wait = (struct ipt_cost){};
}

const struct ipt_function *ipt_meter_function_at(struct ipt_meter *meter,
						 const struct ipt_metered_call *call,
						 const struct iptflow_code *code, uint64_t address)
{
	const struct ipt_function *function;

	if (likely(address - call->start < call->size))
		return call->function;
	function = ipt_function_at(meter->functions, code, address);
	/* Without symbols, a function reaches as far as its call does. */
	if (function && function->is_rest && call->function && !call->function->symbol)
		return call->function;
	return function;
}

/* Returns the function that runs at @address, or NULL without memory. */
static const struct ipt_function *function_of(struct ipt_meter *meter,
					      const struct iptflow_call *entry, uint64_t address)
{
	const struct ipt_metered_call *call = &meter->calls[entry->slot];

	return entry->inlined ? call->function :
				ipt_meter_function_at(meter, call, entry->code, address);
}

static int take_range(struct ipt_meter *meter, struct ipt_metered_thread *thread,
		      const struct iptflow_call *entry, struct ipt_charge *charge)
{
	const struct iptflow_item *range = &entry->event;

	if (unlikely(thread->wait.ticks))
		end_wait(meter, thread, &charge->cost);
	thread->place = IPT_IN_TRACE;
	thread->is_switched_out = false;
	thread->has_run_kernel_code = ipt_is_kernel(range->address);
	thread->latest_branch = range->branch;
	pass_time(thread, range->tsc, &charge->cost);
	charge->cost.instructions = range->count;
	charge->cost.conditions = range->branch == IPTFLOW_CONDITIONAL;
	charge->function = function_of(meter, entry, range->last);
	thread->latest_function = charge->function;
	thread->is_running = true;
	return charge->function ? 0 : ipt_fail_memory();
}

/* The time belongs to the instruction that has not run. After a call or a return, no range has it yet. */
static int take_interrupt(struct ipt_meter *meter, struct ipt_metered_thread *thread,
			  const struct iptflow_call *entry, struct ipt_charge *charge)
{
	thread->latest_function = function_of(meter, entry, entry->event.address);
	if (!thread->latest_function)
		return ipt_fail_memory();
	thread->place = entry->event.next ? IPT_IN_TRACE : IPT_IN_KERNEL;
	/* A handler that is traced must not get the time before it, such as that of a HLT. */
	if (entry->event.next) {
		charge->function = thread->latest_function;
		end_wait(meter, thread, &charge->cost);
	}
	return 0;
}

static int take_event(struct ipt_meter *meter, struct ipt_metered_thread *thread,
		      const struct iptflow_call *entry, struct ipt_charge *charge)
{
	const struct iptflow_item *event = &entry->event;

	if (thread->is_running)
		thread->gaps = meter->gaps;
	thread->is_running = false;
	if (ipt_breaks_flow(event)) {
		meter->gaps += event->kind == IPTFLOW_GAP && event->cause != IPTFLOW_GAP_LEFT_OUT;
		if (event->kind == IPTFLOW_GAP && event->end_tsc > meter->gap_end_tsc)
			meter->gap_end_tsc = event->end_tsc;
		*thread = (struct ipt_metered_thread){};
		return 0;
	}
	/* A switch can be much older than the trace that follows it, as in a snapshot. */
	if (thread->tsc || event->kind == IPTFLOW_ENABLE)
		pass_time(thread, event->tsc, &thread->wait);
	switch (event->kind) {
	case IPTFLOW_SWITCH_IN:
	case IPTFLOW_SWITCH_OUT:
		thread->is_switched_out = event->kind == IPTFLOW_SWITCH_OUT;
		meter->knows_switches = true;
		break;
	case IPTFLOW_INTERRUPT:
		return take_interrupt(meter, thread, entry, charge);
	case IPTFLOW_DISABLE:
		thread->place = thread->latest_branch == IPTFLOW_FAR_CALL ? IPT_IN_KERNEL :
									    IPT_IN_UNTRACED_CODE;
		break;
	case IPTFLOW_GUEST_ENTRY:
		thread->place = IPT_IN_UNTRACED_CODE;
		break;
	case IPTFLOW_ENABLE:
	case IPTFLOW_GUEST_EXIT:
		/* The function that has left the filters may have done so by returning. */
		charge->function = thread->place == IPT_IN_UNTRACED_CODE ?
					   meter->calls[entry->slot].function :
					   thread->latest_function;
		end_wait(meter, thread, &charge->cost);
		thread->place = IPT_IN_TRACE;
		thread->is_switched_out = false;
		break;
	}
	return 0;
}

static int begin_call(struct ipt_meter *meter, const struct iptflow_call *entry,
		      struct ipt_metered_call *call)
{
	call->function = ipt_function_called(meter->functions, entry, &call->start);
	if (!call->function)
		return ipt_fail_memory();
	call->size = call->function->size;
	return 0;
}

int ipt_meter_take(struct ipt_meter *meter, const struct iptflow_call *entry,
		   struct ipt_charge *charge)
{
	struct ipt_metered_call *call = IPT_ELEMENT(meter->calls, meter->call_count, entry->slot);
	struct ipt_metered_thread *thread =
		IPT_ELEMENT(meter->threads, meter->thread_count, entry->thread->id);
	int error = 0;

	*charge = (struct ipt_charge){};
	if (!call || !thread)
		return ipt_fail_memory();
	if (entry->kind == IPTFLOW_REMARK_ITEM) {
		if (entry->event.kind == IPTFLOW_RANGE)
			error = take_range(meter, thread, entry, charge);
		else
			error = take_event(meter, thread, entry, charge);
		charge->is_outside_call = charge->function != call->function;
	} else if (entry->kind < IPTFLOW_REMARK_EVENT) {
		if (entry->kind == IPTFLOW_CALL_BEGINS)
			error = begin_call(meter, entry, call);
		charge->function = call->function;
	}
	return error;
}

void ipt_meter_free(struct ipt_meter *meter)
{
	free(meter->calls);
	free(meter->threads);
}
