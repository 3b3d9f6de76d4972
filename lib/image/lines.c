// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwfl.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "debug.h"
#include "inlined.h"
#include "lines.h"
#include "tables.h"

struct unit {
	Dwarf_Die entry;
	/* The result of find_dropped_end(), once that has been called. */
	uint64_t dropped_end;
	bool has_dropped_end;
	struct ipt_inlined_table inlined;
	bool has_inlined;
};

/* Addresses that belong to one compilation unit. */
struct unit_range {
	uint64_t start;
	uint64_t end;
	size_t unit;
};

struct ipt_lines {
	struct unit *units;
	size_t unit_count;
	/* In order of address. libdwfl's own index needs .debug_aranges, which clang leaves out. */
	struct unit_range *ranges;
	size_t range_count;
	/* What to add to an address as linked to get the DWARF's. */
	uint64_t dwarf_shift;
	struct ipt_dwarf_names names;
};

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int compare_address_to_range(const void *key, const void *element)
{
	const struct unit_range *range = element;
	uint64_t address = *(const uint64_t *)key;

	return (address >= range->end) - (address < range->start);
}

static bool add_unit(struct ipt_lines *table, Dwarf_Die *entry)
{
	struct unit *unit = IPT_APPEND(table->units, table->unit_count);
	Dwarf_Addr base, start, end;

	if (!unit)
		return false;
	unit->entry = *entry;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		struct unit_range *range;

		/* The linker moves to 0 what it has dropped. */
		if (!start || start >= end)
			continue;
		range = IPT_APPEND(table->ranges, table->range_count);
		if (!range)
			return false;
		*range = (struct unit_range){ start, end, table->unit_count - 1 };
	}
	return true;
}

/* Whether lines or inlined functions are read from the section .debug_NAME or .zdebug_NAME. */
static bool is_needed(const char *section)
{
	static const char *const names[] = { "abbrev", "addr",	   "info", "line",	 "line_str",
					     "ranges", "rnglists", "str",  "str_offsets" };
	const char *name = strstr(section, "debug_");

	for (size_t n = 0; name && n < sizeof(names) / sizeof(*names); n++)
		if (!strcmp(name + strlen("debug_"), names[n]))
			return true;
	return false;
}

/* libdw would do this itself, but it passes over a section that fails, and then changes errno. */
static void decompress_sections(struct ipt_binary *binary, Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = ipt_elf_next_section(elf, section, &header, &name))) {
		int result = 0;

		if (!is_needed(name))
			continue;
		errno = 0;
		if (header.sh_flags & SHF_COMPRESSED)
			result = elf_compress(section, 0, 0);
		else if (!strncmp(name, ".z", 2))
			result = elf_compress_gnu(section, 0, 0);
		if (result < 0)
			ipt_binary_note_failure(binary);
	}
}

static Dwarf *open_dwarf(struct ipt_binary *binary, Dwfl_Module *module, uint64_t *bias)
{
	Dwarf *dwarf;

	decompress_sections(binary, dwfl_module_getelf(module, bias));
	errno = 0;
	dwarf = dwfl_module_getdwarf(module, bias);
	if (!dwarf)
		ipt_binary_note_failure(binary);
	return dwarf && ipt_binary_join_shared(binary, dwarf) ? dwarf : NULL;
}

static void read_ranges(struct ipt_binary *binary)
{
	struct ipt_lines *table = binary->lines;
	uint64_t module_bias, dwarf_bias;
	Dwfl_Module *module = ipt_binary_module(binary, &module_bias);
	Dwarf *dwarf = module ? open_dwarf(binary, module, &dwarf_bias) : NULL;
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;
	int result;

	if (!dwarf)
		return;
	table->dwarf_shift = module_bias - dwarf_bias;
	do {
		errno = 0;
		result = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL);
	} while (!result && add_unit(table, &entry));
	/* The result is positive after the last unit. */
	if (result <= 0)
		ipt_binary_note_failure(binary);
	if (table->range_count)
		qsort(table->ranges, table->range_count, sizeof(*table->ranges), compare_ranges);
}

static const struct unit_range *range_at(const struct ipt_lines *table, uint64_t address)
{
	return bsearch(&address, table->ranges, table->range_count, sizeof(*table->ranges),
		       compare_address_to_range);
}

/*
 * The lines of a function that the linker has dropped stay in the table, at addresses from 0 up.
 * If the function is long, they reach into real code, and libdw sorts them in among that code's
 * lines. Returns the address at which they end, which is where no real code ends; or 0.
 */
static uint64_t find_dropped_end(const struct ipt_lines *table, struct unit *unit)
{
	Dwarf_Lines *lines;
	Dwarf_Addr address;
	size_t count;

	if (dwarf_getsrclines(&unit->entry, &lines, &count) ||
	    dwarf_lineaddr(dwarf_onesrcline(lines, 0), &address) || address)
		return 0;
	while (count--) {
		Dwarf_Line *line = dwarf_onesrcline(lines, count);
		const struct unit_range *range;
		bool is_end;

		if (dwarf_lineendsequence(line, &is_end) || !is_end ||
		    dwarf_lineaddr(line, &address))
			continue;
		range = range_at(table, address - 1);
		if (!range || range->end != address)
			return address;
	}
	return 0;
}

