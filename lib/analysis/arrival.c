// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "arrival.h"
#include "landing.h"

/* How many frames a search outwards passes at most. A kernel's stack cannot hold more. */
#define MOST_KERNEL_FRAMES 4096
/* The kernel fills the CPU's return predictor with up to 32 calls that never return. */
#define MOST_HIDDEN_FRAMES 128
/* No instruction is longer, and neither is the trampoline to which a signal handler returns. */
#define NEARBY 16
/* These are mov %reg, (%esp) and mov %reg, (%rsp). */
#define RETPOLINE_STORE_SIZE_32 3
#define RETPOLINE_STORE_SIZE_64 4

void ipt_thread_reset(struct ipt_thread *thread)
{
	ipt_thread_clear(thread, IPTFLOW_MARK_UNFINISHED);
	thread->stack->off_since = 0;
	thread->arrival = IPT_FROM_NOWHERE;
	thread->target = 0;
	thread->resumes_at = 0;
	thread->is_aborting = false;
	thread->has_left_by_jump = false;
	thread->has_ended_jumper = false;
}

void ipt_thread_lose(struct ipt_thread *thread)
{
	ipt_thread_reset(thread);
	ipt_thread_doubt(thread, 0, IPTFLOW_DOUBT_LOSS, 0);
	ipt_thread_note_partial(thread);
	thread->has_lost = true;
}

static void push_hidden(struct ipt_thread *thread, const struct ipt_site *site,
			enum ipt_frame_kind kind, uint64_t return_to)
{
	struct ipt_site plain = *site;

	plain.role = IPT_ROLE_NONE;
	ipt_thread_push(thread, &plain, kind, return_to, IPT_FRAME_HIDDEN, 0);
}

static void enter_unseen(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;

	if (stack->top->kind != IPT_FRAME_UNSEEN)
		push_hidden(thread, site, IPT_FRAME_UNSEEN, 0);
	ipt_frame_move(stack->top, site);
	ipt_thread_doubt(thread, ipt_stack_level(stack), IPTFLOW_DOUBT_UNSEEN_CALLER,
			 site->address);
}

static void from_nowhere(struct ipt_thread *thread, const struct ipt_site *site)
{
	/* There is a target if tracing has come on here, and none if decoding has only begun here. */
	bool is_at_start = thread->target && ipt_site_is_start(site);

	thread->doubt_address = site->address;
	if (!ipt_is_kernel(site->address))
		ipt_thread_note_beginning(thread, is_at_start);
	if (site->begins_function) {
		ipt_thread_push(thread, site, IPT_FRAME_ENTRY, 0, 0, IPTFLOW_MARK_ENTRY);
		return;
	}
	ipt_frame_move(thread->stack->top, site);
	/* A function without a symbol gets no frame of its own, so the root stands for it. */
	if (is_at_start)
		thread->stack->top->marks |= IPTFLOW_MARK_ENTRY;
}

/* Returns the innermost real frame that returns to @address, or IPT_NO_LEVEL. */
static uint32_t find_return(struct ipt_thread *thread, uint64_t address)
{
	if (!ipt_tracker_check(thread->tracker, ipt_stack_index(thread->stack)))
		return IPT_NO_LEVEL;
	return ipt_stack_find(thread->stack, IPT_KEY_RETURN, address, IPT_NO_LEVEL);
}

static void from_unknown_code(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	uint32_t level = site->begins_function ? IPT_NO_LEVEL : find_return(thread, site->address);

	/*
	 * After a return that has passed unseen, this could be the end of a later call from the same
	 * place. Past the innermost call, a second frame that returns there would be as good.
	 */
	if (level != IPT_NO_LEVEL && !thread->tracker->feed.source->may_hide_returns &&
	    (stack->top->return_to == site->address ||
	     ipt_stack_find(stack, IPT_KEY_RETURN, site->address, level) == IPT_NO_LEVEL)) {
		ipt_thread_pop_to(thread, level - 1, IPTFLOW_MARK_UNSURE_END);
		return;
	}
	ipt_thread_lose(thread);
	from_nowhere(thread, site);
}

