// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "topa/types.h"
#include "stack.h"
#include "stalls.h"

/* A function needs this many calls before it has a usual duration. */
#define FEWEST_CALLS 8
#define HABIT_BITS 16

struct habit {
	uint64_t key;
	uint64_t calls;
	uint64_t ticks;
};

struct stall {
	uint64_t ticks;
	struct runner runner;
	struct call call;
	struct call caller;
};

/* Once pruned, the longest come first, and a new one has to be longer than the bar. */
struct ranking {
	struct stall *list;
	size_t count;
	uint64_t bar;
};

static struct ranking stalls, waits;
static size_t wanted;

static struct habit *habit_of(const struct call *call)
{
	static struct habit habits[1 << HABIT_BITS];
	const struct spot *spot = spot_at(call->view, call->address);
	uint64_t key = spot->symbol ? (uintptr_t)spot->symbol : call->address;
	struct habit *habit = &habits[key * 0x9e3779b97f4a7c15 >> (64 - HABIT_BITS)];

	if (habit->key != key)
		*habit = (struct habit){ .key = key };
	return habit;
}

static int compare_stalls(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	if (a->ticks != b->ticks)
		return a->ticks > b->ticks ? -1 : 1;
	return (a->call.start > b->call.start) - (a->call.start < b->call.start);
}

static void prune(struct ranking *ranking)
{
	qsort(ranking->list, ranking->count, sizeof(*ranking->list), compare_stalls);
	ranking->count = topa_min(ranking->count, wanted);
	if (ranking->count == wanted)
		ranking->bar = ranking->list[wanted - 1].ticks;
}

static void rank(struct ranking *ranking, uint64_t ticks, const struct runner *runner,
		 const struct call *call, const struct call *caller)
{
	if (ticks <= ranking->bar)
		return;
	ranking->list[ranking->count++] =
		(struct stall){ ticks, *runner, *call, caller ? *caller : (struct call){} };
	if (ranking->count == 2 * wanted)
		prune(ranking);
}

/* A call's note is the longest stall inside it, which is not counted against it again. */
static void leave(const struct runner *runner, const struct call *call, struct call *caller)
{
	uint64_t own = call->end - call->start - topa_min(call->note, call->end - call->start);
	uint64_t ticks = call->longest_stretch;
	struct habit *habit = habit_of(call);

	if (!call->start)
		return;
	if (habit->calls >= FEWEST_CALLS && own > habit->ticks / habit->calls)
		ticks = topa_max(ticks, own - habit->ticks / habit->calls);
	habit->calls++;
	habit->ticks += own;
	if (caller)
		caller->note = topa_max(caller->note, topa_max(ticks, call->note));
	rank(&stalls, ticks, runner, call, caller);
	rank(&waits, call->longest_wait, runner, call, caller);
}

static void print_stall(const struct stall *stall)
{
	const struct call *call = &stall->call;

	printf("%12s  ", format_span(call->start, call->start + stall->ticks).text);
	spot_print(spot_at(call->view, call->address));
	printf("  (a call of %s%s at %s", call->has_returned ? "" : "over ",
	       format_span(call->start, call->end).text, format_time(call->start).text);
	if (stall->caller.view) {
		fputs(", from ", stdout);
		spot_print(spot_at(stall->caller.view, stall->caller.address));
	}
	if (stall->runner.tid)
		printf(", thread %d", stall->runner.tid);
	if (call->untraced)
		printf(", %s untraced",
		       format_span(call->start, call->start + call->untraced).text);
	puts(")");
}

static void print_ranking(struct ranking *ranking)
{
	prune(ranking);
	for (size_t n = 0; n < ranking->count; n++)
		print_stall(&ranking->list[n]);
}

static void finish(void)
{
	print_ranking(&stalls);
	if (waits.count)
		print_remark("the longest waits, in which the thread was not traced");
	print_ranking(&waits);
}

int stalls_print(size_t count)
{
	static const struct stack_listener listener = { .leave = leave, .finish = finish };

	wanted = count;
	stalls.list = must(calloc(2 * count, sizeof(*stalls.list)));
	waits.list = must(calloc(2 * count, sizeof(*waits.list)));
	return stack_walk(&listener, true, false);
}
