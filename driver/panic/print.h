/* SPDX-License-Identifier: GPL-2.0 */
/* The lines of a crash log. docs/panic.md has their format. */
#ifndef IPT_PRINT_H
#define IPT_PRINT_H

#include <linux/printk.h>

/* With this much data and the kernel's prefix, a line stays below 200 characters. */
#define IPT_PRINT_LINE_BYTES 96

#define ipt_print(format, ...) pr_crit("ipt: log " format "\n", ##__VA_ARGS__)

/**
 * ipt_print_base64() - Encode the data of one line
 * @bytes: the data
 * @size: at most IPT_PRINT_LINE_BYTES
 *
 * Context: Any, on the one CPU that prints the log.
 * Return: The text, which lasts until the next call.
 */
const char *ipt_print_base64(const u8 *bytes, size_t size);

#endif
