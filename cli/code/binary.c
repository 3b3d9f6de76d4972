// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/dev/maps.h"
#include "cli/cli.h"
#include "binary.h"

#define DEBUG_FOLDER "/usr/lib/debug/.build-id"

/* The file stays mapped, and needs no descriptor. */
static Elf *open_elf(const char *path, const char **problem)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	Elf *elf;

	*problem = fd < 0 ? strerror(errno) : NULL;
	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD)) {
		*problem = "not an ELF file";
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

static void read_layout(struct binary *binary, Elf *elf)
{
	const unsigned char *id;
	ssize_t length = dwelf_elf_gnu_build_id(elf, (const void **)&id);
	GElf_Phdr header;

	for (ssize_t n = 0; n < length && 2 * n + 2 < (ssize_t)sizeof(binary->build_id); n++)
		snprintf(binary->build_id + 2 * n, 3, "%02x", id[n]);
	binary->base = UINT64_MAX;
	for (int n = 0; gelf_getphdr(elf, n, &header); n++) {
		if (header.p_type != PT_LOAD)
			continue;
		if (header.p_vaddr < binary->base)
			binary->base = header.p_vaddr;
		if ((header.p_flags & PF_X) && header.p_filesz)
			*APPEND(binary->segments, binary->segment_count) =
				(struct segment){ header.p_offset, header.p_filesz,
						  header.p_vaddr };
	}
}

static int compare_files(const void *left, const void *right)
{
	const struct binary *a = left, *b = right;

	if (a->about.st_ino != b->about.st_ino)
		return a->about.st_ino < b->about.st_ino ? -1 : 1;
	if (a->about.st_ctim.tv_sec != b->about.st_ctim.tv_sec)
		return a->about.st_ctim.tv_sec < b->about.st_ctim.tv_sec ? -1 : 1;
	if (a->about.st_ctim.tv_nsec != b->about.st_ctim.tv_nsec)
		return a->about.st_ctim.tv_nsec < b->about.st_ctim.tv_nsec ? -1 : 1;
	return strcmp(a->path, b->path);
}

struct binary *binary_open(const char *path)
{
	static void *known;
	struct binary key = { .path = (char *)path }, *binary;
	struct binary **found;

	stat(path, &key.about);
	found = tfind(&key, &known, compare_files);
	if (found)
		return *found;
	binary = copy_of(&key, sizeof(key));
	binary->path = must(strdup(path));
	binary->elf = open_elf(path, &binary->problem);
	if (binary->elf)
		read_layout(binary, binary->elf);
	must(tsearch(binary, &known, compare_files));
	return binary;
}

uint64_t binary_address_of(const struct binary *binary, uint64_t offset)
{
	for (size_t n = 0; n < binary->segment_count; n++)
		if (offset - binary->segments[n].offset < binary->segments[n].size)
			return offset - binary->segments[n].offset + binary->segments[n].address;
	return 0;
}

const void *own_vdso(size_t *size)
{
	const void *vdso = NULL;
	struct ipt_maps maps;

	ipt_maps_read(&maps, getpid());
	for (size_t n = 0; n < maps.count; n++) {
		if (!strcmp(maps.list[n].path, "[vdso]")) {
			vdso = (const void *)maps.list[n].start;
			*size = maps.list[n].end - maps.list[n].start;
		}
	}
	ipt_maps_free(&maps);
	return vdso;
}

static void add_symbol(struct binary *binary, uint64_t address, struct symbol symbol)
{
	for (size_t n = 0; n < binary->segment_count; n++) {
		const struct segment *segment = &binary->segments[n];

		if (address - segment->address < segment->size ||
		    segment->address - address < symbol.size) {
			symbol.address = address;
			symbol.offset = address - segment->address + segment->offset;
			*APPEND(binary->symbols, binary->symbol_count) = symbol;
			return;
		}
	}
	free(symbol.name);
}

static void read_table(struct binary *binary, Elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;

	for (int n = 0; gelf_getsym(data, n, &entry); n++) {
		const char *name = elf_strptr(elf, strings, entry.st_name);
		int type = GELF_ST_TYPE(entry.st_info);

		if (!name || !*name || entry.st_shndx == SHN_UNDEF ||
		    entry.st_shndx >= SHN_LORESERVE ||
		    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
			continue;
		add_symbol(binary, entry.st_value,
			   (struct symbol){
				   .size = entry.st_size,
				   .name = must(strndup(name, strcspn(name, "@"))),
				   .rank = 16 * !entry.st_size +
					   4 * (GELF_ST_BIND(entry.st_info) == STB_LOCAL) +
					   (int)strspn(name, "_"),
			   });
	}
}

static void read_tables(struct binary *binary, Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_table(binary, elf, section, header.sh_link);
}

/* The function whose address the loader puts in the GOT entry at @slot. */
static const char *name_of_slot(Elf *elf, uint64_t slot)
{
	GElf_Shdr header, table;
	GElf_Rela relocation;
	GElf_Sym entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		for (int n = 0; gelf_getrela(elf_getdata(section, NULL), n, &relocation); n++) {
			Elf_Scn *symbols = elf_getscn(elf, header.sh_link);

			if (relocation.r_offset == slot && gelf_getshdr(symbols, &table) &&
			    gelf_getsym(elf_getdata(symbols, NULL),
					(int)GELF_R_SYM(relocation.r_info), &entry))
				return elf_strptr(elf, table.sh_link, entry.st_name);
		}
	}
	return NULL;
}

/* A PLT stub has no symbol. Its "jmp *slot(%rip)" leads to its name. */
static void read_stub_section(struct binary *binary, Elf *elf, Elf_Scn *section,
			      const GElf_Shdr *header)
{
	const Elf_Data *data = elf_getdata(section, NULL);
	size_t step = header->sh_entsize == 8 ? 8 : 16;

	for (size_t at = 0; data && data->d_buf && at + step <= data->d_size; at += step) {
		const uint8_t *bytes = data->d_buf;
		const uint8_t *jump = memmem(bytes + at, step - 4, "\xff\x25", 2);
		struct symbol stub = { .size = step, .is_stub = true };
		const char *name;
		int32_t distance;

		if (!jump)
			continue;
		memcpy(&distance, jump + 2, sizeof(distance));
		name = name_of_slot(elf, header->sh_addr + (jump + 6 - bytes) + distance);
		if (name && *name && asprintf(&stub.name, "%s@plt", name) > 0)
			add_symbol(binary, header->sh_addr + at, stub);
	}
}

static void read_own_symbols(struct binary *binary, Elf *elf)
{
	GElf_Shdr header;
	size_t names;

	read_tables(binary, elf);
	if (elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) ?
					   elf_strptr(elf, names, header.sh_name) :
					   NULL;

		if (name && !strncmp(name, ".plt", 4))
			read_stub_section(binary, elf, section, &header);
	}
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank - b->rank;
	if (strlen(a->name) != strlen(b->name))
		return strlen(a->name) < strlen(b->name) ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Assembly often gives no size. Such a symbol reaches up to the next. */
static void give_sizes(struct binary *binary)
{
	const struct segment *last = &binary->segments[binary->segment_count - 1];
	uint64_t next = last->address + last->size;

	for (size_t n = binary->symbol_count; n--;) {
		struct symbol *symbol = &binary->symbols[n];

		if (!symbol->size)
			symbol->size = next - symbol->address;
		if (n && symbol[-1].address != symbol->address)
			next = symbol->address;
	}
}

/* Beside the file, as in a capture, or where distributions put it. */
char *binary_find_debug_file(const struct binary *binary)
{
	for (int n = 0; n < 2 && binary->build_id[0]; n++) {
		char *path = n ? text_of(DEBUG_FOLDER "/%.2s/%s.debug", binary->build_id,
					 binary->build_id + 2) :
				 text_of("%s.debug", binary->path);

		if (!access(path, R_OK) && !strcmp(binary_open(path)->build_id, binary->build_id))
			return path;
		free(path);
	}
	return NULL;
}

void binary_read_symbols(struct binary *binary)
{
	char *debug_path;

	if (binary->has_read_symbols || !binary->elf)
		return;
	binary->has_read_symbols = true;
	read_own_symbols(binary, binary->elf);
	debug_path = binary_find_debug_file(binary);
	if (debug_path) {
		binary->debug_elf = binary_open(debug_path)->elf;
		read_tables(binary, binary->debug_elf);
	}
	free(debug_path);
	if (!binary->symbol_count)
		return;
	qsort(binary->symbols, binary->symbol_count, sizeof(*binary->symbols), compare_symbols);
	give_sizes(binary);
}

struct symbol *binary_symbol_at(struct binary *binary, uint64_t address)
{
	struct symbol *symbol;
	size_t low = 0, high;

	binary_read_symbols(binary);
	for (high = binary->symbol_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (binary->symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	symbol = &binary->symbols[low - 1];
	while (symbol > binary->symbols && symbol[-1].address == symbol->address)
		symbol--;
	return address - symbol->address < symbol->size ? symbol : NULL;
}
