// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "code_file.h"
#include "judge.h"
#include "support.h"

/* How far a decoder has come through the truth. */
struct cursor {
	const char *decoder;
	const struct run *run;
	size_t index;
};

/* Shows the true steps around a difference. */
static __noreturn void differ(const struct cursor *cursor, const char *what, uint64_t got,
			      uint64_t expected)
{
	const struct run *run = cursor->run;
	size_t first = cursor->index > 8 ? cursor->index - 8 : 0;

	for (size_t n = first; n < cursor->index + 4 && n < run->step_count; n++)
		printf("# step %zu: kind %d at %#" PRIx64 ", branch %d, next %#" PRIx64 "\n", n,
		       run->steps[n].kind, run->steps[n].instruction->address,
		       run->steps[n].instruction->branch, run->steps[n].next);
	FAIL("%s, after %zu steps: %s is %#" PRIx64 ", not %#" PRIx64, cursor->decoder,
	     cursor->index, what, got, expected);
}

static void same(const struct cursor *cursor, const char *what, uint64_t got, uint64_t expected)
{
	if (got != expected)
		differ(cursor, what, got, expected);
}

#define SAME(got, expected) same(cursor, #got, got, expected)

static const struct step *take_step(struct cursor *cursor, enum iptflow_kind kind)
{
	const struct step *step = &cursor->run->steps[cursor->index];

	if (cursor->index == cursor->run->step_count)
		differ(cursor, "the number of steps", cursor->index + 1, cursor->index);
	SAME(kind, step->kind);
	cursor->index++;
	return step;
}

static void take_event(struct cursor *cursor, enum iptflow_kind kind, uint64_t address,
		       uint64_t next)
{
	const struct step *step = take_step(cursor, kind);

	SAME(next, step->next);
	if (kind != IPTFLOW_GAP && kind != IPTFLOW_DISABLE && (kind != IPTFLOW_VALUE || address))
		SAME(address, step->instruction->address);
}

static void take_libipt_event(struct cursor *cursor, const struct pt_event *event)
{
	switch (event->status_update ? ptev_tick : event->type) {
	case ptev_enabled:
		take_event(cursor, IPTFLOW_ENABLE, event->variant.enabled.ip, 0);
		break;
	case ptev_disabled:
		take_event(cursor, IPTFLOW_DISABLE, 0,
			   event->ip_suppressed ? 0 : event->variant.disabled.ip);
		break;
	case ptev_async_disabled:
		take_event(cursor, IPTFLOW_INTERRUPT, event->variant.async_disabled.at, 0);
		break;
	case ptev_async_branch:
		take_event(cursor, IPTFLOW_INTERRUPT, event->variant.async_branch.from,
			   event->variant.async_branch.to);
		break;
	case ptev_overflow:
		take_event(cursor, IPTFLOW_GAP, 0, 0);
		break;
	case ptev_ptwrite:
		take_event(cursor, IPTFLOW_VALUE, 0, event->variant.ptwrite.payload);
		break;
	case ptev_tsx:
		take_event(cursor,
			   event->variant.tsx.aborted	  ? IPTFLOW_TRANSACTION_ABORT :
			   event->variant.tsx.speculative ? IPTFLOW_TRANSACTION_BEGIN :
							    IPTFLOW_TRANSACTION_COMMIT,
			   event->variant.tsx.ip, 0);
		break;
	default:
		break;
	}
}

static int read_memory(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t address,
		       void *context)
{
	const struct program *program = context;

	for (unsigned int n = 0; n < SEGMENTS; n++) {
		const struct segment *segment = &program->segments[n];
		uint64_t offset = address - segment->address;

		if (offset >= segment->size)
			continue;
		size = size < segment->size - offset ? size : segment->size - offset;
		memcpy(buffer, segment->bytes + offset, size);
		return (int)size;
	}
	return -pte_nomap;
}

