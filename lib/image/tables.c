// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gathers a binary's functions from all the places that can name them. */
#include <elfutils/libdwfl.h>

#include "lib/base/array.h"
#include "debug.h"
#include "tables.h"
#include "unwind.h"

/* What makes a name less fit to show than its aliases. Each leading underscore adds 1. */
#define RANK_UNSIZED 16
#define RANK_MODULE_HOOK 8
#define RANK_LOCAL 4

int ipt_binary_add_symbol(struct ipt_binary *binary, struct ipt_symbol symbol)
{
	const struct ipt_segment *segment = ipt_binary_segment_from(binary, symbol.address);
	uint64_t room;

	if (!segment)
		return 0;
	if (segment->address > symbol.address &&
	    (symbol.is_unsized || segment->address - symbol.address >= symbol.function.size))
		return 0;
	room = segment->address + segment->size - symbol.address;
	if (symbol.is_unsized && symbol.function.size > room)
		symbol.function.size = room;
	symbol.offset = symbol.address - segment->address + segment->offset;
	return ipt_symbols_add(&binary->symbols, &symbol);
}

Elf_Scn *ipt_elf_next_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name)
{
	size_t names;

	do
		section = elf_nextscn(elf, section);
	while (section && !gelf_getshdr(section, header));
	*name = section && !elf_getshdrstrndx(elf, &names) ?
			elf_strptr(elf, names, header->sh_name) :
			NULL;
	if (!*name)
		*name = "";
	return section;
}

/* Assembly often gives a function no size. It then reaches to the end of its section at most. */
static uint64_t size_limit(Elf *elf, const GElf_Sym *entry)
{
	GElf_Shdr section;

	if (!gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section))
		return UINT64_MAX;
	if (entry->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size - entry->st_value;
}

/* Linux gives each module's own init and exit functions these second names. */
static bool is_module_hook(const char *name)
{
	return !strcmp(name, "init_module") || !strcmp(name, "cleanup_module");
}

/* @elf has the sections that @entry refers to. */
static int add_entry(struct ipt_binary *binary, Elf *elf, const GElf_Sym *entry, const char *name)
{
	struct ipt_symbol symbol = { .address = entry->st_value, .is_unsized = !entry->st_size };
	int type = GELF_ST_TYPE(entry->st_info);
	const char *version;

	if (!name || !*name || entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return 0;
	symbol.function.size = entry->st_size ? entry->st_size : size_limit(elf, entry);
	if (!symbol.function.size)
		return 0;
	version = strchr(name, '@');
	if (version)
		name = ipt_symbols_text(&binary->symbols, "%.*s", (int)(version - name), name);
	if (!name)
		return ipt_fail_memory();
	symbol.function.symbol = name;
	symbol.is_global = GELF_ST_BIND(entry->st_info) != STB_LOCAL;
	symbol.is_ifunc = type == STT_GNU_IFUNC;
	symbol.is_label = symbol.is_unsized && type == STT_NOTYPE && !symbol.is_global;
	symbol.rank = RANK_UNSIZED * symbol.is_unsized + RANK_LOCAL * !symbol.is_global +
		      RANK_MODULE_HOOK * is_module_hook(name) + (int)strspn(name, "_");
	return ipt_binary_add_symbol(binary, symbol);
}

/* Reads .symtab and .dynsym. Sets @has_symtab if @elf has the first, which names everything. */
static int read_tables(struct ipt_binary *binary, Elf *elf, bool *has_symtab)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;
	int error = 0;

	while (!error && (section = ipt_elf_next_section(elf, section, &header, &name))) {
		GElf_Sym entry;
		Elf_Data *data;

		if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
			continue;
		errno = 0;
		if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0) {
			ipt_binary_note_failure(binary);
			continue;
		}
		*has_symtab |= header.sh_type == SHT_SYMTAB;
		data = elf_getdata(section, NULL);
		if (!data)
			ipt_binary_note_failure(binary);
		for (int n = 0; !error && gelf_getsym(data, n, &entry); n++)
			error = add_entry(binary, elf, &entry,
					  elf_strptr(elf, header.sh_link, entry.st_name));
	}
	return error;
}

/*
 * libdwfl has further sources for a stripped file: MiniDebugInfo, the dynamic segment of a file
 * without sections, and debuginfod.
 */
static int read_module(struct ipt_binary *binary)
{
	uint64_t bias;
	Dwfl_Module *module = ipt_binary_module(binary, &bias);
	int count, error = 0;

	errno = 0;
	count = module ? dwfl_module_getsymtab(module) : 0;
	if (count < 0)
		ipt_binary_note_failure(binary);
	for (int n = 0; !error && n < count; n++) {
		GElf_Addr address;
		GElf_Sym entry;
		Elf *elf;
		const char *name =
			dwfl_module_getsym_info(module, n, &entry, &address, NULL, &elf, NULL);

		if (!name)
			continue;
		entry.st_value = address - bias;
		error = add_entry(binary, elf, &entry, name);
	}
	return error;
}

static int read_symbols(struct ipt_binary *binary)
{
	const struct ipt_binary *debug_file = ipt_binary_debug_file(binary);
	bool has_symtab = false;
	int error = read_tables(binary, binary->elf, &has_symtab);

	if (!error && debug_file)
		error = read_tables(binary, debug_file->elf, &has_symtab);
	if (!error && !has_symtab)
		error = read_module(binary);
	if (!error && !has_symtab)
		error = ipt_binary_read_go(binary);
	return error ? error : ipt_binary_read_plt(binary);
}

/*
 * A function without a size must not lend its name to those after it whose symbols are stripped.
 * Any file can have such code, since it may be linked from a stripped object or archive.
 */
static void clip_unsized(struct ipt_binary *binary)
{
	for (size_t n = 0; n < binary->symbols.count; n++) {
		struct ipt_symbol *symbol = &binary->symbols.list[n];
		uint64_t room;

		if (!symbol->is_unsized)
			continue;
		room = ipt_binary_unwind_bound(binary, symbol->address) - symbol->address;
		/* Without memory, entries may be missing, so the name is kept for the first byte only. */
		if (binary->lacks_memory)
			room = 1;
		if (room < symbol->function.size)
			symbol->function.size = room;
	}
}

struct ipt_symbols *ipt_binary_symbols(struct ipt_binary *binary)
{
	if (binary->has_symbols || !binary->segment_count)
		return &binary->symbols;
	if (read_symbols(binary)) {
		binary->lacks_memory = true;
		ipt_symbols_free(&binary->symbols);
		return NULL;
	}
	clip_unsized(binary);
	ipt_symbols_sort(&binary->symbols);
	binary->has_symbols = true;
	return &binary->symbols;
}
