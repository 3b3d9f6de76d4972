// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The stack tracker, on random schedules in which threads hand fibres or goroutines to each other.
 * A model runs each schedule on real stacks, and so knows the depth and times of every call.
 */
#include <inttypes.h>
#include <stdio.h>

#include "made_flow.h"

#define STEPS 40
#define MOST_DEPTH 8
/* Each thread begins with up to two fibres, and each step starts one at most. */
#define MOST_FIBRES (2 * THREADS + STEPS)
/* Every switch returns to this offset of the function that makes it. */
#define SWITCH_OFFSET 0x10

struct true_call {
	int function;
	uint32_t depth;
	/* The end is 0 unless the call has returned. */
	uint64_t start, end;
	/* Where the function goes on once its latest call returns. */
	uint64_t offset;
};

struct fibre {
	uint32_t open_count;
	struct true_call *open[MOST_DEPTH + 1];
	/* A fibre that has exited stays so. */
	bool is_taken;
};

/* Goroutines go through a scheduler, while fibres switch straight to each other. */
enum kind { SWAPCONTEXT_FIBRES, LONGJMP_FIBRES, GOROUTINES, KINDS };

struct schedule {
	enum kind kind;
	/* The fewer functions there are, the more stacks look alike. */
	int function_count;
	uint64_t longest_loop;
	struct fibre fibres[MOST_FIBRES];
	size_t fibre_count;
	/* What each thread runs, or NULL while it is in the scheduler. */
	struct fibre *running[THREADS];
	/* The calls that each thread has begun, but for those that switch. */
	struct true_call calls[THREADS][2 + 2 * STEPS];
	size_t call_counts[THREADS];
};

struct conditions {
	/* How the times differ from the true ones: see blur_clocks() and stall_clocks(). */
	uint64_t step, skew;
	bool can_stall;
	/* The most items of a loop inside a probe. The streams are read that much further apart. */
	uint64_t longest_loop;
};

/* The number of calls, and of those whose depth is not marked as unknown. */
struct tally {
	uint64_t calls, known;
};

static int any_function(const struct schedule *schedule)
{
	return A + (int)random_below(schedule->function_count);
}

static struct true_call *innermost(const struct fibre *fibre)
{
	return fibre->open[fibre->open_count - 1];
}

static void begin_call(struct schedule *schedule, struct fibre *fibre, int function)
{
	struct true_call *begun = &schedule->calls[current][schedule->call_counts[current]++];

	*begun = (struct true_call){ function, fibre->open_count, .start = now };
	fibre->open[fibre->open_count++] = begun;
}

static struct fibre *new_fibre(struct schedule *schedule, int function)
{
	struct fibre *fibre = &schedule->fibres[schedule->fibre_count++];

	fibre->is_taken = true;
	begin_call(schedule, fibre, function);
	return fibre;
}

static void make_call(struct schedule *schedule, struct fibre *fibre, int function)
{
	innermost(fibre)->offset = 0x20 + 0x10 * random_below(2);
	call(function, innermost(fibre)->offset);
	begin_call(schedule, fibre, function);
}

static void make_return(struct fibre *fibre)
{
	innermost(fibre)->end = now;
	fibre->open_count--;
	ret(innermost(fibre)->function, innermost(fibre)->offset);
}

static void park_running(struct schedule *schedule)
{
	park(SWITCH_OFFSET);
	schedule->running[current]->is_taken = false;
	schedule->running[current] = NULL;
}

/* Goes to the fibre with this number, which can be the next new one, unless that is taken. */
static void switch_to(struct schedule *schedule, size_t choice, bool exits)
{
	struct fibre *fibre = &schedule->fibres[choice], *left = schedule->running[current];
	void (*go_to)(int, uint64_t) = jump;

	if (fibre->is_taken)
		return;
	if (schedule->kind == GOROUTINES) {
		call(GOGO, SWITCH_OFFSET);
	} else if (schedule->kind == SWAPCONTEXT_FIBRES && !exits) {
		call(SWAP, SWITCH_OFFSET);
		go_to = ret;
	} else {
		if (!exits)
			call_leaf(SETJMP, SWITCH_OFFSET);
		call(LONGJMP, 0x60);
	}
	if (choice == schedule->fibre_count)
		go_to(new_fibre(schedule, any_function(schedule))->open[0]->function, 0);
	else
		go_to(innermost(fibre)->function, SWITCH_OFFSET);
	if (left)
		left->is_taken = exits;
	schedule->running[current] = fibre;
	fibre->is_taken = true;
}

static void take_step(struct schedule *schedule)
{
	struct fibre *fibre = schedule->running[current];
	uint64_t choice = random_below(5);

	if (fibre && choice < 2 && fibre->open_count < MOST_DEPTH)
		make_call(schedule, fibre, any_function(schedule));
	else if (fibre && choice == 2 && fibre->open_count > 1)
		make_return(fibre);
	else if (fibre && schedule->kind == GOROUTINES)
		park_running(schedule);
	else
		switch_to(schedule, random_below(schedule->fibre_count + 1), !random_below(8));
	fibre = schedule->running[current];
	if (!fibre)
		return;
	make_call(schedule, fibre, PROBE);
	for (uint64_t n = random_below(4) ? 0 : random_below(schedule->longest_loop + 1); n; n--)
		branch(IPTFLOW_CONDITIONAL, 0x30, AT(PROBE, 0x10));
	make_return(fibre);
}

