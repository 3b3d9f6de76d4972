/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Prints a place in a run: its source line, and its stack with the inlined functions in it. */
#ifndef IPT_INPUT_STACK_H
#define IPT_INPUT_STACK_H

#include "label.h"
#include "lib/analysis/backtrace.h"

/**
 * print_place() - Print an address as "function+offset at file:line", without a newline
 * @code: what was mapped
 * @address: the address
 *
 * If it lies in an inlined function, that one's name comes first.
 */
void print_place(const struct iptflow_code *code, uint64_t address);

/**
 * print_stack() - Print a line for each frame, innermost first
 * @code: what was mapped
 * @address: where the innermost frame is
 * @stack: the open calls, or NULL
 * @most: how many frames to print. Of a deeper stack, those in the middle are left out.
 */
void print_stack(const struct iptflow_code *code, uint64_t address,
		 const struct ipt_backtrace *stack, unsigned int most);

/**
 * print_source_text() - Print a colon and the text of a source line, if its file is on this machine
 * @code: what was mapped
 * @address: an instruction of the line
 *
 * The text has a mark before it, unless the file is known to be no newer than the program.
 */
void print_source_text(const struct iptflow_code *code, uint64_t address);

#endif
