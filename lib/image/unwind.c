// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdw.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "tables.h"
#include "unwind.h"

struct ipt_unwind_entry {
	uint64_t address;
	uint64_t size;
};

/* @table is the section's content, which is linked at @address. */
static void read_entries(struct ipt_binary *binary, Elf_Data *table, uint64_t address)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(binary->elf, NULL);
	const uint8_t *bytes = table ? table->d_buf : NULL;
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0; bytes && !dwarf_next_cfi(ident, table, true, at, &at, &entry);) {
		struct ipt_unwind_entry *added;
		/* Compilers begin an entry with the function's relative address and its size. */
		int32_t fields[2];

		if (dwarf_cfi_cie_p(&entry) ||
		    (size_t)(entry.fde.end - entry.fde.start) < sizeof(fields))
			continue;
		memcpy(fields, entry.fde.start, sizeof(fields));
		if (fields[1] <= 0)
			continue;
		added = IPT_APPEND(binary->unwind_entries, binary->unwind_entry_count);
		if (!added) {
			binary->lacks_memory = true;
			break;
		}
		added->address = address + (entry.fde.start - bytes) + fields[0];
		added->size = fields[1];
	}
}

/* The table of a relocatable file has no addresses yet. */
static void read_table(struct ipt_binary *binary)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	binary->has_unwind_entries = true;
	if (binary->is_relocatable)
		return;
	while ((section = ipt_elf_next_section(binary->elf, section, &header, &name)))
		if (!strcmp(name, ".eh_frame"))
			read_entries(binary, elf_getdata(section, NULL), header.sh_addr);
	if (binary->unwind_entry_count)
		qsort(binary->unwind_entries, binary->unwind_entry_count,
		      sizeof(*binary->unwind_entries), ipt_order_u64);
}

/* Returns the entry that holds @address, or NULL. @next receives the index of the one after it. */
static const struct ipt_unwind_entry *find_entry(struct ipt_binary *binary, uint64_t address,
						 size_t *next)
{
	const struct ipt_unwind_entry *entry;

	if (!binary->has_unwind_entries)
		read_table(binary);
	*next = IPT_COUNT_BEFORE(binary->unwind_entry_count, n,
				 binary->unwind_entries[n].address <= address);
	entry = *next ? &binary->unwind_entries[*next - 1] : NULL;
	return entry && address - entry->address < entry->size ? entry : NULL;
}

uint32_t ipt_binary_unwind_offset(struct ipt_binary *binary, uint64_t address)
{
	size_t next;
	const struct ipt_unwind_entry *entry = find_entry(binary, address, &next);
	GElf_Ehdr file;

	if (entry)
		return address - entry->address;
	return gelf_getehdr(binary->elf, &file) && address == file.e_entry ? 0 : UINT32_MAX;
}

uint64_t ipt_binary_unwind_size(struct ipt_binary *binary, uint64_t address)
{
	size_t next;
	const struct ipt_unwind_entry *entry = find_entry(binary, address, &next);

	return entry && entry->address == address ? entry->size : 0;
}

uint64_t ipt_binary_unwind_bound(struct ipt_binary *binary, uint64_t address)
{
	size_t next;
	const struct ipt_unwind_entry *entry = find_entry(binary, address, &next);

	if (entry)
		return entry->address + entry->size;
	return next < binary->unwind_entry_count ? binary->unwind_entries[next].address :
						   UINT64_MAX;
}
