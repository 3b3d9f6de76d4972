// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "ifunc.h"
#include "lookup.h"
#include "similar.h"
#include "spelling.h"
#include "versions.h"

#define MOST_LISTED 32
/* These values of query.choice stand beside the N of #N. */
#define CHOICE_GLOBAL 0
#define CHOICE_NONE (-1)

/* A typed name in its parts, and the functions of that name, in order of address. */
struct query {
	char *name;
	char *version;
	long choice;
	struct ipt_symbol **matches;
	size_t count;
};

static char *trimmed(const char *text, size_t length)
{
	for (; length && strchr(IPT_SPACE, *text); length--)
		text++;
	while (length && strchr(IPT_SPACE, text[length - 1]))
		length--;
	return strndup(text, length);
}

/* @text is empty or begins with the number sign. */
static int read_choice(const char *text, long *choice)
{
	const char *word;
	char *end;

	*choice = CHOICE_NONE;
	if (!*text)
		return 0;
	word = text + 1 + strspn(text + 1, IPT_SPACE);
	*choice = CHOICE_GLOBAL;
	if (!strcasecmp(word, "g"))
		return 0;
	*choice = strtol(word, &end, 0);
	if (isdigit((unsigned char)*word) && !*end)
		return 0;
	return ipt_fail(
		-EINVAL,
		"'%s' is no choice: write #N for the Nth function, or #g for the global one", text);
}

/* Of several names for one address, one is kept: an IFUNC, or else a global one. */
static int add_match(struct query *query, struct ipt_symbol *symbol)
{
	struct ipt_symbol **match = query->count ? &query->matches[query->count - 1] : NULL;

	if (match && (*match)->offset == symbol->offset) {
		if (!(*match)->is_ifunc &&
		    (symbol->is_ifunc || symbol->is_global > (*match)->is_global))
			*match = symbol;
		return 0;
	}
	match = IPT_APPEND(query->matches, query->count);
	if (!match)
		return ipt_fail_memory();
	*match = symbol;
	return 0;
}

static int match_demangled(struct query *query, struct ipt_symbols *symbols)
{
	char *typed = ipt_spelling_normalize(query->name);
	int best = IPT_FIT_SHORTENED, error = typed ? 0 : ipt_fail_memory();

	for (size_t n = 0; !error && *typed && n < symbols->count; n++) {
		struct ipt_symbol *symbol = &symbols->list[n];
		int fit = symbol->is_stub ? IPT_FIT_NONE :
					    ipt_spelling_fit(typed, symbol->function.symbol);

		if (fit > best) {
			best = fit;
			query->count = 0;
		}
		if (fit < 0)
			error = fit;
		else if (fit == best)
			error = add_match(query, symbol);
	}
	free(typed);
	return error;
}

/* Fills in all of @query but its choice. Free it after a failure too. */
static int match(struct query *query, struct ipt_symbols *symbols, const char *text)
{
	size_t length = ipt_spelling_span(text, "@#");
	const char *version = text + length + strspn(text + length, "@");
	int error = 0;

	query->name = trimmed(text, length);
	query->version = trimmed(version, strcspn(version, "#"));
	if (!query->name || !query->version)
		return ipt_fail_memory();
	for (size_t n = 0; !error && n < symbols->count; n++)
		if (!strcmp(symbols->list[n].function.symbol, query->name))
			error = add_match(query, &symbols->list[n]);
	return error || query->count ? error : match_demangled(query, symbols);
}

static void free_query(struct query *query)
{
	free(query->matches);
	free(query->version);
	free(query->name);
}

int ipt_lookup_any(struct ipt_symbols *symbols, const char *text, struct ipt_symbol **symbol)
{
	struct query query = {};
	int error = match(&query, symbols, text);

	*symbol = !error && query.count ? query.matches[0] : NULL;
	free_query(&query);
	return error;
}

static bool is_chosen(const struct ipt_scope *scope, const struct query *query, size_t number)
{
	const struct ipt_symbol *symbol = query->matches[number];

	if (query->choice > 0 && (size_t)query->choice != number + 1)
		return false;
	if (query->choice == CHOICE_GLOBAL && !symbol->is_global)
		return false;
	if (*query->version)
		return ipt_version_is(scope->binary, symbol, query->version);
	return query->choice > 0 || query->count == 1 || !ipt_version_is_old(scope->binary, symbol);
}

