// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns the names in a filter into file offsets, or for the kernel into addresses. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/image/kernel.h"
#include "cli/cli.h"
#include "filter.h"

#define MOST_CANDIDATES 8
#define LONGEST_COMPARED 64

/* The functions that a filter can name, and what messages call their owner. */
struct scope {
	const char *name;
	const struct ipt_symbols *symbols;
};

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

/* Says that there is no function @name, and lists those with the most similar names. */
static char *unknown(const struct scope *scope, const char *name)
{
	const struct ipt_symbol *list = scope->symbols->list;
	size_t size, listed = 0, count = scope->symbols->count;
	size_t *distances = must(calloc(count + 1, sizeof(*distances)));
	char *text;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%s has no function '%s'", scope->name, name);
	for (size_t n = 0; n < count; n++)
		distances[n] = distance(name, list[n].function.symbol);
	/* Once there are close ones, those further off would only distract. */
	for (size_t limit = 0; limit <= LONGEST_COMPARED && (!listed || limit <= 3); limit++)
		for (size_t n = 0; n < count && listed < MOST_CANDIDATES; n++)
			if (distances[n] == limit && !list[n].is_stub)
				fprintf(out, "%s%s", listed++ ? ", " : "; candidates: ",
					list[n].function.symbol);
	if (!listed)
		fputs("; it has no symbols", out);
	fclose(out);
	free(distances);
	return text;
}

/* Returns the first symbol called @name that comes after @previous, which may be NULL. */
static const struct ipt_symbol *next_named(const struct ipt_symbols *symbols, const char *name,
					   const struct ipt_symbol *previous)
{
	for (size_t n = previous ? previous + 1 - symbols->list : 0; n < symbols->count; n++)
		if (!strcmp(symbols->list[n].function.symbol, name))
			return &symbols->list[n];
	return NULL;
}

const struct ipt_symbol *resolve_function(struct ipt_binary *binary, const char *name)
{
	return next_named(must(ipt_binary_symbols(binary)), name, NULL);
}

/* Says that several functions are called @name, and how to choose each. */
static char *ambiguous(const struct scope *scope, const char *name)
{
	const struct ipt_symbol *symbol = NULL;
	size_t size, listed = 0;
	char *text;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%s has several functions '%s'; candidates:", scope->name, name);
	while ((symbol = next_named(scope->symbols, name, symbol))) {
		listed++;
		fprintf(out, "%s %s#%zu (at %#" PRIx64 ")", listed > 1 ? "," : "", name, listed,
			symbol->offset);
	}
	fclose(out);
	return text;
}

/* Finds a function's first and last byte. @text is NAME, or NAME#N for the Nth of several. */
static char *find_function(const struct scope *scope, const char *text, uint64_t *first,
			   uint64_t *last)
{
	char *name = must(strndup(text, strcspn(text, "# "))), *problem = NULL;
	const struct ipt_symbol *symbol = NULL;
	const char *choice = strchr(text, '#');
	uint64_t wanted = 1, count = 0;

	if (choice && !read_number(choice + 1, &wanted))
		wanted = 0;
	while ((symbol = next_named(scope->symbols, name, symbol))) {
		if (++count == wanted) {
			*first = symbol->offset;
			*last = symbol->offset + symbol->function.size - 1;
		}
	}
	if (!choice && strchr(text, ' '))
		problem = text_of("'%s' is not one name; join filters with commas", text);
	else if (!count)
		problem = unknown(scope, name);
	else if (!wanted || wanted > count || (!choice && count > 1))
		problem = ambiguous(scope, name);
	free(name);
	return problem;
}

/* Reads ADDRESS or FIRST-LAST. Returns false if @text is neither. */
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

/* Sets the filter's first and last byte. @scope is NULL if it may have only numbers. */
static char *resolve(struct filter *filter, const struct scope *scope)
{
	char *problem = NULL;
	uint64_t size, unused;

	if (!read_addresses(filter->from, &filter->first, &filter->last)) {
		if (!scope || isdigit((unsigned char)*filter->from))
			return text_of(
				"'%s' is not an address or a range of them, such as 0x1000-0x1fff",
				filter->from);
		problem = find_function(scope, filter->from, &filter->first, &filter->last);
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
		problem = scope ? find_function(scope, filter->to, &unused, &filter->last) :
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

char *resolve_in_binary(struct filter *filter, struct ipt_binary *binary)
{
	const struct ipt_segment *last;

	if (ipt_binary_check(binary))
		return text_of("%s", iptdev_error());
	filter->path = binary->path;
	if (strcmp(filter->from, "*") != 0)
		return resolve(filter,
			       &(struct scope){ binary->path, must(ipt_binary_symbols(binary)) });
	last = &binary->segments[binary->segment_count - 1];
	take_all(filter, binary->segments[0].offset, last->offset + last->size);
	return NULL;
}

char *resolve_in_kernel(struct filter *filter, const char *module)
{
	struct ipt_symbols symbols = {};
	struct scope scope = { module && *module ? module : "the kernel", &symbols };
	const struct ipt_symbol *last;
	char *problem = NULL;

	if (ipt_kernel_read_symbols(&symbols, IPT_KALLSYMS, module))
		return text_of("%s", iptdev_error());
	last = &symbols.list[symbols.count - 1];
	if (strcmp(filter->from, "*") != 0)
		problem = resolve(filter, &scope);
	else
		take_all(filter, symbols.list[0].address, last->address + last->function.size);
	ipt_symbols_free(&symbols);
	return problem;
}