/* Ends the innermost call if it returns to @address, and any thunks that it has run since. */
static bool return_cleanly(struct ipt_thread *thread, uint64_t address)
{
	const struct ipt_frame *frame = thread->stack->top;

	for (int n = 0; n < MOST_HIDDEN_FRAMES; n++, frame--) {
		if (frame->kind == IPT_FRAME_TAIL)
			continue;
		if (frame->return_to == address) {
			ipt_thread_pop_to(thread, frame - thread->stack->frames - 1, 0);
			return true;
		}
		if (frame->kind != IPT_FRAME_CALL || !(frame->flags & IPT_FRAME_HIDDEN))
			break;
	}
	return false;
}

/* The thread goes on in a frame that may be older than its calls, or on another stack. */
static void go_to_unseen_frame(struct ipt_thread *thread, const struct ipt_site *site)
{
	ipt_thread_clear(thread, IPTFLOW_MARK_UNFINISHED);
	ipt_frame_move(thread->stack->top, site);
	ipt_thread_doubt(thread, 0, IPTFLOW_DOUBT_UNSEEN_CALLER, site->address);
}

/* A longjmp or an exception has gone to a frame that is older than the trace of this stack. */
static void unwind_all(struct ipt_thread *thread, const struct ipt_site *site)
{
	uint32_t left = ipt_thread_pop_to(thread, 0, IPTFLOW_MARK_UNWOUND);

	if (left)
		ipt_thread_remark(thread, IPTFLOW_REMARK_UNWIND, site->address, left);
	go_to_unseen_frame(thread, site);
}

/* Deals with a transfer that fits no frame, if its function says what it must be. */
static bool leave_by_role(struct ipt_thread *thread, const struct ipt_site *site)
{
	const struct ipt_frame *top = thread->stack->top;
	bool may_start_fibre = ipt_site_may_begin_function(site) ||
			       ipt_stack_can_go_on(thread->stack);

	if (ipt_thread_is_switching(thread) || (ipt_frame_is_restoring(top) && may_start_fibre))
		ipt_thread_start_stack(thread, site, true);
	else if (ipt_frame_is_restoring(top) || top->role == IPT_ROLE_UNWINDER ||
		 top->role == IPT_ROLE_GO_RESUME)
		unwind_all(thread, site);
	else
		return false;
	return true;
}

/* Follows a jump that fits no frame and has no role. With a new stack pointer, it is no plain one. */
static void jump_to_no_frame(struct ipt_thread *thread, const struct ipt_site *site)
{
	if (ipt_site_is_start(site) || !ipt_thread_jumps_off_frame(thread)) {
		ipt_thread_jump(thread, site);
	} else if (site->caller) {
		/*
		 * The target has no symbol, but the trace has shown a call that returns there. So the
		 * stack is kept, since the next return may tell which of its frames this is.
		 */
		ipt_stack_mix_up(thread->stack);
		ipt_thread_jump(thread, site);
		ipt_thread_doubt(thread, ipt_stack_level(thread->stack), IPTFLOW_DOUBT_AMBIGUOUS,
				 site->address);
	} else {
		go_to_unseen_frame(thread, site);
	}
}

/* These return false if the thread must wait for its turn. */
static bool by_jump(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	enum ipt_landing landing = IPT_NOWHERE;
	uint8_t role = stack->top->role;
	bool is_wrapper;

	/* Neither the resolver nor a thunk is the caller of the function that it jumps to. */
	if ((role == IPT_ROLE_RESOLVER || role == IPT_ROLE_THUNK) &&
	    stack->top->kind == IPT_FRAME_TAIL)
		ipt_thread_pop_to(thread, ipt_stack_level(stack) - 1, 0);
	if (role == IPT_ROLE_RESOLVER || (site->address - stack->top->low < stack->top->size &&
					  !ipt_thread_jumps_off_frame(thread))) {
		ipt_thread_jump(thread, site);
		return true;
	}
	/* musl's siglongjmp() ends inside sigsetjmp(), which returns to the saved place. */
	if (ipt_frame_is_restoring(stack->top) && site->role == IPT_ROLE_SAVE && site->offset) {
		ipt_frame_move(stack->top, site);
		return true;
	}
	if (!site->begins_function)
		landing = ipt_thread_land(thread, site);
	if (landing != IPT_NOWHERE)
		return landing == IPT_LANDED;
	/* A wrapper of longjmp() or of the unwinder can reach the real one by a tail call. */
	is_wrapper = site->begins_function && (site->role || role == IPT_ROLE_UNWINDER);
	if (is_wrapper || !leave_by_role(thread, site))
		jump_to_no_frame(thread, site);
	return true;
}

