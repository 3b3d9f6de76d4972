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
#define LONGEST_MODULE_FUNCTION (64 * PAGE)
/* Reading the symbols is most of the work. Their number is known only afterwards. */
#define SYMBOL_STEPS 800
#define LINES_PER_CALL 2048
#define USUAL_LINES 200000

/* The code and names that have been gathered from an open kcore. */
struct text {
	const struct ipt_kcore *kcore;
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

static int read_symbols(struct ipt_symbols *symbols, const char *kallsyms, const char *module,
			int (*add)(struct ipt_symbols *symbols, char *line, const char *module),
			void (*progress)(uint64_t steps))
{
	FILE *file = fopen(kallsyms, "re");
	uint64_t told = 0;
	char line[1024];
	int error = 0;

	if (!file)
		return ipt_fail_errno(kallsyms);
	for (uint64_t count = 1; !error && fgets(line, sizeof(line), file); count++) {
		error = add(symbols, line, module);
		if (progress && !(count % LINES_PER_CALL)) {
			uint64_t steps = topa_min(count, USUAL_LINES) * SYMBOL_STEPS / USUAL_LINES;

			progress(steps - told);
			told = steps;
		}
	}
	fclose(file);
	if (!error)
		error = give_sizes(symbols, kallsyms, module);
	if (error)
		ipt_symbols_free(symbols);
	return error;
}

int ipt_kernel_read_symbols(struct ipt_symbols *symbols, const char *kallsyms, const char *module)
{
	return read_symbols(symbols, kallsyms, module, add_line, NULL);
}

int ipt_kcore_open(struct ipt_kcore *kcore, const char *path)
{
	*kcore = (struct ipt_kcore){ .fd = open(path, O_RDONLY | O_CLOEXEC) };
	if (kcore->fd < 0)
		return ipt_fail_errno(path);
	elf_version(EV_CURRENT);
	kcore->elf = elf_begin(kcore->fd, ELF_C_READ, NULL);
	return 0;
}

/* Returns how many bytes the segment has from @address on, and gives their @offset in the file. */
static uint64_t find_in_kcore(const struct ipt_kcore *kcore, uint64_t address, uint64_t *offset)
{
	GElf_Phdr segment;

	for (int n = 0; gelf_getphdr(kcore->elf, n, &segment); n++) {
		uint64_t inside = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && inside < segment.p_filesz) {
			*offset = segment.p_offset + inside;
			return segment.p_filesz - inside;
		}
	}
	return 0;
}

size_t ipt_kcore_read(const struct ipt_kcore *kcore, uint64_t address, void *to, size_t size)
{
	uint64_t offset, room = find_in_kcore(kcore, address, &offset);
	ssize_t got = room ? pread(kcore->fd, to, topa_min(size, room), (off_t)offset) : 0;

	return got > 0 ? got : 0;
}

void ipt_kcore_close(struct ipt_kcore *kcore)
{
	elf_end(kcore->elf);
	close(kcore->fd);
}

/* Adds the code from @address on, cut to the segment of the kcore that holds @address. */
static int add_code(struct text *text, uint64_t address, uint64_t size)
{
	uint64_t offset, room = find_in_kcore(text->kcore, address, &offset);
	struct ipt_excerpt *code;

	if (!room)
		return 0;
	size = topa_min(size, room);
	code = IPT_APPEND(text->excerpts, text->count);
	if (code)
		code->bytes = malloc(size);
	if (!code || !code->bytes)
		return ipt_fail_memory();
	code->address = address;
	code->size = ipt_kcore_read(text->kcore, address, code->bytes, size);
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

static void free_text(struct text *text)
{
	for (size_t n = 0; n < text->count; n++)
		free(text->excerpts[n].bytes);
	free(text->excerpts);
}

int ipt_kernel_save_text(int fd, const char *kallsyms, const char *kcore,
			 void (*progress)(uint64_t steps))
{
	struct ipt_symbols symbols = {};
	struct ipt_kcore memory;
	struct text text = { .kcore = &memory };
	int error = ipt_kcore_open(&memory, kcore);

	if (error)
		return error;
	error = read_symbols(&symbols, kallsyms, NULL, add_line, progress);
	if (!error)
		error = gather(&text, &symbols);
	if (!error && progress)
		progress((IPT_KERNEL_STEPS - SYMBOL_STEPS) / 2);
	if (!error)
		error = ipt_excerpts_save(fd, text.excerpts, text.count);
	free_text(&text);
	ipt_symbols_free(&symbols);
	ipt_kcore_close(&memory);
	return error;
}

/* Keeps the functions of @module, and as labels all else that can lie between them. */
static int add_module_line(struct ipt_symbols *symbols, char *line, const char *module)
{
	struct ipt_symbol border = { .function.symbol = "", .rank = 1, .is_label = true };
	size_t count = symbols->count;
	int error;

	if (!strchr(line, '\t') || strstr(line, " __pfx_"))
		return 0;
	error = add_line(symbols, line, module);
	if (error || symbols->count > count)
		return error;
	border.address = strtoull(line, NULL, 16);
	return ipt_symbols_add(symbols, &border);
}

/* Adds a module's function. It ends at the next symbol, or at a page that is not mapped. */
static int add_function(struct text *text, const struct ipt_symbol *symbol)
{
	static const uint8_t zeros[PAGE];
	size_t count = text->count;
	int error = add_code(text, symbol->address,
			     topa_min(symbol->function.size, LONGEST_MODULE_FUNCTION));
	struct ipt_excerpt *code, *name;
	uint64_t size;

	if (error || text->count == count)
		return error;
	code = &text->excerpts[count];
	for (size = -code->address % PAGE; size + PAGE <= code->size; size += PAGE)
		if (!memcmp(code->bytes + size, zeros, PAGE))
			code->size = size;
	size = code->size;
	name = IPT_APPEND(text->excerpts, text->count);
	if (!name)
		return ipt_fail_memory();
	*name = (struct ipt_excerpt){ symbol->address, size, NULL,
				      (char *)symbol->function.symbol };
	return 0;
}

int ipt_kernel_save_module(int fd, const struct ipt_kcore *kcore, const char *module,
			   void (*progress)(uint64_t steps))
{
	struct text text = { .kcore = kcore };
	struct ipt_symbols symbols = {};
	int error = read_symbols(&symbols, IPT_KALLSYMS, module, add_module_line, progress);

	for (size_t n = 0; !error && n < symbols.count; n++) {
		struct ipt_symbol *symbol = &symbols.list[n];

		/* Nothing says where the highest function ends, so it is not cut at its page. */
		if (symbol->address == symbols.list[symbols.count - 1].address)
			symbol->function.size = LONGEST_MODULE_FUNCTION;
		if (!symbol->is_label)
			error = add_function(&text, symbol);
	}
	if (!error)
		error = ipt_excerpts_save(fd, text.excerpts, text.count);
	free_text(&text);
	ipt_symbols_free(&symbols);
	return error;
}
