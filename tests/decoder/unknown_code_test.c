// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Random runs of which the decoder lacks one segment of code. Each stretch of instructions that
 * it gives between two errors must have run just so, and after the stretch before it.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "judge.h"
#include "rounds.h"
#include "support.h"

struct search {
	/* The addresses that ran, and how many of them earlier stretches have used up. */
	uint64_t *truth;
	size_t truth_count;
	size_t used;
	/* The stretch since the last error. */
	uint64_t *stretch;
	size_t count;
	size_t found;
};

static void end_stretch(struct search *search)
{
	size_t size = search->count * sizeof(*search->stretch);

	if (!search->count)
		return;
	for (;; search->used++) {
		if (search->used + search->count > search->truth_count)
			FAIL("%zu instructions from %#" PRIx64 " on did not run so", search->count,
			     search->stretch[0]);
		if (!memcmp(search->truth + search->used, search->stretch, size))
			break;
	}
	search->used += search->count;
	search->found += search->count;
	search->count = 0;
}

static void add_range(struct search *search, const struct iptflow_code *code,
		      const struct iptflow_item *range)
{
	uint64_t address = range->address;

	CHECK(search->count + range->count <= search->truth_count);
	for (uint32_t n = 0; n < range->count; n++) {
		search->stretch[search->count++] = address;
		address += iptflow_instruction_size(code, address, range->isa);
	}
}

/* Return: How many instructions the decoder gives. */
static size_t judge_stretches(struct iptflow *flow, const struct run *run)
{
	struct search search = { .truth = calloc(run->step_count, sizeof(uint64_t)),
				 .stretch = calloc(run->step_count, sizeof(uint64_t)) };
	struct iptflow_reader *reader;
	struct iptflow_batch batch;

	CHECK(search.truth && search.stretch);
	for (size_t n = 0; n < run->step_count; n++)
		if (run->steps[n].kind == IPTFLOW_RANGE)
			search.truth[search.truth_count++] = run->steps[n].instruction->address;
	FLOW_OK(iptflow_reader_open(&reader, flow, NULL, IPTFLOW_RANGES));
	while (iptflow_read(reader, &batch) > 0) {
		for (const struct iptflow_item *item = batch.items;
		     item < batch.items + batch.count; item++) {
			if (item->kind == IPTFLOW_RANGE)
				add_range(&search, batch.code, item);
			else if (item->kind == IPTFLOW_ERROR)
				end_stretch(&search);
		}
	}
	end_stretch(&search);
	iptflow_reader_close(reader);
	free(search.truth);
	free(search.stretch);
	return search.found;
}

static size_t count_known(const struct run *run, const struct segment *unknown)
{
	size_t count = 0;

	for (const struct step *step = run->steps; step < run->steps + run->step_count; step++)
		count += step->kind == IPTFLOW_RANGE && step->instruction->segment != unknown;
	return count;
}

TEST(random_runs_through_unknown_code_show_nothing_wrong)
{
	size_t found = 0, known = 0;

	for (uint64_t round = 0; round < scaled(300, 20000); round++) {
		struct program_shape program_shape;
		struct run_shape run_shape;
		struct program program;
		struct iptflow *flow;
		struct run run;

		start_round(round);
		program_shape = any_program();
		make_program(&program, &program_shape);
		run_shape = any_run(&program, 1000);
		/* The decoder takes a TIP to an open call for a return, which is never deferred. */
		run_shape.spares_return_addresses = run_shape.encoding.defers_tips;
		run = simulate(&program, &run_shape);
		flow = open_run(&program, &run, &program.segments[0]);
		found += judge_stretches(flow, &run);
		known += count_known(&run, &program.segments[0]);
		iptflow_close(flow);
		free_run(&run);
		free_program(&program);
	}
	/* To show nothing at all would not be wrong either. */
	context("%zu of %zu instructions were found", found, known);
	CHECK(found > known / 2);
}
