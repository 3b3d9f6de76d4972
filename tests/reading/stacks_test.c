// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stack tracker, on made-up items. Function number N lies at N * 0x1000. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/analysis/queue.h"
#include "lib/base/array.h"
#include "tests/check.h"

enum { MAIN = 1, A, B, C, PROBE, SWAP, SETJMP, LONGJMP, HANDLER, THROW, STEP, THUNK, MCALL, GOGO };
enum { MORESTACK = GOGO + 1, SCHEDULE, RESOLVER, COLD, NAMELESS, FUNCTIONS = NAMELESS + 4 };

#define AT(function, offset) ((uint64_t)(function)*0x1000 + (offset))
#define NAMED(name)                \
	{                          \
		name, name, 0x1000 \
	}

static const struct iptflow_function functions[NAMELESS] = {
	[MAIN] = NAMED("main"),
	[A] = NAMED("a"),
	[B] = NAMED("b"),
	[C] = NAMED("c"),
	[PROBE] = NAMED("probe"),
	[SWAP] = NAMED("swapcontext"),
	[SETJMP] = NAMED("setjmp"),
	[LONGJMP] = NAMED("longjmp"),
	[HANDLER] = NAMED("handler"),
	[THROW] = NAMED("_Unwind_RaiseException"),
	[STEP] = NAMED("_Unwind_Find_FDE"),
	[THUNK] = NAMED("__x86_indirect_thunk_rax"),
	[MCALL] = NAMED("runtime.mcall"),
	[GOGO] = NAMED("runtime.gogo"),
	[MORESTACK] = NAMED("runtime.morestack"),
	[SCHEDULE] = NAMED("runtime.schedule"),
	[RESOLVER] = NAMED("_dl_runtime_resolve"),
	[COLD] = NAMED("a.cold"),
};

static const struct iptflow_thread threads[] = { { .id = 0, .tid = 10, .stream = 0 },
						 { .id = 1, .tid = 11, .stream = 1 } };

/* The made-up trace. Each item is a batch, and takes one tick unless a test sets the clock. */
struct entry {
	struct iptflow_item item;
	int thread;
};

static struct entry *entries;
static size_t entry_count, entries_read;
static int current;
static uint64_t places[2], now = 1;

static int read_batch(void *unused, struct iptflow_batch *batch)
{
	/* As with a real reader, a batch lasts only up to the next. */
	static struct iptflow_item item;

	if (entries_read == entry_count)
		return 0;
	item = entries[entries_read].item;
	*batch = (struct iptflow_batch){ &threads[entries[entries_read++].thread],
					 (const void *)functions, &item, 1 };
	return 1;
}

static struct iptflow_place locate(void *unused, const struct iptflow_code *code, uint64_t address)
{
	if (address < AT(MAIN, 0) || address >= AT(NAMELESS, 0))
		return (struct iptflow_place){};
	return (struct iptflow_place){ .function = &functions[address / 0x1000],
				       .function_offset = address % 0x1000,
				       .file = "program" };
}

static struct ipt_flow_source source = {
	.read = read_batch, .locate = locate, .stream_count = 2, .has_fine_time = true
};

static void add(struct iptflow_item item)
{
	struct entry *entry = IPT_APPEND(entries, entry_count);

	item.tsc = item.tsc ?: now++;
	*entry = (struct entry){ item, current };
}

/* Runs up to a branch of 5 bytes at @offset of the current function. */
static void branch(enum iptflow_branch kind, uint64_t offset, uint64_t target)
{
	add((struct iptflow_item){ .kind = IPTFLOW_RANGE,
				   .address = places[current],
				   .last = (places[current] & ~0xfffULL) + offset,
				   .last_size = 5,
				   .next = target,
				   .count = 1,
				   .branch = kind });
	places[current] = target;
}

static void enable(uint64_t address)
{
	add((struct iptflow_item){ .kind = IPTFLOW_ENABLE, .address = address });
	places[current] = address;
}

/* The call ends at @offset, so that is where it returns to. */
static void call(int function, uint64_t offset)
{
	branch(IPTFLOW_CALL, offset - 5, AT(function, 0));
}

static void ret(int function, uint64_t offset)
{
	branch(IPTFLOW_RETURN, 0xf00, AT(function, offset));
}

static void jump(int function, uint64_t offset)
{
	branch(IPTFLOW_JUMP_INDIRECT, 0xe00, AT(function, offset));
}

static void call_leaf(int function, uint64_t offset)
{
	int caller = (int)(places[current] / 0x1000);

	call(function, offset);
	ret(caller, offset);
}

static void probe(void)
{
	call_leaf(PROBE, 0x800);
}

