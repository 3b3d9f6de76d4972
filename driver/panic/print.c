// SPDX-License-Identifier: GPL-2.0
#include <linux/nmi.h>

#include "../compat.h"
#include "print.h"

const char *ipt_print_base64(const u8 *bytes, size_t size)
{
	static char text[IPT_PRINT_LINE_BYTES / 3 * 4 + 1];

	text[ipt_base64_encode(bytes, size, text)] = '\0';
	/* A slow console takes seconds over a log. */
	touch_nmi_watchdog();
	return text;
}
