/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How the libraries report a failure: a negative errno, and a line of text for each thread. */
#ifndef IPTDEV_ERROR_H
#define IPTDEV_ERROR_H

/**
 * ipt_fail() - Set the text that iptdev_error() gives the calling thread
 * @error: a negative errno
 * @format: one line that names the cause, as for printf()
 * @...: its arguments. None may be the text that iptdev_error() has returned.
 *
 * Return: @error, so that the caller can return this call.
 */
int ipt_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/**
 * ipt_fail_errno() - Report the failure that errno describes
 * @what: the file or the action that failed. It comes first in the text.
 *
 * Return: -errno, or -EIO if errno is 0.
 */
int ipt_fail_errno(const char *what);

#endif