static void leave_root(struct ipt_thread *thread, const struct ipt_site *site, bool is_traced)
{
	struct ipt_stack *stack = thread->stack;
	struct ipt_frame *root = stack->frames;

	ipt_thread_return(thread);
	root->serial = ++stack->serials;
	root->function = 0;
	root->size = 0;
	if (!is_traced)
		return;
	if (root->marks & IPTFLOW_MARK_ENTRY)
		ipt_thread_note_partial(thread);
	/* After a cut, this is the best guess. */
	root->inner_depth -= !!root->inner_depth;
	ipt_frame_move(root, site);
	ipt_thread_doubt(thread, 0,
			 stack->is_cut ? IPTFLOW_DOUBT_LIMIT : IPTFLOW_DOUBT_UNSEEN_CALLER,
			 site->address);
}

static void leave_entry(struct ipt_thread *thread, const struct ipt_site *site, bool is_traced)
{
	struct ipt_stack *stack = thread->stack;
	bool was_first = ipt_stack_real(stack, ipt_stack_level(stack)) == 1 &&
			 stack->frames[1].marks & IPTFLOW_MARK_ENTRY;

	ipt_thread_return(thread);
	if (!is_traced)
		return;
	/* A program's start never returns. A signal's handler can pass for one until it does. */
	if (was_first)
		ipt_thread_note_partial(thread);
	if (stack->top->kind == IPT_FRAME_SUSPENDED && stack->top->low == site->address)
		return;
	/* Go's preemption returns to where the signal came, and so does a tail call's target. */
	if (return_cleanly(thread, site->address))
		return;
	if (stack->top->kind == IPT_FRAME_SUSPENDED)
		stack->top->low = site->address;
	else if (stack->top->kind == IPT_FRAME_ROOT)
		ipt_frame_move(stack->top, site);
	else
		enter_unseen(thread, site);
}

/* The calls that were open when tracing went off have ended at some time since. */
static void leave_unseen(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	uint32_t level;

	ipt_thread_pop_to(thread, ipt_stack_real(stack, ipt_stack_level(stack)), 0);
	level = find_return(thread, site->address);
	if (level != IPT_NO_LEVEL) {
		ipt_thread_pop_to(thread, level - 1, IPTFLOW_MARK_UNSURE_END);
		return;
	}
	for (const struct ipt_frame *frame = stack->top - 1;
	     frame > stack->frames && stack->top - frame < NEARBY; frame--) {
		if (site->function && frame->function == site->function) {
			ipt_thread_pop_to(thread, frame - stack->frames, IPTFLOW_MARK_UNSURE_END);
			return;
		}
	}
	enter_unseen(thread, site);
}

/* Follows a return from the innermost call, if the trace has not shown its return address. */
static bool leave_unknown_call(struct ipt_thread *thread, const struct ipt_site *site,
			       bool is_traced)
{
	const struct ipt_stack *stack = thread->stack;

	switch (stack->frames[ipt_stack_real(stack, ipt_stack_level(stack))].kind) {
	case IPT_FRAME_ROOT:
		leave_root(thread, site, is_traced);
		return true;
	case IPT_FRAME_ENTRY:
		leave_entry(thread, site, is_traced);
		return true;
	case IPT_FRAME_UNSEEN:
		leave_unseen(thread, site);
		return true;
	default:
		return false;
	}
}

