// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>

#include "lib/analysis/thread.h"
#include "lib/base/array.h"
#include "lib/image/spelling.h"
#include "made_flow.h"
#include "topa/types.h"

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
	[GREENLET] = NAMED("slp_switch"),
	[STUB] = NAMED("b@plt"),
	[OWN_SWITCH] = NAMED("own_switch"),
};

struct iptflow_thread threads[THREADS] = {
	{ .id = 0, .tid = 10, .stream = 0 },
	{ .id = 1, .tid = 11, .stream = 1 },
	{ .id = 2, .tid = 12, .stream = 2, .program = 1 },
};

struct entry {
	struct iptflow_item item;
	int thread;
	/* The earliest time of this item and all after it. */
	uint64_t complete_until;
};

static struct entry *entries;
static size_t entry_count, entries_read, entries_in_order;
size_t batch_size = 1;
bool has_unwind_table;
int current;
uint64_t places[THREADS], now = 1;

static int read_batch(void *unused, struct iptflow_batch *batch, uint64_t *complete_until)
{
	/* As with a real reader, a batch lasts only up to the next. */
	static struct iptflow_item items[MOST_BATCH_SIZE];
	const struct entry *first = &entries[entries_read];
	size_t count = 0;

	if (entries_read == entry_count)
		return 0;
	while (count < batch_size && entries_read < entry_count &&
	       entries[entries_read].thread == first->thread)
		items[count++] = entries[entries_read++].item;
	*batch = (struct iptflow_batch){ &threads[first->thread], (const void *)functions, items,
					 count };
	*complete_until = first->complete_until;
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

static uint32_t unwind_offset(void *unused, const struct iptflow_code *code, uint64_t address)
{
	return has_unwind_table ? address % 0x1000 : UINT32_MAX;
}

static size_t function_length(void *unused, const struct iptflow_code *code, uint64_t address,
			      const char *symbol)
{
	return ipt_length_without_piece(symbol);
}

static bool follows_stack_load(const struct iptflow_code *code, uint64_t branch, unsigned int isa)
{
	return branch % 0x1000 - AFTER_STACK_LOAD < 2;
}

static bool only_loads_stack(const struct iptflow_code *code, uint64_t function)
{
	return function == AT(OWN_SWITCH, 0);
}

struct ipt_flow_source source = { .read = read_batch,
				  .locate = locate,
				  .unwind_offset = unwind_offset,
				  .function_length = function_length,
				  .follows_stack_load = follows_stack_load,
				  .only_loads_stack = only_loads_stack,
				  .stream_count = THREADS,
				  .has_fine_time = true };

void start_afresh(void)
{
	entry_count = 0;
	entries_in_order = 0;
}

void add(struct iptflow_item item)
{
	struct entry *entry = IPT_APPEND(entries, entry_count);

	item.tsc = item.tsc ?: now++;
	*entry = (struct entry){ .item = item, .thread = current };
}

void branch(enum iptflow_branch kind, uint64_t offset, uint64_t target)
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

void enable(uint64_t address)
{
	add((struct iptflow_item){ .kind = IPTFLOW_ENABLE, .address = address });
	places[current] = address;
}

void call(int function, uint64_t offset)
{
	branch(IPTFLOW_CALL, offset - 5, AT(function, 0));
}

void ret(int function, uint64_t offset)
{
	branch(IPTFLOW_RETURN, 0xf00, AT(function, offset));
}

void jump(int function, uint64_t offset)
{
	branch(IPTFLOW_JUMP_INDIRECT, 0xe00, AT(function, offset));
}

void load_stack_and_jump(int function, uint64_t offset)
{
	branch(IPTFLOW_JUMP_INDIRECT, AFTER_STACK_LOAD, AT(function, offset));
}

void call_leaf(int function, uint64_t offset)
{
	int caller = (int)(places[current] / 0x1000);

	call(function, offset);
	ret(caller, offset);
}

void probe(void)
{
	call_leaf(PROBE, 0x800);
}

void system_call(void)
{
	branch(IPTFLOW_FAR_CALL, 0x900 - 5, 0);
	add((struct iptflow_item){ .kind = IPTFLOW_DISABLE });
}

void switch_by_longjmp(int function, uint64_t offset)
{
	call_leaf(SETJMP, 0x10);
	call(LONGJMP, 0x60);
	jump(function, offset);
}

void resume_in_b(uint64_t offset)
{
	call(GOGO, 0x10);
	jump(B, offset);
}

void park(uint64_t offset)
{
	call(MCALL, offset);
	call(SCHEDULE, 0x10);
}

void park_new_goroutine(int depth)
{
	enable(AT(SCHEDULE, 0));
	call(GOGO, 0x10);
	jump(A, 0);
	while (--depth)
		call(A, 0x20);
	call(B, 0x10);
	park(0x10);
}

void blur_clocks(uint64_t step, uint64_t skew)
{
	uint64_t leads[THREADS];

	for (int n = 0; n < THREADS; n++)
		leads[n] = random_below(skew + 1);
	for (struct entry *entry = entries; entry < entries + entry_count; entry++)
		entry->item.tsc += leads[entry->thread] - entry->item.tsc % step;
	source.time_step = source.has_fine_time ? step : 0;
}

void stop_clock(uint64_t tsc)
{
	for (struct entry *entry = entries; entry < entries + entry_count; entry++)
		if (entry->thread == current && entry->item.tsc > tsc)
			entry->item.tsc = tsc;
}

void stall_clocks(void)
{
	uint64_t stalled_at[THREADS] = {};

	for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
		uint64_t *tsc = &stalled_at[entry->thread];

		if (!random_below(*tsc ? 8 : 40))
			*tsc = *tsc ? 0 : entry->item.tsc;
		entry->item.tsc = *tsc ?: entry->item.tsc;
	}
}

