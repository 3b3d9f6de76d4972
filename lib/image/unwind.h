/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where functions begin and end by a file's unwind table, .eh_frame, which stripping leaves. */
#ifndef IPT_IMAGE_UNWIND_H
#define IPT_IMAGE_UNWIND_H

#include <elfutils/libdw.h>

#include "binary.h"

/**
 * struct ipt_unwind_table - A reader of the table. Start with ipt_unwind_table_of().
 * @ident: the file's first bytes, which give its word size and byte order
 * @data: the table, or NULL
 * @address: where that is linked
 * @offset: where the next entry lies in it
 */
struct ipt_unwind_table {
	const unsigned char *ident;
	Elf_Data *data;
	uint64_t address;
	Dwarf_Off offset;
};

/**
 * ipt_unwind_table_of() - Begin to read a file's unwind table
 * @elf: the file
 *
 * Return: The reader. It has no functions if the file has no table, or is not linked yet.
 */
struct ipt_unwind_table ipt_unwind_table_of(Elf *elf);

/**
 * ipt_unwind_table_next() - Get the next function, in no certain order
 * @table: the reader
 * @address: receives the function's address, as linked
 * @size: receives its size, which is not 0
 *
 * Return: false after the last.
 */
bool ipt_unwind_table_next(struct ipt_unwind_table *table, uint64_t *address, uint64_t *size);

/**
 * ipt_binary_unwind_offset() - Tell how far an address lies inside its function, by the table
 * @binary: the file, whose table is read at the first call. A lack of memory is noted in it.
 * @address: as linked
 *
 * A cold part has an entry of its own, and so counts as a function.
 *
 * Return: The distance from the start of the entry that holds @address, or UINT32_MAX without one.
 */
uint32_t ipt_binary_unwind_offset(struct ipt_binary *binary, uint64_t address);

#endif
