/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The readers of the tables from which ipt_binary_symbols() takes names. Private to lib/image. */
#ifndef IPT_IMAGE_TABLES_H
#define IPT_IMAGE_TABLES_H

#include <gelf.h>

#include "binary.h"

/**
 * ipt_binary_add_symbol() - Add a symbol to a binary's table, unless it lies outside its code
 * @binary: the file
 * @symbol: all but its offset, which is filled in
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_binary_add_symbol(struct ipt_binary *binary, struct ipt_symbol symbol);

/**
 * ipt_elf_next_section() - Step through the sections of an ELF file
 * @elf: the file
 * @section: the previous result, or NULL to begin
 * @header: receives the section's header
 * @name: receives its name, or ""
 *
 * Return: The next section, or NULL after the last.
 */
Elf_Scn *ipt_elf_next_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name);

/**
 * ipt_binary_read_plt() - Add a symbol "NAME@plt" for each stub that jumps to another file
 * @binary: the file
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_binary_read_plt(struct ipt_binary *binary);

/**
 * ipt_binary_read_go() - Add the functions that Go's runtime lists, which stripping leaves
 * @binary: the file. Nothing is added unless Go 1.18 or later built it.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_binary_read_go(struct ipt_binary *binary);

#endif
