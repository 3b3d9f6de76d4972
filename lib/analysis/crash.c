// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>

#include "lib/base/array.h"
#include "addresses.h"
#include "crash.h"

/* The kernel's stacks have no room for more exceptions inside each other. */
#define MOST_HANDLERS 8

/* An exception handler of the kernel, and the scene that it has interrupted. */
struct ipt_handler {
	uint32_t slot;
	struct ipt_scene scene;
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

static void forget_scene(struct ipt_scene *scene)
{
	forget_moment(&scene->latest);
	forget_moment(&scene->interrupt);
	forget_moment(&scene->stray);
	scene->recent_count = 0;
}

static void keep_scene(struct ipt_scene *kept, const struct ipt_scene *scene)
{
	keep_moment(&kept->latest, &scene->latest);
	keep_moment(&kept->interrupt, &scene->interrupt);
	keep_moment(&kept->stray, &scene->stray);
	kept->has_left_trace = scene->has_left_trace;
	memcpy(kept->recent, scene->recent, sizeof(kept->recent));
	kept->recent_count = scene->recent_count;
}

static struct ipt_key key_of(int32_t pid, int32_t tid, int32_t cpu)
{
	return IPT_KEY(pid, tid, tid ? 0 : cpu);
}

int ipt_inquest_add(struct ipt_inquest *inquest, const struct iptflow_crash *crash)
{
	struct ipt_victim *victim = ipt_table_get(
		&inquest->victims, key_of(crash->pid, crash->tid, crash->cpu), sizeof(*victim));

	if (!victim)
		return ipt_fail_memory();
	victim->crash = crash;
	return 0;
}

static int find_victim(struct ipt_inquest *inquest, const struct iptflow_thread *thread)
{
	struct ipt_key key = key_of(thread->pid, thread->tid, thread->cpu);

	inquest->thread = thread;
	if (!inquest->suspects_all) {
		inquest->victim = ipt_table_find(&inquest->victims, key);
		return 0;
	}
	inquest->victim = ipt_table_get(&inquest->victims, key, sizeof(*inquest->victim));
	return inquest->victim ? 0 : ipt_fail_memory();
}

/* Any thread may have run in a gap, unless that was over before the thread was last seen. */
static void take_gap(struct ipt_inquest *inquest, const struct iptflow_item *gap)
{
	size_t cursor = 0;

	for (struct ipt_victim *victim; (victim = ipt_table_next(&inquest->victims, &cursor));) {
		const struct iptflow_crash *crash = victim->crash;

		if (crash && crash->tid && gap->tsc <= crash->tsc &&
		    (!gap->end_tsc || gap->end_tsc >= victim->scene.latest.item.tsc))
			victim->may_go_on = true;
	}
}

static bool is_of_kernel(const struct ipt_victim *victim)
{
	return !victim->thread->tid;
}

static void take_range(struct ipt_victim *victim, const struct ipt_moment *now)
{
	struct ipt_scene *scene = &victim->scene;

	if (ipt_is_kernel(now->item.address) && !is_of_kernel(victim))
		return;
	if (victim->may_go_on)
		forget_scene(scene);
	keep_moment(&scene->latest, now);
	forget_moment(&scene->interrupt);
	scene->recent[scene->recent_count++ % IPT_RECENT_RANGES] =
		(struct ipt_moment){ .item = now->item, .code = now->code };
	scene->has_left_trace = false;
	victim->may_go_on = false;
}

static void take_item(struct ipt_victim *victim, const struct ipt_moment *now)
{
	const struct iptflow_item *item = &now->item;
	struct ipt_scene *scene = &victim->scene;

	switch (item->kind) {
	case IPTFLOW_RANGE:
		take_range(victim, now);
		break;
	case IPTFLOW_INTERRUPT:
		/* After a wild branch, a user's thread can be at any address. */
		if (is_of_kernel(victim) || !ipt_is_kernel(item->address) ||
		    (!scene->interrupt.code && item->address == scene->latest.item.next))
			keep_moment(&scene->interrupt, now);
		break;
	case IPTFLOW_DISABLE:
		scene->has_left_trace |= !scene->interrupt.code;
		break;
	case IPTFLOW_EXEC:
		forget_scene(scene);
		break;
	default:
		victim->may_go_on |= ipt_breaks_flow(item);
	}
}

static bool handles_exception(struct iptflow *flow, const struct iptflow_call *call)
{
	const struct iptflow_function *function =
		iptflow_locate(flow, call->code, call->address).function;

	return (call->marks & IPTFLOW_MARK_ENTRY) && function &&
	       !strncmp(function->symbol, "asm_exc_", strlen("asm_exc_")) &&
	       strcmp(function->symbol, "asm_exc_nmi") != 0;
}

static int begin_handler(struct ipt_victim *victim, const struct iptflow_call *call)
{
	struct ipt_handler *handler = IPT_APPEND(victim->handlers, victim->handler_count);

	if (!handler)
		return ipt_fail_memory();
	handler->slot = call->slot;
	keep_scene(&handler->scene, &victim->scene);
	return 0;
}

static void drop_handlers(struct ipt_victim *victim, size_t kept)
{
	while (victim->handler_count > kept)
		forget_scene(&victim->handlers[--victim->handler_count].scene);
}

/* The innermost handler that never ends is the one that has found the crash. */
static void end_handler(struct ipt_victim *victim, const struct iptflow_call *call)
{
	const struct ipt_handler *handler = &victim->handlers[victim->handler_count - 1];

	if (handler->slot != call->slot)
		return;
	if (call->marks & IPTFLOW_MARK_STILL_OPEN) {
		keep_scene(&victim->scene, &handler->scene);
		victim->may_go_on = false;
		drop_handlers(victim, 0);
	} else {
		drop_handlers(victim, victim->handler_count - 1);
	}
}

static int take_entry(struct ipt_inquest *inquest, struct ipt_victim *victim,
		      const struct iptflow_call *entry)
{
	struct ipt_scene *scene = &victim->scene;

	switch (entry->kind) {
	case IPTFLOW_REMARK_ITEM:
		/* A later thread can have the same id. */
		if (victim->crash && victim->crash->tsc && entry->event.tsc > victim->crash->tsc)
			break;
		victim->thread = entry->thread;
		take_item(victim, &(struct ipt_moment){ entry->event, entry->code,
							inquest->backtraces.open[entry->slot] });
		break;
	case IPTFLOW_REMARK_STRAY_RETURN:
		keep_moment(&scene->stray, &scene->latest);
		break;
	case IPTFLOW_REMARK_SWITCH:
	case IPTFLOW_REMARK_UNWIND:
		/* A return that had a stack or a call to go to was a fibre's switch or the like. */
		if (entry->address != scene->stray.item.next ||
		    entry->kind == IPTFLOW_REMARK_UNWIND)
			forget_moment(&scene->stray);
		break;
	case IPTFLOW_CALL_BEGINS:
		if (!entry->thread->tid && scene->interrupt.code &&
		    victim->handler_count < MOST_HANDLERS &&
		    handles_exception(inquest->flow, entry))
			return begin_handler(victim, entry);
		break;
	case IPTFLOW_CALL_ENDS:
		if (victim->handler_count)
			end_handler(victim, entry);
		break;
	}
	return 0;
}

int ipt_inquest_take(struct ipt_inquest *inquest, const struct iptflow_call *entry)
{
	int error = ipt_backtraces_take(&inquest->backtraces, entry);

	if (!error && entry->thread != inquest->thread)
		error = find_victim(inquest, entry->thread);
	if (entry->kind == IPTFLOW_REMARK_EVENT && entry->event.kind == IPTFLOW_GAP &&
	    entry->event.cause != IPTFLOW_GAP_LEFT_OUT && !inquest->suspects_all)
		take_gap(inquest, &entry->event);
	return error || !inquest->victim ? error : take_entry(inquest, inquest->victim, entry);
}

static bool is_indirect(uint8_t branch)
{
	return branch == IPTFLOW_CALL_INDIRECT || branch == IPTFLOW_JUMP_INDIRECT ||
	       branch == IPTFLOW_RETURN;
}

enum ipt_ending ipt_victim_ending(const struct ipt_victim *victim)
{
	const struct ipt_moment *fault = &victim->scene.interrupt;
	const struct iptflow_item *range = &victim->scene.latest.item;
	const struct iptflow_crash *crash = victim->crash;
	struct iptflow_instruction instruction;

