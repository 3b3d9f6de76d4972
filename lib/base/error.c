// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Keeps the text of each thread's last failure. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <iptdev.h>

#include "error.h"

static __thread char text[512];

const char *iptdev_error(void)
{
	return text;
}

int ipt_fail(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return error;
}

int ipt_fail_errno(const char *what)
{
	int error = errno;

	return ipt_fail(error ? -error : -EIO, "%s: %s", what, strerror(error));
}
