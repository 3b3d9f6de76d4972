// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kernel_lines.h"
#include "lib/base/array.h"
#include "lib/image/debug.h"

/* The @size bytes at @start in @copy are those at @linked in @original. */
struct ipt_kernel_section {
	const struct ipt_binary *copy;
	uint64_t start;
	uint64_t size;
	struct ipt_binary *original;
	uint64_t linked;
};

/* The kernel's .text begins at _stext, wherever KASLR has put that. */
static uint64_t start_of_text(struct ipt_binary *kernel)
{
	const struct ipt_symbols *symbols = ipt_binary_symbols(kernel);

	for (size_t n = 0; symbols && n < symbols->count; n++)
		if (!strcmp(symbols->list[n].function.symbol, "_stext"))
			return symbols->list[n].address;
	return 0;
}

static int add_section(struct ipt_kernel_lines *lines, struct ipt_code_files *files,
		       const struct ipt_record *record, struct ipt_binary *original)
{
	struct ipt_kernel_section section = { files->kernel, record->mapping.start, 0, original,
					      0 };
	struct ipt_kernel_section *added;

	if (*record->copy) {
		section.copy = ipt_binaries_open(&files->binaries, record->copy);
		if (!section.copy)
			return ipt_fail_memory();
	}
	if (!section.start && files->kernel)
		section.start = start_of_text(files->kernel);
	section.linked = ipt_binary_section(original, record->mapping.path, &section.size);
	if (original->lacks_memory || (files->kernel && files->kernel->lacks_memory))
		return ipt_fail_memory();
	if (!section.start || !section.linked)
		return 0;
	added = IPT_APPEND(lines->sections, lines->count);
	if (!added)
		return ipt_fail_memory();
	*added = section;
	return 0;
}

int ipt_kernel_lines_load(struct ipt_kernel_lines *lines, struct ipt_code_files *files)
{
	int error = 0;

	for (size_t n = 0; n < files->capture->record_count; n++) {
		const struct ipt_record *record = &files->capture->records[n];

		if (record->type != RECORD_KERNEL_SECTION || !*record->build_id)
			continue;
		for (size_t given = 0; given < files->given_count && !error; given++)
			if (!strcmp(files->given[given].binary->build_id, record->build_id))
				error = add_section(lines, files, record,
						    files->given[given].binary);
	}
	return error;
}

void ipt_kernel_lines_translate(const struct ipt_kernel_lines *lines, struct ipt_binary **binary,
				uint64_t *address)
{
	/* Of two files with one build id, the one that was named last counts. */
	for (size_t n = lines->count; n--;) {
		const struct ipt_kernel_section *section = &lines->sections[n];

		if (section->copy == *binary && *address - section->start < section->size) {
			*binary = section->original;
			*address += section->linked - section->start;
			return;
		}
	}
}

void ipt_kernel_lines_free(struct ipt_kernel_lines *lines)
{
	free(lines->sections);
	*lines = (struct ipt_kernel_lines){};
}
