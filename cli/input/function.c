// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "function.h"
#include "lib/image/dwarf_names.h"

/* What can tell functions of one name apart, in the order in which it is tried. */
enum hint { NO_HINT, BY_FILE, BY_SOURCE_NAME, BY_SOURCE_PATH, BY_OFFSET, BY_NUMBER };

/* How many functions would have one label. */
struct claim {
	struct ipt_key key;
	size_t count;
};

/* What function_label() has chosen, by each function's number. */
static enum hint *hints;
static size_t hint_count;

char *function_name(const struct ipt_function *function)
{
	if (!function)
		return text_of("[unknown]");
	if (function->is_inlined)
		return label_inlined(function->symbol);
	if (!function->is_rest)
		return label_name(function->code, function->address);
	return text_of("[unknown in %s]",
		       function->file && *function->file ? base_name(function->file) : "memory");
}

/* Returns "file:line", or NULL. A function's first instruction can be that of an inlined one. */
static char *source_of(const struct ipt_function *function)
{
	const struct ipt_dwarf_function *declared = (const void *)function->symbol;
	const struct iptflow_inlined *inlined;

	if (function->is_inlined)
		return declared->file ? text_of("%s:%d", declared->file, declared->line) : NULL;
	inlined = iptflow_inlined(input, function->code, function->address, NULL);
	if (!inlined)
		return label_source(function->code, function->address);
	while (inlined->outer)
		inlined = inlined->outer;
	return label_call_site(function->code, 0, inlined);
}

/* Returns NULL if the function has no such hint. */
static char *hint_of(const struct ipt_function *function, enum hint hint)
{
	const char *file = function->file && *function->file ? base_name(function->file) : NULL;
	uint64_t address = function->address;

	switch (hint) {
	case NO_HINT:
		return NULL;
	case BY_FILE:
		return file ? text_of("%s", file) : NULL;
	case BY_OFFSET:
		if (!file || ipt_is_kernel(address))
			return text_of("%#" PRIx64, address);
		return text_of("%s+%#" PRIx64, file,
			       iptflow_locate(input, function->code, address).file_offset);
	case BY_NUMBER:
		return text_of("#%" PRIu32, function->number);
	default:
		return source_of(function);
	}
}

static char *label_with(const struct ipt_function *function, enum hint hint)
{
	char *name = function_name(function), *text = hint_of(function, hint), *label;

	if (!text)
		return name;
	label = text_of("%s (%s)", name, hint == BY_SOURCE_NAME ? base_name(text) : text);
	free(text);
	free(name);
	return label;
}

static struct claim *claim_of(struct ipt_table *claims, const struct ipt_function *function,
			      enum hint hint)
{
	char *label = label_with(function, hint);
	uint64_t hash = ipt_hash_text(1, label, strlen(label));

	free(label);
	return must(ipt_table_get(claims, IPT_KEY(hash), sizeof(struct claim)));
}

/* Gives each function the first hint with which no other has its label. */
static void choose_hints(const struct ipt_table *functions)
{
	struct ipt_table claims = {};

	free(hints);
	hint_count = ipt_table_count(functions);
	hints = must(calloc(hint_count, sizeof(*hints)));
	for (enum hint hint = NO_HINT; hint < BY_NUMBER; hint++) {
		const struct ipt_function *function;

		for (size_t at = 0; (function = ipt_table_next(functions, &at));)
			if (hints[function->number] == hint)
				claim_of(&claims, function, hint)->count++;
		for (size_t at = 0; (function = ipt_table_next(functions, &at));)
			if (hints[function->number] == hint &&
			    claim_of(&claims, function, hint)->count > 1)
				hints[function->number]++;
	}
	ipt_table_free(&claims);
}

char *function_label(const struct ipt_functions *functions, const struct ipt_function *function)
{
	if (!function)
		return function_name(NULL);
	if (hint_count != ipt_table_count(&functions->table))
		choose_hints(&functions->table);
	return label_with(function, hints[function->number]);
}

char *function_label_at(const struct iptflow_code *code, uint64_t address)
{
	struct iptflow_place place = iptflow_locate(input, code, address);
	const struct ipt_function function = { .file = place.file,
					       .code = code,
					       .address = address };
	char *name = function_name(&function), *source = source_of(&function);
	char *offset = hint_of(&function, BY_OFFSET);
	char *label = source ? text_of("%s (%s, %s)", name, base_name(source), offset) :
			       text_of("%s (%s)", name, offset);

	free(offset);
	free(source);
	free(name);
	return label;
}
