// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * libdwfl reads the DWARF and decompresses it. The debug file is looked for here, because libdwfl
 * takes FILE.debug unchecked for a binary without a build id, and does not look at all if the binary
 * has a partial symbol table. libdwfl finds dwz's shared file by its build id, and the path in
 * .gnu_debugaltlink is followed here.
 */
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#include "lib/base/array.h"
#include "debug.h"
#include "tables.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

struct ipt_debug {
	/* The separate debug file, or NULL. */
	struct ipt_binary *file;
	/* NULL until ipt_binary_module() is called. */
	Dwfl *session;
	Dwfl_Module *module;
	uint64_t module_bias;
	/* The file to which dwz has moved a part of the DWARF, if its path has led to it. */
	struct ipt_binary *shared_file;
	Dwarf *shared;
};

static bool belongs_to(const struct ipt_binary *file, const struct ipt_binary *binary)
{
	GElf_Word crc;

	if (file->problem)
		return false;
	/* A link can have the binary's own name, and then mean the file in another folder. */
	if (file->size == binary->size && !memcmp(file->bytes, binary->bytes, file->size))
		return false;
	if (binary->build_id[0] && file->build_id[0])
		return !strcmp(binary->build_id, file->build_id);
	return dwelf_elf_gnu_debuglink(binary->elf, &crc) &&
	       crc32_z(0, file->bytes, file->size) == crc;
}

/* Takes the file at this path as the debug file, if it is the first that belongs to @binary. */
__attribute__((format(printf, 2, 3))) static void try_path(struct ipt_binary *binary,
							   const char *format, ...)
{
	struct ipt_binary *file;
	char path[PATH_MAX];
	va_list args;
	int length;

	if (binary->debug->file)
		return;
	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (length >= (int)sizeof(path))
		return;
	file = ipt_binary_open(path);
	if (!file || file->lacks_memory)
		binary->lacks_memory = true;
	if (file && belongs_to(file, binary))
		binary->debug->file = file;
	else
		ipt_binary_close(file);
}

/* Looks for the file named @link in the places that belong to the folder of @path. */
static void try_link(struct ipt_binary *binary, const char *path, const char *link)
{
	const char *slash = strrchr(path, '/');
	int length = slash ? (int)(slash + 1 - path) : 0;

	try_path(binary, "%.*s%s", length, path, link);
	try_path(binary, "%.*s.debug/%s", length, path, link);
	if (*path == '/')
		try_path(binary, SYSTEM_FOLDER "%.*s%s", length, path, link);
}

static void find_debug_file(struct ipt_binary *binary)
{
	GElf_Word crc;
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &crc), *id = binary->build_id;
	char real[PATH_MAX];

	if (*binary->path && (*id || link))
		try_path(binary, "%s.debug", binary->path);
	if (*id)
		try_path(binary, SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	if (!link || !*binary->path)
		return;
	try_link(binary, binary->path, link);
	if (!binary->debug->file && realpath(binary->path, real) && strcmp(real, binary->path) != 0)
		try_link(binary, real, link);
}

static struct ipt_debug *debug_of(struct ipt_binary *binary)
{
	if (!binary->debug && binary->elf) {
		binary->debug = calloc(1, sizeof(*binary->debug));
		if (binary->debug)
			find_debug_file(binary);
		else
			binary->lacks_memory = true;
	}
	return binary->debug;
}

const struct ipt_binary *ipt_binary_debug_file(struct ipt_binary *binary)
{
	struct ipt_debug *debug = debug_of(binary);

	return debug ? debug->file : NULL;
}

/* Hands libdwfl a file that is mapped already, since its path can lead elsewhere by now. */
static int give_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	const struct ipt_binary *binary = *context;
	const struct ipt_binary *file = binary->debug->file ? binary->debug->file : binary;

	*path = *file->path ? strdup(file->path) : NULL;
	/* This only takes a reference. */
	*elf = elf_begin(-1, ELF_C_READ_MMAP, file->elf);
	return -1;
}

/*
 * libdwfl calls this for a debug file that it still lacks, and for dwz's shared file. It checks
 * what it finds by build id. Its standard search ends in debuginfod, which loads a large library
 * even if it has no server to ask.
 */
static int find_more(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		     const char *path, const char *link, GElf_Word crc, char **found)
{
	const char *servers = secure_getenv("DEBUGINFOD_URLS");
	const struct ipt_binary *binary = *context;

	if (binary->may_download && binary->build_id[0] && servers && *servers)
		return dwfl_standard_find_debuginfo(module, context, name, base, path, link, crc,
						    found);
	return dwfl_build_id_find_debuginfo(module, context, name, base, path, link, crc, found);
}