/*
 * A retpoline calls itself, puts its target in place of the return address, and returns. Without a
 * symbol, it is known by the length of that one store, and by a target that no call returns to.
 */
static bool is_retpoline(struct ipt_thread *thread, const struct ipt_frame *frame,
			 const struct ipt_site *site)
{
	uint64_t store_size = thread->from - frame->address;

	if (frame->kind != IPT_FRAME_CALL)
		return false;
	if (frame->flags & IPT_FRAME_LOCAL)
		return true;
	if (frame->size ||
	    (store_size != RETPOLINE_STORE_SIZE_32 && store_size != RETPOLINE_STORE_SIZE_64) ||
	    ipt_thread_loads_stack_at(thread, thread->from, thread->isa))
		return false;
	/* A function can begin right after a call that never returns. */
	return ipt_site_is_start(site) || find_return(thread, site->address) == IPT_NO_LEVEL;
}

static void return_to_no_frame(struct ipt_thread *thread, const struct ipt_site *site)
{
	/* An ordinary function switches no stacks, so an unseen switch has mixed up this one. */
	bool is_mixed_up = thread->stack->top->flags & IPT_FRAME_HAS_CALLED &&
			   !ipt_site_is_start(site);

	ipt_thread_remark(thread, IPTFLOW_REMARK_STRAY_RETURN, site->address, 0);
	/* A thread has one stack in the kernel. Elsewhere this may well be a fibre's start. */
	if (ipt_is_kernel(site->address) && thread->who->tid) {
		enter_unseen(thread, site);
		return;
	}
	if (is_mixed_up)
		ipt_stack_doubt(thread->stack, 0, IPTFLOW_DOUBT_AMBIGUOUS);
	ipt_thread_start_stack(thread, site, !is_mixed_up);
}

static bool by_return(struct ipt_thread *thread, const struct ipt_site *site, bool is_traced)
{
	struct ipt_stack *stack = thread->stack;
	const struct ipt_frame *real =
		&stack->frames[ipt_stack_real(stack, ipt_stack_level(stack))];
	bool is_switching = ipt_thread_is_switching(thread);
	enum ipt_landing landing;

	if (real->role == IPT_ROLE_COPYING_SWITCH) {
		go_to_unseen_frame(thread, site);
		return true;
	}
	if (!is_switching && !(stack->top->role == IPT_ROLE_UNWINDER && stack->steps > 1) &&
	    return_cleanly(thread, site->address))
		return true;
	if (is_retpoline(thread, real, site)) {
		ipt_thread_return(thread);
		thread->arrival = IPT_BY_JUMP;
		return by_jump(thread, site);
	}
	/* For 32-bit code, the resolver does the same without the call. */
	if (stack->top->role == IPT_ROLE_RESOLVER)
		return by_jump(thread, site);
	if (!is_switching && !ipt_frame_is_restoring(stack->top) &&
	    leave_unknown_call(thread, site, is_traced))
		return true;
	landing = ipt_thread_land(thread, site);
	if (landing != IPT_NOWHERE || leave_by_role(thread, site))
		return landing != IPT_NOT_YET;
	return_to_no_frame(thread, site);
	return true;
}

/* Follows sigreturn, after the handler has returned to the trampoline. */
static bool end_signal(struct ipt_thread *thread, const struct ipt_site *site)
{
	const struct ipt_frame *top = thread->stack->top;

	if (site->address - top->low < NEARBY && !ipt_is_resumed(top->return_to, site->address))
		return true;
	/* The handler may have changed the place, as to skip the instruction that faulted. */
	if (ipt_is_resumed(top->return_to, site->address) ||
	    (!site->begins_function && (site->address - top->return_to < NEARBY ||
					(site->function && site->function == top[-1].function)))) {
		ipt_thread_return(thread);
		return true;
	}
	return false;
}

/* Whether @site lies in the middle of a function that the innermost activation has run. */
static bool is_inside_activation(const struct ipt_stack *stack, const struct ipt_site *site)
{
	for (const struct ipt_frame *frame = stack->top; !ipt_site_is_start(site); frame--) {
		if (frame->function == ipt_site_function(site))
			return true;
		if (frame->kind != IPT_FRAME_TAIL)
			break;
	}
	return false;
}

