// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>

#include "lib/base/array.h"
#include "addresses.h"
#include "crash.h"

/* The kernel's stacks have no room for more exceptions inside each other. */
#define MOST_HANDLERS 8

/* An exception handler of the kernel or its panic(), and what the CPU had done before it. */
struct ipt_handler {
	uint32_t slot;
	struct ipt_last_steps steps;
};

static void keep_moment(struct ipt_moment *kept, const struct ipt_moment *moment)
{
	kept->item = moment->item;
	kept->code = moment->code;
	ipt_backtrace_keep(&kept->stack, moment->stack);
}

static void forget_moment(struct ipt_moment *kept)
{
	if (kept->code)
		keep_moment(kept, &(struct ipt_moment){});
}

static void forget_steps(struct ipt_last_steps *steps)
{
	forget_moment(&steps->latest);
	forget_moment(&steps->interrupt);
	forget_moment(&steps->stray);
	for (size_t n = 0; n < IPT_RECENT_SIGNALS; n++)
		forget_moment(&steps->signals[n].before);
	steps->recent_count = 0;
}

static void keep_steps(struct ipt_last_steps *kept, const struct ipt_last_steps *steps)
{
	keep_moment(&kept->latest, &steps->latest);
	keep_moment(&kept->interrupt, &steps->interrupt);
	keep_moment(&kept->stray, &steps->stray);
	kept->has_left_trace = steps->has_left_trace;
	kept->calls_panic = steps->calls_panic;
	memcpy(kept->recent, steps->recent, sizeof(kept->recent));
	kept->recent_count = steps->recent_count;
}

static struct ipt_key key_of(int32_t pid, int32_t tid, int32_t cpu)
{
	return IPT_KEY(pid, tid, tid ? 0 : cpu);
}

int ipt_crash_search_add(struct ipt_crash_search *search, const struct iptflow_crash *crash)
{
	struct ipt_crashed_thread *crashed = ipt_table_get(
		&search->threads, key_of(crash->pid, crash->tid, crash->cpu), sizeof(*crashed));

	if (!crashed)
		return ipt_fail_memory();
	crashed->crash = crash;
	return 0;
}

static int find_crashed(struct ipt_crash_search *search, const struct iptflow_thread *thread)
{
	struct ipt_key key = key_of(thread->pid, thread->tid, thread->cpu);

	search->thread = thread;
	if (!search->follows_all) {
		search->crashed = ipt_table_find(&search->threads, key);
		return 0;
	}
	search->crashed = ipt_table_get(&search->threads, key, sizeof(*search->crashed));
	return search->crashed ? 0 : ipt_fail_memory();
}

/* Any thread may have run in a gap, unless that was over before the thread was last seen. */
static void take_gap(struct ipt_crash_search *search, const struct iptflow_item *gap)
{
	size_t cursor = 0;

	for (struct ipt_crashed_thread *crashed;
	     (crashed = ipt_table_next(&search->threads, &cursor));) {
		const struct iptflow_crash *crash = crashed->crash;

		if (crash && crash->tid && gap->tsc <= crash->tsc &&
		    (!gap->end_tsc || gap->end_tsc >= crashed->steps.latest.item.tsc))
			crashed->may_go_on = true;
	}
}

static bool is_of_kernel(const struct ipt_crashed_thread *crashed)
{
	return !crashed->thread->tid;
}

static struct ipt_signalled *find_signal(struct ipt_last_steps *steps, uint64_t address)
{
	for (size_t n = 0; n < IPT_RECENT_SIGNALS; n++)
		if (steps->signals[n].before.code && steps->signals[n].address == address)
			return &steps->signals[n];
	return NULL;
}

/* If the thread does not go on where it was interrupted, a signal's handler begins at @address. */
static void note_handler(struct ipt_last_steps *steps, uint64_t address)
{
	uint64_t interrupted = steps->interrupt.item.address;
	struct ipt_signalled *signal;

	if (!steps->interrupt.code || interrupted == address)
		return;
	signal = find_signal(steps, interrupted) ?:
			 &steps->signals[steps->signal_count++ % IPT_RECENT_SIGNALS];
	signal->address = interrupted;
	keep_moment(&signal->before, &steps->latest);
}