void judge_libipt(const struct program *program, const struct run *run)
{
	struct cursor *cursor = &(struct cursor){ "libipt", run, 0 };
	struct pt_config config = { .size = sizeof(config),
				    .begin = run->trace,
				    .end = run->trace + run->trace_size };
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
	int status;

	CHECK(decoder);
	CHECK(!pt_image_set_callback(pt_insn_get_image(decoder), read_memory, (void *)program));
	for (status = pt_insn_sync_forward(decoder); status >= 0;) {
		struct pt_event event;
		struct pt_insn insn;

		if (status & pts_event_pending) {
			status = pt_insn_event(decoder, &event, sizeof(event));
			if (status >= 0)
				take_libipt_event(cursor, &event);
			continue;
		}
		status = pt_insn_next(decoder, &insn, sizeof(insn));
		if (status >= 0)
			SAME(insn.ip, take_step(cursor, IPTFLOW_RANGE)->instruction->address);
	}
	SAME(-status, pte_eos);
	SAME(cursor->index, run->step_count);
	pt_insn_free_decoder(decoder);
}

struct iptflow *open_run(const struct program *program, const struct run *run,
			 const struct segment *unknown)
{
	struct iptflow_settings settings = {
		.size = sizeof(settings),
		.given = IPTFLOW_SET_MTC_PERIOD | IPTFLOW_SET_TSC_NUMERATOR |
			 IPTFLOW_SET_TSC_DENOMINATOR,
		.family = 6,
		.tsc_numerator = TICKS_PER_MTC,
		.tsc_denominator = 1,
		.cycle_ratio = 0.5,
	};
	/* No allowance for an erratum may spoil a trace that does not show it. */
	static const uint8_t models[] = { 0, 92, 94, 143 };
	struct iptflow *flow;

	write_trace(run->trace, run->trace_size);
	settings.model = models[random_below(ARRAY_SIZE(models))];
	settings.given |= settings.model ? IPTFLOW_SET_CPU : 0;
	settings.range_count = program_filters(program, settings.ranges);
	FLOW_OK(iptflow_open(&flow, "trace", &settings));
	for (unsigned int n = 0; n < SEGMENTS; n++)
		if (&program->segments[n] != unknown)
			FLOW_OK(iptflow_add_elf(flow, program->segments[n].path, IPTFLOW_ANY_BASE));
	return flow;
}

static void take_range(struct cursor *cursor, const struct iptflow_code *code,
		       const struct iptflow_item *item, enum iptflow_detail detail)
{
	const struct step *step = take_step(cursor, IPTFLOW_RANGE);

	SAME(item->address, step->instruction->address);
	SAME(item->count > 0, true);
	for (uint32_t n = 1; n < item->count; n++) {
		const struct instruction *inner = step->instruction;

		if (detail == IPTFLOW_RANGES)
			SAME(iptflow_instruction_size(code, inner->address, item->isa),
			     inner->size);
		if (detail == IPTFLOW_RANGES || inner->branch != IPTFLOW_CONDITIONAL)
			SAME(inner->branch, IPTFLOW_NO_BRANCH);
		step = take_step(cursor, IPTFLOW_RANGE);
	}
	SAME(item->last, step->instruction->address);
	SAME(item->last_size, step->instruction->size);
	SAME(item->branch, step->instruction->branch);
	/* Only after a branch that stays in the trace does a reader have to say where it led. */
	if (item->next || (item->branch != IPTFLOW_NO_BRANCH && step[1].kind != IPTFLOW_DISABLE))
		SAME(item->next, step->next);
}

static void take_item(struct cursor *cursor, const struct iptflow_code *code,
		      const struct iptflow_item *item, enum iptflow_detail detail)
{
	switch (item->kind) {
	case IPTFLOW_RANGE:
		take_range(cursor, code, item, detail);
		break;
	case IPTFLOW_VALUE:
		take_event(cursor, item->kind, item->address, item->value);
		break;
	case IPTFLOW_GAP:
		SAME(item->cause, IPTFLOW_GAP_OVERFLOW);
		take_event(cursor, item->kind, 0, 0);
		break;
	case IPTFLOW_STATE:
		break;
	default:
		take_event(cursor, item->kind, item->address, item->next);
	}
}

static uint64_t count_steps(const struct run *run, enum iptflow_kind kind)
{
	uint64_t count = 0;

	for (size_t n = 0; n < run->step_count; n++)
		count += run->steps[n].kind == kind;
	return count;
}

