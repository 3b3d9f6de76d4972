// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/flow/input.h"
#include "line_counts.h"
#include "topa/types.h"

struct counted_instruction {
	struct ipt_key key;
	uint64_t times;
	uint64_t taken;
	uint64_t passed;
	/* How often a branch in its own function has led to it, if it begins that function. */
	uint64_t loops;
};

/* One of the compiler's copies of a line. */
struct copy {
	struct ipt_key key;
	size_t index;
};

struct reading {
	struct ipt_line_counts *counts;
	struct iptflow *flow;
	const struct ipt_counted_file *file;
	/* By the address at which the file was first mapped. */
	struct ipt_table instructions;
	struct ipt_table copies;
	const char *latest_source;
	bool wants_latest_source;
	uint64_t latest_function;
	bool has_own_source;
};

static struct counted_instruction *get_instruction(struct reading *reading, uint64_t address)
{
	return ipt_table_get(&reading->instructions, IPT_KEY(address),
			     sizeof(struct counted_instruction));
}

static bool is_loop_to_start(const struct reading *reading, const struct iptflow_item *range)
{
	const struct ipt_counted_file *file = reading->file;

	return range->branch >= IPTFLOW_CONDITIONAL && range->branch <= IPTFLOW_JUMP_INDIRECT &&
	       range->next && range->next <= range->last &&
	       iptflow_locate(reading->flow, file->code, range->last + file->binary.bias)
			       .function_offset == range->last - range->next;
}

static int count_block(struct reading *reading, const struct ipt_counted_block *block)
{
	const struct iptflow_item *range = &block->range;
	uint64_t bias = reading->file->binary.bias, address = range->address + bias;
	struct counted_instruction *instruction = NULL;

	for (uint32_t n = 0; n < range->count; n++) {
		instruction = get_instruction(reading, address);
		if (!instruction)
			return ipt_fail_memory();
		instruction->times += block->times;
		address += iptflow_instruction_size(reading->file->code, address, range->isa);
	}
	if (!instruction)
		return 0;
	if (ipt_is_taken(range))
		instruction->taken += block->times;
	else if (range->next)
		instruction->passed += block->times;
	if (!is_loop_to_start(reading, range))
		return 0;
	instruction = get_instruction(reading, range->next + bias);
	if (!instruction)
		return ipt_fail_memory();
	instruction->loops += block->times;
	return 0;
}

static struct counted_instruction counts_at(const struct reading *reading, uint64_t address)
{
	const struct counted_instruction *found =
		ipt_table_find(&reading->instructions, IPT_KEY(address));

	return found ? *found : (struct counted_instruction){};
}

static int add_count(struct reading *reading, const struct iptflow_line *line,
		     struct ipt_line_count count)
{
	struct ipt_line_counts *counts = reading->counts;

	if (!IPT_APPEND(counts->list, counts->count))
		return ipt_fail_memory();
	count.file = line->file;
	count.line = line->number;
	count.order = counts->count;
	counts->list[counts->count - 1] = count;
	return 0;
}

static int add_function(struct reading *reading, const struct iptflow_line *line,
			const struct iptflow_function *function)
{
	struct counted_instruction first = counts_at(reading, line->address);
	size_t length = ipt_names_function_length(&reading->flow->names, reading->file->code,
						  line->address, function->symbol);

	if (line->address == reading->latest_function || function->symbol[length])
		return 0;
	reading->latest_function = line->address;
	return add_count(reading, line,
			 (struct ipt_line_count){ .kind = IPT_FUNCTION_COUNT,
						  .symbol = function->symbol,
						  .times = first.times - first.loops });
}

static int add_branches(struct reading *reading, const struct iptflow_line *line)
{
	struct iptflow_instruction instruction = { .size = 1 };
	int error = 0;

	for (uint64_t at = line->address;
	     at - line->address < line->size && instruction.size && !error;
	     at += instruction.size) {
		struct counted_instruction counted = counts_at(reading, at);

		instruction = iptflow_disassemble(reading->file->code, at, reading->file->isa);
		if (instruction.branch == IPTFLOW_CONDITIONAL)
			error = add_count(reading, line,
					  (struct ipt_line_count){ .kind = IPT_BRANCH_COUNT,
								   .times = counted.times,
								   .taken = counted.taken,
								   .passed = counted.passed });
	}
	return error;
}