static void take_range(struct ipt_crashed_thread *crashed, const struct ipt_moment *now)
{
	struct ipt_last_steps *steps = &crashed->steps;

	if (ipt_is_kernel(now->item.address) && !is_of_kernel(crashed))
		return;
	if (crashed->may_go_on)
		forget_steps(steps);
	note_handler(steps, now->item.address);
	keep_moment(&steps->latest, now);
	forget_moment(&steps->interrupt);
	steps->recent[steps->recent_count++ % IPT_RECENT_RANGES] =
		(struct ipt_moment){ .item = now->item, .code = now->code };
	steps->has_left_trace = false;
	steps->recurses_silently = false;
	crashed->may_go_on = false;
}

static void take_interrupt(struct ipt_last_steps *steps, const struct ipt_moment *now)
{
	const struct ipt_signalled *signal;

	/* A handler can be interrupted before its first instruction. */
	note_handler(steps, now->item.address);
	/* A handler that returns has its fault come again, straight after the call of sigreturn. */
	signal = find_signal(steps, now->item.address);
	if (signal && steps->latest.item.branch == IPTFLOW_FAR_CALL)
		keep_moment(&steps->latest, &signal->before);
	keep_moment(&steps->interrupt, now);
}

static void take_item(struct ipt_crashed_thread *crashed, const struct ipt_moment *now)
{
	const struct iptflow_item *item = &now->item;
	struct ipt_last_steps *steps = &crashed->steps;

	switch (item->kind) {
	case IPTFLOW_RANGE:
		take_range(crashed, now);
		break;
	case IPTFLOW_INTERRUPT:
		/* In a crashed kernel's log, one without a handler is the recorder's own stop. */
		if (crashed->crash && !crashed->crash->tid && !item->next)
			break;
		/* After a wild branch, a user's thread can be at any address. */
		if (is_of_kernel(crashed) || !ipt_is_kernel(item->address) ||
		    (!steps->interrupt.code && item->address == steps->latest.item.next))
			take_interrupt(steps, now);
		break;
	case IPTFLOW_DISABLE:
		steps->has_left_trace |= !steps->interrupt.code;
		break;
	case IPTFLOW_NOTE:
		steps->recurses_silently |= item->cause == IPTFLOW_NOTE_SILENT_LOOP && item->value;
		break;
	case IPTFLOW_EXEC:
		forget_steps(steps);
		break;
	default:
		crashed->may_go_on |= ipt_breaks_flow(item);
	}
}

static bool handles_exception(const char *symbol)
{
	return !strncmp(symbol, "asm_exc_", strlen("asm_exc_")) &&
	       strcmp(symbol, "asm_exc_nmi") != 0;
}

/* Keeps what the CPU has done so far, if @call handles an exception or is one of panic(). */
static int begin_handler(struct iptflow *flow, struct ipt_crashed_thread *crashed,
			 const struct iptflow_call *call)
{
	const struct iptflow_function *function =
		iptflow_locate(flow, call->code, call->address).function;
	const char *symbol = function ? function->symbol : "";
	bool is_panic = !strcmp(symbol, "panic");
	struct ipt_handler *handler;

	if (!is_panic && !(crashed->steps.interrupt.code && (call->marks & IPTFLOW_MARK_ENTRY) &&
			   handles_exception(symbol)))
		return 0;
	handler = IPT_APPEND(crashed->handlers, crashed->handler_count);
	if (!handler)
		return ipt_fail_memory();
	handler->slot = call->slot;
	keep_steps(&handler->steps, &crashed->steps);
	handler->steps.calls_panic = is_panic;
	return 0;
}

static void drop_handlers(struct ipt_crashed_thread *crashed, size_t kept)
{
	while (crashed->handler_count > kept)
		forget_steps(&crashed->handlers[--crashed->handler_count].steps);
}

/* The innermost handler that never ends is the one that has found the crash. */
static void end_handler(struct ipt_crashed_thread *crashed, const struct iptflow_call *call)
{
	const struct ipt_handler *handler = &crashed->handlers[crashed->handler_count - 1];

	if (handler->slot != call->slot)
		return;
	if (call->marks & IPTFLOW_MARK_STILL_OPEN) {
		keep_steps(&crashed->steps, &handler->steps);
		crashed->may_go_on = false;
		drop_handlers(crashed, 0);
	} else {
		drop_handlers(crashed, crashed->handler_count - 1);
	}
}

