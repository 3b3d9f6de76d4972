// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A profile's sink takes short cuts, and skims most calls past the tracker. On random items, it must
 * give what the tracker and ipt_profile_take() give without any. Function N lies at N * 0x1000.
 */
#include <stdlib.h>

#include "lib/analysis/profile_calls.h"
#include "lib/analysis/queue.h"
#include "lib/analysis/tracker.h"
#include "tests/check.h"

#define ITEMS 4000
#define BATCH_ITEMS 250
#define DEEPEST 100
#define FUNCTION_SIZE 0x1000
#define NAMED(name)                       \
	{                                 \
		name, name, FUNCTION_SIZE \
	}

/* The first is no function. From the fifth on, they are seldom entered. */
static const struct iptflow_function symbols[] = {
	{},
	NAMED("a"),
	NAMED("b"),
	NAMED("c"),
	NAMED("a"),
	NAMED("a.cold"),
	NAMED("setjmp"),
	NAMED("longjmp"),
	NAMED("swapcontext"),
	NAMED("__x86_indirect_thunk_rax"),
	{ "without_size", "without_size", 0 },
};

#define PLAIN_FUNCTIONS 3
#define NAMELESS_FUNCTIONS 3

static const struct iptflow_thread threads[] = { { .id = 0, .tid = 10, .stream = 0 },
						 { .id = 1, .tid = 11, .stream = 1 } };
static struct iptflow_item items[ITEMS];
static size_t items_read;
/* Only the addresses of these count. */
static const char codes[2];
/* Is added to every address, to put the code into the kernel. */
static uint64_t base;
/* A function has so many places. Many make the table of sites grow. */
static uint64_t place_count;

/* Where a made-up thread runs, and where its calls return to. */
struct made_up_thread {
	uint64_t place;
	uint64_t returns[DEEPEST];
	size_t depth;
};

static struct iptflow_place locate(void *unused, const struct iptflow_code *code, uint64_t address)
{
	uint64_t number = (address - base) / FUNCTION_SIZE;
	struct iptflow_place place = { .file = "program", .file_offset = address };

	/* In the later code, the first two functions have changed places. */
	if (code == (const void *)&codes[1] && (number == 1 || number == 2))
		number = 3 - number;
	if (number && number < ARRAY_SIZE(symbols) &&
	    (symbols[number].size || !(address % FUNCTION_SIZE))) {
		place.function = &symbols[number];
		place.function_offset = address % FUNCTION_SIZE;
	} else {
		/* None, half or all of the rest is known to have no symbol. */
		place.nameless_size = (FUNCTION_SIZE - address % FUNCTION_SIZE) * (number % 3) / 2;
	}
	return place;
}

static uint32_t unwind_offset(void *unused, const struct iptflow_code *code, uint64_t address)
{
	return address / FUNCTION_SIZE % 4 ? address % FUNCTION_SIZE : UINT32_MAX;
}

static size_t function_length(void *unused, const struct iptflow_code *code, uint64_t address,
			      const char *symbol)
{
	return strcspn(symbol, ".");
}

static bool follows_stack_load(const struct iptflow_code *code, uint64_t branch, unsigned int isa)
{
	return branch % 2;
}

static bool only_loads_stack(const struct iptflow_code *code, uint64_t function)
{
	return false;
}

/* The linker sends a profile's questions here. Only this file asks without an input. */
typeof(iptflow_locate) __real_iptflow_locate, __wrap_iptflow_locate;

struct iptflow_place __wrap_iptflow_locate(struct iptflow *flow, const struct iptflow_code *code,
					   uint64_t address)
{
	return flow ? __real_iptflow_locate(flow, code, address) : locate(NULL, code, address);
}

static int read_batch(void *unused, struct iptflow_batch *batch, uint64_t *complete_until)
{
	if (items_read == ITEMS)
		return 0;
	*complete_until = items[items_read].tsc;
	*batch = (struct iptflow_batch){ &threads[items_read / BATCH_ITEMS % 2],
					 (const void *)&codes[items_read >= ITEMS / 2],
					 items + items_read, BATCH_ITEMS };
	items_read += BATCH_ITEMS;
	return 1;
}

/* One in @rarity things is out of the ordinary. */
static uint64_t any_function(uint64_t rarity)
{
	if (!random_below(rarity))
		return base + FUNCTION_SIZE * (1 + random_below(ARRAY_SIZE(symbols) - 1));
	if (!random_below(3))
		return base +
		       FUNCTION_SIZE * (ARRAY_SIZE(symbols) + random_below(NAMELESS_FUNCTIONS));
	return base + FUNCTION_SIZE * (1 + random_below(PLAIN_FUNCTIONS));
}

