/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds a function by the name that a person has typed. docs/record.md has the rules. */
#ifndef IPT_IMAGE_LOOKUP_H
#define IPT_IMAGE_LOOKUP_H

#include <sys/types.h>

#include "binary.h"

/**
 * struct ipt_scope - Where a name is looked up
 * @name: what messages call it
 * @symbols: its functions, in order of address
 * @binary: the file that has @symbols, or NULL for the kernel
 * @pid: the process that runs @binary, or 0 for the caller and a command with its environment
 */
struct ipt_scope {
	const char *name;
	struct ipt_symbols *symbols;
	struct ipt_binary *binary;
	pid_t pid;
};

/**
 * struct ipt_extent - The code of a function, as offsets in a file or addresses in the kernel
 * @first: its first byte
 * @last: its last byte
 * @is_ifunc: whether the loader chooses it, among several
 */
struct ipt_extent {
	uint64_t first;
	uint64_t last;
	bool is_ifunc;
};

/**
 * ipt_lookup() - Find the one function that a name means
 * @scope: where to look
 * @text: NAME[@VERSION][#CHOICE], in which NAME is mangled, demangled or shortened
 * @extent: receives the function's code. For an IFUNC, see ipt_ifunc_choose().
 * @candidates: NULL, or receives what ipt_fail() has no room for: NULL, or the whole message
 *	with all its candidates, for the caller to free
 *
 * Return: 0; -ENOENT if there is no such function; -ENOTUNIQ if there are several; -EINVAL for
 * a malformed choice; or an error of ipt_ifunc_choose().
 */
int ipt_lookup(const struct ipt_scope *scope, const char *text, struct ipt_extent *extent,
	       char **candidates);

/**
 * ipt_lookup_any() - Find a function that a name can mean, without running any code
 * @symbols: a sorted table
 * @text: as for ipt_lookup(). Its version and its choice are ignored.
 * @symbol: receives the first function of that name, or NULL
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_lookup_any(struct ipt_symbols *symbols, const char *text, struct ipt_symbol **symbol);

#endif
