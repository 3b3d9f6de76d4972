// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dwarf_names.h"
#include "spelling.h"

struct kept_function {
	struct iptflow_function function;
	char *demangled;
};

static int compare_paths(const void *left, const void *right)
{
	return strcmp(left, right);
}

const char *ipt_dwarf_path(struct ipt_dwarf_names *names, Dwarf_Die *unit, const char *path)
{
	Dwarf_Attribute attribute;
	const char *folder;
	char *joined, **kept;

	if (!path || *path == '/')
		return path;
	folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	if (!folder || *folder != '/' || asprintf(&joined, "%s/%s", folder, path) < 0)
		return path;
	kept = tsearch(joined, &names->paths, compare_paths);
	if (!kept || *kept != joined)
		free(joined);
	return kept ? *kept : path;
}

static int compare_functions(const void *left, const void *right)
{
	const struct iptflow_function *a = left, *b = right;

	return strcmp(a->symbol, b->symbol);
}

/* Compilers give no linker's name to a function of C, nor to many that are local to their file. */
static const char *symbol_of(Dwarf_Die *entry)
{
	static const unsigned int codes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					      DW_AT_name };
	Dwarf_Attribute attribute;
	const char *symbol = NULL;

	for (size_t n = 0; !symbol && n < sizeof(codes) / sizeof(*codes); n++)
		symbol = dwarf_formstring(dwarf_attr_integrate(entry, codes[n], &attribute));
	return symbol ?: "??";
}

static void free_function(void *element)
{
	struct kept_function *kept = element;

	free(kept->demangled);
	free(kept);
}

const struct iptflow_function *ipt_dwarf_function(struct ipt_dwarf_names *names, Dwarf_Die *entry)
{
	const struct iptflow_function wanted = { .symbol = symbol_of(entry) };
	struct iptflow_function **found = tfind(&wanted, &names->functions, compare_functions);
	struct kept_function *kept;

	if (found)
		return *found;
	kept = malloc(sizeof(*kept));
	if (!kept)
		return NULL;
	*kept = (struct kept_function){ wanted, ipt_demangle(wanted.symbol, true) };
	kept->function.name = kept->demangled ?: wanted.symbol;
	if (tsearch(kept, &names->functions, compare_functions))
		return &kept->function;
	free_function(kept);
	return NULL;
}

void ipt_dwarf_names_free(struct ipt_dwarf_names *names)
{
	tdestroy(names->paths, free);
	tdestroy(names->functions, free_function);
}
