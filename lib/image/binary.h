/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * ELF files that hold code. Opening one maps it and reads its program headers and build id, and
 * nothing more. Its names (symbols.h) and lines (debug.h) are read when they are first asked for.
 *
 * One thread at a time may use a set of binaries. Any thread may read their bytes.
 */
#ifndef IPT_IMAGE_BINARY_H
#define IPT_IMAGE_BINARY_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "symbols.h"

/**
 * struct ipt_segment - An executable segment of an ELF file
 * @offset: where it lies in the file
 * @size: how many of its bytes the file has
 * @address: its address as linked
 */
struct ipt_segment {
	uint64_t offset;
	uint64_t size;
	uint64_t address;
};

/**
 * struct ipt_binary - An ELF file, or the reason why a path did not lead to one
 * @path: as it was given, or "" if the file is only in memory
 * @problem: why the file cannot be used, or NULL. With a problem, it has no bytes or segments.
 * @build_id: in hexadecimal, or "" if it has none
 * @bytes: the whole file. Within a set, one file has one pointer, whatever its path.
 * @size: the number of @bytes
 * @segments: its executable segments, in order of address
 * @segment_count: their number
 * @base: the lowest address of any segment, executable or not
 * @is_relocatable: whether it is an object file, such as a kernel module. That has no segments.
 * @is_arm: whether its code is for an Arm CPU
 * @may_download: whether the servers in DEBUGINFOD_URLS may be asked for its debug file
 * @lacks_memory: whether some of its names or lines could not be read for want of memory
 * @elf: private to this folder, as are the rest
 * @identity: tells the file from one that has replaced it
 * @segments_by_offset: @segments in order of offset
 * @symbols: see ipt_binary_symbols()
 * @has_symbols: whether @symbols has been read
 * @unwind_entries: private to unwind.c
 * @unwind_entry_count: their number
 * @has_unwind_entries: whether they have been read
 * @debug: what debug.c has found out so far, or NULL
 * @lines: the same for lines.c
 */
struct ipt_binary {
	char *path;
	const char *problem;
	char build_id[65];
	const uint8_t *bytes;
	size_t size;
	struct ipt_segment *segments;
	size_t segment_count;
	uint64_t base;
	bool is_relocatable;
	bool is_arm;
	bool may_download;
	atomic_bool lacks_memory;

	struct Elf *elf;
	struct stat identity;
	struct ipt_segment *segments_by_offset;
	struct ipt_symbols symbols;
	bool has_symbols;
	struct ipt_unwind_entry *unwind_entries;
	size_t unwind_entry_count;
	bool has_unwind_entries;
	struct ipt_debug *debug;
	struct ipt_lines *lines;
};

/**
 * ipt_binary_note_failure() - Set @lacks_memory if that is why a call has just failed
 * @binary: the one that the call was reading. errno must have been 0 before the call.
 *
 * libelf and libdw fail alike without memory and for a file that lacks the information, and leave
 * errno as the only hint. Do not ask after a success: malloc() can set errno and still succeed.
 */
static inline void ipt_binary_note_failure(struct ipt_binary *binary)
{
	if (errno == ENOMEM)
		binary->lacks_memory = true;
}

/**
 * ipt_is_special_file() - Tell whether libdw must be kept from opening a recorded path
 * @path: the path
 *
 * Return: true if it leads to anything but a regular file. At a FIFO, libdw would wait for ever.
 */
static inline bool ipt_is_special_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !S_ISREG(status.st_mode);
}

/**
 * struct ipt_binaries - A set of binaries, in which each is opened once. Start with all zero.
 * @may_download: is given to each binary. Leave it off where a wait would lose trace.
 * @tree: private to binary.c
 */
struct ipt_binaries {
	bool may_download;
	void *tree;
};

/**
 * ipt_binaries_open() - Get the binary that is at a path now
 * @binaries: the set, which owns the result
 * @path: the file. If it has been replaced since an earlier call, the result is a new binary.
 *
 * Return: The binary, which can have a problem; or NULL without memory.
 */
struct ipt_binary *ipt_binaries_open(struct ipt_binaries *binaries, const char *path);

/**
 * ipt_binaries_free() - Close all binaries of a set
 * @binaries: is empty afterwards
 */
void ipt_binaries_free(struct ipt_binaries *binaries);

/**
 * ipt_binary_open() - Open a binary that belongs to no set
 * @path: the file
 *
 * Return: The binary, which can have a problem; or NULL without memory.
 */
struct ipt_binary *ipt_binary_open(const char *path);

/**
 * ipt_binary_open_as() - Open a binary that belongs to no set, and need not be at its path
 * @fd: the file. It stays the caller's, who may close it at once.
 * @path: what to call it, and where to look for its debug file
 *
 * Return: As ipt_binary_open().
 */
struct ipt_binary *ipt_binary_open_as(int fd, const char *path);

/**
 * ipt_binary_open_fd() - Open a binary that has no path and belongs to no set
 * @fd: the file. It stays the caller's, who may close it at once.
 *
 * Return: As ipt_binary_open().
 */
struct ipt_binary *ipt_binary_open_fd(int fd);

/**
 * ipt_binary_close() - Free a binary that belongs to no set, with its names and lines
 * @binary: may be NULL
 */
void ipt_binary_close(struct ipt_binary *binary);

/**
 * ipt_binary_check() - Check that a binary holds code
 * @binary: the result of opening one, which may be NULL
 *
 * Return: 0, -ENOMEM for NULL, or -ENOEXEC with a message that names the file.
 */
int ipt_binary_check(const struct ipt_binary *binary);

/**
 * ipt_binary_is_program() - Tell a program from a shared library, by its headers
 * @binary: a file that holds code
 *
 * Return: false for a library, even one that can be run, such as the loader.
 */
bool ipt_binary_is_program(const struct ipt_binary *binary);

/**
 * ipt_binary_segment_at() - Find the executable segment that holds a file offset
 * @binary: the file
 * @offset: the offset
 *
 * Return: The segment, or NULL.
 */
const struct ipt_segment *ipt_binary_segment_at(const struct ipt_binary *binary, uint64_t offset);

/**
 * ipt_binary_segment_from() - Find the first executable segment that ends after an address
 * @binary: the file
 * @address: an address as linked
 *
 * Return: The segment, which holds @address or begins after it; or NULL.
 */
const struct ipt_segment *ipt_binary_segment_from(const struct ipt_binary *binary,
						  uint64_t address);

/**
 * ipt_own_vdso() - Find the calling process's vDSO
 * @size: receives its size
 *
 * Return: Its bytes, which are an ELF file; or NULL if it has none or /proc does not say.
 */
const void *ipt_own_vdso(size_t *size);

#endif