static void system_call(void)
{
	branch(IPTFLOW_FAR_CALL, 0x900 - 5, 0);
	add((struct iptflow_item){ .kind = IPTFLOW_DISABLE });
}

static struct iptflow_call *results;
static size_t result_count;

static void follow(enum iptflow_call_order order)
{
	const struct iptflow_call_options options = { .order = order };
	const struct iptflow_call *list;
	struct ipt_call_queue queue;
	int count;

	entries_read = 0;
	result_count = 0;
	CHECK_EQ(ipt_call_queue_init(&queue, &source, &options), 0);
	while ((count = ipt_call_queue_read(&queue, &list)) > 0)
		for (int n = 0; n < count; n++)
			*IPT_APPEND(results, result_count) = list[n];
	CHECK_EQ(count, 0);
	ipt_call_queue_free(&queue);
}

/* Gives the depth of each call of probe(), or "?" where it is marked as unknown. */
static const char *depths(void)
{
	static char text[256];
	char *at = text;

	follow(IPTFLOW_WHOLE_CALLS);
	for (const struct iptflow_call *one = results; one < results + result_count; one++) {
		if (one->kind >= IPTFLOW_REMARK_EVENT || one->address != AT(PROBE, 0))
			continue;
		CHECK(at < text + sizeof(text) - 16);
		at += one->marks & IPTFLOW_MARK_UNKNOWN_DEPTH ? sprintf(at, " ?") :
								sprintf(at, " %u", one->depth);
	}
	return text + 1;
}

static const struct iptflow_call *first_call(int function)
{
	for (const struct iptflow_call *one = results; one < results + result_count; one++)
		if (one->kind == IPTFLOW_CALL_WHOLE && one->address == AT(function, 0))
			return one;
	FAIL("no call of %s", functions[function].name);
}

static size_t count_of(enum iptflow_call_kind kind)
{
	size_t count = 0;

	for (size_t n = 0; n < result_count; n++)
		count += results[n].kind == kind;
	return count;
}

TEST(call_has_its_start_end_and_untraced_time)
{
	enable(AT(MAIN, 0));
	now = 100;
	call(A, 0x10);
	now = 149;
	system_call();
	now = 450;
	enable(AT(A, 0x900));
	now = 500;
	ret(MAIN, 0x10);
	follow(IPTFLOW_WHOLE_CALLS);
	CHECK_EQ(first_call(A)->start_tsc, 100);
	CHECK_EQ(first_call(A)->end_tsc, 500);
	CHECK_EQ(first_call(A)->untraced, 300);
	CHECK_EQ(first_call(A)->marks, 0);
	CHECK_EQ(first_call(MAIN)->marks,
		 IPTFLOW_MARK_ENTRY | IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_STILL_OPEN);
}

TEST(longjmp_ends_the_calls_that_it_leaves_at_its_own_time)
{
	enable(AT(MAIN, 0));
	call_leaf(SETJMP, 0x10);
	call(A, 0x20);
	call(LONGJMP, 0x10);
	now = 70;
	jump(MAIN, 0x10);
	now = 900;
	probe();
	CHECK_STR(depths(), "1");
	CHECK_EQ(first_call(A)->end_tsc, 70);
	CHECK_EQ(first_call(A)->marks, IPTFLOW_MARK_UNWOUND);
}

TEST(longjmp_into_a_recursion_is_unknown_until_the_recursion_is_left)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	for (int n = 0; n < 3; n++) {
		call_leaf(SETJMP, 0x10);
		call(A, 0x20);
	}
	for (int n = 0; n < 2; n++) {
		call(LONGJMP, 0x30);
		jump(A, 0x10);
		probe();
	}
	/* Only this second longjmp is followed by returns, which show that it went to depth 1. */
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "? ? 1");
	CHECK_EQ(count_of(IPTFLOW_REMARK_DEPTH_KNOWN), 1);
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(unwinder_that_ends_in_a_return_lands_in_the_frame_that_it_has_counted)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 4; n++)
		call(A, 0x10);
	call(THROW, 0x20);
	call(B, 0x10);
	for (int n = 0; n < 3; n++)
		call_leaf(STEP, 0x10);
	ret(THROW, 0x10);
	ret(COLD, 0x40);
	probe();
	CHECK_STR(depths(), "3");
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

/* Suspends two fibres inside c(): the first at depth 1 under a(), the second at @depth. */
static void suspend_two_fibres(int depth)
{
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	ret(A, 0);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(B, 0);
	while (--depth)
		call(B, 0x20);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(MAIN, 0x10);
	now = 1000;
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
}

