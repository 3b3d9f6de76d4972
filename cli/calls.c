// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "flow/walk.h"

/* Beyond this depth a number stands in for the indentation. */
#define DEEPEST_INDENT 40

struct frame {
	/* 0 for a function that was entered by a jump, or from untraced code. */
	uint64_t return_to;
	bool is_tail_call;
};

/* How execution is about to reach a thread's next instruction. */
enum arrival { IN_SEQUENCE, BY_CALL, BY_JUMP, BY_RETURN, FROM_ELSEWHERE };

struct thread {
	int tid;
	struct frame *frames;
	size_t depth;
	enum arrival arrival;
	/* The last instruction, the one behind it, and where an interrupt struck. */
	uint64_t last;
	uint64_t next;
	uint64_t interrupted_at;
};

static size_t deepest = SIZE_MAX;

static int compare_tids(const void *a, const void *b)
{
	return ((const struct thread *)a)->tid - ((const struct thread *)b)->tid;
}

static struct thread *thread_of(const struct runner *runner)
{
	static struct thread *thread;
	static void *threads;
	struct thread key = { .tid = runner->tid, .arrival = FROM_ELSEWHERE }, **slot;

	if (thread && thread->tid == runner->tid)
		return thread;
	slot = must(tsearch(&key, &threads, compare_tids));
	if (*slot == &key)
		*slot = memcpy(must(malloc(sizeof(key))), &key, sizeof(key));
	thread = *slot;
	return thread;
}

static void enter(const struct runner *runner, struct thread *thread, uint64_t address,
		  struct frame frame)
{
	if (thread->depth < deepest) {
		print_runner(runner);
		if (thread->depth <= DEEPEST_INDENT)
			printf("%*s", 2 * (int)thread->depth, "");
		else
			printf("%*zu ", 2 * DEEPEST_INDENT + 1, thread->depth);
		print_place(space_find(runner->space, address), address);
		putchar('\n');
	}
	*APPEND(thread->frames, thread->depth) = frame;
}

/* Leaves every function up to the one that returns to @address, if one does. */
static bool return_to(struct thread *thread, uint64_t address)
{
	for (size_t n = thread->depth; n--;) {
		if (thread->frames[n].return_to == address) {
			thread->depth = n;
			return true;
		}
	}
	return false;
}

static void leave(struct thread *thread)
{
	while (thread->depth && thread->frames[--thread->depth].is_tail_call)
		;
}

static bool begins_function(const struct runner *runner, const struct thread *thread,
			    uint64_t address)
{
	struct place place = space_find(runner->space, address);

	return place.symbol && place.symbol->offset == place.offset &&
	       (thread->arrival != BY_JUMP ||
		place.symbol != space_find(runner->space, thread->last).symbol);
}

static void arrive(const struct runner *runner, struct thread *thread, uint64_t address)
{
	switch (thread->arrival) {
	case IN_SEQUENCE:
		break;
	case BY_CALL:
		/* A call to the next instruction only fetches its address. */
		if (address != thread->next)
			enter(runner, thread, address, (struct frame){ .return_to = thread->next });
		break;
	case BY_JUMP:
		if (begins_function(runner, thread, address))
			enter(runner, thread, address, (struct frame){ .is_tail_call = true });
		break;
	case BY_RETURN:
		if (!return_to(thread, address))
			leave(thread);
		break;
	case FROM_ELSEWHERE:
		if (!return_to(thread, address) && begins_function(runner, thread, address))
			enter(runner, thread, address, (struct frame){});
		break;
	}
	thread->arrival = IN_SEQUENCE;
}

static void on_instruction(const struct runner *runner, const struct pt_insn *insn)
{
	struct thread *thread = thread_of(runner);

	arrive(runner, thread, insn->ip);
	thread->last = insn->ip;
	thread->next = insn->ip + insn->size;
	thread->interrupted_at = 0;
	if (insn->iclass == ptic_call)
		thread->arrival = BY_CALL;
	else if (insn->iclass == ptic_jump)
		thread->arrival = BY_JUMP;
	else if (insn->iclass == ptic_return)
		thread->arrival = BY_RETURN;
}

static void on_event(const struct runner *runner, const struct pt_event *event)
{
	struct thread *thread = thread_of(runner);

	switch (event->type) {
	case ptev_async_disabled:
		arrive(runner, thread, event->variant.async_disabled.at);
		thread->interrupted_at = event->variant.async_disabled.at;
		break;
	case ptev_async_branch:
		arrive(runner, thread, event->variant.async_branch.from);
		thread->arrival = FROM_ELSEWHERE;
		break;
	case ptev_disabled:
		/* A branch out of the filters still says where it went. */
		if (!event->ip_suppressed)
			arrive(runner, thread, event->variant.disabled.ip);
		else if (thread->arrival == BY_RETURN)
			leave(thread);
		break;
	case ptev_enabled:
		thread->arrival = event->variant.enabled.ip == thread->interrupted_at ?
					  IN_SEQUENCE :
					  FROM_ELSEWHERE;
		break;
	default:
		break;
	}
}

static void on_restart(const struct runner *runner, const char *why)
{
	struct thread *thread = thread_of(runner);

	thread->depth = 0;
	thread->interrupted_at = 0;
	thread->arrival = FROM_ELSEWHERE;
	print_restart(runner, why);
}

static int run(int argc, char **argv)
{
	static const struct option depth = { "depth", required_argument, NULL, 1 };
	static const struct visitor visitor = { on_instruction, on_event, on_restart };

	while (walk_options(argc, argv, depth))
		deepest = parse_number("--depth", optarg, INT_MAX);
	return walk(argc, argv, &visitor);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "print the call tree",
	.help = "Usage: ipt calls [OPTION]... INPUT\n\n"
		"Prints every call in order, indented by its depth. A function without a\n"
		"symbol appears as its file and offset.\n\n"
		"  --depth N          print only the outermost N levels\n" WALK_HELP,
	.run = run,
};
