// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: cut-calls EVERY CAPTURE [ELF]
 *
 * Hides a part of a capture from the stack tracker, and compares the calls with those of the whole
 * capture. A depth or an end that has no mark must be the same in both.
 *
 * The program must call probe(). After every EVERYth return from that, the trace is cut in three
 * ways: it begins there, has a gap there, or ends there. The first difference of each cut is
 * printed. The last line counts those, and the depths and ends that were compared.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include <iptflow.h>

#include "lib/base/array.h"

#define GAP_LENGTHS 50
#define MOST_STACKS 256
#define ENDING (IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNWOUND)

/* An item of the capture. Its time is replaced, so that no two calls begin at once. */
struct step {
	const struct iptflow_thread *thread;
	const struct iptflow_code *code;
	struct iptflow_item item;
	/* The call that it begins when nothing is hidden, if any. */
	struct iptflow_call call;
};

static struct iptflow *flow;
static struct step *steps;
static size_t step_count;

/* The steps from @hidden_from up to @hidden_to are not read. Between others, they leave a gap. */
static size_t hidden_from, hidden_to, next_step;

static size_t depths_compared, ends_compared;

/* The linker gives these two to the call reader, in place of the decoder's. */
int __real_iptflow_read(struct iptflow_reader *reader, struct iptflow_batch *batch);
int __wrap_iptflow_read(struct iptflow_reader *reader, struct iptflow_batch *batch);
uint64_t __wrap_ipt_reader_complete_until(const struct iptflow_reader *reader,
					  const struct iptflow_batch *batch);

static uint64_t time_of(size_t step)
{
	return step + 1;
}

int __wrap_iptflow_read(struct iptflow_reader *reader, struct iptflow_batch *batch)
{
	static struct iptflow_item items[256];
	const struct step *first;

	if (next_step == hidden_from && (!hidden_from || hidden_to == step_count))
		next_step = hidden_to;
	if (next_step == step_count)
		return 0;
	first = &steps[next_step];
	*batch = (struct iptflow_batch){ first->thread, first->code, items, 0 };
	if (next_step == hidden_from && hidden_from != hidden_to) {
		items[batch->count++] = (struct iptflow_item){ .kind = IPTFLOW_GAP,
							       .cause = IPTFLOW_GAP_OVERFLOW,
							       .tsc = time_of(hidden_from) };
		next_step = hidden_to;
		return 1;
	}
	do
		items[batch->count++] = steps[next_step++].item;
	while (batch->count < sizeof(items) / sizeof(*items) && next_step < step_count &&
	       next_step != hidden_from && steps[next_step].thread == first->thread &&
	       steps[next_step].code == first->code);
	return 1;
}

uint64_t __wrap_ipt_reader_complete_until(const struct iptflow_reader *reader,
					  const struct iptflow_batch *batch)
{
	return time_of(next_step);
}

static void load_steps(void)
{
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	int result;

	if (iptflow_reader_open(&reader, flow, NULL, IPTFLOW_FUNCTION_RANGES))
		errx(2, "%s", iptflow_error());
	while ((result = __real_iptflow_read(reader, &batch)) > 0) {
		for (size_t n = 0; n < batch.count; n++) {
			struct step *step = IPT_APPEND(steps, step_count);

			if (!step)
				err(2, "reading");
			*step = (struct step){ batch.thread, batch.code, batch.items[n], {} };
			step->item.tsc = time_of(step_count - 1);
		}
	}
	if (result)
		errx(2, "%s", iptflow_error());
	iptflow_reader_close(reader);
}

/* Gives each call to @take, until that returns false. Returns whether it has taken them all. */
static bool follow(size_t from, size_t to, bool (*take)(const struct iptflow_call *call))
{
	struct iptflow_selection timed = { .size = sizeof(timed), .flags = IPTFLOW_TIMED };
	const struct iptflow_call *list;
	struct iptflow_calls *calls;
	bool goes_on = true;
	int count = 0;

	hidden_from = from;
	hidden_to = to;
	next_step = 0;
	if (iptflow_calls_open(&calls, flow, &timed, NULL))
		errx(2, "%s", iptflow_error());
	while (goes_on && (count = iptflow_calls_read(calls, &list)) > 0)
		for (int n = 0; n < count && goes_on; n++)
			goes_on = list[n].kind != IPTFLOW_CALL_WHOLE || take(&list[n]);
	if (count < 0)
		errx(2, "%s", iptflow_error());
	iptflow_calls_close(calls);
	return goes_on;
}