TEST(later_return_tells_which_fibre_went_on)
{
	suspend_two_fibres(3);
	ret(B, 0x10);
	probe();
	CHECK_STR(depths(), "4 3");
	/* The first fibre never goes on, so its calls were last seen when it was suspended. */
	CHECK(first_call(A)->end_tsc < 1000);
	CHECK_EQ(first_call(A)->marks, IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_STILL_OPEN);
	CHECK(first_call(A)->stack != first_call(B)->stack);
}

TEST(fibres_that_cannot_be_told_apart_have_no_known_depth)
{
	suspend_two_fibres(3);
	/* Whichever went on, the other is just as unknown. */
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
	ret(A, 0x10);
	probe();
	CHECK_STR(depths(), "? ? ?");
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(fibres_that_cannot_be_told_apart_keep_a_depth_that_they_share)
{
	suspend_two_fibres(1);
	CHECK_STR(depths(), "2");
	CHECK(first_call(C)->marks & IPTFLOW_MARK_UNFINISHED);
}

TEST(fibres_that_are_alike_have_known_depths_and_unsure_ends)
{
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	for (int n = 0; n < 2; n++) {
		ret(A, 0);
		call(C, 0x10);
		call(SWAP, 0x10);
	}
	ret(MAIN, 0x10);
	call(SWAP, 0x10);
	ret(C, 0x10);
	ret(A, 0x10);
	probe();
	CHECK_STR(depths(), "1");
	CHECK_EQ(first_call(C)->marks, IPTFLOW_MARK_UNSURE_END);
}

TEST(goroutine_is_found_although_its_new_thread_is_read_first)
{
	current = 1;
	now = 500;
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
	CHECK_STR(depths(), "2");
}

/* Starts a goroutine that waits inside b(), with @depth calls of a() around that. */
static void park_new_goroutine(int depth)
{
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	while (--depth)
		call(A, 0x20);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
}

/*
 * Thread 1 is read first, and parks a goroutine at tick 1,000,000. Long before that, thread 0
 * resumes one at the same address: its own at @own_depth, or for 0 one that is older than the trace.
 * Its clock next moves on to @next_tick.
 */
static const char *resume_before_another_parks(int own_depth, uint64_t next_tick)
{
	entry_count = 0;
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	current = 0;
	now = 100;
	if (own_depth)
		park_new_goroutine(own_depth);
	else
		enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(B, 0x10);
	now = next_tick;
	probe();
	return depths();
}

TEST(thread_does_not_resume_a_goroutine_that_is_only_parked_later)
{
	static const char *const expected[] = { "?", "2", "3" };

	for (int own_depth = 0; own_depth < 3; own_depth++) {
		context("own depth %d", own_depth);
		CHECK_STR(resume_before_another_parks(own_depth, 500), expected[own_depth]);
		CHECK_EQ(first_call(PROBE)->start_tsc, 500);
		CHECK_EQ(first_call(PROBE)->end_tsc, 501);
	}
}

TEST(goroutine_that_is_parked_later_leaves_a_doubt_if_the_clock_may_lag)
{
	CHECK_STR(resume_before_another_parks(0, 2000000), "?");
	CHECK_STR(resume_before_another_parks(2, 2000000), "?");
	/* Of two that are alike, the one that surely waits is taken. */
	CHECK_STR(resume_before_another_parks(1, 2000000), "2");
}

/* What follows this comes too late in the input for the current thread to wait for it. */
static void run_far_ahead(void)
{
	for (int n = 0; n < 150000; n++)
		call_leaf(C, 0x20);
}

/* Thread 0's clock never moves on, so it may be much later than it seems. */
TEST(fibre_that_is_parked_later_leaves_a_doubt_if_no_time_follows)
{
	current = 1;
	now = 1000000;
	enable(AT(HANDLER, 0));
	call(A, 0x10);
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(B, 0);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(MAIN, 0));
	call(C, 0x10);
	call(SWAP, 0x10);
	ret(C, 0x10);
	now = 100;
	probe();
	CHECK_STR(depths(), "?");
}

TEST(goroutine_that_is_parked_later_leaves_a_doubt_if_it_may_have_waited_before)
{
	current = 1;
	park_new_goroutine(1);
	call(GOGO, 0x10);
	jump(A, 0);
	call(C, 0x10);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
	/* Its return shows that the first of the two goes on. It then waits as before. */
	now = 900000;
	call(GOGO, 0x10);
	jump(B, 0x10);
	ret(A, 0x10);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
	run_far_ahead();
	current = 0;
	now = 100;
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	CHECK_STR(depths(), "?");
}

