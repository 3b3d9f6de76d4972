/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What lies at an address: code, names and source lines. Include <iptflow.h>, not this. */
#ifndef IPTFLOW_NAMES_H
#define IPTFLOW_NAMES_H

#include <iptflow/ranges.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * struct iptflow_function - A function of one file. It lasts as long as the input.
 * @name: as the programmer wrote it, with C++ and Rust demangled. It can hold any bytes.
 * @symbol: as the linker has it
 * @size: its bytes of code
 */
struct iptflow_function {
	const char *name;
	const char *symbol;
	uint64_t size;
};

/**
 * struct iptflow_place - What lies at an address. Its pointers last as long as the input.
 * @function: NULL if no symbol covers the address. One function always has the same pointer.
 * @function_offset: how far the address lies inside @function
 * @file: the path of the mapped file, a name in brackets, or "" for anonymous memory; NULL if no
 *	mapping is known
 * @file_offset: how far the address lies inside @file
 * @is_uncertain: whether other code or another function may have lain there when it ran, as with
 *	a JIT's code that was replaced. See docs/changing-code.md.
 * @nameless_size: without @function, how many bytes from the address on are known to lie in @file
 *	and to have no function either. This can be 0.
 */
struct iptflow_place {
	const struct iptflow_function *function;
	uint64_t function_offset;
	const char *file;
	uint64_t file_offset;
	bool is_uncertain;
	uint32_t nameless_size;
};

/**
 * iptflow_locate() - Find the function and the file at an address
 * @flow: the input
 * @code: the code that was mapped when the address ran
 * @address: the address
 *
 * Recent answers are cached, so it is cheap to ask again.
 *
 * Return: What is known of the place.
 */
struct iptflow_place iptflow_locate(struct iptflow *flow, const struct iptflow_code *code,
				    uint64_t address);

/**
 * iptflow_source() - Find the source line of an address
 * @flow: the input
 * @code: the code that was mapped when the address ran
 * @address: the address
 * @line: receives the line's number
 *
 * Return: The source file's path, which lasts as long as @flow; or NULL if it is not known.
 */
const char *iptflow_source(struct iptflow *flow, const struct iptflow_code *code, uint64_t address,
			   int *line);

/**
 * struct iptflow_inlined - One inlined copy of a function. It lasts as long as the input.
 * @function: the function. All its copies in one file have the same pointer, and a size of 0.
 *	Two functions with one name, such as static ones of two source files, have different pointers.
 * @outer: the copy into which this one was inlined, or NULL if that is the real function
 * @file: the source file that calls it, or NULL if that is not known
 * @line: the line of that call
 * @depth: 1 without @outer, and otherwise one more than that one's
 */
struct iptflow_inlined {
	const struct iptflow_function *function;
	const struct iptflow_inlined *outer;
	const char *file;
	int line;
	uint32_t depth;
};

/**
 * iptflow_inlined() - Find the innermost inlined function that an address belongs to
 * @flow: the input
 * @code: the code that was mapped when the address ran
 * @address: the address
 * @size: if not NULL, receives for how many bytes from @address on the answer holds
 *
 * Return: The copy, or NULL if the debugging information has none there.
 */
const struct iptflow_inlined *iptflow_inlined(struct iptflow *flow, const struct iptflow_code *code,
					      uint64_t address, uint64_t *size);

/**
 * struct iptflow_line - Instructions in a row that come from one source line
 * @address: the first of them
 * @size: their bytes; 0 if the line has none of its own, and is passed at @address
 * @file: the source file's path, which lasts as long as the input
 * @number: the line's
 */
struct iptflow_line {
	uint64_t address;
	uint64_t size;
	const char *file;
	int number;
};

/**
 * iptflow_lines() - Go through all source lines of a mapped file, whether or not they ran
 * @flow: the input
 * @code: what was mapped
 * @address: any address in the file's code
 * @take: gets each line, and returns 0 to go on
 * @context: passed to @take
 *
 * Return: 0; the first other result of @take; or -ENOMEM if lines may have been left out.
 */
int iptflow_lines(struct iptflow *flow, const struct iptflow_code *code, uint64_t address,
		  int (*take)(const struct iptflow_line *line, void *context), void *context);

/**
 * struct iptflow_binary - An ELF file that holds traced code. Its pointers last as long as the input.
 * @identity: the same wherever the file is mapped; NULL if no file's code lies at the address
 * @path: where it has been found on this machine, or "" if it is only in memory
 * @bias: what the mapping adds to an address as linked
 */
struct iptflow_binary {
	const void *identity;
	const char *path;
	uint64_t bias;
};

/**
 * iptflow_binary() - Find the ELF file that gives the code at an address
 * @code: what was mapped
 * @address: the address
 *
 * Return: The file.
 */
struct iptflow_binary iptflow_binary(const struct iptflow_code *code, uint64_t address);

/**
 * iptflow_is_named() - Compare a function with a name that a person has typed
 * @function: the function
 * @name: mangled or demangled. Spacing is free, and namespaces, classes, parameters, template
 *	arguments, a return type and the compiler's suffixes may be left out.
 *
 * Return: 2 if it is the whole name, 1 if it is a shortened one, 0 if it is neither, or -ENOMEM.
 */
int iptflow_is_named(const struct iptflow_function *function, const char *name);

/**
 * iptflow_find_range() - Find the addresses of a function in a running process
 * @pid: the process, or 0 for the caller
 * @function: its name as a filter of ipt record takes it, such as "parse#2" or "shop::Till::ring"
 * @file: the mapped file that has it, as a path or as a name up to a dot; NULL for the program
 * @range: receives an IPT_RANGE_FILTER, and is unchanged after a failure
 *
 * An IFUNC means the implementation that the loader chooses. To learn it, this forks a child that
 * loads the file, and reaps it; the caller may see a SIGCHLD.
 *
 * Return: 0; -ENOENT if there is no such process, file or function; -ENOTUNIQ if there are
 * several; -ENOTSUP for an IFUNC whose implementation cannot be learned safely; -ESTALE if the
 * mapped file cannot be opened; or another negative errno.
 */
int iptflow_find_range(pid_t pid, const char *function, const char *file, struct ipt_range *range);

#ifdef __cplusplus
}
#endif

#endif
