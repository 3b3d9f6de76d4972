// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "functions.h"

enum kind { NAMED, NAMED_UNCERTAIN, INLINED, UNNAMED, REST };

/* Each process has its own copy of a path. */
static uint64_t hash_of(const char *text)
{
	return text ? ipt_hash_text(1, text, strlen(text)) : 0;
}

static struct ipt_function *get(struct ipt_functions *functions, struct ipt_key key,
				struct ipt_function first)
{
	struct ipt_function *function = ipt_table_get(&functions->table, key, sizeof(*function));

	if (function && !function->code) {
		*function = first;
		function->key = key;
		function->number = ipt_table_count(&functions->table) - 1;
	}
	return function;
}

static void look_up(struct ipt_functions *functions, struct ipt_function_use *use)
{
	struct iptflow_place place = iptflow_locate(functions->flow, use->code, use->address);
	struct ipt_function first = { .symbol = place.function,
				      .file = place.file,
				      .code = use->code,
				      .address = use->address - place.function_offset };
	bool is_in_file = place.file && *place.file && !ipt_is_kernel(use->address);
	struct ipt_key key;

	if (place.function) {
		first.size = place.function->size;
		key = IPT_KEY(place.is_uncertain ? NAMED_UNCERTAIN : NAMED, place.function);
	} else if (use->is_call) {
		key = IPT_KEY(UNNAMED, hash_of(place.file),
			      is_in_file ? place.file_offset : use->address);
	} else {
		first.is_rest = true;
		key = IPT_KEY(REST, hash_of(place.file));
	}
	use->start = first.address;
	use->function = get(functions, key, first);
	use->is_rest = use->function && first.is_rest;
}

static const struct ipt_function_use *find_use(struct ipt_functions *functions,
					       const struct iptflow_code *code, uint64_t address,
					       bool is_call)
{
	struct ipt_function_use *use;

	if (!functions->cache)
		functions->cache = calloc(1 << IPT_FUNCTION_CACHE_BITS, sizeof(*functions->cache));
	if (!functions->cache)
		return NULL;
	use = &functions->cache[ipt_cache_index(code, address + is_call, IPT_FUNCTION_CACHE_BITS)];
	if (unlikely(use->address != address || use->code != code || use->is_call != is_call)) {
		*use = (struct ipt_function_use){ code, address, .is_call = is_call };
		look_up(functions, use);
	}
	return use;
}

struct ipt_function *ipt_function_at(struct ipt_functions *functions,
				     const struct iptflow_code *code, uint64_t address)
{
	const struct ipt_function_use *use = find_use(functions, code, address, false);

	return use ? use->function : NULL;
}

struct ipt_function *ipt_function_called(struct ipt_functions *functions,
					 const struct iptflow_call *call, uint64_t *start)
{
	const struct ipt_function_use *use =
		find_use(functions, call->code, call->address, !call->inlined);

	if (!use || !use->function)
		return NULL;
	*start = use->start;
	if (!call->inlined)
		return use->function;
	return get(functions, IPT_KEY(INLINED, call->inlined->function),
		   (struct ipt_function){ .symbol = call->inlined->function,
					  .file = use->function->file,
					  .code = call->code,
					  .address = call->address,
					  .is_inlined = true });
}

void ipt_functions_free(struct ipt_functions *functions)
{
	ipt_table_free(&functions->table);
	free(functions->cache);
}
