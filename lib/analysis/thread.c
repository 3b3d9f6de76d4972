// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "thread.h"
#include "unwinder.h"

/* Suspended stacks may take about 50 MiB. A few are kept whatever their size. */
#define MOST_SUSPENDED_FRAMES (1 << 18)
#define FEWEST_SUSPENDED 8

void ipt_thread_prepare_push(struct ipt_thread *thread)
{
	struct ipt_stack *stack = thread->stack;
	struct ipt_frame *frame = stack->top;
	uint8_t outer = frame[-1].role;

	ipt_unwinder_note_call(stack);
	if (frame->role == IPT_ROLE_SAVE) {
		ipt_tracker_check(thread->tracker, ipt_stack_save(stack));
	} else if (frame->role == IPT_ROLE_TASK_SWITCH) {
		frame->role = thread->who->tid ? IPT_ROLE_NONE : IPT_ROLE_SWITCH;
	} else if (!frame->role && frame->kind == IPT_FRAME_TAIL) {
		/* A PLT stub makes only plain jumps, and leads to a function with a name of its own. */
		if ((outer == IPT_ROLE_RESTORE &&
		     !ipt_thread_site(thread, frame->address)->is_stub) ||
		    outer == IPT_ROLE_GO_RESUME || outer == IPT_ROLE_ON_TOP)
			frame->role = outer;
	} else if (!frame->role && frame->kind == IPT_FRAME_CALL && outer == IPT_ROLE_RESTORE) {
		/* A helper with a symbol has its own role. A PLT stub must get none. */
		frame->role = frame->size ? IPT_ROLE_NONE : IPT_ROLE_RESTORE_HELPER;
	}
}

void ipt_thread_remark(struct ipt_thread *thread, enum iptflow_call_kind kind, uint64_t address,
		       uint64_t detail)
{
	const struct iptflow_call remark = { .thread = thread->who,
					     .code = thread->code,
					     .address = address,
					     .start_tsc = thread->tsc,
					     .detail = detail,
					     .stack = thread->stack->number,
					     .kind = kind };

	thread->tracker->sink->remark(thread->tracker->sink, &remark);
}

void ipt_thread_tell_doubt(struct ipt_thread *thread)
{
	uint8_t doubt = thread->stack->top->flags & IPT_FRAME_DOUBT;

	if (doubt)
		ipt_thread_remark(thread, IPTFLOW_REMARK_DEPTH_UNKNOWN, thread->doubt_address,
				  thread->stack->doubt);
	else
		ipt_thread_remark(thread, IPTFLOW_REMARK_DEPTH_KNOWN, 0, 0);
	thread->told = doubt;
}

void ipt_thread_doubt(struct ipt_thread *thread, uint32_t level, enum iptflow_doubt doubt,
		      uint64_t address)
{
	ipt_stack_doubt(thread->stack, level, doubt);
	thread->doubt_address = address;
	if (thread->told == IPT_TOLD_UNKNOWN)
		thread->told = IPT_TOLD_STALE;
}

/* Returns NULL without memory. */
static struct ipt_program_view *get_view(const struct ipt_thread *thread)
{
	struct ipt_program_view *view = ipt_table_get(&thread->tracker->views,
						      IPT_KEY(thread->who->program), sizeof(*view));

	if (!view)
		ipt_tracker_check(thread->tracker, ipt_fail_memory());
	return view;
}

void ipt_thread_note_beginning(const struct ipt_thread *thread, bool is_at_start)
{
	const struct ipt_flow_source *source = thread->tracker->feed.source;
	struct ipt_program_view *view = get_view(thread);

	if (!view || view->has_begun)
		return;
	view->has_begun = true;
	/* An earlier gap can hide a thread's beginning, but not that of a program which starts here. */
	view->gap_count = is_at_start ? thread->tracker->gap_count : 0;
	view->is_partial |= source->lacks_cpus || (!is_at_start && !source->is_thread_whole);
}

void ipt_thread_note_partial(const struct ipt_thread *thread)
{
	struct ipt_program_view *view = get_view(thread);

	if (view)
		view->is_partial = true;
}

