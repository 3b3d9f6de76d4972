// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <search.h>

#include "topa/types.h"
#include "stack.h"

/* Functions that jump to each other in a loop would otherwise nest for ever. */
#define MOST_TAIL_CALLS 8
#define DEEPEST (1 << 18)

struct frame {
	struct call call;
	/* 0 for a function that was entered by a jump, or from untraced code. */
	uint64_t return_to;
	/* How many frames in a row, up to this one, were entered by jumps. */
	uint8_t tail_calls;
	/* Listeners do not hear of it. */
	bool is_hidden;
	/* One more than the number of the nearest frame below that is not hidden, or 0. */
	uint32_t caller;
};

/* How execution is about to reach a thread's next instruction. */
enum arrival { IN_SEQUENCE, BY_CALL, BY_JUMP, BY_RETURN, FROM_ELSEWHERE };

struct thread {
	struct runner runner;
	struct frame *frames;
	size_t depth;
	size_t room;
	/* As a frame's caller, for the next frame. */
	uint32_t top;
	enum arrival arrival;
	/* The function of the last branch, the address behind it, and where it is to resume. */
	const struct symbol *last_symbol;
	uint64_t next;
	uint64_t resumes_at;
	/* Its time; that of its latest call or return; since when it is not traced; the sum. */
	uint64_t tsc;
	uint64_t stretch_start;
	uint64_t untraced_since;
	uint64_t untraced;
	uint64_t untraced_before_stretch;
};

static const struct stack_listener *listener;
static void *threads;
static struct thread *current;

/* Where the input names no thread, each stream stands for one. */
static int compare_threads(const void *left, const void *right)
{
	const struct runner *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return a->tid ? 0 : (a->stream > b->stream) - (a->stream < b->stream);
}

static struct thread *thread_of(const struct runner *runner)
{
	if (!current || compare_threads(current, runner)) {
		void **slot = must(tsearch(runner, &threads, compare_threads));

		if (*slot == runner) {
			current = must(calloc(1, sizeof(*current)));
			current->runner = *runner;
			current->arrival = FROM_ELSEWHERE;
			*slot = current;
		}
		current = *slot;
	}
	return current;
}

static struct call *call_at(struct thread *thread, uint32_t caller)
{
	return caller ? &thread->frames[caller - 1].call : NULL;
}

static void end_stretch(struct thread *thread)
{
	uint64_t wait = thread->untraced - thread->untraced_before_stretch;
	uint64_t stretch = thread->tsc - thread->stretch_start;
	struct call *call = call_at(thread, thread->top);

	if (call && thread->stretch_start) {
		call->longest_stretch =
			topa_max(call->longest_stretch, stretch - topa_min(wait, stretch));
		call->longest_wait = topa_max(call->longest_wait, wait);
	}
	thread->stretch_start = thread->tsc;
	thread->untraced_before_stretch = thread->untraced;
}

static void pop(struct thread *thread, bool has_returned)
{
	struct frame *frame = &thread->frames[--thread->depth];

	if (frame->is_hidden)
		return;
	end_stretch(thread);
	thread->top = frame->caller;
	frame->call.has_returned = has_returned;
	frame->call.end = thread->tsc;
	frame->call.untraced = thread->untraced - frame->call.untraced;
	if (listener->leave)
		listener->leave(&thread->runner, &frame->call, call_at(thread, frame->caller));
}

static void abandon(struct thread *thread)
{
	while (thread->depth)
		pop(thread, false);
}

/* The kernel's defences against speculation call and jump where the source has no call. */
static bool is_detour(const struct thread *thread, const struct spot *spot)
{
	static const char *const thunks[] = { "__x86_indirect_", "__x86_return_thunk",
					      "its_return_thunk", "srso_",
					      "retbleed_return_thunk" };

	if (!spot->symbol)
		return false;
	if (spot->symbol == thread->last_symbol && !spot_begins_function(spot))
		return true;
	for (size_t n = 0; n < ARRAY_SIZE(thunks) && (int64_t)spot->address < 0; n++)
		if (!strncmp(spot->symbol->name, thunks[n], strlen(thunks[n])))
			return true;
	return false;
}

static void enter(struct thread *thread, const struct spot *spot, uint64_t return_to,
		  bool is_tail_call)
{
	struct frame frame = {
		.call = { .view = spot->view, .address = spot->address, .start = thread->tsc },
		.return_to = return_to,
		.is_hidden = is_detour(thread, spot),
	};

	if (thread->depth == DEEPEST)
		abandon(thread);
	if (is_tail_call && thread->depth &&
	    thread->frames[thread->depth - 1].tail_calls == MOST_TAIL_CALLS)
		pop(thread, true);
	if (is_tail_call)
		frame.tail_calls =
			1 + (thread->depth ? thread->frames[thread->depth - 1].tail_calls : 0);
	frame.caller = thread->top;
	frame.call.depth = thread->top ? call_at(thread, thread->top)->depth + 1 : 0;
	frame.call.untraced = thread->untraced;
	if (thread->depth == thread->room) {
		thread->room = 2 * thread->room + 8;
		thread->frames = must(reallocarray(thread->frames, thread->room, sizeof(frame)));
	}
	thread->frames[thread->depth++] = frame;
	if (frame.is_hidden)
		return;
	end_stretch(thread);
	thread->top = thread->depth;
	if (listener->enter)
		listener->enter(&thread->runner, call_at(thread, thread->top));
}