TEST(goroutine_that_is_parked_later_keeps_its_depth_when_others_are_mixed_up)
{
	park_new_goroutine(1);
	park_new_goroutine(2);
	current = 1;
	now = 1000000;
	park_new_goroutine(1);
	call(GOGO, 0x10);
	jump(B, 0x10);
	ret(A, 0x10);
	probe();
	current = 0;
	now = 100;
	/* Both go on, and then wait at another address. */
	for (int n = 0; n < 2; n++) {
		call(GOGO, 0x10);
		jump(B, 0x10);
		probe();
		call(MCALL, 0x20);
		call(SCHEDULE, 0x10);
	}
	CHECK_STR(depths(), "? ? 1");
}

/*
 * Thread 0 suspends a fibre inside C, starts two others, and then lets the first go on and
 * suspend itself one call deeper. Much later, thread 1 takes it up.
 */
static void hand_fibre_over(void)
{
	enable(AT(MAIN, 0));
	call(SWAP, 0x10);
	ret(A, 0);
	call(C, 0x10);
	call(SWAP, 0x10);
	for (int n = 0; n < 2; n++) {
		ret(B, 0);
		call(SWAP, 0x10);
	}
	ret(C, 0x10);
	call(C, 0x20);
	call(SWAP, 0x10);
	ret(MAIN, 0x10);
	system_call();
	current = 1;
	now = 1000000;
	enable(AT(HANDLER, 0));
	call(SWAP, 0x10);
	ret(C, 0x10);
	probe();
}

TEST(thread_does_not_take_a_fibre_before_another_that_took_it_much_earlier)
{
	hand_fibre_over();
	CHECK_STR(depths(), "3");
}

TEST(fibre_that_changes_threads_without_fine_times_is_right_or_unknown)
{
	source.has_fine_time = false;
	hand_fibre_over();
	CHECK(!strcmp(depths(), "3") || !strcmp(depths(), "?"));
}

/* A thread that is not read may have run the goroutine in between. */
TEST(goroutine_has_no_known_depth_if_only_some_threads_are_read)
{
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	call(B, 0x10);
	call(MCALL, 0x10);
	call(SCHEDULE, 0x10);
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	CHECK_STR(depths(), "2");
	source.lacks_threads = true;
	CHECK_STR(depths(), "?");
}

TEST(goroutine_that_is_preempted_as_its_stack_grows_goes_on_later)
{
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	call(B, 0x10);
	call(MORESTACK, 0x10);
	call(C, 0x10);
	call(SCHEDULE, 0x10);
	probe();
	call(GOGO, 0x10);
	jump(B, 0x10);
	probe();
	CHECK_STR(depths(), "1 2");
}

TEST(return_out_of_the_outermost_call_makes_the_depth_unknown)
{
	enable(AT(A, 0x10));
	probe();
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "0 ?");
}

/* Thread 1 is in the kernel from tick 100 to 200, and thread 0 has a gap. */
static const char *depths_around_gap(uint64_t from, uint64_t to)
{
	entry_count = 0;
	current = 1;
	now = 10;
	enable(AT(MAIN, 0));
	now = 99;
	system_call();
	current = 0;
	add((struct iptflow_item){ .kind = IPTFLOW_GAP, .tsc = from, .end_tsc = to });
	current = 1;
	now = 200;
	enable(AT(MAIN, 0x900));
	probe();
	return depths();
}

TEST(gap_hides_any_thread_that_was_out_of_sight_during_it)
{
	CHECK_STR(depths_around_gap(120, 180), "?");
	CHECK_STR(depths_around_gap(20, 0), "?");
	CHECK_STR(depths_around_gap(20, 60), "1");
	CHECK_STR(depths_around_gap(300, 400), "1");
}

static void run_unknown_code(uint64_t known_again)
{
	call(NAMELESS, 0x10);
	add((struct iptflow_item){ .kind = IPTFLOW_ERROR, .cause = IPTFLOW_ERROR_NO_CODE });
	places[current] = known_again;
	probe();
}

TEST(stack_goes_on_after_unknown_code_only_if_that_returns)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	run_unknown_code(AT(A, 0x10));
	run_unknown_code(AT(B, 0));
	CHECK_STR(depths(), "2 ?");
}

/* The first call may have returned unseen, and A may have been called again from elsewhere. */
TEST(stack_is_unknown_after_unknown_code_if_returns_are_compressed)
{
	source.may_hide_returns = true;
	enable(AT(MAIN, 0));
	call(A, 0x10);
	run_unknown_code(AT(A, 0x10));
	CHECK_STR(depths(), "?");
}