void ipt_thread_end_jumper(struct ipt_thread *thread, uint64_t address)
{
	struct ipt_stack *stack = thread->stack;
	uint32_t real = ipt_stack_real(stack, ipt_stack_level(stack));

	if (stack->frames[real].kind != IPT_FRAME_ENTRY || address == thread->left_for ||
	    ipt_thread_is_switching(thread) ||
	    is_inside_activation(stack, ipt_thread_site(thread, address)))
		return;
	ipt_thread_pop_to(thread, real - 1, IPTFLOW_MARK_UNFINISHED);
	thread->has_left_by_jump = false;
	thread->has_ended_jumper = true;
}

static void enter_from_outside(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	bool is_signal = thread->resumes_at;

	/* The function that has jumped out of the filters may have led here, or may have returned. */
	if (thread->has_ended_jumper && !(stack->top->flags & IPT_FRAME_DOUBT))
		ipt_thread_doubt(thread, ipt_stack_level(stack), IPTFLOW_DOUBT_UNSEEN_CALLER,
				 site->address);
	if (is_signal && stack->top->kind != IPT_FRAME_SUSPENDED)
		push_hidden(thread, &(struct ipt_site){}, IPT_FRAME_SUSPENDED, thread->resumes_at);
	if (site->begins_function || stack->top->kind != IPT_FRAME_ROOT)
		ipt_thread_push(thread, site, IPT_FRAME_ENTRY, 0, 0, IPTFLOW_MARK_ENTRY);
	else
		ipt_frame_move(stack->top, site);
}

static bool by_enable(struct ipt_thread *thread, const struct ipt_site *site)
{
	struct ipt_stack *stack = thread->stack;
	bool is_switching = !thread->resumes_at && ipt_thread_is_switching(thread);
	enum ipt_landing landing = IPT_NOWHERE;

	if (stack->top->kind == IPT_FRAME_SUSPENDED && end_signal(thread, site))
		return true;
	if (ipt_is_resumed(thread->resumes_at, site->address) || site->address == thread->left_for)
		return true;
	if (site->begins_function) {
		if (is_switching)
			ipt_thread_start_stack(thread, site, true);
		else
			enter_from_outside(thread, site);
		return true;
	}
	if (!is_switching && stack->top->role != IPT_ROLE_UNWINDER &&
	    return_cleanly(thread, site->address))
		return true;
	if (site->function && site->function == stack->top->function) {
		ipt_frame_move(stack->top, site);
		return true;
	}
	/* The driver turns tracing off and on in different functions of its own. */
	if (!thread->resumes_at || !ipt_is_kernel(site->address))
		landing = ipt_thread_land(thread, site);
	if (landing != IPT_NOWHERE)
		return landing == IPT_LANDED;
	if (is_switching)
		ipt_thread_start_stack(thread, site, true);
	else if (ipt_site_may_begin_function(site) && stack->top->role != IPT_ROLE_UNWINDER)
		enter_from_outside(thread, site);
	else if (stack->top->kind == IPT_FRAME_ROOT)
		ipt_frame_move(stack->top, site);
	else
		enter_unseen(thread, site);
	return true;
}

/* Returns the frame by which the kernel was entered, or 0. */
static uint32_t find_far(const struct ipt_stack *stack, bool is_from_user)
{
	uint32_t level = ipt_stack_level(stack);

	for (int n = 0; n < MOST_KERNEL_FRAMES && level; n++, level--) {
		const struct ipt_frame *frame = &stack->frames[level];

		if ((frame->kind == IPT_FRAME_FAR || frame->kind == IPT_FRAME_ENTRY) &&
		    !(is_from_user && ipt_is_kernel(frame->return_to)))
			return level;
	}
	return 0;
}

