// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tables.h"
#include "unwind.h"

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