/* With a full feed, the tracker allows only for threads that it has seen to switch stacks. */
static void show_switch(struct schedule *schedule)
{
	switch_to(schedule, schedule->fibre_count, false);
	if (schedule->kind == GOROUTINES)
		park_running(schedule);
	else
		call_leaf(HANDLER, 0x70);
	keep_order();
}

/* Most steps follow each other at once, so that the clocks cannot tell their order. */
static void run_schedule(struct schedule *schedule)
{
	int thread_count = 2 + (int)random_below(THREADS - 1);

	start_afresh();
	now = 1000000;
	for (current = 0; current < thread_count; current++) {
		enable(AT(schedule->kind == GOROUTINES ? SCHEDULE : MAIN, 0));
		if (schedule->kind != GOROUTINES)
			schedule->running[current] = new_fibre(schedule, MAIN);
		if (schedule->longest_loop)
			show_switch(schedule);
	}
	for (int step = 0; step < STEPS; step++) {
		/* Each thread takes at least one step, so that its first call is in the trace. */
		current = step < thread_count ? step : (int)random_below(thread_count);
		if (!random_below(4))
			now += random_below(random_below(2) ? 3000 : 20000);
		take_step(schedule);
	}
}

static void check_call(const struct iptflow_call *got, const struct true_call *truth,
		       uint64_t tolerance)
{
	CHECK_EQ(got->address, AT(truth->function, 0));
	CHECK(imaxabs((int64_t)(got->start_tsc - truth->start)) <= tolerance);
	if (!(got->marks & IPTFLOW_MARK_UNKNOWN_DEPTH))
		CHECK_EQ(got->depth, truth->depth);
	if (got->marks & (IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNSURE_END))
		return;
	if (!truth->end)
		CHECK(got->marks & IPTFLOW_MARK_UNWOUND);
	else
		CHECK(imaxabs((int64_t)(got->end_tsc - truth->end)) <= tolerance);
}

/* A time may be off by @tolerance. */
static void check_calls(const struct schedule *schedule, uint64_t tolerance, struct tally *tally)
{
	size_t seen[THREADS] = {};

	follow(IPTFLOW_WHOLE_CALLS);
	for (const struct iptflow_call *one = results; one < results + result_count; one++) {
		uint32_t id = one->thread->id;

		if (one->kind != IPTFLOW_CALL_WHOLE || one->address > AT(PROBE, 0))
			continue;
		CHECK(seen[id] < schedule->call_counts[id]);
		check_call(one, &schedule->calls[id][seen[id]++], tolerance);
		tally->calls++;
		tally->known += !(one->marks & IPTFLOW_MARK_UNKNOWN_DEPTH);
	}
	CHECK(!memcmp(seen, schedule->call_counts, sizeof(seen)));
}

/* Fails on a wrong depth or time that has no mark. Returns the percentage of known depths. */
static uint64_t check_schedules(const struct conditions *conditions, enum kind kind)
{
	/* A thread that takes a stack can have its clock moved forward: see docs/stacks.md. */
	uint64_t tolerance = conditions->skew + 2 * conditions->step + 4096;
	uint64_t rounds = conditions->longest_loop ? scaled(50, 1000) : scaled(150, 3000);
	struct tally tally = {};

	threads[2].program = 0;
	for (uint64_t round = 0; round < rounds; round++) {
		struct schedule schedule = { .kind = kind,
					     .longest_loop = conditions->longest_loop };

		start_round(round);
		schedule.function_count = 1 + (int)random_below(3);
		run_schedule(&schedule);
		blur_clocks(conditions->step, conditions->skew);
		if (conditions->can_stall)
			stall_clocks();
		shuffle_streams(60 + conditions->longest_loop);
		check_calls(&schedule, conditions->can_stall ? UINT64_MAX : tolerance, &tally);
	}
	printf("# %" PRIu64 " of %" PRIu64 " depths are known\n", tally.known, tally.calls);
	CHECK(tally.calls);
	return 100 * tally.known / tally.calls;
}

/* To mark every depth would be no answer either, so at least @percentage must be known. */
static void check_all_kinds(struct conditions conditions, uint64_t percentage)
{
	for (enum kind kind = 0; kind < KINDS; kind++)
		CHECK(check_schedules(&conditions, kind) >= percentage);
}

TEST(random_schedules_are_right_or_marked_with_exact_clocks)
{
	check_all_kinds((struct conditions){ .step = 1 }, 50);
}

TEST(random_schedules_are_right_or_marked_with_clocks_that_differ)
{
	check_all_kinds((struct conditions){ .step = 1024, .skew = 3000 }, 45);
}

TEST(random_schedules_are_right_or_marked_with_clocks_that_stall)
{
	check_all_kinds((struct conditions){ .step = 1024, .skew = 3000, .can_stall = true }, 40);
}

TEST(random_schedules_are_right_or_marked_without_fine_times)
{
	source.has_fine_time = false;
	check_all_kinds((struct conditions){ .step = 50000, .skew = 3000 }, 35);
}

TEST(random_schedules_are_right_or_marked_with_more_trace_than_the_feed_holds)
{
	check_all_kinds((struct conditions){ .step = 1024, .skew = 3000, .longest_loop = 800 }, 25);
}