static bool by_far_return(struct ipt_thread *thread, const struct ipt_site *site, bool is_traced)
{
	struct ipt_stack *stack = thread->stack;
	bool is_to_user = ipt_is_kernel(thread->from) && !ipt_is_kernel(site->address);
	uint32_t level = find_far(stack, is_to_user);
	uint64_t expected = stack->frames[level].return_to;

	/* A return to the next instruction only serializes the CPU. */
	if (site->address == thread->after)
		return true;
	if (!level && !is_to_user) {
		if (!site->address)
			return true;
		/* In the kernel, this ends an interrupt that began before the stack was seen. */
		if (ipt_is_kernel(thread->from) && leave_unknown_call(thread, site, is_traced))
			return true;
		return return_cleanly(thread, site->address) || by_jump(thread, site);
	}
	ipt_thread_pop_to(thread, level ? level - 1 : 0, 0);
	if (!is_traced)
		return true;
	if (!level) {
		/* A new program starts here, so what its thread did in the kernel leaves no doubt. */
		if (site->begins_function && !thread->has_lost)
			ipt_thread_clear(thread, 0);
		from_nowhere(thread, site);
	} else if (is_to_user) {
		thread->resumes_at = expected;
		thread->arrival = IPT_BY_ENABLE;
		return by_enable(thread, site);
	} else if (site->address != expected) {
		ipt_frame_move(stack->top, site);
	}
	return true;
}

/*
 * A VM exit loads the stack pointer that the hypervisor has chosen. That is taken to be the entry's
 * only in the function that made the entry, and in KVM's handler. Elsewhere a return has to show it.
 */
static void by_vm_exit(struct ipt_thread *thread, const struct ipt_site *site)
{
	if (site->role == IPT_ROLE_VM_EXIT ||
	    (site->function && site->function == thread->stack->top->function))
		ipt_thread_jump(thread, site);
	else
		enter_unseen(thread, site);
}

static bool arrive(struct ipt_thread *thread, const struct ipt_site *site, bool is_traced)
{
	switch (thread->arrival) {
	case IPT_FROM_NOWHERE:
		from_nowhere(thread, site);
		return true;
	case IPT_FROM_UNKNOWN_CODE:
		from_unknown_code(thread, site);
		return true;
	case IPT_BY_CALL:
		ipt_thread_call(thread, site->address, thread->after);
		return true;
	case IPT_BY_FAR_CALL:
		ipt_thread_push(thread, site, IPT_FRAME_FAR, thread->after, 0, 0);
		return true;
	case IPT_BY_JUMP:
		if (ipt_thread_may_leave(thread, thread->stack->top, thread->from, thread->isa,
					 site))
			return by_jump(thread, site);
		ipt_thread_jump(thread, site);
		return true;
	case IPT_BY_RETURN:
		ipt_thread_notice_switch(thread, site);
		return by_return(thread, site, is_traced);
	case IPT_BY_VM_EXIT:
		by_vm_exit(thread, site);
		return true;
	case IPT_BY_FAR_RETURN:
		return by_far_return(thread, site, is_traced);
	default:
		return by_enable(thread, site);
	}
}

bool ipt_thread_arrive(struct ipt_thread *thread, uint64_t address, bool is_traced)
{
	uint64_t resumes_at = 0;

	if (address) {
		const struct ipt_site site = *ipt_thread_site(thread, address);

		if (!arrive(thread, &site, is_traced))
			return false;
	} else if (thread->arrival == IPT_BY_RETURN) {
		ipt_thread_return(thread);
	} else if (thread->arrival == IPT_BY_FAR_RETURN) {
		by_far_return(thread, &(struct ipt_site){}, false);
	} else if (thread->arrival == IPT_BY_CALL || thread->arrival == IPT_BY_FAR_CALL) {
		resumes_at = thread->after;
	}
	thread->resumes_at = resumes_at;
	thread->arrival = IPT_IN_SEQUENCE;
	thread->target = 0;
	thread->has_left_by_jump = false;
	thread->has_ended_jumper = false;
	thread->tracker->switches += thread->turn != IPT_RUNS;
	thread->turn = IPT_RUNS;
	return true;
}
