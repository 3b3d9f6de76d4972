/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tables of functions, which are searched by address. */
#ifndef IPT_IMAGE_SYMBOLS_H
#define IPT_IMAGE_SYMBOLS_H

#include <iptflow.h>

struct ipt_binary;

/**
 * struct ipt_symbol - One name of a function
 * @function: its linker's name and size. Its other name is set by ipt_symbol_function().
 * @address: as linked. The file can lack the function's first bytes, as for a panic's log.
 * @offset: where @address lies in the file. For the running kernel, it is @address.
 * @outer: in a sorted table, the nearest sized function that begins before @address and reaches
 *	over it; or NULL. Of several names for one address, only the first has it set.
 * @rank: of several names for one address, that with the lowest rank is shown
 * @namesake: private to ipt_symbol_namesake()
 * @is_stub: whether it is an entry of the procedure linkage table (PLT), named "NAME@plt"
 * @is_unsized: whether its size is a guess, which reaches up to the next symbol at most
 * @is_label: whether it is a local name of assembly code that has neither a type nor a size
 * @is_global: whether other files can refer to it, as to a global or a weak symbol
 * @is_ifunc: whether @address is that of a resolver, which chooses the function's code
 */
struct ipt_symbol {
	struct iptflow_function function;
	uint64_t address;
	uint64_t offset;
	struct ipt_symbol *outer;
	int rank;
	int namesake;
	bool is_stub;
	bool is_unsized;
	bool is_label;
	bool is_global;
	bool is_ifunc;
};

/**
 * struct ipt_symbols - A table. Start with all zero.
 * @list: once sorted, in order of address, with the name to show first among its aliases. No
 *	name is there twice for one address.
 * @count: the length of @list
 * @texts: the names that the table owns. Others lie in a mapped file.
 * @text_count: their number
 * @has_namesakes: private to ipt_symbol_namesake()
 */
struct ipt_symbols {
	struct ipt_symbol *list;
	size_t count;
	char **texts;
	size_t text_count;
	bool has_namesakes;
};

/**
 * ipt_binary_symbols() - Get all functions of an ELF file, reading them at the first call
 * @binary: the file
 *
 * They come from its own tables and PLT, its debug file, its MiniDebugInfo and Go's table.
 *
 * Return: A sorted table that lasts as long as @binary; or NULL without memory.
 */
struct ipt_symbols *ipt_binary_symbols(struct ipt_binary *binary);

/**
 * ipt_symbols_find() - Find the function at an address, in logarithmic time
 * @symbols: a sorted table
 * @address: as linked
 *
 * A label counts as a function only where it lies in no other.
 *
 * Return: The best name of the innermost function that holds @address, or NULL.
 */
struct ipt_symbol *ipt_symbols_find(const struct ipt_symbols *symbols, uint64_t address);

/**
 * ipt_symbols_next_start() - Find where the first symbol after an address begins
 * @symbols: a sorted table
 * @address: as linked
 *
 * Return: Its address, or UINT64_MAX if there is none.
 */
uint64_t ipt_symbols_next_start(const struct ipt_symbols *symbols, uint64_t address);

/**
 * ipt_symbol_function() - Demangle a symbol's name, if that has not been done
 * @symbols: the table that holds @symbol
 * @symbol: the symbol
 *
 * Return: &@symbol->function. A name that is not C++ or Rust stays as it is.
 */
const struct iptflow_function *ipt_symbol_function(struct ipt_symbols *symbols,
						   struct ipt_symbol *symbol);

/**
 * ipt_symbol_namesake() - Tell apart symbols of one name, as static functions can have
 * @symbols: a sorted table. The first call goes through all its names.
 * @symbol: one of its symbols
 *
 * Return: 0 if no other symbol has its name; its number among those that have, from 1 up in order of
 * address; or -ENOMEM.
 */
int ipt_symbol_namesake(struct ipt_symbols *symbols, const struct ipt_symbol *symbol);

/**
 * ipt_symbols_add() - Add a symbol to a table, which is then not sorted
 * @symbols: the table
 * @symbol: is copied, but its name is not
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_symbols_add(struct ipt_symbols *symbols, const struct ipt_symbol *symbol);

/**
 * ipt_symbols_text() - Make a name that lasts as long as a table
 * @symbols: the table
 * @format: as for printf()
 *
 * Return: The name, or NULL without memory.
 */
const char *ipt_symbols_text(struct ipt_symbols *symbols, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/**
 * ipt_symbols_sort() - Sort a table, drop repeats, and end each unsized symbol at the next
 * @symbols: the table
 */
void ipt_symbols_sort(struct ipt_symbols *symbols);

/**
 * ipt_symbols_free() - Free a table and the names that it owns
 * @symbols: is empty afterwards
 */
void ipt_symbols_free(struct ipt_symbols *symbols);

#endif
