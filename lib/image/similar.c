// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "similar.h"
#include "spelling.h"

#define MOST_CANDIDATES 8
#define LONGEST_COMPARED 64
#define CLOSE 3

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Levenshtein's distance. A name that contains @typed is close, most of all as its last part. */
static size_t distance(const char *typed, const char *name)
{
	size_t length = strlen(typed), row[LONGEST_COMPARED + 1];
	const char *colon = strrchr(name, ':');

	if (!strcmp(name, typed) || (colon && !strcmp(colon + 1, typed)))
		return 0;
	if (strcasestr(name, typed))
		return 1;
	for (size_t n = 0; n <= length; n++)
		row[n] = n;
	for (const char *end = name + strnlen(name, LONGEST_COMPARED); name < end; name++) {
		size_t diagonal = row[0]++;

		for (size_t n = 1; n <= length; n++) {
			size_t replace = diagonal + (typed[n - 1] != *name);

			diagonal = row[n];
			row[n] = least(replace, least(row[n], row[n - 1]) + 1);
		}
	}
	return row[length];
}

/* Names are compared without their parameters, and mangled if @name is. */
static void measure(size_t *distances, const struct ipt_symbols *symbols, const char *name)
{
	size_t first = ipt_spelling_step(name);
	char typed[LONGEST_COMPARED + 1] = "";

	memcpy(typed, name, least(first + ipt_spelling_span(name + first, "("), LONGEST_COMPARED));
	for (size_t n = 0; n < symbols->count; n++) {
		const char *symbol = symbols->list[n].function.symbol;
		char *plain = strncmp(name, symbol, 2) != 0 ? ipt_demangle(symbol, false) : NULL;

		distances[n] = distance(typed, plain ? plain : symbol);
		free(plain);
	}
}

void ipt_similar_list(FILE *out, struct ipt_symbols *symbols, const char *name)
{
	size_t *distances = calloc(symbols->count + 1, sizeof(*distances)), listed = 0;
	const char *previous = "";

	if (!distances)
		return;
	measure(distances, symbols, name);
	/* Once there are close ones, those further off would only distract. */
	for (size_t limit = 0; limit <= LONGEST_COMPARED && (!listed || limit <= CLOSE); limit++) {
		for (size_t n = 0; n < symbols->count && listed < MOST_CANDIDATES; n++) {
			if (distances[n] != limit || symbols->list[n].is_stub)
				continue;
			name = ipt_symbol_function(symbols, &symbols->list[n])->name;
			if (strcmp(name, previous) != 0)
				fprintf(out, "%s%s", listed++ ? ", " : "; candidates: ", name);
			previous = name;
		}
	}
	if (!listed)
		fputs("; it has no symbols", out);
	free(distances);
}
