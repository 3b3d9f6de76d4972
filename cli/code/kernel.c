// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "topa/types.h"
#include "cli/cli.h"
#include "kernel.h"

#define PAGE 4096ULL
/* No function is longer, and the kernel aligns no part of its text further. */
#define LONGEST_FUNCTION (16 * PAGE)
#define WIDEST_PADDING (2 << 20)
#define FIRST_MODULE 0xffffffffc0000000ULL

static int compare_addresses(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* A line is "ADDRESS TYPE NAME", with a tab and "[MODULE]" behind it in a module. */
static void add_line(struct binary *table, char *line, const char *module)
{
	char *rest, *name, *owner;
	uint64_t address = strtoull(line, &rest, 16);

	if (strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return;
	rest += 3;
	name = strsep(&rest, "\t\n");
	owner = rest && *rest == '[' ? strsep(&rest, "]") + 1 : "";
	/* These name only the padding before each function. */
	if ((!module || !strcmp(module, owner)) && strncmp(name, "__pfx_", 6) != 0)
		*APPEND(table->symbols, table->symbol_count) =
			(struct symbol){ .offset = address, .name = must(strdup(name)) };
}

char *kernel_read_symbols(struct binary *table, const char *kallsyms, const char *module)
{
	FILE *file = fopen(kallsyms, "re");
	char line[1024];
	uint64_t next;

	if (!file)
		return text_of("%s: %s", kallsyms, strerror(errno));
	while (fgets(line, sizeof(line), file))
		add_line(table, line, module);
	fclose(file);
	if (!table->symbol_count)
		return text_of("there is no module '%s' in %s", module ? module : "", kallsyms);
	qsort(table->symbols, table->symbol_count, sizeof(*table->symbols), compare_addresses);
	next = table->symbols[table->symbol_count - 1].offset;
	if (!next)
		return text_of("%s hides the addresses; that takes CAP_SYSLOG", kallsyms);
	/* The last ends with its page. */
	next = (next | (PAGE - 1)) + 1;
	for (size_t n = table->symbol_count; n--;) {
		table->symbols[n].size = next - table->symbols[n].offset;
		if (n && table->symbols[n - 1].offset != table->symbols[n].offset)
			next = table->symbols[n].offset;
	}
	return NULL;
}

/* Fills in @code, cut to the part of @core that its start lies in. */
static void read_code(Elf *core, int fd, struct ipt_excerpt *code)
{
	uint64_t size = code->size;
	GElf_Phdr part;

	code->size = 0;
	for (int n = 0; gelf_getphdr(core, n, &part); n++) {
		uint64_t offset = code->address - part.p_vaddr;
		ssize_t got;

		if (part.p_type != PT_LOAD || offset >= part.p_filesz)
			continue;
		size = topa_min(size, part.p_filesz - offset);
		code->bytes = must(malloc(size));
		got = pread(fd, code->bytes, size, (off_t)(part.p_offset + offset));
		code->size = got > 0 ? got : 0;
		return;
	}
}

static size_t gather(struct ipt_excerpt **excerpts, const struct binary *table, Elf *core, int fd)
{
	size_t count = 0;

	for (size_t n = 0, first = 0; n < table->symbol_count; n++) {
		const struct symbol *symbol = &table->symbols[n];
		uint64_t widest = symbol->offset < FIRST_MODULE ? WIDEST_PADDING : LONGEST_FUNCTION;
		struct ipt_excerpt *code;

		*APPEND(*excerpts, count) = (struct ipt_excerpt){
			symbol->offset, topa_min(symbol->size, LONGEST_FUNCTION), NULL, symbol->name
		};
		if (n + 1 < table->symbol_count && symbol[1].offset - symbol->offset <= widest)
			continue;
		code = APPEND(*excerpts, count);
		code->address = table->symbols[first].offset;
		code->size = symbol->offset - code->address + 2 * PAGE;
		read_code(core, fd, code);
		first = n + 1;
	}
	return count;
}

char *kernel_save_text(int fd, const char *kallsyms, const char *kcore)
{
	int core_fd = open(kcore, O_RDONLY | O_CLOEXEC);
	struct ipt_excerpt *excerpts = NULL;
	struct binary table = {};
	size_t count = 0;
	char *problem;
	Elf *core;

	if (core_fd < 0)
		return text_of("%s: %s", kcore, strerror(errno));
	elf_version(EV_CURRENT);
	core = elf_begin(core_fd, ELF_C_READ, NULL);
	problem = kernel_read_symbols(&table, kallsyms, NULL);
	if (!problem) {
		count = gather(&excerpts, &table, core, core_fd);
		problem = excerpts_save(fd, excerpts, count);
	}
	for (size_t n = 0; n < count; n++)
		free(excerpts[n].bytes);
	for (size_t n = 0; n < table.symbol_count; n++)
		free(table.symbols[n].name);
	free(table.symbols);
	free(excerpts);
	elf_end(core);
	close(core_fd);
	return problem;
}