static uint64_t most_times(const struct reading *reading, const struct iptflow_line *line)
{
	uint64_t most = counts_at(reading, line->address).times;

	for (uint64_t n = 1; n < line->size; n++)
		most = topa_max(most, counts_at(reading, line->address + n).times);
	return most;
}

static int add_line(struct reading *reading, const struct iptflow_line *line,
		    const struct iptflow_function *function)
{
	const void *owner =
		iptflow_inlined(reading->flow, reading->file->code, line->address, NULL);
	struct copy *copy = ipt_table_get(&reading->copies,
					  IPT_KEY(owner ?: function, line->file, line->number),
					  sizeof(*copy));
	uint64_t times = most_times(reading, line);
	struct ipt_line_count *count;

	if (!copy)
		return ipt_fail_memory();
	if (!copy->index) {
		int error =
			add_count(reading, line, (struct ipt_line_count){ .kind = IPT_LINE_COUNT });

		if (error)
			return error;
		copy->index = reading->counts->count;
	}
	count = &reading->counts->list[copy->index - 1];
	/* Such a row lies in whichever function has the next instruction, so it is no copy. */
	if (!line->size)
		count->passes = topa_max(count->passes, times);
	else
		count->times = topa_max(count->times, times);
	return 0;
}

static int take_line(const struct iptflow_line *line, void *context)
{
	struct reading *reading = context;
	struct iptflow_place place;
	int error = 0;

	if (line->file != reading->latest_source)
		reading->wants_latest_source = *line->file == '/' || !access(line->file, F_OK);
	reading->latest_source = line->file;
	if (!reading->wants_latest_source)
		return 0;
	reading->has_own_source |= !ipt_is_toolchain_source(line->file);
	place = iptflow_locate(reading->flow, reading->file->code, line->address);
	if (place.function && !place.function_offset)
		error = add_function(reading, line, place.function);
	return error ?: add_line(reading, line, place.function) ?: add_branches(reading, line);
}

int ipt_line_counts_add(struct ipt_line_counts *counts, struct iptflow *flow,
			const struct ipt_counted_file *file)
{
	struct reading reading = { .counts = counts, .flow = flow, .file = file };
	const struct ipt_counted_block *block;
	size_t cursor = 0, before = counts->count;
	int error = 0;

	while (!error && (block = ipt_table_next(&file->blocks, &cursor)))
		error = count_block(&reading, block);
	if (!error)
		error = iptflow_lines(flow, file->code, file->address, take_line, &reading);
	if (!reading.has_own_source)
		counts->count = before;
	ipt_table_free(&reading.instructions);
	ipt_table_free(&reading.copies);
	return error;
}

/* Branches stay apart, in the order of their addresses. */
static int compare_counts(const void *left, const void *right)
{
	const struct ipt_line_count *a = left, *b = right;
	int order = a->file == b->file ? 0 : strcmp(a->file, b->file);

	order = order ?: ipt_compare(a->kind, b->kind) ?: ipt_compare(a->line, b->line);
	if (order || a->kind == IPT_LINE_COUNT)
		return order;
	return a->kind == IPT_FUNCTION_COUNT ? strcmp(a->symbol, b->symbol) :
					       ipt_compare(a->order, b->order);
}

void ipt_line_counts_sort(struct ipt_line_counts *counts)
{
	struct ipt_line_count *kept = counts->list;

	if (!counts->count)
		return;
	qsort(counts->list, counts->count, sizeof(*counts->list), compare_counts);
	for (const struct ipt_line_count *at = kept + 1; at < counts->list + counts->count; at++) {
		if (compare_counts(at, kept)) {
			*++kept = *at;
		} else {
			kept->times += at->times;
			kept->passes = topa_max(kept->passes, at->passes);
		}
	}
	counts->count = kept + 1 - counts->list;
	for (struct ipt_line_count *at = counts->list; at <= kept; at++)
		at->times = at->times ?: at->passes;
}
