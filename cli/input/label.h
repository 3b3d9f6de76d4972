/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How the commands name an address. */
#ifndef IPT_LABEL_H
#define IPT_LABEL_H

#include "input.h"

/* Set by --lines, before the first label is made. */
extern bool labels_have_lines;

/**
 * struct label - The text for an address, and what else is worth keeping of it
 * @code: what was mapped
 * @address: the address
 * @text: its name and, with labels_have_lines, its source line; safe for a terminal
 * @length: of @text
 * @isa: for the caller: the instruction set for which @size holds
 * @size: for the caller: the instruction's size. It is 0 in a new label.
 */
struct label {
	const struct iptflow_code *code;
	uint64_t address;
	char *text;
	uint32_t length;
	uint8_t isa;
	uint8_t size;
};

/**
 * label_at() - Get the label of an address, from a cache
 * @code: what was mapped
 * @address: the address
 *
 * Return: The label, valid up to the next call.
 */
struct label *label_at(const struct iptflow_code *code, uint64_t address);

/**
 * label_name() - Name an address
 * @code: what was mapped
 * @address: the address
 *
 * Return: "function+offset"; failing that, "file+offset" or the address; and after that
 * " [uncertain]" if the code is. It may hold any bytes, and the caller frees it.
 */
char *label_name(const struct iptflow_code *code, uint64_t address);

/**
 * label_source() - Give the source line of an address
 * @code: what was mapped
 * @address: the address
 *
 * Return: "file:line" for the caller to free, or NULL.
 */
char *label_source(const struct iptflow_code *code, uint64_t address);

/**
 * label_inlined() - Name an inlined function
 * @function: the function
 *
 * Return: "name [inlined]". It may hold any bytes, and the caller frees it.
 */
char *label_inlined(const struct iptflow_function *function);

/**
 * label_call_site() - Say where a call came from
 * @code: what was mapped
 * @from: the calling instruction, or 0
 * @inlined: the called copy if it is an inlined one, or NULL
 *
 * Return: "file:line", or failing that the instruction's name, for the caller to free; or NULL.
 */
char *label_call_site(const struct iptflow_code *code, uint64_t from,
		      const struct iptflow_inlined *inlined);

/**
 * print_and_free() - Print a text safely after a prefix, and free it
 * @prefix: goes before it
 * @text: any bytes; or NULL to print nothing at all
 */
void print_and_free(const char *prefix, char *text);

/**
 * print_label() - Print the label of an address
 * @code: what was mapped
 * @address: the address
 */
void print_label(const struct iptflow_code *code, uint64_t address);

#endif
