/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The source paths and the functions that one binary's DWARF names, each kept once. */
#ifndef IPT_IMAGE_DWARF_NAMES_H
#define IPT_IMAGE_DWARF_NAMES_H

#include <elfutils/libdw.h>
#include <iptflow.h>

/**
 * struct ipt_dwarf_names - The names so far. Start with all zero.
 * @paths: the paths that have been made absolute, as a tree for tsearch()
 * @functions: the functions, likewise
 */
struct ipt_dwarf_names {
	void *paths;
	void *functions;
};

/**
 * ipt_dwarf_path() - Make a source file's path absolute
 * @names: keeps the result
 * @unit: the compilation unit, from whose folder a relative path counts
 * @path: as the DWARF has it, or NULL
 *
 * Return: The absolute path; or @path if there is none.
 */
const char *ipt_dwarf_path(struct ipt_dwarf_names *names, Dwarf_Die *unit, const char *path);

/**
 * ipt_dwarf_function() - Name the function that an entry is a copy of
 * @names: keeps the result
 * @entry: the entry
 *
 * Return: The same pointer for the same name, which is "??" if it has none; or NULL without memory.
 */
const struct iptflow_function *ipt_dwarf_function(struct ipt_dwarf_names *names, Dwarf_Die *entry);

/**
 * ipt_dwarf_names_free() - Free all names
 * @names: must not be used afterwards
 */
void ipt_dwarf_names_free(struct ipt_dwarf_names *names);

#endif
