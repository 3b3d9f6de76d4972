/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How the commands that sum up a trace name a function. */
#ifndef IPT_INPUT_FUNCTION_H
#define IPT_INPUT_FUNCTION_H

#include "label.h"
#include "lib/analysis/functions.h"

/**
 * function_name() - Name a function
 * @function: the function; or NULL for calls that the trace does not show
 *
 * Return: A name that may hold any bytes, for the caller to free.
 */
char *function_name(const struct ipt_function *function);

/**
 * function_label() - Name a function so that a reader can tell it from all others that have run
 * @functions: those others. A command may use only one such set.
 * @function: one of them, or NULL
 *
 * Return: As function_name(). If another function has that name, a file, a source line or an offset
 * follows in parentheses.
 */
char *function_label(const struct ipt_functions *functions, const struct ipt_function *function);

/**
 * function_label_at() - Name an address in a function that is known to share its name
 * @code: what was mapped
 * @address: the address
 *
 * Return: As label_name(), followed in parentheses by the source line and the offset in the file.
 */
char *function_label_at(const struct iptflow_code *code, uint64_t address);

#endif