static uint64_t any_place_in(uint64_t function)
{
	return function / FUNCTION_SIZE * FUNCTION_SIZE + 0x10 + 5 * random_below(place_count);
}

static struct iptflow_item any_range(struct made_up_thread *thread, uint64_t rarity,
				     uint64_t call_share)
{
	struct iptflow_item range = { .address = thread->place,
				      .last = any_place_in(thread->place),
				      .count = 1 + random_below(9),
				      .last_size = 5 };
	uint64_t choice = random_below(100);

	if (choice < call_share && thread->depth < DEEPEST) {
		range.branch = IPTFLOW_CALL + random_below(2);
		range.next = any_function(rarity);
		thread->returns[thread->depth++] = range.last + range.last_size;
	} else if (choice < 70 && thread->depth) {
		range.branch = IPTFLOW_RETURN;
		range.next = thread->returns[--thread->depth];
	} else {
		range.branch = random_below(IPTFLOW_JUMP_INDIRECT + 1);
		range.next = choice < 85 ? any_place_in(range.last) : any_function(rarity);
	}
	if (!random_below(rarity))
		range.next = random_below(4) ? any_place_in(any_function(rarity)) : 0;
	if (!random_below(4 * rarity))
		range.branch = random_below(IPTFLOW_FAR_JUMP + 1);
	thread->place = range.next ?: any_function(rarity);
	return range;
}

static void make_items(bool is_timed)
{
	uint64_t rarity = 5 << random_below(8), call_share = 30 + random_below(20), now = 1;
	struct made_up_thread made_up[2] = {};

	base = random_below(4) ? 0 : 1ULL << 63;
	place_count = random_below(4) ? 4 : 800;
	made_up[0].place = made_up[1].place = base + FUNCTION_SIZE;
	for (size_t n = 0; n < ITEMS; n++) {
		struct made_up_thread *thread = &made_up[n / BATCH_ITEMS % 2];

		if (random_below(2 * rarity))
			items[n] = any_range(thread, rarity, call_share);
		else
			items[n] = (struct iptflow_item){
				.kind = 1 + random_below(IPTFLOW_SWITCH_OUT),
				.address = thread->place,
				.next = random_below(2) * thread->place,
				.cause = IPTFLOW_ERROR_NO_CODE + random_below(2),
			};
		now += random_below(4) ? 0 : random_below(1000);
		items[n].tsc = is_timed ? now : 0;
	}
}

/* One pass over the items. */
struct pass {
	/* Passes on each call and item as an entry, in a slot that is never used again. */
	struct ipt_call_sink sink;
	struct ipt_profile profile;
	uint32_t slots;
	uint64_t remarks_hash;
};

static void take(struct ipt_call_sink *sink, const struct iptflow_call *entry)
{
	CHECK_EQ(ipt_profile_take(&((struct pass *)sink)->profile, entry), 0);
}

static void take_start(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		       struct ipt_frame *frame)
{
	struct iptflow_call entry;

	ipt_describe_frame(&entry, frame, IPTFLOW_CALL_BEGINS);
	entry.slot = frame->ticket = ++((struct pass *)sink)->slots;
	take(sink, &entry);
}

static void take_end(struct ipt_call_sink *sink, const struct ipt_stack *stack,
		     const struct ipt_frame *frame, struct ipt_frame *caller, uint64_t tsc)
{
	struct iptflow_call entry;

	ipt_describe_frame(&entry, frame, IPTFLOW_CALL_ENDS);
	entry.slot = frame->ticket;
	entry.caller = caller ? caller->ticket : 0;
	entry.end_tsc = tsc;
	take(sink, &entry);
}

static void take_item(struct ipt_call_sink *sink, const struct ipt_thread *thread,
		      const struct iptflow_item *item)
{
	const struct ipt_stack *stack = thread->stack;
	uint32_t shown = stack->top->shown;

	take(sink, &(struct iptflow_call){ .thread = thread->who,
					   .code = thread->code,
					   .event = *item,
					   .slot = shown ? stack->frames[shown].ticket : 0,
					   .stack = stack->number,
					   .kind = IPTFLOW_REMARK_ITEM });
}

static void take_remark(struct ipt_call_sink *sink, const struct iptflow_call *remark)
{
	const uint64_t fields[] = { remark->kind, remark->address, remark->stack,
				    remark->thread->id };
	struct pass *pass = (struct pass *)sink;

	for (size_t n = 0; n < ARRAY_SIZE(fields); n++)
		pass->remarks_hash =
			__builtin_bswap64((pass->remarks_hash + fields[n]) * GOLDEN_RATIO);
}