	if (!victim->scene.latest.code)
		return IPT_ENDS_UNSEEN;
	if (!fault->code) {
		if (range->branch == IPTFLOW_FAR_CALL)
			return IPT_ENDS_IN_SYSTEM_CALL;
		return victim->scene.has_left_trace ? IPT_ENDS_OUTSIDE_FILTERS : IPT_ENDS_RUNNING;
	}
	instruction = iptflow_disassemble(fault->code, fault->item.address, range->isa);
	if (!instruction.size && is_indirect(range->branch))
		return IPT_ENDS_IN_WILD_BRANCH;
	/* A target that is not canonical is a general protection fault, which has no address. */
	if (is_indirect(instruction.branch) && crash && crash->signal == SIGSEGV &&
	    crash->code == SI_KERNEL)
		return IPT_ENDS_AT_WILD_BRANCH;
	return IPT_ENDS_IN_FAULT;
}

void ipt_inquest_free(struct ipt_inquest *inquest)
{
	size_t cursor = 0;

	for (struct ipt_victim *victim; (victim = ipt_table_next(&inquest->victims, &cursor));) {
		forget_scene(&victim->scene);
		drop_handlers(victim, 0);
		free(victim->handlers);
	}
	ipt_table_free(&inquest->victims);
	ipt_backtraces_free(&inquest->backtraces);
}
