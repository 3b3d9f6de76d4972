// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "binary.h"
#include "inlined.h"

/* Entries that are nested more deeply are passed over, which bounds the recursion. */
#define DEEPEST_ENTRY 512

struct ipt_inlined_step {
	uint64_t address;
	const struct iptflow_inlined *copy;
};

struct span {
	uint64_t start;
	uint64_t end;
	const struct iptflow_inlined *copy;
};

struct reading {
	struct ipt_inlined_table *table;
	Dwarf_Die *unit;
	Dwarf_Files *files;
	struct ipt_dwarf_names *names;
	struct span *spans;
	size_t span_count;
};

static bool read_word(Dwarf_Die *entry, unsigned int code, Dwarf_Word *word)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(entry, code, &attribute), word);
}

/* Returns the copy that @entry describes, or NULL without memory. */
static struct iptflow_inlined *add_copy(struct reading *reading, Dwarf_Die *entry,
					const struct iptflow_inlined *outer)
{
	struct ipt_inlined_table *table = reading->table;
	struct iptflow_inlined **slot = IPT_APPEND(table->copies, table->copy_count), *copy;
	Dwarf_Addr base, start, end;
	Dwarf_Word file, line;

	copy = slot ? calloc(1, sizeof(*copy)) : NULL;
	if (!copy)
		return NULL;
	*slot = copy;
	copy->function = ipt_dwarf_function(reading->names, entry);
	copy->outer = outer;
	copy->depth = outer ? outer->depth + 1 : 1;
	if (read_word(entry, DW_AT_call_file, &file) && read_word(entry, DW_AT_call_line, &line) &&
	    line) {
		copy->file = ipt_dwarf_path(reading->names, reading->unit,
					    dwarf_filesrc(reading->files, file, NULL, NULL));
		copy->line = (int)line;
	}
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		struct span *span = IPT_APPEND(reading->spans, reading->span_count);

		if (!span)
			return NULL;
		*span = (struct span){ start, end, copy };
	}
	return copy->function ? copy : NULL;
}

/* The linker moves a function that it has dropped to 0, and what was inlined there with it. */
static bool is_dropped(Dwarf_Die *function)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t found = dwarf_ranges(function, 0, &base, &start, &end);

	return found > 0 ? !start : dwarf_hasattr(function, DW_AT_ranges);
}

/* Returns false without memory. */
// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_ENTRY bounds it.
static bool read_children(struct reading *reading, Dwarf_Die *parent,
			  const struct iptflow_inlined *outer, int depth)
{
	Dwarf_Die entry;

	if (depth == DEEPEST_ENTRY || dwarf_child(parent, &entry))
		return true;
	do {
		const struct iptflow_inlined *inner = outer;
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_subprogram) {
			if (is_dropped(&entry))
				continue;
			inner = NULL;
		} else if (tag == DW_TAG_inlined_subroutine) {
			inner = add_copy(reading, &entry, outer);
			if (!inner)
				return false;
		}
		if (!read_children(reading, &entry, inner, depth + 1))
			return false;
	} while (!dwarf_siblingof(&entry, &entry));
	return true;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->copy->depth > b->copy->depth) - (a->copy->depth < b->copy->depth);
}

/* A step that lies no further than the one before takes its place. */
static bool add_step(struct ipt_inlined_table *table, uint64_t address,
		     const struct iptflow_inlined *copy)
{
	struct ipt_inlined_step *step = table->step_count ? &table->steps[table->step_count - 1] :
							    NULL;

	if (!step || step->address < address) {
		step = IPT_APPEND(table->steps, table->step_count);
		if (!step)
			return false;
		step->address = address;
	}
	step->copy = copy;
	return true;
}

/* Sweeps over the sorted spans. Those that are open lie at the array's start, innermost last. */
static bool flatten(struct ipt_inlined_table *table, struct span *spans, size_t count)
{
	size_t open = 0;

	for (size_t n = 0; n <= count; n++) {
		uint64_t start = n < count ? spans[n].start : UINT64_MAX;

		for (; open && spans[open - 1].end <= start; open--)
			if (!add_step(table, spans[open - 1].end,
				      open > 1 ? spans[open - 2].copy : NULL))
				return false;
		if (n == count || spans[n].end <= start)
			continue;
		spans[open++] = spans[n];
		if (!add_step(table, start, spans[n].copy))
			return false;
	}
	return true;
}

/* libdw opens the recorded path of a .dwo file, and would wait for ever at a FIFO there. */
static bool is_dwo_special(struct ipt_dwarf_names *names, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute) ?:
					 dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));

	return name && ipt_is_special_file(ipt_dwarf_path(names, unit, name));
}

/* With -gsplit-dwarf, the unit is only a skeleton, and its functions are in a .dwo file. */
static Dwarf_Die whole_unit(struct ipt_dwarf_names *names, Dwarf_Die *unit)
{
	Dwarf_Die split;
	uint8_t type;

	if (is_dwo_special(names, unit) ||
	    dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) ||
	    type != DW_UT_skeleton || !split.addr)
		return *unit;
	return split;
}

bool ipt_inlined_read(struct ipt_inlined_table *table, Dwarf_Die *unit,
		      struct ipt_dwarf_names *names)
{
	struct reading reading = { .table = table, .unit = unit, .names = names };
	Dwarf_Die functions = whole_unit(names, unit);
	bool is_whole;

	errno = 0;
	if (dwarf_getsrcfiles(unit, &reading.files, NULL) && errno == ENOMEM)
		return false;
	is_whole = read_children(&reading, &functions, NULL, 0);
	if (is_whole && reading.span_count)
		qsort(reading.spans, reading.span_count, sizeof(*reading.spans), compare_spans);
	is_whole = is_whole && flatten(table, reading.spans, reading.span_count);
	if (!is_whole)
		ipt_inlined_free(table);
	free(reading.spans);
	return is_whole;
}

const struct iptflow_inlined *ipt_inlined_find(const struct ipt_inlined_table *table,
					       uint64_t address, uint64_t *end)
{
	size_t before = IPT_COUNT_BEFORE(table->step_count, n, table->steps[n].address <= address);

	*end = before < table->step_count ? table->steps[before].address : UINT64_MAX;
	return before ? table->steps[before - 1].copy : NULL;
}

void ipt_inlined_free(struct ipt_inlined_table *table)
{
	for (size_t n = 0; n < table->copy_count; n++)
		free(table->copies[n]);
	free(table->copies);
	free(table->steps);
	*table = (struct ipt_inlined_table){};
}