bool ipt_thread_is_seen_whole(const struct ipt_thread *thread)
{
	const struct ipt_program_view *view =
		ipt_table_find(&thread->tracker->views, IPT_KEY(thread->who->program));

	return view && !view->is_partial && view->gap_count == thread->tracker->gap_count;
}

uint32_t ipt_thread_pop_to(struct ipt_thread *thread, uint32_t level, unsigned int marks)
{
	return ipt_stack_pop_to(thread->stack, thread->tracker->sink, thread->tsc, level, marks);
}

void ipt_thread_clear(struct ipt_thread *thread, unsigned int marks)
{
	struct ipt_stack *stack = thread->stack;

	ipt_thread_pop_to(thread, 0, marks);
	*stack->top = (struct ipt_frame){ .flags = IPT_FRAME_HIDDEN, .serial = ++stack->serials };
	stack->is_cut = false;
	stack->is_guess = false;
	if (thread->transaction)
		thread->transaction->stack = NULL;
}

void ipt_tracker_end_stack(struct ipt_tracker *tracker, struct ipt_stack *stack, unsigned int marks)
{
	ipt_stack_pop_to(stack, tracker->sink, stack->off_since, 0, marks);
	ipt_stack_free(stack);
}

void ipt_tracker_take(struct ipt_tracker *tracker, struct ipt_stack *stack, uint64_t resumed_tsc,
		      bool is_unsure)
{
	for (int n = 0; n < 2; n++)
		if (stack->waits[n].group)
			ipt_tracker_check(tracker,
					  ipt_suspended_note(&tracker->suspended, stack->program,
							     stack->waits[n].group->address,
							     resumed_tsc, is_unsure));
	ipt_suspended_remove(&tracker->suspended, stack);
}

void ipt_tracker_forget(struct ipt_tracker *tracker, struct ipt_stack *stack)
{
	ipt_tracker_take(tracker, stack, 0, true);
	ipt_tracker_end_stack(tracker, stack, tracker->unfinished);
}

/*
 * Notes whether a new wait makes it unsure which stacks wait at its address. A thread that was read
 * too far may have taken this very stack, and not the one it was given. And if the frames of the
 * stack are a guess, later returns cannot rule it out.
 */
static void check_new_wait(struct ipt_tracker *tracker, const struct ipt_wait *wait)
{
	const struct ipt_wait_group *group = wait->group;
	const struct ipt_wait_history *history;

	if (!group)
		return;
	history = ipt_suspended_history(&tracker->suspended, group->program, group->address);
	if (wait->stack->is_guess ||
	    (history &&
	     ipt_is_surely_before(tracker, wait->stack->off_since, history->resumed_tsc)))
		ipt_tracker_check(tracker, ipt_suspended_note(&tracker->suspended, group->program,
							      group->address, 0, true));
}

void ipt_thread_suspend(struct ipt_thread *thread, struct ipt_stack *stack)
{
	struct ipt_tracker *tracker = thread->tracker;
	struct ipt_suspended *suspended = &tracker->suspended;

	stack->off_since = thread->tsc;
	if (!ipt_stack_can_go_on(stack)) {
		/* Without a return address, it may well wait somewhere. */
		ipt_tracker_end_stack(tracker, stack,
				      stack->top->return_to ? IPTFLOW_MARK_UNWOUND :
							      IPTFLOW_MARK_UNFINISHED);
		return;
	}
	stack->program = thread->who->program;
	ipt_tracker_check(tracker, ipt_suspended_add(suspended, stack));
	ipt_tracker_check(tracker, ipt_suspended_note_switcher(suspended, thread->who));
	check_new_wait(tracker, &stack->waits[0]);
	check_new_wait(tracker, &stack->waits[1]);
	while (suspended->room > MOST_SUSPENDED_FRAMES && suspended->count > FEWEST_SUSPENDED)
		ipt_tracker_forget(tracker, suspended->oldest);
}