/* Returns NULL if the binary has no lines. */
static struct ipt_lines *lines_of(struct ipt_binary *binary)
{
	if (!binary->lines) {
		binary->lines = calloc(1, sizeof(*binary->lines));
		if (binary->lines)
			read_ranges(binary);
		else
			binary->lacks_memory = true;
	}
	return binary->lines && binary->lines->range_count ? binary->lines : NULL;
}

/* Has libdw read a unit's table of lines, which it then keeps. Returns false if there is none. */
static bool get_rows(struct ipt_binary *binary, struct unit *unit, Dwarf_Lines **rows,
		     size_t *count)
{
	errno = 0;
	if (!dwarf_getsrclines(&unit->entry, rows, count))
		return true;
	ipt_binary_note_failure(binary);
	return false;
}

static bool is_dropped(const struct ipt_lines *table, struct unit *unit, uint64_t address)
{
	if (!unit->has_dropped_end)
		unit->dropped_end = find_dropped_end(table, unit);
	unit->has_dropped_end = true;
	return address < unit->dropped_end;
}

static const char *source_of(struct ipt_lines *table, struct unit *unit, Dwarf_Line *row, int *line)
{
	/* Line 0 marks code that the compiler cannot attribute to a line. */
	if (!row || dwarf_lineno(row, line) || !*line)
		return NULL;
	return ipt_dwarf_path(&table->names, &unit->entry, dwarf_linesrc(row, NULL, NULL));
}

const char *ipt_binary_source(struct ipt_binary *binary, uint64_t address, int *line)
{
	struct ipt_lines *table = lines_of(binary);
	const struct unit_range *range;
	Dwarf_Lines *rows;
	struct unit *unit;
	size_t count;

	if (!table)
		return NULL;
	address += table->dwarf_shift;
	range = range_at(table, address);
	if (!range)
		return NULL;
	unit = &table->units[range->unit];
	if (!get_rows(binary, unit, &rows, &count) || is_dropped(table, unit, address))
		return NULL;
	return source_of(table, unit, dwarf_getsrc_die(&unit->entry, address), line);
}

/* Returns the address of the first compilation unit after @address, or UINT64_MAX. */
static uint64_t next_range(const struct ipt_lines *table, uint64_t address)
{
	size_t before = IPT_COUNT_BEFORE(table->range_count, n, table->ranges[n].start <= address);

	return before < table->range_count ? table->ranges[before].start : UINT64_MAX;
}

const struct iptflow_inlined *ipt_binary_inlined(struct ipt_binary *binary, uint64_t address,
						 uint64_t *size)
{
	struct ipt_lines *table = lines_of(binary);
	const struct iptflow_inlined *inlined;
	const struct unit_range *range;
	struct unit *unit;
	uint64_t end;

	*size = UINT64_MAX - address;
	if (!table)
		return NULL;
	address += table->dwarf_shift;
	range = range_at(table, address);
	if (!range) {
		*size = next_range(table, address) - address;
		return NULL;
	}
	unit = &table->units[range->unit];
	if (!unit->has_inlined && !ipt_inlined_read(&unit->inlined, &unit->entry, &table->names))
		binary->lacks_memory = true;
	unit->has_inlined = true;
	inlined = ipt_inlined_find(&unit->inlined, address, &end);
	*size = (end < range->end ? end : range->end) - address;
	return inlined;
}

/* Fills in @line from row @n of a unit's table. Returns false if the row stands for no code. */
static bool read_row(struct ipt_lines *table, struct unit *unit, Dwarf_Lines *rows, size_t n,
		     struct iptflow_line *line)
{
	Dwarf_Line *row = dwarf_onesrcline(rows, n);
	const struct unit_range *range;
	Dwarf_Addr start, end;
	bool is_end;

	if (dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineaddr(row, &start) ||
	    dwarf_lineaddr(dwarf_onesrcline(rows, n + 1), &end))
		return false;
	range = range_at(table, start);
	if (!range || &table->units[range->unit] != unit || is_dropped(table, unit, start))
		return false;
	line->address = start - table->dwarf_shift;
	line->size = (end < range->end ? end : range->end) - start;
	line->file = source_of(table, unit, row, &line->number);
	return line->file;
}

int ipt_binary_lines(struct ipt_binary *binary, uint64_t bias,
		     int (*take)(const struct iptflow_line *line, void *context), void *context)
{
	struct ipt_lines *table = lines_of(binary);
	int error = 0;

	for (size_t unit = 0; table && unit < table->unit_count && !error; unit++) {
		struct iptflow_line line;
		Dwarf_Lines *rows;
		size_t count;

		if (!get_rows(binary, &table->units[unit], &rows, &count))
			continue;
		for (size_t n = 0; n + 1 < count && !error; n++) {
			if (!read_row(table, &table->units[unit], rows, n, &line))
				continue;
			line.address += bias;
			error = take(&line, context);
		}
	}
	return !error && binary->lacks_memory ? ipt_fail_memory() : error;
}

void ipt_lines_free(struct ipt_lines *table)
{
	if (!table)
		return;
	for (size_t n = 0; n < table->unit_count; n++)
		ipt_inlined_free(&table->units[n].inlined);
	ipt_dwarf_names_free(&table->names);
	free(table->ranges);
	free(table->units);
	free(table);
}