TEST(abort_brings_back_a_call_that_returned_inside_the_transaction)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	add((struct iptflow_item){ .kind = IPTFLOW_TRANSACTION_BEGIN });
	ret(MAIN, 0x10);
	call(B, 0x20);
	add((struct iptflow_item){ .kind = IPTFLOW_TRANSACTION_ABORT });
	add((struct iptflow_item){
		.kind = IPTFLOW_INTERRUPT, .address = AT(B, 0), .next = AT(A, 0x50) });
	places[current] = AT(A, 0x50);
	probe();
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "2 1");
	CHECK_EQ(first_call(B)->marks, IPTFLOW_MARK_UNWOUND);
	CHECK_EQ(count_of(IPTFLOW_REMARK_STRAY_RETURN), 0);
}

TEST(resolver_that_ends_in_a_return_is_not_the_caller)
{
	enable(AT(MAIN, 0));
	call(A, 0x10);
	jump(RESOLVER, 0);
	ret(B, 0);
	probe();
	ret(MAIN, 0x10);
	probe();
	CHECK_STR(depths(), "3 1");
}

/* Work in proportion to the depth for each round would be 10^10 steps, which would never end. */
TEST(signals_and_longjmps_at_a_great_depth_are_followed)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 300000; n++)
		call(A, 0x10);
	for (int n = 0; n < 40000; n++) {
		call_leaf(SETJMP, 0x20);
		system_call();
		enable(AT(HANDLER, 0));
		call(LONGJMP, 0x10);
		jump(A, 0x20);
	}
	probe();
	CHECK_STR(depths(), "300001");
}

TEST(stack_that_is_too_deep_keeps_its_depth_until_it_returns_to_a_forgotten_call)
{
	enable(AT(MAIN, 0));
	for (int n = 0; n < 600000; n++)
		call(A, 0x10);
	probe();
	for (int n = 1; n < 600000; n++)
		ret(A, 0x10);
	probe();
	CHECK_STR(depths(), "600001 ?");
	CHECK_EQ(count_of(IPTFLOW_REMARK_DEPTH_UNKNOWN), 1);
	CHECK_EQ(count_of(IPTFLOW_CALL_BEGINS), count_of(IPTFLOW_CALL_ENDS));
	CHECK_EQ(count_of(IPTFLOW_CALL_BEGINS) + count_of(IPTFLOW_CALL_WHOLE), 600003);
}

static uint64_t random_address(void)
{
	return AT(random_below(FUNCTIONS), random_below(2) * 0x10 * random_below(3));
}

static void add_random_item(uint64_t kernel)
{
	static const uint8_t branches[] = { IPTFLOW_CALL,   IPTFLOW_CALL,	   IPTFLOW_CALL,
					    IPTFLOW_RETURN, IPTFLOW_JUMP_INDIRECT, IPTFLOW_JUMP };
	uint64_t choice = random_below(100);

	if (choice < 80)
		branch(branches[random_below(ARRAY_SIZE(branches))],
		       0x10 * (1 + random_below(2)) - 5, random_address());
	else if (choice < 90)
		branch(random_below(IPTFLOW_FAR_JUMP + 1), 0x40, random_address() | kernel);
	else if (choice < 92)
		places[current] = random_address();
	else if (choice < 95)
		current = !current;
	else
		add((struct iptflow_item){
			.kind = random_below(random_below(4) ? IPTFLOW_EXEC : IPTFLOW_ERROR + 1),
			.address = random_address(),
			.next = random_below(2) * random_address(),
			.cause = IPTFLOW_ERROR_NO_CODE + random_below(2) });
}

TEST(every_call_ends_once_and_not_before_its_start_whatever_the_items)
{
	for (uint64_t round = 0; round < scaled(300, 5000); round++) {
		bool *is_open;

		context("round %d", (int)round);
		entry_count = 0;
		for (int n = 0; n < 1000; n++)
			add_random_item(random_below(2) << 63);
		follow(IPTFLOW_STARTS_AND_ENDS);
		is_open = calloc(result_count + 1, 1);
		for (const struct iptflow_call *one = results; one < results + result_count;
		     one++) {
			if (one->kind >= IPTFLOW_REMARK_EVENT)
				continue;
			CHECK_EQ(is_open[one->detail], one->kind == IPTFLOW_CALL_ENDS);
			CHECK(one->kind == IPTFLOW_CALL_BEGINS || one->end_tsc >= one->start_tsc);
			CHECK(one->depth < 1000);
			is_open[one->detail] = one->kind == IPTFLOW_CALL_BEGINS;
		}
		CHECK_EQ(count_of(IPTFLOW_CALL_BEGINS), count_of(IPTFLOW_CALL_ENDS));
		free(is_open);
	}
}
