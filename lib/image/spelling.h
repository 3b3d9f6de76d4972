/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ways to write the name of a function: as the linker, the demangler or a person has it. */
#ifndef IPT_IMAGE_SPELLING_H
#define IPT_IMAGE_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

#define IPT_SPACE " \t\r\n"

/* How well a typed name fits a symbol. A greater value is a better fit. */
enum ipt_fit {
	IPT_FIT_NONE,
	/* It leaves out something, such as the parameters. */
	IPT_FIT_SHORTENED,
	/* It is the whole demangled name, apart from spacing. */
	IPT_FIT_WHOLE,
};

/**
 * ipt_demangle() - Demangle a C++ or Rust name
 * @symbol: the linker's name
 * @with_parameters: whether a C++ name is to have its parameters, qualifiers and return type
 *
 * Return: The name, for the caller to free; or NULL if @symbol is not mangled.
 */
char *ipt_demangle(const char *symbol, bool with_parameters);

/**
 * ipt_spelling_step() - Measure the part of a name that no separator can lie in
 * @text: the rest of a name, which does not begin inside a word
 *
 * Return: The length of the word, the operator's name or the pair of brackets with its contents
 * that @text begins with. Otherwise 1, or 0 at the end.
 */
size_t ipt_spelling_step(const char *text);

/**
 * ipt_spelling_span() - Find a separator that is no part of a name, like strcspn()
 * @text: a name, and whatever follows it
 * @separators: the characters to look for outside of brackets and operators' names
 *
 * Return: The position of the first, or the length of @text.
 */
size_t ipt_spelling_span(const char *text, const char *separators);

/**
 * ipt_spelling_normalize() - Give a name the one spacing and place of const that are compared
 * @name: the name
 *
 * Return: The result, for the caller to free; or NULL without memory.
 */
char *ipt_spelling_normalize(const char *name);

/**
 * ipt_spelling_fit() - Compare a typed name with a symbol's demangled name
 * @typed: the result of ipt_spelling_normalize()
 * @symbol: the linker's name
 *
 * A part that the compiler has split off, such as NAME.cold, fits only a name that says so.
 *
 * Return: An enum ipt_fit, or -ENOMEM.
 */
int ipt_spelling_fit(const char *typed, const char *symbol);

/**
 * ipt_length_without_piece() - Find the function of which a symbol names a piece that is jumped to
 * @symbol: a linker's name
 *
 * Compilers move rare paths to NAME.cold. With clang's basic block sections, other blocks go to
 * NAME.__part.N and NAME.eh. gcc's NAME.part.N is a function of its own. This goes by the name
 * alone: see ipt_names_function_length().
 *
 * Return: The length of NAME, which is that of @symbol if it names no such piece.
 */
size_t ipt_length_without_piece(const char *symbol);

#endif
