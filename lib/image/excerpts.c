// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <gelf.h>
#include <stdbool.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "excerpts.h"

/* Each run of code is a section, and ELF has few numbers for those. */
#define MOST_SECTIONS 0xf000

/* The file that is being made. Functions that return false or NULL have run out of memory. */
struct output {
	Elf *elf;
	/* The names of sections and symbols. Once the stream is closed, they are in strings. */
	FILE *string_stream;
	char *strings;
	size_t strings_size;
	Elf64_Sym *symbols;
	size_t symbol_count;
	/* The sections with code come first. This counts them. */
	size_t code_count;
};

static int compare_excerpts(const void *left, const void *right)
{
	const struct ipt_excerpt *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return !a->bytes - !b->bytes;
}

static Elf64_Word add_string(struct output *output, const char *text)
{
	long offset = ftell(output->string_stream);

	fwrite(text, strlen(text) + 1, 1, output->string_stream);
	return offset;
}

static Elf_Scn *add_section(struct output *output, const char *name, Elf64_Shdr header)
{
	Elf_Scn *section = elf_newscn(output->elf);
	Elf64_Shdr *place = elf64_getshdr(section);

	if (!place)
		return NULL;
	*place = header;
	place->sh_name = add_string(output, name);
	return section;
}

/* @section may be NULL, which fails. */
static bool add_data(Elf_Scn *section, void *bytes, size_t size, Elf_Type type)
{
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return false;
	data->d_buf = bytes;
	data->d_size = size;
	data->d_type = type;
	data->d_align = type == ELF_T_BYTE ? 1 : 8;
	return true;
}

static Elf_Scn *add_code_section(struct output *output, uint64_t address)
{
	char name[32] = ".text";

	if (output->code_count++)
		snprintf(name, sizeof(name), ".text.%zu", output->code_count);
	return add_section(output, name,
			   (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
					 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					 .sh_addr = address });
}

static bool add_symbol(struct output *output, const struct ipt_excerpt *excerpt, size_t section)
{
	Elf64_Sym *symbol = IPT_APPEND(output->symbols, output->symbol_count);

	if (!symbol)
		return false;
	*symbol = (Elf64_Sym){
		.st_name = add_string(output, excerpt->name),
		.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
		.st_shndx = section,
		.st_value = excerpt->address,
		.st_size = excerpt->size,
	};
	return true;
}

static bool add_excerpts(struct output *output, const struct ipt_excerpt *excerpts, size_t count)
{
	Elf_Scn *section = NULL;
	uint64_t end = 0;

	for (size_t n = 0; n < count; n++) {
		const struct ipt_excerpt *at = &excerpts[n];

		/* A function whose first bytes are lacking belongs to the next section. */
		if (at->name && !add_symbol(output, at, output->code_count + (at->address >= end)))
			return false;
		if (!at->bytes || !at->size || at->address + at->size <= end)
			continue;
		if (!section || at->address > end) {
			if (output->code_count == MOST_SECTIONS)
				break;
			section = add_code_section(output, at->address);
			end = at->address;
		}
		if (!add_data(section, at->bytes + (end - at->address),
			      at->address + at->size - end, ELF_T_BYTE))
			return false;
		end = at->address + at->size;
	}
	return true;
}

static bool add_sections(struct output *output, const struct ipt_excerpt *excerpts, size_t count)
{
	Elf64_Ehdr *header = elf64_newehdr(output->elf);
	Elf_Scn *section;

	/* Both tables begin with an empty entry. */
	add_string(output, "");
	if (!header || !IPT_APPEND(output->symbols, output->symbol_count) ||
	    !add_excerpts(output, excerpts, count))
		return false;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_EXEC;
	header->e_machine = EM_X86_64;
	header->e_version = EV_CURRENT;
	header->e_shstrndx = output->code_count + 2;
	section = add_section(
		output, ".symtab",
		(Elf64_Shdr){ .sh_type = SHT_SYMTAB, .sh_link = header->e_shstrndx, .sh_info = 1 });
	if (!add_data(section, output->symbols, output->symbol_count * sizeof(*output->symbols),
		      ELF_T_SYM))
		return false;
	section = add_section(output, ".strtab", (Elf64_Shdr){ .sh_type = SHT_STRTAB });
	return !fflush(output->string_stream) && !ferror(output->string_stream) &&
	       add_data(section, output->strings, output->strings_size, ELF_T_BYTE);
}

static int fail_libelf(void)
{
	return ipt_fail(errno ? -errno : -EIO, "%s", errno ? strerror(errno) : elf_errmsg(-1));
}

/* Gives each section of code a segment, once libelf has chosen its offset, and writes the file. */
static int write_file(struct output *output)
{
	Elf64_Phdr *segments;

	if (!output->code_count)
		return ipt_fail(-ENODATA, "none of the kernel's code could be read");
	errno = 0;
	segments = elf64_newphdr(output->elf, output->code_count);
	if (!segments || elf_update(output->elf, ELF_C_NULL) < 0)
		return fail_libelf();
	for (size_t n = 0; n < output->code_count; n++) {
		const Elf64_Shdr *section = elf64_getshdr(elf_getscn(output->elf, n + 1));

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
	return elf_update(output->elf, ELF_C_WRITE) < 0 ? fail_libelf() : 0;
}

int ipt_excerpts_save(int fd, struct ipt_excerpt *excerpts, size_t count)
{
	struct output output = {};
	int error;

	if (count)
		qsort(excerpts, count, sizeof(*excerpts), compare_excerpts);
	output.string_stream = open_memstream(&output.strings, &output.strings_size);
	if (!output.string_stream)
		return ipt_fail_memory();
	elf_version(EV_CURRENT);
	output.elf = elf_begin(fd, ELF_C_WRITE, NULL);
	error = add_sections(&output, excerpts, count) ? write_file(&output) : ipt_fail_memory();
	elf_end(output.elf);
	fclose(output.string_stream);
	free(output.strings);
	free(output.symbols);
	return error;
}