/* Gives the demangled name of a match; or the linker's, where only that tells it from another. */
static const char *telling_name(const struct ipt_scope *scope, const struct query *query,
				struct ipt_symbol *symbol)
{
	const char *name = ipt_symbol_function(scope->symbols, symbol)->name;

	for (size_t n = 0; n < query->count; n++)
		if (query->matches[n] != symbol &&
		    !strcmp(name, ipt_symbol_function(scope->symbols, query->matches[n])->name))
			return symbol->function.symbol;
	return name;
}

static void list_matches(FILE *out, const struct ipt_scope *scope, const struct query *query)
{
	fputs("; candidates:", out);
	for (size_t n = 0; n < query->count && n < MOST_LISTED; n++) {
		struct ipt_symbol *symbol = query->matches[n];
		const char *name = telling_name(scope, query, symbol);
		const char *version = ipt_version_of(scope->binary, symbol);

		fprintf(out, "%s %s#%zu (", n ? "," : "", query->name, n + 1);
		if (strcmp(name, query->name) != 0 || version)
			fprintf(out, "%s%s%s ", name, version ? "@" : "", version ? version : "");
		fprintf(out, "at %#" PRIx64 ")", symbol->offset);
	}
	if (query->count > MOST_LISTED)
		fprintf(out, ", and %zu more", query->count - MOST_LISTED);
}

/* Says that @text means no function or several, as @error has it, and lists candidates. */
static int refuse(int error, const struct ipt_scope *scope, const struct query *query,
		  const char *text, char **candidates)
{
	char *message = NULL;
	size_t size;
	FILE *out = open_memstream(&message, &size);

	if (!out)
		return ipt_fail_memory();
	fprintf(out, "%s has %s '%s'", scope->name,
		error == -ENOENT ? "no function" : "several functions", text);
	if (!query->count && strpbrk(query->name, IPT_SPACE) && !strpbrk(query->name, "(<:"))
		fputs(", which is not one name; join filters with commas", out);
	else if (!query->count)
		ipt_similar_list(out, scope->symbols, query->name);
	else
		list_matches(out, scope, query);
	error = fclose(out) || !message ? ipt_fail_memory() : ipt_fail(error, "%s", message);
	if (candidates)
		*candidates = message;
	else
		free(message);
	return error;
}

/*
 * Finds the resolver that decides what a call of @symbol runs, or NULL. Where a function has a
 * definition for each kind of CPU, compilers give its own name to the default one, and call the
 * resolver NAME.resolver. A choice by number then means that default.
 */
static struct ipt_symbol *resolver_of(const struct ipt_scope *scope, const struct query *query,
				      struct ipt_symbol *symbol)
{
	size_t length = strlen(symbol->function.symbol);

	if (symbol->is_ifunc)
		return symbol;
	for (size_t n = 0; scope->binary && query->choice <= 0 && n < scope->symbols->count; n++) {
		const char *name = scope->symbols->list[n].function.symbol;

		if (!strncmp(name, symbol->function.symbol, length) &&
		    !strcmp(name + length, ".resolver"))
			return &scope->symbols->list[n];
	}
	return NULL;
}

static int choose(const struct ipt_scope *scope, const struct query *query, const char *text,
		  struct ipt_extent *extent, char **candidates)
{
	struct ipt_symbol *symbol = NULL, *resolver, chosen;

	for (size_t n = 0; n < query->count; n++) {
		if (!is_chosen(scope, query, n))
			continue;
		if (symbol)
			return refuse(-ENOTUNIQ, scope, query, text, candidates);
		symbol = query->matches[n];
	}
	if (!symbol)
		return refuse(-ENOENT, scope, query, text, candidates);
	resolver = resolver_of(scope, query, symbol);
	if (resolver) {
		int error = ipt_ifunc_choose(scope->binary, resolver, scope->pid, &chosen);

		if (error)
			return error;
		symbol = &chosen;
	}
	*extent = (struct ipt_extent){ symbol->offset, symbol->offset + symbol->function.size - 1,
				       resolver };
	return 0;
}

int ipt_lookup(const struct ipt_scope *scope, const char *text, struct ipt_extent *extent,
	       char **candidates)
{
	struct query query = {};
	int error = read_choice(text + ipt_spelling_span(text, "#"), &query.choice);

	if (candidates)
		*candidates = NULL;
	if (!error)
		error = match(&query, scope->symbols, text);
	if (!error)
		error = choose(scope, &query, text, extent, candidates);
	free_query(&query);
	return error;
}
