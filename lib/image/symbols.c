// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "spelling.h"
#include "symbols.h"

int ipt_symbols_add(struct ipt_symbols *symbols, const struct ipt_symbol *symbol)
{
	struct ipt_symbol *added = IPT_APPEND(symbols->list, symbols->count);

	if (!added)
		return ipt_fail_memory();
	*added = *symbol;
	return 0;
}

const char *ipt_symbols_text(struct ipt_symbols *symbols, const char *format, ...)
{
	char **text = IPT_APPEND(symbols->texts, symbols->text_count);
	va_list args;

	if (!text)
		return NULL;
	va_start(args, format);
	if (vasprintf(text, format, args) < 0)
		*text = NULL;
	va_end(args);
	return *text;
}

void ipt_symbols_free(struct ipt_symbols *symbols)
{
	for (size_t n = 0; n < symbols->text_count; n++)
		free(symbols->texts[n]);
	free(symbols->texts);
	free(symbols->list);
	*symbols = (struct ipt_symbols){};
}

static int compare_symbols(const void *left, const void *right)
{
	const struct ipt_symbol *a = left, *b = right;
	int order;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	order = strcmp(a->function.symbol, b->function.symbol);
	return order ? order : a->rank - b->rank;
}

static bool is_better_name(const struct ipt_symbol *a, const struct ipt_symbol *b)
{
	if (a->rank != b->rank)
		return a->rank < b->rank;
	return strlen(a->function.symbol) < strlen(b->function.symbol);
}

/* The tables of one file repeat each other. The list is in the order of compare_symbols(). */
static void drop_repeats(struct ipt_symbols *symbols)
{
	struct ipt_symbol *kept = symbols->list;

	for (struct ipt_symbol *at = kept + 1; at < symbols->list + symbols->count; at++)
		if (at->address != kept->address ||
		    strcmp(at->function.symbol, kept->function.symbol) != 0)
			*++kept = *at;
	symbols->count = kept + 1 - symbols->list;
}

/* @next is the address of the symbol after the @count aliases, or UINT64_MAX. */
static void settle_aliases(struct ipt_symbol *aliases, size_t count, uint64_t next)
{
	struct ipt_symbol *best = aliases, shown;

	for (struct ipt_symbol *at = aliases; at < aliases + count; at++) {
		if (at->is_unsized && at->function.size > next - at->address)
			at->function.size = next - at->address;
		if (is_better_name(at, best))
			best = at;
	}
	shown = *best;
	memmove(aliases + 1, aliases, (best - aliases) * sizeof(*aliases));
	*aliases = shown;
}

static bool holds(const struct ipt_symbol *symbol, uint64_t address)
{
	return address - symbol->address < symbol->function.size;
}

static void link_outer_functions(struct ipt_symbols *symbols)
{
	struct ipt_symbol *outer = NULL;

	for (struct ipt_symbol *at = symbols->list; at < symbols->list + symbols->count; at++) {
		if (at > symbols->list && at[-1].address == at->address)
			continue;
		while (outer && !holds(outer, at->address))
			outer = outer->outer;
		at->outer = outer;
		if (!at->is_unsized)
			outer = at;
	}
}

void ipt_symbols_sort(struct ipt_symbols *symbols)
{
	struct ipt_symbol *list = symbols->list;
	size_t first = 0;

	if (!symbols->count)
		return;
	qsort(list, symbols->count, sizeof(*list), compare_symbols);
	drop_repeats(symbols);
	for (size_t n = 1; n < symbols->count; n++) {
		if (list[n].address == list[first].address)
			continue;
		settle_aliases(list + first, n - first, list[n].address);
		first = n;
	}
	settle_aliases(list + first, symbols->count - first, UINT64_MAX);
	link_outer_functions(symbols);
}

/* Returns how many symbols begin before @address. */
static size_t count_before(const struct ipt_symbols *symbols, uint64_t address)
{
	return IPT_COUNT_BEFORE(symbols->count, n, symbols->list[n].address < address);
}

struct ipt_symbol *ipt_symbols_find(const struct ipt_symbols *symbols, uint64_t address)
{
	size_t count = count_before(symbols, address + 1);
	struct ipt_symbol *symbol;

	if (!count)
		return NULL;
	symbol = &symbols->list[count - 1];
	if (count > 1 && symbol[-1].address == symbol->address)
		symbol = &symbols->list[count_before(symbols, symbol->address)];
	if (symbol->is_label && symbol->outer)
		symbol = symbol->outer;
	while (symbol && !holds(symbol, address))
		symbol = symbol->outer;
	return symbol;
}

uint64_t ipt_symbols_next_start(const struct ipt_symbols *symbols, uint64_t address)
{
	size_t count = count_before(symbols, address + 1);

	return count < symbols->count ? symbols->list[count].address : UINT64_MAX;
}

/* Returns the plain form of @name, or NULL. A suffix such as "@plt" is kept. */
static const char *demangle(struct ipt_symbols *symbols, const char *name)
{
	size_t length = strcspn(name, "@");
	char *bare = strndup(name, length), *plain;
	const char *text = NULL;

	if (!bare)
		return NULL;
	plain = ipt_demangle(bare, true);
	if (plain && *plain)
		text = ipt_symbols_text(symbols, "%s%s", plain, name + length);
	free(plain);
	free(bare);
	return text;
}

const struct iptflow_function *ipt_symbol_function(struct ipt_symbols *symbols,
						   struct ipt_symbol *symbol)
{
	struct iptflow_function *function = &symbol->function;
	const char *name = function->symbol;

	if (!function->name && (!strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2)))
		function->name = demangle(symbols, name);
	if (!function->name)
		function->name = name;
	return function;
}

static int compare_names(const void *left, const void *right)
{
	const struct ipt_symbol *const *a = left, *const *b = right;

	return strcmp((*a)->function.symbol, (*b)->function.symbol) ?: (*a > *b) - (*a < *b);
}

int ipt_symbol_namesake(struct ipt_symbols *symbols, const struct ipt_symbol *symbol)
{
	struct ipt_symbol **sorted;

	if (symbols->has_namesakes)
		return symbol->namesake;
	sorted = calloc(symbols->count, sizeof(struct ipt_symbol *));
	if (!sorted)
		return -ENOMEM;
	for (size_t n = 0; n < symbols->count; n++)
		sorted[n] = &symbols->list[n];
	qsort(sorted, symbols->count, sizeof(struct ipt_symbol *), compare_names);
	for (size_t n = 1; n < symbols->count; n++) {
		if (strcmp(sorted[n - 1]->function.symbol, sorted[n]->function.symbol) != 0)
			continue;
		sorted[n - 1]->namesake = sorted[n - 1]->namesake ?: 1;
		sorted[n]->namesake = sorted[n - 1]->namesake + 1;
	}
	free(sorted);
	symbols->has_namesakes = true;
	return symbol->namesake;
}
