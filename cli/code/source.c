// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dlfcn.h>
#include <elfutils/libdw.h>

#include "cli/cli.h"
#include "source.h"

struct unit_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die unit;
};

/* The compilation units by address. Not every compiler writes .debug_aranges. */
struct lines {
	struct unit_range *ranges;
	size_t count;
};

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int compare_address(const void *key, const void *element)
{
	const struct unit_range *range = element;
	uint64_t address = *(const uint64_t *)key;

	return (address >= range->end) - (address < range->start);
}

static struct lines *read_units(struct binary *binary)
{
	struct lines *lines = must(calloc(1, sizeof(*lines)));
	Dwarf_Addr base, start, end;
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;
	Dwarf *dwarf;

	binary_read_symbols(binary);
	dwarf = dwarf_begin_elf(binary->debug_elf ? binary->debug_elf : binary->elf, DWARF_C_READ,
				NULL);
	while (dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL))
		for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &start, &end)) > 0;)
			/* The linker moves to 0 what it has dropped. */
			if (start && start < end)
				*APPEND(lines->ranges, lines->count) =
					(struct unit_range){ start, end, entry };
	if (lines->count)
		qsort(lines->ranges, lines->count, sizeof(*lines->ranges), compare_ranges);
	return lines;
}

const char *source_line(struct binary *binary, uint64_t offset, int *line)
{
	uint64_t address = binary_address_of(binary, offset);
	struct unit_range *range = NULL;
	Dwarf_Line *entry;

	if (!binary->lines)
		binary->lines = read_units(binary);
	if (binary->lines->count)
		range = bsearch(&address, binary->lines->ranges, binary->lines->count,
				sizeof(*range), compare_address);
	entry = range ? dwarf_getsrc_die(&range->unit, address) : NULL;
	return entry && !dwarf_lineno(entry, line) ? dwarf_linesrc(entry, NULL, NULL) : NULL;
}

/* A machine that runs C++ has the library that knows how; no other needs it. */
static char *demangle(const char *name)
{
	static char *(*convert)(const char *name, char *to, size_t *size, int *status);
	static bool has_looked;
	int status;

	if (!has_looked) {
		void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

		has_looked = true;
		convert = library ? dlsym(library, "__cxa_demangle") : NULL;
	}
	return convert ? convert(name, NULL, NULL, &status) : NULL;
}

const char *source_name(struct symbol *symbol)
{
	if (!symbol->source_name && !strncmp(symbol->name, "_Z", 2)) {
		size_t length = strcspn(symbol->name, "@");
		char *bare = must(strndup(symbol->name, length)), *plain = demangle(bare);

		if (plain)
			symbol->source_name = text_of("%s%s", plain, symbol->name + length);
		free(plain);
		free(bare);
	}
	if (!symbol->source_name)
		symbol->source_name = symbol->name;
	return symbol->source_name;
}
