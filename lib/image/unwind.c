// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "tables.h"
#include "unwind.h"

struct ipt_unwind_entry {
	uint64_t address;
	uint64_t size;
};

struct ipt_unwind_table ipt_unwind_table_of(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;
	GElf_Ehdr file;

	if (!gelf_getehdr(elf, &file) || file.e_type == ET_REL)
		return (struct ipt_unwind_table){};
	while ((section = ipt_elf_next_section(elf, section, &header, &name)))
		if (!strcmp(name, ".eh_frame"))
			return (struct ipt_unwind_table){
				.ident = (const unsigned char *)elf_getident(elf, NULL),
				.data = elf_getdata(section, NULL),
				.address = header.sh_addr,
			};
	return (struct ipt_unwind_table){};
}

bool ipt_unwind_table_next(struct ipt_unwind_table *table, uint64_t *address, uint64_t *size)
{
	const uint8_t *bytes = table->data ? table->data->d_buf : NULL;
	Dwarf_CFI_Entry entry;

	while (bytes && !dwarf_next_cfi(table->ident, table->data, true, table->offset,
					&table->offset, &entry)) {
		/* Compilers begin an entry with the function's relative address and its size. */
		int32_t fields[2];

		if (dwarf_cfi_cie_p(&entry) ||
		    (size_t)(entry.fde.end - entry.fde.start) < sizeof(fields))
			continue;
		memcpy(fields, entry.fde.start, sizeof(fields));
		if (fields[1] <= 0)
			continue;
		*address = table->address + (entry.fde.start - bytes) + fields[0];
		*size = fields[1];
		return true;
	}
	return false;
}

static void read_entries(struct ipt_binary *binary)
{
	struct ipt_unwind_table table = ipt_unwind_table_of(binary->elf);
	struct ipt_unwind_entry entry, *added;

	while (ipt_unwind_table_next(&table, &entry.address, &entry.size)) {
		added = IPT_APPEND(binary->unwind_entries, binary->unwind_entry_count);
		if (!added) {
			binary->lacks_memory = true;
			break;
		}
		*added = entry;
	}
	if (binary->unwind_entry_count)
		qsort(binary->unwind_entries, binary->unwind_entry_count, sizeof(entry),
		      ipt_order_u64);
	binary->has_unwind_entries = true;
}

uint32_t ipt_binary_unwind_offset(struct ipt_binary *binary, uint64_t address)
{
	const struct ipt_unwind_entry *entry;
	size_t count;

	if (!binary->has_unwind_entries)
		read_entries(binary);
	count = IPT_COUNT_BEFORE(binary->unwind_entry_count, n,
				 binary->unwind_entries[n].address <= address);
	if (!count)
		return UINT32_MAX;
	entry = &binary->unwind_entries[count - 1];
	return address - entry->address < entry->size ? address - entry->address : UINT32_MAX;
}
