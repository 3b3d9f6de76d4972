// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each allocation of a decoder fails in turn. The decoder must then either give the whole truth,
 * or fail with a message. LeakSanitizer checks that it frees everything in both cases.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "judge.h"
#include "rounds.h"
#include "support.h"

/* Allocations are numbered from 1. Those from @first_refused to @last_refused fail. */
static atomic_ulong allocations, first_refused, last_refused;

static bool is_refused(void)
{
	unsigned long number = ++allocations;

	if (number < first_refused || number > last_refused)
		return false;
	errno = ENOMEM;
	return true;
}

/* The linker sends the allocations of the libraries and of all tests here. */
typeof(malloc) __real_malloc, __wrap_malloc;
typeof(calloc) __real_calloc, __wrap_calloc;
typeof(reallocarray) __real_reallocarray, __wrap_reallocarray;
typeof(aligned_alloc) __real_aligned_alloc, __wrap_aligned_alloc;
typeof(posix_memalign) __real_posix_memalign, __wrap_posix_memalign;

void *__wrap_malloc(size_t size)
{
	return is_refused() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return is_refused() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *array, size_t count, size_t size)
{
	return is_refused() ? NULL : __real_reallocarray(array, count, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	return is_refused() ? NULL : __real_aligned_alloc(alignment, size);
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
	return is_refused() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

/* Which allocations fail: @count of them, from the one with the number @first on. */
struct shortage {
	unsigned long first;
	unsigned long count;
};

static void begin_shortage(struct shortage shortage)
{
	allocations = 0;
	first_refused = shortage.first;
	last_refused = shortage.first + shortage.count - 1;
}

/* Returns whether any allocation has failed. */
static bool end_shortage(void)
{
	last_refused = 0;
	return allocations >= first_refused;
}

/* What is decoded in one round. */
static struct program program;
static struct run run;
/* How often a decoder has reported a shortage, and how often it has done without the memory. */
static unsigned int reported, weathered;

static void count_outcome(int error, const char *message, bool has_failed)
{
	/* The search for the trace of guests has one message for whatever makes it fail. */
	bool is_explained = (error == -ENOMEM && strstr(message, "memory")) ||
			    (error == -EIO && strstr(message, "could not be searched"));

	if (error && !(has_failed && is_explained))
		FAIL("allocation %lu has given error %d: %s", (unsigned long)first_refused, error,
		     message);
	reported += !!error;
	weathered += has_failed && !error;
}

static bool try_coverage(struct shortage shortage)
{
	struct iptdev_coverage *coverage = open_coverage(&program);
	bool has_failed;
	int error;

	begin_shortage(shortage);
	error = judge_coverage(coverage, &run);
	has_failed = end_shortage();
	count_outcome(error, iptdev_error(), has_failed);
	/* A fuzzer goes on with the same cache. */
	DEV_OK(judge_coverage(coverage, &run));
	iptdev_coverage_close(coverage);
	return has_failed;
}

static bool try_flow(struct shortage shortage)
{
	bool has_any_failed = false;

	for (enum iptflow_detail detail = IPTFLOW_RANGES; detail <= IPTFLOW_COUNTS; detail++) {
		struct iptflow *flow = open_run(&program, &run, NULL);
		bool has_failed;
		int error;

		begin_shortage(shortage);
		error = judge_flow(flow, &run, detail, 0);
		has_failed = end_shortage();
		count_outcome(error, iptflow_error(), has_failed);
		iptflow_close(flow);
		has_any_failed |= has_failed;
	}
	return has_any_failed;
}

/* The address of each item that a reader gives. A failing allocator must not be asked for room. */
struct listing {
	uint64_t addresses[1 << 18];
	size_t count;
};

static int list_items(struct iptflow *flow, struct listing *listing)
{
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	int result = iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES);

	listing->count = 0;
	if (result)
		return result;
	while ((result = iptflow_read(reader, &batch)) > 0) {
		CHECK(listing->count + batch.count <= ARRAY_SIZE(listing->addresses));
		for (size_t n = 0; n < batch.count; n++)
			listing->addresses[listing->count++] = batch.items[n].address;
	}
	iptflow_reader_close(reader);
	return result;
}

/*
 * After unknown code, the decoder tries out where to go on, and that needs memory too.
 * unknown_code_test.c judges the result, and here a shortage only must not change it.
 */
static bool try_unknown_code(struct shortage shortage)
{
	struct iptflow *flow = open_run(&program, &run, &program.segments[0]);
	static struct listing plentiful, scarce;
	bool has_failed;
	int error;

	FLOW_OK(list_items(flow, &plentiful));
	begin_shortage(shortage);
	error = list_items(flow, &scarce);
	has_failed = end_shortage();
	count_outcome(error, iptflow_error(), has_failed);
	CHECK(error || scarce.count == plentiful.count);
	CHECK(scarce.count <= plentiful.count);
	for (size_t n = 0; n < scarce.count; n++)
		CHECK_EQ(scarce.addresses[n], plentiful.addresses[n]);
	iptflow_close(flow);
	return has_failed;
}

/* @try decodes the round's run during a shortage, and tells whether any allocation has failed. */
static void fail_each_allocation(bool (*try)(struct shortage shortage), uint64_t rounds)
{
	for (uint64_t round = 0; round < rounds; round++) {
		struct program_shape program_shape;
		struct run_shape run_shape;

		/* This much code and trace make the graph and the memo grow. */
		start_round(round);
		program_shape = any_program();
		program_shape.count = 2000;
		program_shape.branch_gap = 3;
		program_shape.has_kernel = false;
		make_program(&program, &program_shape);
		run_shape = any_run(&program, 6000);
		run = simulate(&program, &run_shape);
		for (unsigned long first = 1; try((struct shortage){ first, 1 }); first++)
			try((struct shortage){ first, UINT32_MAX });
		free_run(&run);
		free_program(&program);
	}
	CHECK(reported);
}

TEST(coverage_is_exact_or_fails_whichever_allocation_fails)
{
	fail_each_allocation(try_coverage, scaled(3, 40));
	/* A graph must have its memory, but a memo can do without. */
	CHECK(weathered);
}

TEST(flow_is_exact_or_fails_whichever_allocation_fails)
{
	fail_each_allocation(try_flow, scaled(4, 60));
}

TEST(way_out_of_unknown_code_is_the_same_whichever_allocation_fails)
{
	fail_each_allocation(try_unknown_code, scaled(20, 200));
}
