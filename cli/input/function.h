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

#endif
