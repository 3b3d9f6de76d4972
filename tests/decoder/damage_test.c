// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Random runs with some bits flipped. IPTFLOW_RANGES reads packet by packet, and the details that
 * take the fast lane must fail at the same places, and go on from the same ones.
 */
#include <stdlib.h>

#include "lib/base/array.h"
#include "judge.h"
#include "rounds.h"
#include "support.h"

struct errors {
	/* Each has the instructions before it in place of its bytes. */
	struct iptflow_item *list;
	size_t count;
	uint64_t instructions;
};

static struct errors read_errors(struct iptflow *flow, enum iptflow_detail detail, uint32_t flags)
{
	const struct iptflow_selection selection = { .size = sizeof(selection), .flags = flags };
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct errors errors = {};
	int result;

	FLOW_OK(iptflow_reader_open(&reader, flow, &selection, detail));
	while ((result = iptflow_read(reader, &batch)) > 0) {
		for (const struct iptflow_item *item = batch.items;
		     item < batch.items + batch.count; item++) {
			if (item->kind == IPTFLOW_RANGE)
				errors.instructions += item->count;
			if (item->kind == IPTFLOW_COUNT)
				errors.instructions += item->value;
			if (item->kind != IPTFLOW_ERROR)
				continue;
			*IPT_APPEND(errors.list, errors.count) = *item;
			errors.list[errors.count - 1].bytes = errors.instructions;
		}
	}
	FLOW_OK(result);
	iptflow_reader_close(reader);
	return errors;
}

/* Returns the number of errors. */
static size_t compare_errors(struct iptflow *flow, enum iptflow_detail detail, uint32_t flags)
{
	struct errors expected = read_errors(flow, IPTFLOW_RANGES, flags);
	struct errors errors = read_errors(flow, detail, flags);

	for (size_t n = 0; n < errors.count && n < expected.count; n++) {
		CHECK_EQ(errors.list[n].offset, expected.list[n].offset);
		CHECK_EQ(errors.list[n].cause, expected.list[n].cause);
		CHECK_EQ(errors.list[n].address, expected.list[n].address);
		if (detail != IPTFLOW_COUNTS)
			CHECK_EQ(errors.list[n].bytes, expected.list[n].bytes);
	}
	CHECK_EQ(errors.count, expected.count);
	CHECK_EQ(errors.instructions, expected.instructions);
	free(errors.list);
	free(expected.list);
	return errors.count;
}

TEST(damaged_runs_have_the_same_errors_in_every_detail)
{
	size_t errors = 0, rounds = scaled(100, 3000);

	for (uint64_t round = 0; round < rounds; round++) {
		struct program_shape program_shape;
		struct run_shape run_shape;
		struct program program;
		struct iptflow *flow;
		struct run run;

		start_round(round);
		program_shape = any_program();
		make_program(&program, &program_shape);
		run_shape = any_run(&program, 6000);
		run = simulate(&program, &run_shape);
		for (size_t n = 0; n < run.trace_size / 200; n++)
			run.trace[100 + random_below(run.trace_size - 100)] ^= 1 << random_below(8);
		flow = open_run(&program, &run, NULL);
		errors += compare_errors(flow, IPTFLOW_TRANSFERS, 0);
		compare_errors(flow, IPTFLOW_COUNTS, 0);
		if (run_shape.encoding.mtc_rate)
			compare_errors(flow, IPTFLOW_TRANSFERS, IPTFLOW_TIMED);
		iptflow_close(flow);
		free_run(&run);
		free_program(&program);
	}
	CHECK(errors > rounds);
}
