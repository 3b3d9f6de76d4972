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
 * @origins: the function of each entry that a copy has referred to, likewise
 * @scopes: the children of each entry that has been searched, likewise
 */
struct ipt_dwarf_names {
	void *paths;
	void *functions;
	void *origins;
	void *scopes;
};

/**
 * struct ipt_dwarf_function - What the function of each struct iptflow_inlined is a part of
 * @function: its names. It comes first, so that a pointer to it can be cast to the whole.
 * @file: the source file that declares it, or NULL if that is not known
 * @line: the line of that declaration
 */
struct ipt_dwarf_function {
	struct iptflow_function function;
	char *file;
	int line;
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
 * Copies are of one function if it has the same name and is declared in the same place, whichever
 * units they lie in. Where those two cannot tell, only the copies of one declaration are.
 *
 * Return: The function, which is named "??" if it has no name; or NULL without memory.
 */
const struct iptflow_function *ipt_dwarf_function(struct ipt_dwarf_names *names, Dwarf_Die *entry);

/**
 * ipt_dwarf_names_free() - Free all names
 * @names: must not be used afterwards
 */
void ipt_dwarf_names_free(struct ipt_dwarf_names *names);

#endif