/* Keeps @module, which has just been reported to the binary's session. It is NULL if that failed. */
static void adopt_module(struct ipt_binary *binary, Dwfl_Module *module)
{
	struct ipt_debug *debug = binary->debug;
	void **context;

	if (!module || dwfl_report_end(debug->session, NULL, NULL))
		return;
	dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
	*context = binary;
	if (dwfl_module_getelf(module, &debug->module_bias))
		debug->module = module;
}

/* libdwfl relocates a file in a private mapping of its own, so it has to open the file again. */
static void relocate(struct ipt_binary *binary)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_more,
						  .section_address = dwfl_offline_section_address };
	struct ipt_debug *debug = binary->debug;
	const char *path = debug->file ? debug->file->path : binary->path;

	debug->session = dwfl_begin(&callbacks);
	if (debug->session)
		adopt_module(binary, dwfl_report_offline(debug->session, path, path, -1));
}

/* Any other file is read through the mapping that it has. */
static void report_mapped(struct ipt_binary *binary)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = give_elf,
						  .find_debuginfo = find_more };
	Dwfl *session = dwfl_begin(&callbacks);

	binary->debug->session = session;
	if (session)
		adopt_module(binary,
			     dwfl_report_module(session, binary->path, binary->base, UINT64_MAX));
}

struct Dwfl_Module *ipt_binary_module(struct ipt_binary *binary, uint64_t *bias)
{
	struct ipt_debug *debug = debug_of(binary);

	if (!debug)
		return NULL;
	if (!debug->session) {
		errno = 0;
		if (binary->is_relocatable)
			relocate(binary);
		else
			report_mapped(binary);
		if (!debug->module)
			ipt_binary_note_failure(binary);
	}
	*bias = debug->module_bias;
	return debug->module;
}

static bool has_build_id(Elf *elf, const void *id, ssize_t size)
{
	const void *own;

	return elf && dwelf_elf_gnu_build_id(elf, &own) == size && !memcmp(own, id, size);
}

/* Gives the path that @link means in the file at @holder. Returns false if that is too long. */
static bool follow_link(char path[PATH_MAX], const char *holder, const char *link)
{
	const char *slash = *link == '/' ? NULL : strrchr(holder, '/');
	int length = slash ? (int)(slash + 1 - holder) : 0;

	return snprintf(path, PATH_MAX, "%.*s%s", length, holder, link) < PATH_MAX;
}

bool ipt_binary_join_shared(struct ipt_binary *binary, Dwarf *dwarf)
{
	struct ipt_debug *debug = binary->debug;
	char real[PATH_MAX], path[PATH_MAX];
	struct ipt_binary *file;
	const char *link;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);
	Dwarf *found;

	if (size <= 0)
		return true;
	if (!realpath((debug->file ?: binary)->path, real))
		*real = '\0';
	if (!follow_link(path, real, link))
		return false;
	file = debug->shared_file = ipt_binary_open(path);
	if (!file || file->lacks_memory) {
		binary->lacks_memory = true;
		return false;
	}
	if (has_build_id(file->elf, id, size)) {
		errno = 0;
		debug->shared = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
		if (debug->shared)
			dwarf_setalt(dwarf, debug->shared);
		else
			ipt_binary_note_failure(binary);
		return !binary->lacks_memory;
	}
	/* If libdwfl has found none, libdw opens the path, be it a FIFO or a file of another build. */
	if (ipt_is_special_file(path))
		return false;
	found = dwarf_getalt(dwarf);
	return !found || has_build_id(dwarf_getelf(found), id, size);
}

uint64_t ipt_binary_section(struct ipt_binary *binary, const char *name, uint64_t *size)
{
	Elf_Scn *section = NULL;
	Elf *elf = binary->elf;
	const char *found;
	GElf_Shdr header;
	uint64_t bias;

	if (binary->is_relocatable) {
		Dwfl_Module *module = ipt_binary_module(binary, &bias);

		elf = module ? dwfl_module_getelf(module, &bias) : NULL;
	}
	while (elf && (section = ipt_elf_next_section(elf, section, &header, &found))) {
		if ((header.sh_flags & SHF_EXECINSTR) && !strcmp(found, name)) {
			*size = header.sh_size;
			return header.sh_addr;
		}
	}
	return 0;
}

void ipt_debug_free(struct ipt_debug *debug)
{
	if (!debug)
		return;
	dwfl_end(debug->session);
	dwarf_end(debug->shared);
	ipt_binary_close(debug->shared_file);
	ipt_binary_close(debug->file);
	free(debug);
}
