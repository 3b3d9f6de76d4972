// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "addresses.h"
#include "stalls.h"

/* A function needs this many calls before it has a usual duration. */
#define FEWEST_CALLS 8
#define HISTORY_BITS 16

/* The calls of one function so far. */
struct history {
	uint64_t function;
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
	struct history histories[1 << HISTORY_BITS];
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

void ipt_stalls_add(struct ipt_stalls *stalls, const struct ipt_stack *stack,
		    const struct iptflow_call *call, const struct ipt_frame *frame,
		    struct ipt_frame *caller, bool is_partial)
{
	struct history *history = &stalls->histories[ipt_hash(frame->function, HISTORY_BITS)];
	/* A stack's first frame is its root, and the next one is its outermost call. */
	bool began_in_user_code = !ipt_is_kernel(stack->frames[1].address);
	/* In the kernel, every wait lies in the tracer's driver. So it counts for the user's call. */
	bool wait_is_callers = caller && ipt_is_kernel(call->address) && began_in_user_code;
	uint64_t end_tsc = wait_is_callers ? call->end_tsc - call->untraced : call->end_tsc;
	uint64_t duration = larger(end_tsc, call->start_tsc) - call->start_tsc;
	uint64_t ticks = frame->longest_run;
	/* The longest stall inside a call is not counted against it again. */
	uint64_t own = larger(duration, frame->inner_stall) - frame->inner_stall;

	if (!call->start_tsc)
		return;
	if (history->function != frame->function)
		*history = (struct history){ .function = frame->function };
	if (!is_partial && !(call->marks & IPTFLOW_MARK_UNSURE_END)) {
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
	rank(stalls, IPTFLOW_STALLS, ticks, call, caller);
	if (wait_is_callers)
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
