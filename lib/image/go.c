// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Names the functions of a stripped Go program. The runtime needs their names for its own
 * tracebacks, so they stay in the section .gopclntab. Go's runtime/symtab.go defines the layout.
 */
#include <string.h>

#include "tables.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

/* The header in a 64-bit program. Its offsets count from its own start. */
struct header {
	uint32_t magic;
	uint8_t padding[2];
	uint8_t instruction_unit;
	uint8_t pointer_size;
	uint64_t function_count;
	uint64_t file_count;
	/* The address from which the functions' offsets count. */
	uint64_t text;
	uint64_t names_offset;
	uint64_t other_offsets[3];
	uint64_t index_offset;
};

/* The index has an entry for each function, and one more that says where the last ends. */
struct index_entry {
	uint32_t text_offset;
	/* Where the function's description lies, counted from the start of the index. */
	uint32_t description_offset;
};

/* How a function's description begins. */
struct description {
	uint32_t text_offset;
	uint32_t name_offset;
};

/* Copies bytes out of @table, and returns false if it does not hold them. */
static bool fetch(const Elf_Data *table, uint64_t offset, void *to, size_t size)
{
	if (!table->d_buf || offset > table->d_size || size > table->d_size - offset)
		return false;
	memcpy(to, (const char *)table->d_buf + offset, size);
	return true;
}

static const char *text_at(const Elf_Data *table, uint64_t offset)
{
	const char *bytes = table->d_buf;

	if (offset >= table->d_size || !memchr(bytes + offset, '\0', table->d_size - offset))
		return NULL;
	return bytes + offset;
}

static int read_table(struct ipt_binary *binary, const Elf_Data *table)
{
	struct header header;
	int error = 0;

	if (!table || !fetch(table, 0, &header, sizeof(header)) ||
	    (header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20) ||
	    header.pointer_size != 8)
		return 0;
	/* Where the address is left for the loader to fill in, any name would be a guess. */
	if (!header.text)
		return 0;
	for (uint64_t n = 0; !error && n < header.function_count; n++) {
		struct description description;
		struct ipt_symbol symbol = { .is_global = true };
		struct index_entry entries[2];

		if (!fetch(table, header.index_offset + n * sizeof(*entries), entries,
			   sizeof(entries)) ||
		    !fetch(table, header.index_offset + entries->description_offset, &description,
			   sizeof(description)) ||
		    description.text_offset != entries->text_offset ||
		    entries[1].text_offset < entries->text_offset)
			break;
		symbol.address = header.text + entries->text_offset;
		symbol.function.size = entries[1].text_offset - entries->text_offset;
		symbol.function.symbol =
			text_at(table, header.names_offset + description.name_offset);
		if (symbol.function.size && symbol.function.symbol && *symbol.function.symbol)
			error = ipt_binary_add_symbol(binary, symbol);
	}
	return error;
}

int ipt_binary_read_go(struct ipt_binary *binary)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = ipt_elf_next_section(binary->elf, section, &header, &name)))
		if (!strcmp(name, ".gopclntab") || !strcmp(name, ".data.rel.ro.gopclntab"))
			return read_table(binary, elf_getdata(section, NULL));
	return 0;
}