int judge_flow(struct iptflow *flow, const struct run *run, enum iptflow_detail detail,
	       uint32_t flags)
{
	static const char *const names[][2] = { { "ranges", "timed ranges" },
						{ "transfers", "timed transfers" },
						{ "counts", "timed counts" } };
	const struct iptflow_selection selection = { .size = sizeof(selection), .flags = flags };
	struct cursor *cursor = &(struct cursor){ names[detail][flags & IPTFLOW_TIMED], run, 0 };
	uint64_t instructions = 0, gaps = 0;
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	int result = iptflow_reader_open(&reader, flow, &selection, detail);

	if (result)
		return result;
	while ((result = iptflow_read(reader, &batch)) > 0) {
		CHECK(batch.count);
		for (const struct iptflow_item *item = batch.items;
		     item < batch.items + batch.count; item++) {
			if (item->kind == IPTFLOW_ERROR)
				printf("# %s\n", iptflow_describe(flow, batch.code, item));
			if (detail != IPTFLOW_COUNTS)
				take_item(cursor, batch.code, item, detail);
			else if (item->kind == IPTFLOW_GAP)
				gaps++;
			else if (item->kind == IPTFLOW_COUNT)
				instructions += item->value;
			else
				FAIL("a count has an item of kind %d", item->kind);
		}
	}
	iptflow_reader_close(reader);
	if (result)
		return result;
	if (detail == IPTFLOW_COUNTS) {
		SAME(instructions, count_steps(run, IPTFLOW_RANGE));
		SAME(gaps, count_steps(run, IPTFLOW_GAP));
	} else {
		SAME(cursor->index, run->step_count);
	}
	return 0;
}

struct iptdev_coverage *open_coverage(const struct program *program)
{
	struct ipt_config config = { .size = sizeof(config) };
	struct iptdev_coverage *coverage;
	void *mappings[SEGMENTS];

	for (unsigned int n = 0; n < SEGMENTS; n++) {
		const struct segment *segment = &program->segments[n];

		mappings[n] = map_code_file(segment->path, segment->address, segment->size);
		CHECK(mappings[n]);
	}
	config.range_count = program_filters(program, config.ranges);
	DEV_OK(iptdev_coverage_open(&coverage, 0, &config));
	DEV_OK(iptdev_coverage_set_flags(coverage, IPTDEV_COVERAGE_PAST_GAPS));
	for (unsigned int n = 0; n < SEGMENTS; n++)
		munmap(mappings[n], program->segments[n].size);
	return coverage;
}

static bool is_edge(const struct step *step)
{
	enum iptflow_branch branch = step->instruction->branch;

	return step->kind == IPTFLOW_RANGE &&
	       (branch == IPTFLOW_CONDITIONAL || branch == IPTFLOW_JUMP_INDIRECT ||
		branch == IPTFLOW_CALL_INDIRECT);
}

int judge_coverage(struct iptdev_coverage *coverage, const struct run *run)
{
	const struct iptdev_span span = { run->trace, run->trace_size, 0 };
	static uint8_t map[MAP_SIZE], expected[MAP_SIZE];
	int gaps;

	memset(map, 0, sizeof(map));
	memset(expected, 0, sizeof(expected));
	gaps = iptdev_coverage_add(coverage, &span, map, sizeof(map));
	for (const struct step *step = run->steps; step < run->steps + run->step_count; step++)
		if (is_edge(step))
			expect_edge(coverage, expected, step->instruction->address, step->next);
	if (gaps < 0) {
		for (size_t n = 0; n < sizeof(map); n++)
			CHECK(map[n] <= expected[n]);
		return gaps;
	}
	CHECK_EQ(gaps, count_steps(run, IPTFLOW_GAP));
	if (!memcmp(map, expected, sizeof(map)))
		return 0;
	for (size_t n = 0; n < run->step_count; n++) {
		const struct step *step = &run->steps[n];
		size_t index = iptdev_coverage_index(coverage, step->instruction->address,
						     step->next, sizeof(map));

		if (is_edge(step))
			same(&(struct cursor){ "coverage", run, n }, "the next step's counter",
			     map[index], expected[index]);
	}
	FAIL("coverage counts an edge that was never taken");
}
