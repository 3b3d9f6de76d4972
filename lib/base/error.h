/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef IPTDEV_ERROR_H
#define IPTDEV_ERROR_H

/* Sets the text of iptdev_error(), and returns @error, a negative errno. */
int ipt_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same for a failed call on @what, from errno. */
int ipt_fail_errno(const char *what);

#endif