void ipt_thread_switch(struct ipt_thread *thread, struct ipt_stack *stack)
{
	if (!stack) {
		ipt_tracker_check(thread->tracker, ipt_fail_memory());
		ipt_thread_clear(thread, IPTFLOW_MARK_UNFINISHED);
		return;
	}
	ipt_thread_suspend(thread, thread->stack);
	thread->stack = stack;
	if (thread->transaction)
		thread->transaction->stack = NULL;
	/* The clock of the CPU that it comes from can be a little ahead. */
	if (stack->off_since > thread->tsc) {
		thread->moved_from = ipt_thread_own_time(thread);
		thread->moved_to = stack->off_since;
		thread->tsc = stack->off_since;
	}
	ipt_stack_end_wait(stack, thread->tsc);
	thread->doubt_address = 0;
	if (thread->told == IPT_TOLD_UNKNOWN)
		thread->told = IPT_TOLD_STALE;
}

/*
 * mcall() calls on the scheduler's stack, and that call never returns. So does morestack() when
 * it preempts. From here on, another thread may take the goroutine.
 */
static void leave_goroutine(struct ipt_thread *thread, uint64_t target)
{
	uint8_t role = ipt_thread_site(thread, target)->role;
	uint32_t level = ipt_stack_level(thread->stack);

	if (thread->stack->top->role != IPT_ROLE_GO_LEAVE)
		level = ipt_thread_find_role(thread, IPT_ROLE_GO_GROW);
	if (!level || role == IPT_ROLE_GO_RECOVER)
		return;
	ipt_thread_pop_to(thread, role == IPT_ROLE_GO_EXIT ? 0 : level, IPTFLOW_MARK_UNWOUND);
	ipt_thread_switch(thread, ipt_stack_new(0));
	ipt_thread_remark(thread, IPTFLOW_REMARK_SWITCH, target, 0);
}

void ipt_thread_call(struct ipt_thread *thread, uint64_t target, uint64_t return_to)
{
	struct ipt_frame *caller = thread->stack->top;
	const struct ipt_site *site;

	/* A call to the next instruction only fetches its address. */
	if (target == return_to)
		return;
	if (!caller->size)
		ipt_thread_site(thread, return_to)->caller = caller->function;
	site = ipt_thread_site(thread, target);
	if (caller->role == IPT_ROLE_GO_LEAVE || site->role == IPT_ROLE_GO_SCHEDULE) {
		leave_goroutine(thread, target);
		caller = thread->stack->top;
		site = ipt_thread_site(thread, target);
	}
	caller->flags |= IPT_FRAME_HAS_CALLED;
	if (site->offset && site->function == caller->function)
		ipt_thread_push(thread, site, IPT_FRAME_CALL, return_to,
				IPT_FRAME_HIDDEN | IPT_FRAME_LOCAL, 0);
	else
		ipt_thread_push(thread, site, IPT_FRAME_CALL, return_to, 0, 0);
}

/* Static functions of different source files can share a name, but not a start. */
static bool begins_other_function(const struct ipt_thread *thread, const struct ipt_site *site)
{
	const struct ipt_frame *top = thread->stack->top;
	const struct ipt_site *start;

	if (!site->begins_function || site->function != top->function)
		return site->begins_function;
	if (top->address == site->address)
		return false;
	start = ipt_thread_site(thread, top->address);
	return start->begins_function && start->function == top->function;
}

void ipt_thread_jump(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	uint32_t level = ipt_stack_level(stack);
	unsigned int marks = IPTFLOW_MARK_TAIL;

	if (!begins_other_function(thread, site)) {
		ipt_frame_move(stack->top, site);
		return;
	}
	if (stack->top->role == IPT_ROLE_THUNK && stack->top->kind == IPT_FRAME_CALL)
		marks = 0;
	if (level - ipt_stack_real(stack, level) == IPT_MOST_TAIL_CALLS)
		ipt_thread_pop_to(thread, level - 1, 0);
	ipt_thread_push(thread, site, IPT_FRAME_TAIL, stack->top->return_to, 0, marks);
}