static void run_pass(struct pass *pass, bool takes_short_cuts)
{
	const struct ipt_flow_source source = { .read = read_batch,
						.locate = locate,
						.unwind_offset = unwind_offset,
						.follows_stack_load = follows_stack_load,
						.only_loads_stack = only_loads_stack,
						.function_length = function_length,
						.stream_count = ARRAY_SIZE(threads),
						.has_fine_time = pass->profile.is_timed };
	struct ipt_call_sink *sink = &pass->sink;
	struct ipt_tracker *tracker;
	int result;

	*sink = (struct ipt_call_sink){
		.begin = take_start, .end = take_end, .remark = take_remark, .item = take_item
	};
	if (takes_short_cuts) {
		sink = ipt_profile_sink(&pass->profile);
		sink->next = &pass->sink;
	}
	items_read = 0;
	tracker = ipt_tracker_new(&source, sink);
	do
		result = ipt_tracker_step(tracker);
	while (result > 0);
	CHECK_EQ(result, 0);
	CHECK_EQ(pass->profile.error, 0);
	ipt_tracker_free(tracker);
}

static void compare_rows(const struct ipt_profile *profile, const struct ipt_row *row,
			 const struct ipt_row *expected)
{
	const struct ipt_durations *durations = &expected->durations;

	CHECK(row);
	CHECK_EQ(row->calls, expected->calls);
	CHECK_EQ(row->self.instructions, expected->self.instructions);
	CHECK_EQ(row->self.ticks, expected->self.ticks);
	CHECK_EQ(row->self.kernel, expected->self.kernel);
	CHECK_EQ(row->self.untraced, expected->self.untraced);
	CHECK_EQ(row->self.switched_out, expected->self.switched_out);
	CHECK_EQ(row->total, expected->total);
	CHECK_EQ(row->longest_unsure.count, expected->longest_unsure.count);
	/* The rest has no meaning without durations. */
	if (!profile->is_timed && !profile->compares_calls)
		return;
	CHECK_EQ(row->is_total_unsure, expected->is_total_unsure);
	CHECK_EQ(row->shortest_unsure, expected->shortest_unsure);
	CHECK(!memcmp(&row->longest_unsure, &expected->longest_unsure, sizeof(struct ipt_bin)));
	CHECK_EQ(row->durations.bin_count, durations->bin_count);
	for (size_t n = 0; n < durations->bin_count; n++)
		CHECK(!memcmp(&row->durations.bins[n], &durations->bins[n],
			      sizeof(struct ipt_bin)));
}

TEST(short_cuts_of_a_profile_change_no_figure_and_no_remark)
{
	for (uint64_t round = 0; round < scaled(400, 10000); round++) {
		struct ipt_functions functions = {};
		struct pass plain = { .profile = { .meter.functions = &functions,
						   .is_timed = round % 2,
						   .compares_calls = round % 3 == 0,
						   .is_by_thread = round % 5 == 0 } };
		struct pass quick = plain;
		size_t cursor = 0;

		context("round %d", (int)round);
		make_items(plain.profile.is_timed);
		run_pass(&plain, false);
		run_pass(&quick, true);
		CHECK_EQ(quick.remarks_hash, plain.remarks_hash);
		CHECK_EQ(ipt_table_count(&quick.profile.rows),
			 ipt_table_count(&plain.profile.rows));
		for (struct ipt_row *row; (row = ipt_table_next(&plain.profile.rows, &cursor));)
			compare_rows(&plain.profile, ipt_table_find(&quick.profile.rows, row->key),
				     row);
		ipt_profile_free(&plain.profile);
		ipt_profile_free(&quick.profile);
		ipt_functions_free(&functions);
	}
}

TEST(code_that_runs_under_an_open_call_of_its_function_is_not_added_to_its_total_again)
{
	struct ipt_profiled_call calls[2];
	struct ipt_profile profile = {};
	struct ipt_row row = {};

	for (uint64_t stack = 1; stack <= 2; stack++)
		CHECK_EQ(ipt_profile_begin_call(&profile, &calls[stack - 1], &row, stack), 0);
	for (uint64_t stack = 1; stack <= 2; stack++)
		ipt_profile_add_outside(&profile, &row, stack, 100);
	CHECK_EQ(row.total, 0);
	CHECK(!row.is_total_unsure);
	ipt_profile_add_outside(&profile, &row, 3, 100);
	CHECK_EQ(row.total, 100);
	ipt_profile_free(&profile);
}