static struct iptflow_call *whole_call_at(uint64_t time)
{
	return &steps[time - time_of(0)].call;
}

static bool keep_call(const struct iptflow_call *call)
{
	*whole_call_at(call->start_tsc) = *call;
	return true;
}

/* Depths count from where the trace begins, so on each stack they may differ by a constant. */
static struct {
	bool is_known;
	int difference;
} stack_bases[MOST_STACKS];

static bool has_same_depth(const struct iptflow_call *call, const struct iptflow_call *whole)
{
	int difference = (int)(whole->depth - call->depth);

	if ((call->marks | whole->marks) & IPTFLOW_MARK_UNKNOWN_DEPTH)
		return true;
	if (whole->stack >= MOST_STACKS)
		errx(2, "the program has over %d stacks", MOST_STACKS);
	depths_compared++;
	if (!stack_bases[whole->stack].is_known) {
		stack_bases[whole->stack].is_known = true;
		stack_bases[whole->stack].difference = difference;
	}
	return stack_bases[whole->stack].difference == difference;
}

static bool has_same_end(const struct iptflow_call *call, const struct iptflow_call *whole)
{
	if ((call->marks | whole->marks) & IPTFLOW_MARK_UNSURE_END)
		return true;
	ends_compared++;
	/* An unfinished call says only that it lasted at least so long. */
	if (call->marks & IPTFLOW_MARK_UNFINISHED)
		return call->end_tsc <= whole->end_tsc || (whole->marks & IPTFLOW_MARK_UNFINISHED);
	return call->end_tsc == whole->end_tsc && !((call->marks ^ whole->marks) & ENDING);
}

static bool compare_call(const struct iptflow_call *call)
{
	const struct iptflow_call *whole = whole_call_at(call->start_tsc);
	const struct iptflow_function *function;

	/* The call in which a cut trace goes on has the time of a later step. */
	if (whole->address != call->address || ((whole->marks ^ call->marks) & IPTFLOW_MARK_ENTRY))
		return true;
	if (has_same_depth(call, whole) && has_same_end(call, whole))
		return true;
	function = iptflow_locate(flow, call->code, call->address).function;
	printf("without steps %zu to %zu of %zu, %s at %" PRIu64 " has depth %u, end %" PRIu64
	       " and marks %#x, in place of %u, %" PRIu64 " and %#x\n",
	       hidden_from, hidden_to, step_count, function ? function->name : "a call",
	       call->start_tsc, call->depth, call->end_tsc, call->marks, whole->depth,
	       whole->end_tsc, whole->marks);
	return false;
}

static bool cut_differs(size_t from, size_t to)
{
	memset(stack_bases, 0, sizeof(stack_bases));
	return !follow(from, to, compare_call);
}

static bool is_return_from_probe(const struct step *step)
{
	const struct iptflow_function *function;

	if (step->item.kind != IPTFLOW_RANGE || step->item.branch != IPTFLOW_RETURN)
		return false;
	function = iptflow_locate(flow, step->code, step->item.last).function;
	return function && !strcmp(function->symbol, "probe");
}

/* Returns the number of cuts that differ. */
static size_t cut_after_probes(size_t every)
{
	size_t probes = 0, differing = 0;

	for (size_t cut = 1; cut < step_count; cut++) {
		size_t gap_end;

		if (!is_return_from_probe(&steps[cut - 1]) || probes++ % every)
			continue;
		/* Gaps differ in length, and each ends after a later return from probe(). */
		gap_end = cut + 1 + probes * 7 % GAP_LENGTHS;
		while (gap_end < step_count && !is_return_from_probe(&steps[gap_end - 1]))
			gap_end++;
		differing += cut_differs(0, cut);
		differing += gap_end < step_count && cut_differs(cut, gap_end);
		differing += cut_differs(cut, step_count);
	}
	return differing;
}

int main(int argc, char **argv)
{
	size_t every = argc == 3 || argc == 4 ? strtoul(argv[1], NULL, 10) : 0, differing;

	if (!every)
		errx(2, "usage: cut-calls EVERY CAPTURE [ELF]");
	if (iptflow_open(&flow, argv[2], NULL) ||
	    (argv[3] && iptflow_add_elf(flow, argv[3], IPTFLOW_ANY_BASE)))
		errx(2, "%s", iptflow_error());
	load_steps();
	follow(step_count, step_count, keep_call);
	differing = cut_after_probes(every);
	printf("%zu cuts differ, in %zu depths and %zu ends\n", differing, depths_compared,
	       ends_compared);
	iptflow_close(flow);
	free(steps);
	return 0;
}
