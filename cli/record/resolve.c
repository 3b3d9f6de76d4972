// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds what a filter names, among a file's functions or the kernel's. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/code/kernel.h"
#include "filter.h"

#define MOST_CANDIDATES 8
#define LONGEST_COMPARED 64

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Levenshtein's distance, with a name that contains the other counted as close. */
static size_t distance(const char *typed, const char *name)
{
	size_t length = strnlen(typed, LONGEST_COMPARED), row[LONGEST_COMPARED + 1];

	if (strcasestr(name, typed))
		return 1;
	for (size_t n = 0; n <= length; n++)
		row[n] = n;
	for (; *name; name++) {
		size_t diagonal = row[0]++;

		for (size_t n = 1; n <= length; n++) {
			size_t replace = diagonal + (typed[n - 1] != *name);

			diagonal = row[n];
			row[n] = least(replace, least(row[n], row[n - 1]) + 1);
		}
	}
	return row[length];
}

/* The symbol tables of a file repeat each other. */
static bool repeats(const struct binary *binary, const struct symbol *symbol)
{
	for (const struct symbol *at = symbol;
	     at > binary->symbols && at[-1].offset == symbol->offset; at--)
		if (!strcmp(at[-1].name, symbol->name))
			return true;
	return false;
}

static char *unknown(const struct binary *binary, const char *name)
{
	size_t size, listed = 0,
		     *distances = must(calloc(binary->symbol_count + 1, sizeof(size_t)));
	char *text;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%s has no function '%s'", binary->path, name);
	for (size_t n = 0; n < binary->symbol_count; n++)
		distances[n] = distance(name, binary->symbols[n].name);
	/* Once there are close ones, those further off would only distract. */
	for (size_t limit = 0; limit <= LONGEST_COMPARED && (!listed || limit <= 3); limit++)
		for (size_t n = 0; n < binary->symbol_count && listed < MOST_CANDIDATES; n++)
			if (distances[n] == limit && !binary->symbols[n].is_stub &&
			    !repeats(binary, &binary->symbols[n]))
				fprintf(out, "%s%s", listed++ ? ", " : "; candidates: ",
					binary->symbols[n].name);
	if (!listed)
		fputs("; it has no symbols", out);
	fclose(out);
	free(distances);
	return text;
}

static bool is_named(const struct binary *binary, const struct symbol *symbol, const char *name)
{
	return !strcmp(symbol->name, name) && !repeats(binary, symbol);
}

bool binary_has_function(struct binary *binary, const char *name)
{
	binary_read_symbols(binary);
	for (size_t n = 0; n < binary->symbol_count; n++)
		if (!strcmp(binary->symbols[n].name, name))
			return true;
	return false;
}

static char *ambiguous(const struct binary *binary, const char *name)
{
	size_t size, listed = 0;
	char *text;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%s has several functions '%s'; candidates:", binary->path, name);
	for (size_t n = 0; n < binary->symbol_count; n++) {
		if (!is_named(binary, &binary->symbols[n], name))
			continue;
		listed++;
		fprintf(out, "%s %s#%zu (at %#" PRIx64 ")", listed > 1 ? "," : "", name, listed,
			binary->symbols[n].offset);
	}
	fclose(out);
	return text;
}

/* @text is a name, with "#N" behind it to choose the Nth of several. */
static char *find_function(const struct binary *binary, const char *text, uint64_t *first,
			   uint64_t *last)
{
	char *name = must(strndup(text, strcspn(text, "# "))), *problem = NULL;
	const char *choice = strchr(text, '#');
	uint64_t wanted = 1, count = 0;

	if (choice && !read_number(choice + 1, &wanted))
		wanted = 0;
	for (size_t n = 0; n < binary->symbol_count; n++) {
		const struct symbol *symbol = &binary->symbols[n];

		if (is_named(binary, symbol, name) && ++count == wanted) {
			*first = symbol->offset;
			*last = symbol->offset + symbol->size - 1;
		}
	}
	if (!choice && strchr(text, ' '))
		problem = text_of("'%s' is not one name; join filters with commas", text);
	else if (!count)
		problem = unknown(binary, name);
	else if (!wanted || wanted > count || (!choice && count > 1))
		problem = ambiguous(binary, name);
	free(name);
	return problem;
}

/* ADDRESS, or FIRST-LAST. */
static bool read_addresses(const char *text, uint64_t *first, uint64_t *last)
{
	char *copy = must(strdup(text)), *rest = copy;
	bool good = read_number(strsep(&rest, "- "), first);

	*last = *first;
	if (good && rest)
		good = strchr(text, '-') && read_number(rest + strspn(rest, "- "), last);
	free(copy);
	return good;
}

/* @binary is NULL if the filter has only numbers. */
static char *resolve(struct filter *filter, const struct binary *binary)
{
	char *problem = NULL;
	uint64_t size, unused;

	if (!read_addresses(filter->from, &filter->first, &filter->last)) {
		if (!binary || isdigit((unsigned char)*filter->from))
			return text_of(
				"'%s' is not an address or a range of them, such as 0x1000-0x1fff",
				filter->from);
		problem = find_function(binary, filter->from, &filter->first, &filter->last);
	} else if (filter->first == filter->last && !filter->to && filter->action == FILTER_TRACE &&
		   !strchr(filter->from, '-')) {
		return text_of("an address needs a size or an end: %s/SIZE or %s-LAST",
			       filter->from, filter->from);
	}
	if (problem || !filter->to) {
		/* Nothing more to read. */
	} else if (read_number(filter->to, &size)) {
		filter->last = size ? filter->first + size - 1 : 0;
	} else {
		problem = binary ? find_function(binary, filter->to, &unused, &filter->last) :
				   text_of("'%s' is not a size", filter->to);
	}
	if (!problem && filter->last < filter->first)
		problem = text_of("it ends before it begins");
	filter->is_resolved = !problem;
	return problem;
}

bool resolve_addresses(struct filter *filter, char **problem)
{
	if (filter->file || !isdigit((unsigned char)*filter->from))
		return false;
	*problem = resolve(filter, NULL);
	return true;
}

static void take_all(struct filter *filter, uint64_t first, uint64_t end)
{
	filter->first = first;
	filter->last = end - 1;
	filter->is_resolved = true;
}

char *resolve_in_binary(struct filter *filter, struct binary *binary)
{
	const struct segment *last;

	if (binary->problem || !binary->segment_count)
		return text_of("%s: %s", binary->path,
			       binary->problem ? binary->problem : "it holds no code");
	filter->path = binary->path;
	if (strcmp(filter->from, "*") != 0) {
		binary_read_symbols(binary);
		return resolve(filter, binary);
	}
	last = &binary->segments[binary->segment_count - 1];
	take_all(filter, binary->segments[0].offset, last->offset + last->size);
	return NULL;
}

char *resolve_in_kernel(struct filter *filter, const char *module)
{
	static struct binary table;
	const struct symbol *last;
	char *problem;

	table = (struct binary){ .path = module && *module ? (char *)module : "the kernel" };
	problem = kernel_read_symbols(&table, KALLSYMS, module);
	if (problem)
		return problem;
	if (strcmp(filter->from, "*") != 0)
		return resolve(filter, &table);
	last = &table.symbols[table.symbol_count - 1];
	take_all(filter, table.symbols[0].offset, last->offset + last->size);
	return NULL;
}
