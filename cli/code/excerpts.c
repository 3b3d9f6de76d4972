// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Makes an ELF file of pieces of code and their names, which objdump and perf read too. */
#include <gelf.h>

#include "topa/types.h"
#include "cli/cli.h"
#include "kernel.h"

/* Each run of code is a section, and ELF has few numbers for those. */
#define MOST_SECTIONS 0xf000

struct image {
	Elf *elf;
	FILE *strings;
	Elf64_Sym *symbols;
	size_t symbol_count;
	/* The sections with code are the first. */
	size_t code_count;
};

static int compare_excerpts(const void *left, const void *right)
{
	const struct ipt_excerpt *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return !a->bytes - !b->bytes;
}

static Elf64_Word add_string(struct image *image, const char *text)
{
	long offset = ftell(image->strings);

	fwrite(text, strlen(text) + 1, 1, image->strings);
	return offset;
}

static Elf_Scn *add_section(struct image *image, const char *name, Elf64_Shdr header)
{
	Elf_Scn *section = must(elf_newscn(image->elf));

	header.sh_name = add_string(image, name);
	*(Elf64_Shdr *)must(elf64_getshdr(section)) = header;
	return section;
}

static void add_data(Elf_Scn *section, void *bytes, size_t size, Elf_Type type)
{
	Elf_Data *data = must(elf_newdata(section));

	data->d_buf = bytes;
	data->d_size = size;
	data->d_type = type;
	data->d_align = type == ELF_T_BYTE ? 1 : 8;
}

static Elf_Scn *add_code_section(struct image *image, uint64_t address)
{
	char name[32] = ".text";

	if (image->code_count++)
		snprintf(name, sizeof(name), ".text.%zu", image->code_count);
	return add_section(image, name,
			   (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
					 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					 .sh_addr = address });
}

static void add_excerpts(struct image *image, const struct ipt_excerpt *excerpts, size_t count)
{
	Elf_Scn *section = NULL;
	uint64_t end = 0;

	for (const struct ipt_excerpt *at = excerpts; at < excerpts + count; at++) {
		if (at->name) {
			*APPEND(image->symbols, image->symbol_count) = (Elf64_Sym){
				.st_name = add_string(image, at->name),
				.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				.st_shndx = image->code_count + (at->address >= end),
				.st_value = at->address,
				.st_size = at->size,
			};
		}
		if (!at->bytes || !at->size || at->address + at->size <= end)
			continue;
		if (!section || at->address > end) {
			if (image->code_count == MOST_SECTIONS)
				return;
			section = add_code_section(image, at->address);
			end = at->address;
		}
		add_data(section, at->bytes + (end - at->address), at->address + at->size - end,
			 ELF_T_BYTE);
		end = at->address + at->size;
	}
}

static bool write_image(struct image *image)
{
	Elf64_Phdr *segments = elf64_newphdr(image->elf, image->code_count);

	if (!segments || elf_update(image->elf, ELF_C_NULL) < 0)
		return false;
	for (size_t n = 0; n < image->code_count; n++) {
		const Elf64_Shdr *section = elf64_getshdr(elf_getscn(image->elf, n + 1));

		segments[n] = (Elf64_Phdr){
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_X,
			.p_offset = section->sh_offset,
			.p_vaddr = section->sh_addr,
			.p_filesz = section->sh_size,
			.p_memsz = section->sh_size,
			.p_align = 1,
		};
	}
	return elf_update(image->elf, ELF_C_WRITE) >= 0;
}

char *excerpts_save(int fd, struct ipt_excerpt *excerpts, size_t count)
{
	struct image image = {};
	char *strings, *problem = NULL;
	Elf64_Ehdr *header;
	Elf_Scn *section;
	size_t size;

	elf_version(EV_CURRENT);
	image.elf = must(elf_begin(fd, ELF_C_WRITE, NULL));
	image.strings = must(open_memstream(&strings, &size));
	header = must(elf64_newehdr(image.elf));
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_EXEC;
	header->e_machine = EM_X86_64;
	header->e_version = EV_CURRENT;
	add_string(&image, "");
	APPEND(image.symbols, image.symbol_count)->st_shndx = SHN_UNDEF;
	if (count)
		qsort(excerpts, count, sizeof(*excerpts), compare_excerpts);
	add_excerpts(&image, excerpts, count);
	header->e_shstrndx = image.code_count + 2;
	section = add_section(
		&image, ".symtab",
		(Elf64_Shdr){ .sh_type = SHT_SYMTAB, .sh_link = header->e_shstrndx, .sh_info = 1 });
	add_data(section, image.symbols, image.symbol_count * sizeof(*image.symbols), ELF_T_SYM);
	section = add_section(&image, ".strtab", (Elf64_Shdr){ .sh_type = SHT_STRTAB });
	fclose(image.strings);
	add_data(section, strings, size, ELF_T_BYTE);
	errno = 0;
	if (!image.code_count)
		problem = text_of("none of the kernel's code could be read");
	else if (!write_image(&image))
		problem = text_of("%s", errno ? strerror(errno) : elf_errmsg(-1));
	elf_end(image.elf);
	free(image.symbols);
	free(strings);
	return problem;
}
