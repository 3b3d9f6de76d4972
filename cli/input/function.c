// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "function.h"

char *function_name(const struct ipt_function *function)
{
	if (!function)
		return text_of("[unknown]");
	if (function->is_inlined)
		return label_inlined(function->symbol);
	if (!function->is_rest)
		return label_name(function->code, function->address);
	return text_of("[unknown in %s]",
		       function->file && *function->file ? base_name(function->file) : "memory");
}
