// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "addresses.h"
#include "lib/base/array.h"
#include "stalls.h"
#include "table.h"

/* A function needs this many calls before it has a usual duration. */
#define FEWEST_CALLS 8

/* The calls of one function so far. */
struct history {
	struct ipt_key function;
	uint64_t calls;
	uint64_t ticks;
};

/* Once pruned, the longest come first, and a new one has to be longer than the bar. */
struct ranking {
	struct iptflow_slow_call *list;
	size_t count;
	uint64_t bar;
};

struct ipt_stalls {
	size_t wanted;
	struct ranking rankings[2];
	struct ipt_table histories;
	/* Each ranking has room for twice what is wanted. */
	struct iptflow_slow_call room[];
};

struct ipt_stalls *ipt_stalls_new(size_t wanted)
{
	struct ipt_stalls *stalls = calloc(1, sizeof(*stalls) + 4 * wanted * sizeof(*stalls->room));

	if (!stalls)
		return NULL;
	stalls->wanted = wanted;
	stalls->rankings[IPTFLOW_STALLS].list = stalls->room;
	stalls->rankings[IPTFLOW_WAITS].list = stalls->room + 2 * wanted;
	return stalls;
}

static int compare_calls(const void *left, const void *right)
{
	const struct iptflow_slow_call *a = left, *b = right;

	if (a->ticks != b->ticks)
		return a->ticks > b->ticks ? -1 : 1;
	return (a->call.start_tsc > b->call.start_tsc) - (a->call.start_tsc < b->call.start_tsc);
}

static void prune(struct ranking *ranking, size_t wanted)
{
	qsort(ranking->list, ranking->count, sizeof(*ranking->list), compare_calls);
	if (ranking->count < wanted)
		return;
	ranking->count = wanted;
	ranking->bar = ranking->list[wanted - 1].ticks;
}

static void rank(struct ipt_stalls *stalls, enum iptflow_ranking which, uint64_t ticks,
		 const struct iptflow_call *call, const struct ipt_frame *caller)
{
	struct ranking *ranking = &stalls->rankings[which];

	if (ticks <= ranking->bar)
		return;
	ranking->list[ranking->count++] =
		(struct iptflow_slow_call){ ticks, *call, caller ? caller->code : NULL,
					    caller ? caller->address : 0 };
	if (ranking->count == 2 * stalls->wanted)
		prune(ranking, stalls->wanted);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* In the kernel, every wait lies in the tracer's driver. So it counts for the user's call. */
static bool wait_is_callers(const struct ipt_stack *stack, const struct iptflow_call *call,
			    const struct ipt_frame *caller)
{
	/* A stack's first frame is its root, and the next one is its outermost call. */
	return caller && ipt_is_kernel(call->address) && !ipt_is_kernel(stack->frames[1].address);
}

int ipt_stalls_measure(struct ipt_stalls *stalls, const struct ipt_stack *stack,
		       const struct iptflow_call *call, const struct ipt_frame *frame,
		       struct ipt_frame *caller, uint64_t *stall)
{
	uint64_t end_tsc =
		call->end_tsc - (wait_is_callers(stack, call, caller) ? call->untraced : 0);
	uint64_t duration = larger(end_tsc, call->start_tsc) - call->start_tsc;
	uint64_t ticks = frame->longest_run;
	/* The longest stall inside a call is not counted against it again. */
	uint64_t own = larger(duration, frame->inner_stall) - frame->inner_stall;

	*stall = 0;
	if (!call->start_tsc)
		return 0;
	if (!(call->marks & IPTFLOW_MARK_UNSURE_END)) {
		struct history *history = ipt_table_get(&stalls->histories,
							IPT_KEY(frame->function), sizeof(*history));

		if (!history)
			return ipt_fail_memory();
		/* The division is needed only if it can change the outcome. */
		if (history->calls >= FEWEST_CALLS && own > ticks) {
			uint64_t usual = history->ticks / history->calls;

			ticks = larger(ticks, larger(own, usual) - usual);
		}
		history->calls++;
		history->ticks += own;
	}
	if (caller)
		caller->inner_stall =
			larger(caller->inner_stall, larger(ticks, frame->inner_stall));
	*stall = ticks;
	return 0;
}

void ipt_stalls_rank(struct ipt_stalls *stalls, const struct ipt_stack *stack,
		     const struct iptflow_call *call, const struct ipt_frame *frame,
		     struct ipt_frame *caller, uint64_t stall)
{
	if (!call->start_tsc)
		return;
	rank(stalls, IPTFLOW_STALLS, stall, call, caller);
	if (wait_is_callers(stack, call, caller))
		caller->longest_wait = larger(caller->longest_wait, frame->longest_wait);
	else
		rank(stalls, IPTFLOW_WAITS, frame->longest_wait, call, caller);
}

size_t ipt_stalls_list(struct ipt_stalls *stalls, enum iptflow_ranking which,
		       const struct iptflow_slow_call **list)
{
	struct ranking *ranking = &stalls->rankings[which];

	prune(ranking, stalls->wanted);
	*list = ranking->list;
	return ranking->count;
}

void ipt_stalls_free(struct ipt_stalls *stalls)
{
	if (stalls)
		ipt_table_free(&stalls->histories);
	free(stalls);
}
