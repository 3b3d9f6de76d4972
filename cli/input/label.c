// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "label.h"
#include "lib/base/compiler.h"

#define CACHE_BITS 16

bool labels_have_lines;

char *label_name(const struct iptflow_code *code, uint64_t address)
{
	struct iptflow_place place = iptflow_locate(input, code, address);
	const char *mark = place.is_uncertain ? " [uncertain]" : "";

	if (place.function && !place.function_offset)
		return text_of("%s%s", place.function->name, mark);
	if (place.function)
		return text_of("%s+%#" PRIx64 "%s", place.function->name, place.function_offset,
			       mark);
	if (place.file && *place.file && (int64_t)address >= 0)
		return text_of("%s+%#" PRIx64 "%s", base_name(place.file), place.file_offset, mark);
	return text_of("%#" PRIx64 "%s", address, mark);
}

char *label_source(const struct iptflow_code *code, uint64_t address)
{
	int line;
	const char *file = iptflow_source(input, code, address, &line);

	return file ? text_of("%s:%d", file, line) : NULL;
}

char *label_inlined(const struct iptflow_function *function)
{
	return text_of("%s [inlined]", function->name);
}

char *label_call_site(const struct iptflow_code *code, uint64_t from,
		      const struct iptflow_inlined *inlined)
{
	if (inlined)
		return inlined->file ? text_of("%s:%d", inlined->file, inlined->line) : NULL;
	return from ? label_source(code, from) ?: label_name(code, from) : NULL;
}

void print_and_free(const char *prefix, char *text)
{
	if (!text)
		return;
	fputs(prefix, stdout);
	print_text(stdout, text);
	free(text);
}

static void make_label(struct label *label, const struct iptflow_code *code, uint64_t address)
{
	char *name = label_name(code, address);
	char *source = labels_have_lines ? label_source(code, address) : NULL;
	size_t length;
	FILE *out;

	free(label->text);
	*label = (struct label){ .code = code, .address = address };
	out = must(open_memstream(&label->text, &length));
	print_text(out, name);
	if (source) {
		fputs("  ", out);
		print_text(out, source);
	}
	fclose(out);
	label->length = length;
	free(source);
	free(name);
}

struct label *label_at(const struct iptflow_code *code, uint64_t address)
{
	static struct label cache[1 << CACHE_BITS];
	struct label *label =
		&cache[(address ^ (uintptr_t)code) * GOLDEN_RATIO >> (64 - CACHE_BITS)];

	if (unlikely(label->address != address || label->code != code))
		make_label(label, code, address);
	return label;
}

void print_label(const struct iptflow_code *code, uint64_t address)
{
	const struct label *label = label_at(code, address);

	fwrite_unlocked(label->text, 1, label->length, stdout);
}
