// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <unistd.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "excerpts.h"
#include "kernel.h"

#define PAGE 4096ULL
/* No function is longer, and the kernel aligns no part of its text further. */
#define LONGEST_FUNCTION (16 * PAGE)
#define WIDEST_PADDING (2 << 20)
#define FIRST_MODULE 0xffffffffc0000000ULL

/* The code and names that have been gathered from an open kcore. */
struct text {
	int fd;
	Elf *core;
	struct ipt_excerpt *excerpts;
	size_t count;
};

/* A line is "ADDRESS TYPE NAME". In a module, a tab and "[MODULE]" follow. */
static int add_line(struct ipt_symbols *symbols, char *line, const char *module)
{
	struct ipt_symbol symbol = { .function.size = UINT64_MAX, .is_unsized = true };
	const char *name, *owner;
	char *rest;

	symbol.address = strtoull(line, &rest, 16);
	symbol.offset = symbol.address;
	if (strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return 0;
	symbol.is_global = strchr("TW", rest[1]);
	rest += 3;
	name = strsep(&rest, "\t\n");
	owner = rest && *rest == '[' ? strsep(&rest, "]") + 1 : "";
	/* The symbols __pfx_NAME name only the padding before each function. */
	if ((module && strcmp(module, owner) != 0) || !strncmp(name, "__pfx_", 6))
		return 0;
	symbol.function.symbol = ipt_symbols_text(symbols, "%s", name);
	return symbol.function.symbol ? ipt_symbols_add(symbols, &symbol) : ipt_fail_memory();
}

static int give_sizes(struct ipt_symbols *symbols, const char *kallsyms, const char *module)
{
	uint64_t last;

	if (!symbols->count)
		return ipt_fail(-ENOENT, "there is no module '%s' in %s", module ? module : "",
				kallsyms);
	ipt_symbols_sort(symbols);
	last = symbols->list[symbols->count - 1].address;
	if (!last)
		return ipt_fail(-EPERM, "%s hides the addresses; that takes CAP_SYSLOG", kallsyms);
	for (size_t n = symbols->count; n-- && symbols->list[n].address == last;)
		symbols->list[n].function.size = PAGE - last % PAGE;
	return 0;
}

int ipt_kernel_read_symbols(struct ipt_symbols *symbols, const char *kallsyms, const char *module)
{
	FILE *file = fopen(kallsyms, "re");
	char line[1024];
	int error = 0;

	if (!file)
		return ipt_fail_errno(kallsyms);
	while (!error && fgets(line, sizeof(line), file))
		error = add_line(symbols, line, module);
	fclose(file);
	if (!error)
		error = give_sizes(symbols, kallsyms, module);
	if (error)
		ipt_symbols_free(symbols);
	return error;
}

/* Adds the code from @address on, cut to the segment of the kcore that holds @address. */
static int add_code(struct text *text, uint64_t address, uint64_t size)
{
	GElf_Phdr segment;

	for (int n = 0; gelf_getphdr(text->core, n, &segment); n++) {
		uint64_t offset = address - segment.p_vaddr;
		struct ipt_excerpt *code;
		ssize_t got;

		if (segment.p_type != PT_LOAD || offset >= segment.p_filesz)
			continue;
		size = topa_min(size, segment.p_filesz - offset);
		code = IPT_APPEND(text->excerpts, text->count);
		if (code)
			code->bytes = malloc(size);
		if (!code || !code->bytes)
			return ipt_fail_memory();
		got = pread(text->fd, code->bytes, size, (off_t)(segment.p_offset + offset));
		code->address = address;
		code->size = got > 0 ? got : 0;
		break;
	}
	return 0;
}

/* Adds each symbol, and the code of each run of symbols that lie close together. */
static int gather(struct text *text, const struct ipt_symbols *symbols)
{
	int error = 0;

	for (size_t n = 0, first = 0; !error && n < symbols->count; n++) {
		const struct ipt_symbol *symbol = &symbols->list[n];
		uint64_t widest = symbol->address < FIRST_MODULE ? WIDEST_PADDING :
								   LONGEST_FUNCTION;
		struct ipt_excerpt *name = IPT_APPEND(text->excerpts, text->count);
		uint64_t start = symbols->list[first].address;

		if (!name)
			return ipt_fail_memory();
		name->address = symbol->address;
		name->size = topa_min(symbol->function.size, LONGEST_FUNCTION);
		name->name = (char *)symbol->function.symbol;
		if (n + 1 < symbols->count && symbol[1].address - symbol->address <= widest)
			continue;
		error = add_code(text, start, symbol->address - start + 2 * PAGE);
		first = n + 1;
	}
	return error;
}

int ipt_kernel_save_text(int fd, const char *kallsyms, const char *kcore)
{
	struct text text = { .fd = open(kcore, O_RDONLY | O_CLOEXEC) };
	struct ipt_symbols symbols = {};
	int error;

	if (text.fd < 0)
		return ipt_fail_errno(kcore);
	elf_version(EV_CURRENT);
	text.core = elf_begin(text.fd, ELF_C_READ, NULL);
	error = ipt_kernel_read_symbols(&symbols, kallsyms, NULL);
	if (!error)
		error = gather(&text, &symbols);
	if (!error)
		error = ipt_excerpts_save(fd, text.excerpts, text.count);
	for (size_t n = 0; n < text.count; n++)
		free(text.excerpts[n].bytes);
	free(text.excerpts);
	ipt_symbols_free(&symbols);
	elf_end(text.core);
	close(text.fd);
	return error;
}