static int take_entry(struct ipt_crash_search *search, struct ipt_crashed_thread *crashed,
		      const struct iptflow_call *entry)
{
	struct ipt_last_steps *steps = &crashed->steps;

	switch (entry->kind) {
	case IPTFLOW_REMARK_ITEM:
		/* A later thread can have the same id. */
		if (crashed->crash && crashed->crash->tsc && entry->event.tsc > crashed->crash->tsc)
			break;
		crashed->thread = entry->thread;
		take_item(crashed,
			  &(struct ipt_moment){ entry->event, entry->code,
						ipt_backtraces_at(&search->backtraces, entry) });
		break;
	case IPTFLOW_REMARK_STRAY_RETURN:
		keep_moment(&steps->stray, &steps->latest);
		break;
	case IPTFLOW_REMARK_SWITCH:
	case IPTFLOW_REMARK_UNWIND:
		/* A return that had a stack or a call to go to was a fibre's switch or the like. */
		if (entry->address != steps->stray.item.next ||
		    entry->kind == IPTFLOW_REMARK_UNWIND)
			forget_moment(&steps->stray);
		break;
	case IPTFLOW_CALL_BEGINS:
		if (!entry->thread->tid && crashed->handler_count < MOST_HANDLERS)
			return begin_handler(search->flow, crashed, entry);
		break;
	case IPTFLOW_CALL_ENDS:
		if (crashed->handler_count)
			end_handler(crashed, entry);
		break;
	}
	return 0;
}

int ipt_crash_search_take(struct ipt_crash_search *search, const struct iptflow_call *entry)
{
	int error = ipt_backtraces_take(&search->backtraces, entry);

	if (!error && entry->thread != search->thread)
		error = find_crashed(search, entry->thread);
	if (entry->kind == IPTFLOW_REMARK_EVENT && entry->event.kind == IPTFLOW_GAP &&
	    entry->event.cause != IPTFLOW_GAP_LEFT_OUT && !search->follows_all)
		take_gap(search, &entry->event);
	return error || !search->crashed ? error : take_entry(search, search->crashed, entry);
}

static bool is_indirect(uint8_t branch)
{
	return branch == IPTFLOW_CALL_INDIRECT || branch == IPTFLOW_JUMP_INDIRECT ||
	       branch == IPTFLOW_RETURN;
}

static bool is_page_fault(const struct iptflow_crash *crash)
{
	return crash && (crash->signal == SIGSEGV || crash->signal == SIGBUS) && crash->code > 0 &&
	       crash->code != SI_KERNEL;
}

enum ipt_ending ipt_thread_ending(const struct ipt_crashed_thread *crashed)
{
	const struct ipt_moment *fault = &crashed->steps.interrupt;
	const struct iptflow_item *range = &crashed->steps.latest.item;
	const struct iptflow_crash *crash = crashed->crash;
	struct iptflow_instruction instruction;
	bool has_branched;

	if (!crashed->steps.latest.code)
		return IPT_ENDS_UNSEEN;
	if (crashed->steps.calls_panic)
		return IPT_ENDS_IN_PANIC;
	if (!fault->code) {
		if (range->branch == IPTFLOW_FAR_CALL)
			return IPT_ENDS_IN_SYSTEM_CALL;
		return crashed->steps.has_left_trace ? IPT_ENDS_OUTSIDE_FILTERS : IPT_ENDS_RUNNING;
	}
	instruction = iptflow_disassemble(fault->code, fault->item.address, range->isa);
	has_branched = ipt_is_taken(range) && range->branch != IPTFLOW_FAR_CALL &&
		       range->next == fault->item.address;
	/* No input records that code is unmapped, so only the address tells that a fetch has failed. */
	if (is_page_fault(crash)) {
		if (crash->address != fault->item.address)
			return IPT_ENDS_IN_FAULT;
		return has_branched ? IPT_ENDS_IN_WILD_BRANCH : IPT_ENDS_WITHOUT_CODE;
	}
	if (!instruction.size && is_indirect(range->branch) && (has_branched || !range->next))
		return IPT_ENDS_IN_WILD_BRANCH;
	/* The kernel gives this code, and no address, for either cause. */
	if (crash && crash->signal == SIGSEGV && crash->code == SI_KERNEL && !crashed->may_go_on)
		return is_indirect(instruction.branch) ? IPT_ENDS_AT_WILD_BRANCH :
							 IPT_ENDS_IN_UNSURE_FAULT;
	return IPT_ENDS_IN_FAULT;
}

void ipt_crash_search_free(struct ipt_crash_search *search)
{
	size_t cursor = 0;

	for (struct ipt_crashed_thread *crashed;
	     (crashed = ipt_table_next(&search->threads, &cursor));) {
		forget_steps(&crashed->steps);
		drop_handlers(crashed, 0);
		free(crashed->handlers);
	}
	ipt_table_free(&search->threads);
	ipt_backtraces_free(&search->backtraces);
}