void keep_order(void)
{
	entries_in_order = entry_count;
}

void shuffle_streams(uint64_t longest_turn)
{
	struct entry *shuffled = NULL;
	size_t next[THREADS], count = 0;

	for (size_t n = 0; n < entries_in_order; n++)
		*IPT_APPEND(shuffled, count) = entries[n];
	for (int n = 0; n < THREADS; n++)
		next[n] = entries_in_order;
	while (count < entry_count) {
		int thread = (int)random_below(THREADS);

		for (uint64_t left = 1 + random_below(longest_turn);
		     left && next[thread] < entry_count;) {
			const struct entry *entry = &entries[next[thread]++];

			if (entry->thread != thread)
				continue;
			*IPT_APPEND(shuffled, count) = *entry;
			left--;
		}
	}
	free(entries);
	entries = shuffled;
}

bool lacks_credit;
struct iptflow_call *results;
size_t result_count;

void follow(enum iptflow_call_order order)
{
	const struct iptflow_call_options options = { .order = order };
	const struct iptflow_call *list;
	uint64_t earliest = UINT64_MAX;
	struct ipt_call_queue queue;
	int count;

	for (size_t n = entry_count; n--;) {
		earliest = topa_min(earliest, entries[n].item.tsc);
		entries[n].complete_until = earliest;
	}
	entries_read = 0;
	result_count = 0;
	CHECK_EQ(ipt_call_queue_init(&queue, &source, &options), 0);
	if (lacks_credit)
		queue.tracker->credit = INT32_MIN;
	while ((count = ipt_call_queue_read(&queue, &list)) > 0)
		for (int n = 0; n < count; n++)
			*IPT_APPEND(results, result_count) = list[n];
	CHECK_EQ(count, 0);
	ipt_call_queue_free(&queue);
}

const char *depths(void)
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

const struct iptflow_call *first_call(int function)
{
	for (const struct iptflow_call *one = results; one < results + result_count; one++)
		if (one->kind == IPTFLOW_CALL_WHOLE && one->address == AT(function, 0))
			return one;
	FAIL("no call of %s", functions[function].name);
}

size_t count_of(enum iptflow_call_kind kind)
{
	size_t count = 0;

	for (size_t n = 0; n < result_count; n++)
		count += results[n].kind == kind;
	return count;
}
