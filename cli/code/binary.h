/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An ELF file's code, functions and build id. Places in it are file offsets. */
#ifndef IPT_BINARY_H
#define IPT_BINARY_H

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct symbol {
	/* Its link-time address. The file may lack its first bytes, as for a panic's log. */
	uint64_t address;
	uint64_t offset;
	uint64_t size;
	char *name;
	/* For source.c. */
	char *source_name;
	/* Among names for one place, the lowest is shown. */
	int rank;
	bool is_stub;
};

struct segment {
	uint64_t offset;
	uint64_t size;
	uint64_t address;
};

struct binary {
	char *path;
	struct stat about;
	Elf *elf;
	/* Why it cannot be used, or NULL. */
	const char *problem;
	/* In hexadecimal; empty if it has none. */
	char build_id[65];
	/* The executable segments, and the lowest address of any segment. */
	struct segment *segments;
	size_t segment_count;
	uint64_t base;

	/* Sorted by address. Filled in by binary_read_symbols(). */
	struct symbol *symbols;
	size_t symbol_count;
	bool has_read_symbols;
	/* The file that has its debugging information apart, if there is one. */
	Elf *debug_elf;
	/* For source.c. */
	struct lines *lines;
};

/* Each file is read once, and again when it has been replaced. Never NULL. */
struct binary *binary_open(const char *path);

void binary_read_symbols(struct binary *binary);

/* The path of its separate debugging information, for the caller to free; or NULL. */
char *binary_find_debug_file(const struct binary *binary);

/* This process's vDSO, or NULL. */
const void *own_vdso(size_t *size);

/* The function that holds link-time @address, or NULL. */
struct symbol *binary_symbol_at(struct binary *binary, uint64_t address);

/* The link-time address of the code at @offset, or 0. */
uint64_t binary_address_of(const struct binary *binary, uint64_t offset);

#endif
