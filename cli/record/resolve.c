// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns the names in a filter into file offsets, or for the kernel into addresses. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/image/kernel.h"
#include "lib/image/lookup.h"
#include "lib/image/spelling.h"
#include "cli/cli.h"
#include "filter.h"

const struct ipt_symbol *resolve_function(struct ipt_binary *binary, const char *name)
{
	struct ipt_symbol *symbol;

	check(ipt_lookup_any(must(ipt_binary_symbols(binary)), name, &symbol));
	return symbol;
}

static char *find_function(const struct ipt_scope *scope, const char *name,
			   struct ipt_extent *extent)
{
	char *candidates;

	if (!ipt_lookup(scope, name, extent, &candidates))
		return NULL;
	return candidates ? candidates : text_of("%s", iptdev_error());
}

static bool is_numeric(const char *text)
{
	return isdigit((unsigned char)*text);
}

/*
 * Reads a number as perf does, for which a leading 0 means octal. With 8 or 16 digits it is more
 * likely to be hexadecimal from nm, and is refused. Returns what follows the number, or NULL.
 */
static const char *take_number(const char *text, uint64_t *value)
{
	size_t digits = strspn(text, "0123456789");
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 0);
	if (!digits || errno || (*text == '0' && (digits == 8 || digits == 16)))
		return NULL;
	return end + strspn(end, IPT_SPACE);
}

/* Reads ADDRESS or FIRST-LAST. */
static char *read_addresses(const char *text, struct ipt_extent *extent)
{
	const char *rest = take_number(text, &extent->first);

	extent->last = extent->first;
	if (rest && *rest == '-')
		rest = take_number(rest + 1 + strspn(rest + 1, IPT_SPACE), &extent->last);
	if (rest && !*rest)
		return NULL;
	return text_of("'%s' is not an address or a range of them, such as 0x1000-0x1fff", text);
}

/* Applies what follows the slash. As in perf, a size of 0 is no size, and clears @has_end. */
static char *read_end(const struct ipt_scope *scope, const char *text, struct ipt_extent *extent,
		      bool *has_end)
{
	struct ipt_extent end = {};
	const char *rest;
	uint64_t size;
	char *problem;

	if (scope && !is_numeric(text)) {
		problem = find_function(scope, text, &end);
		extent->last = end.last;
		return problem;
	}
	rest = take_number(text, &size);
	if (!rest || *rest)
		return text_of("'%s' is not a size, such as 64 or 0x40", text);
	*has_end = size;
	if (size)
		extent->last = extent->first + size - 1;
	return NULL;
}

/* Sets the filter's first and last byte. @scope is NULL if it has only numbers. */
static char *resolve(struct filter *filter, const struct ipt_scope *scope)
{
	bool is_named = scope && !is_numeric(filter->from), has_end = filter->to;
	struct ipt_extent extent = {};
	char *problem = is_named ? find_function(scope, filter->from, &extent) :
				   read_addresses(filter->from, &extent);

	if (!problem && filter->to)
		problem = read_end(scope, filter->to, &extent, &has_end);
	if (!problem && !is_named && !has_end && filter->action == FILTER_TRACE &&
	    !strchr(filter->from, '-'))
		problem = text_of("an address needs a size or an end: %s/SIZE or %s-LAST",
				  filter->from, filter->from);
	if (!problem && extent.last < extent.first)
		problem = text_of("it ends before it begins");
	filter->first = extent.first;
	filter->last = extent.last;
	filter->is_ifunc = extent.is_ifunc;
	filter->is_resolved = !problem;
	filter->is_one_function = !problem && is_named && !has_end;
	return problem;
}

bool resolve_addresses(struct filter *filter, char **problem)
{
	uint64_t first;

	if (filter->file || !is_numeric(filter->from))
		return false;
	/* perf lets a function give the end of a range that begins at a kernel address. */
	if (filter->to && !is_numeric(filter->to) && take_number(filter->from, &first) &&
	    (int64_t)first < 0)
		*problem = resolve_in_kernel(filter, NULL);
	else
		*problem = resolve(filter, NULL);
	return true;
}

static char *take_all(struct filter *filter, uint64_t first, uint64_t end)
{
	if (filter->to)
		return text_of("a whole file takes no size and no end");
	filter->first = first;
	filter->last = end - 1;
	filter->is_resolved = true;
	return NULL;
}

char *resolve_in_binary(struct filter *filter, struct ipt_binary *binary)
{
	const struct ipt_segment *last;

	filter->is_resolved = false;
	filter->is_one_function = false;
	if (ipt_binary_check(binary))
		return text_of("%s", iptdev_error());
	filter->path = binary->path;
	if (strcmp(filter->from, "*") != 0)
		return resolve(filter,
			       &(struct ipt_scope){ binary->path, must(ipt_binary_symbols(binary)),
						    binary, filter->pid });
	last = &binary->segments[binary->segment_count - 1];
	return take_all(filter, binary->segments[0].offset, last->offset + last->size);
}

char *resolve_in_kernel(struct filter *filter, const char *module)
{
	struct ipt_symbols symbols = {};
	struct ipt_scope scope = { .name = module && *module ? module : "the kernel",
				   .symbols = &symbols };
	const struct ipt_symbol *last;
	char *problem;

	if (ipt_kernel_read_symbols(&symbols, IPT_KALLSYMS, module))
		return text_of("%s", iptdev_error());
	last = &symbols.list[symbols.count - 1];
	if (strcmp(filter->from, "*") != 0)
		problem = resolve(filter, &scope);
	else
		problem = take_all(filter, symbols.list[0].address,
				   last->address + last->function.size);
	ipt_symbols_free(&symbols);
	return problem;
}
