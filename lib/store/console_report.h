/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Chooses among the crash logs, and the mentions and echoes of them, that a console has seen. */
#ifndef IPTDEV_CONSOLE_REPORT_H
#define IPTDEV_CONSOLE_REPORT_H

#include "capture.h"

/**
 * ipt_console_find_report() - Find the last crash log that has trace and repeats no earlier one
 * @capture: the input. It gets a harmless complaint if a later log has been passed over.
 * @window: a window on the console's output
 * @offset: receives the offset of the log's first line
 *
 * Return: 0; -ENOTSUP if the lines are strings of JSON; -EINVAL if no log has a first line; or
 * -ENOMEM.
 */
int ipt_console_find_report(struct ipt_capture *capture, struct ipt_window *window,
			    uint64_t *offset);

#endif