/* Leaves every function up to the one that returns to @address, if one does. */
static bool return_to(struct thread *thread, uint64_t address)
{
	for (size_t n = thread->depth; n--;) {
		if (thread->frames[n].return_to != address)
			continue;
		while (thread->depth > n)
			pop(thread, true);
		return true;
	}
	return false;
}

static void leave(struct thread *thread)
{
	for (bool more = true; more && thread->depth; pop(thread, true))
		more = thread->frames[thread->depth - 1].tail_calls;
}

static void arrive(struct thread *thread, const struct view *view, uint64_t address)
{
	enum arrival arrival = thread->arrival;
	const struct spot *spot;

	thread->arrival = IN_SEQUENCE;
	if (arrival == IN_SEQUENCE || (arrival >= BY_RETURN && return_to(thread, address)))
		return;
	if (arrival == BY_RETURN)
		leave(thread);
	spot = spot_at(view, address);
	/* A call to the next instruction only fetches its address. */
	if (arrival == BY_CALL && address != thread->next)
		enter(thread, spot, thread->next, false);
	else if (arrival != BY_CALL && spot_begins_function(spot) &&
		 (arrival != BY_JUMP || spot->symbol != thread->last_symbol))
		enter(thread, spot, 0, arrival != FROM_ELSEWHERE);
}

static void advance(struct thread *thread, uint64_t tsc)
{
	thread->tsc = topa_max(thread->tsc, tsc);
}

static void take_run(struct thread *thread, const struct view *view, const struct step *run)
{
	static const enum arrival arrivals[] = {
		[JUMPS] = BY_JUMP, [CALLS] = BY_CALL, [RETURNS] = BY_RETURN
	};
	const struct spot *last;

	if (thread->arrival == FROM_ELSEWHERE)
		advance(thread, run->tsc);
	arrive(thread, view, run->address);
	advance(thread, run->tsc);
	thread->resumes_at = 0;
	if (run->is_conditional)
		return;
	last = spot_measure(view, run->other, run->bits);
	thread->arrival = arrivals[last->branch];
	thread->last_symbol = last->symbol;
	thread->next = last->address + last->size;
}

static void take_disable(struct thread *thread, const struct view *view, const struct step *step)
{
	advance(thread, step->tsc);
	thread->untraced_since = thread->tsc;
	/* A branch out of the filters still says where it went. */
	if (step->address)
		arrive(thread, view, step->address);
	else if (thread->arrival == BY_RETURN)
		leave(thread);
	else if (thread->arrival == BY_CALL)
		thread->resumes_at = thread->next;
}

static void take_interrupt(struct thread *thread, const struct view *view, const struct step *step)
{
	arrive(thread, view, step->address);
	advance(thread, step->tsc);
	if (step->other) {
		thread->arrival = BY_CALL;
		thread->next = step->address;
		thread->last_symbol = NULL;
	} else {
		thread->resumes_at = step->address;
		thread->untraced_since = thread->tsc;
	}
}

static void take_enable(struct thread *thread, const struct step *step)
{
	advance(thread, step->tsc);
	if (thread->untraced_since)
		thread->untraced += thread->tsc - thread->untraced_since;
	thread->untraced_since = 0;
	thread->last_symbol = NULL;
	thread->arrival = step->address == thread->resumes_at ? IN_SEQUENCE : FROM_ELSEWHERE;
}

static void take_step(const struct runner *runner, const struct view *view, const struct step *step)
{
	struct thread *thread = thread_of(runner);
	char text[32];

	thread->runner = *runner;
	if (step->kind == STEP_RUN) {
		take_run(thread, view, step);
	} else if (step->kind == STEP_ENABLE) {
		take_enable(thread, step);
	} else if (step->kind == STEP_DISABLE) {
		take_disable(thread, view, step);
	} else if (step->kind == STEP_INTERRUPT) {
		take_interrupt(thread, view, step);
	} else if (step->kind == STEP_PTWRITE && listener->remark) {
		snprintf(text, sizeof(text), "ptwrite %#" PRIx64, step->other);
		listener->remark(runner, step->tsc, text);
	}
}

static void restart(const struct runner *runner, const char *why)
{
	struct thread *thread = thread_of(runner);

	abandon(thread);
	thread->resumes_at = 0;
	thread->untraced_since = 0;
	thread->arrival = FROM_ELSEWHERE;
	if (why && listener->remark)
		listener->remark(runner, thread->tsc, why);
}

static void end_thread(void *element)
{
	struct thread *thread = element;

	abandon(thread);
	free(thread->frames);
	free(thread);
}

static void finish(void)
{
	tdestroy(threads, end_thread);
	threads = NULL;
	current = NULL;
	if (listener->finish)
		listener->finish();
}

int stack_walk(const struct stack_listener *chosen, bool is_timed, bool prints)
{
	const struct visitor visitor = { ONLY_TRANSFERS, is_timed, prints,
					 take_step,	 restart,  finish };

	listener = chosen;
	return walk(&visitor);
}
