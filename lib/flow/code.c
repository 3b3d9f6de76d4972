// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Answers the public questions about what lay at an address. */
#include <stdio.h>

#include "input.h"
#include "lib/base/array.h"
#include "lib/etm/insn.h"
#include "lib/image/lines.h"
#include "lib/image/spelling.h"
#include "lib/pt/insn.h"

static bool is_arm(unsigned int isa)
{
	return isa >= ISA_A64 && isa <= ISA_T32;
}

unsigned int iptflow_instruction_size(const struct iptflow_code *code, uint64_t address,
				      unsigned int isa)
{
	struct ipt_insn insn;
	uint8_t bytes[4];

	if (is_arm(isa))
		return ipt_arm_instruction_size(
			bytes, iptflow_copy_code(code, address, bytes, sizeof(bytes)), isa);
	return isa > MODE_64 || ipt_insn_at(&insn, &code->image, address, isa) ? 0 : insn.size;
}

struct iptflow_instruction iptflow_disassemble(const struct iptflow_code *code, uint64_t address,
					       unsigned int isa)
{
	struct iptflow_instruction result = {};
	struct ipt_insn insn;
	uint8_t bytes[4];

	if (is_arm(isa))
		return ipt_arm_instruction(bytes,
					   iptflow_copy_code(code, address, bytes, sizeof(bytes)),
					   address, isa);
	if (isa <= MODE_64 && !ipt_insn_at(&insn, &code->image, address, isa)) {
		result.target = insn.target;
		result.size = insn.size;
		result.branch = insn.branch;
	}
	if (!result.size ||
	    !ipt_insn_format(result.text, sizeof(result.text), &code->image, address, isa))
		memcpy(result.text, "(unknown)", sizeof("(unknown)"));
	return result;
}

size_t iptflow_copy_code(const struct iptflow_code *code, uint64_t address, void *bytes,
			 size_t size)
{
	return ipt_image_copy(&code->image, address, bytes, size);
}

struct iptflow_place iptflow_locate(struct iptflow *flow, const struct iptflow_code *code,
				    uint64_t address)
{
	return ipt_names_locate(&flow->names, code, address);
}

/* As ipt_code_binary(), but gives the file that has the debugging information. */
static struct ipt_binary *original_at(const struct iptflow *flow, const struct iptflow_code *code,
				      uint64_t *address)
{
	struct ipt_binary *binary = ipt_code_binary(code, address);

	if (binary)
		ipt_programs_find_original(flow->programs, &binary, address);
	return binary;
}

const char *iptflow_source(struct iptflow *flow, const struct iptflow_code *code, uint64_t address,
			   int *line)
{
	struct ipt_binary *binary = original_at(flow, code, &address);
	const char *source;

	*line = 0;
	if (!binary)
		return NULL;
	pthread_mutex_lock(&flow->names.lock);
	source = ipt_binary_source(binary, address, line);
	ipt_names_unlock(&flow->names, binary);
	return source;
}

const struct iptflow_inlined *iptflow_inlined(struct iptflow *flow, const struct iptflow_code *code,
					      uint64_t address, uint64_t *size)
{
	struct ipt_binary *binary = original_at(flow, code, &address);
	const struct iptflow_inlined *inlined = NULL;
	uint64_t reach = UINT32_MAX;

	pthread_mutex_lock(&flow->names.lock);
	if (binary)
		inlined = ipt_binary_inlined(binary, address, &reach);
	ipt_names_unlock(&flow->names, binary);
	if (size)
		*size = reach < UINT32_MAX ? reach : UINT32_MAX;
	return inlined;
}

int iptflow_lines(struct iptflow *flow, const struct iptflow_code *code, uint64_t address,
		  int (*take)(const struct iptflow_line *line, void *context), void *context)
{
	uint64_t linked = address;
	struct ipt_binary *binary = ipt_code_binary(code, &linked);

	/* Once its symbols have been read, a reader's threads leave the file alone. */
	ipt_names_look_up(&flow->names, code, address);
	return binary ? ipt_binary_lines(binary, address - linked, take, context) : 0;
}

struct iptflow_binary iptflow_binary(const struct iptflow_code *code, uint64_t address)
{
	uint64_t linked = address;
	const struct ipt_binary *binary = ipt_code_binary(code, &linked);

	if (!binary)
		return (struct iptflow_binary){ .path = "" };
	return (struct iptflow_binary){ binary->bytes, binary->path, address - linked };
}

/* Tries @typed inside each of the namespaces and classes that @symbol lies in. */
static int fit_in_scopes(const char *typed, const char *symbol)
{
	char *bare = ipt_demangle(symbol, false);
	int fit = IPT_FIT_NONE;

	for (size_t at = 0; bare && !fit && bare[at += ipt_spelling_span(bare + at, ":")];) {
		char *joined, *normal;

		at += strspn(bare + at, ":");
		if (asprintf(&joined, "%.*s%s", (int)at, bare, typed) < 0)
			joined = NULL;
		normal = joined ? ipt_spelling_normalize(joined) : NULL;
		fit = normal ? ipt_spelling_fit(normal, symbol) : ipt_fail_memory();
		free(normal);
		free(joined);
	}
	free(bare);
	return fit > 0 ? IPT_FIT_SHORTENED : fit;
}

/* A function without a linker's name has its scopes only in the name that is shown. */
static bool is_end_of_name(const char *typed, const char *name)
{
	size_t length = strlen(name), tail = strlen(typed);

	return length > tail + 2 && !strncmp(name + length - tail - 2, "::", 2) &&
	       !strcmp(name + length - tail, typed);
}

int iptflow_is_named(const struct iptflow_function *function, const char *name)
{
	char *typed = ipt_spelling_normalize(name);
	int fit;

	if (!typed)
		return ipt_fail_memory();
	if (!strcmp(typed, function->symbol) || !strcmp(name, function->name))
		fit = IPT_FIT_WHOLE;
	else if (!*typed || strstr(function->symbol, "@plt"))
		fit = IPT_FIT_NONE;
	else
		fit = ipt_spelling_fit(typed, function->symbol) ?:
			      fit_in_scopes(typed, function->symbol);
	free(typed);
	return !fit && is_end_of_name(name, function->name) ? IPT_FIT_SHORTENED : fit;
}
