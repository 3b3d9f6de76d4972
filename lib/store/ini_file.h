/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads a small INI file whole, so that its entries can be looked up in any order. */
#ifndef IPT_STORE_INI_FILE_H
#define IPT_STORE_INI_FILE_H

#include <stddef.h>
#include <stdint.h>

/**
 * struct ipt_ini_entry - A line of the form KEY=VALUE
 * @section: the name in the latest brackets before it
 * @key: without the space around it, and without a remark in parentheses at its end
 * @value: without the space or the quotes around it
 */
struct ipt_ini_entry {
	char *section;
	char *key;
	char *value;
};

/**
 * struct ipt_ini - A file. All zero is an empty one.
 * @path: for messages
 * @entries: in the file's order
 * @count: their number
 */
struct ipt_ini {
	char *path;
	struct ipt_ini_entry *entries;
	size_t count;
};

#define for_each_ini_entry(entry, ini)                             \
	for (const struct ipt_ini_entry *(entry) = (ini)->entries; \
	     (entry) && (entry) < (ini)->entries + (ini)->count; (entry)++)

/**
 * ipt_ini_read() - Read a file
 * @ini: receives it. Free it after a failure too.
 * @path: from malloc(), and from now on @ini's. NULL stands for a lack of memory.
 *
 * Return: 0; -EINVAL if a line is malformed; -EFBIG if it is too large; or another negative errno.
 */
int ipt_ini_read(struct ipt_ini *ini, char *path);

/**
 * ipt_ini_text() - Look up the first entry with a key, in whatever letter case
 * @ini: the file
 * @section: the entry's section
 * @key: its key
 *
 * Return: Its value, or "" if there is none.
 */
const char *ipt_ini_text(const struct ipt_ini *ini, const char *section, const char *key);

/**
 * ipt_ini_number() - Look up an entry whose value is a decimal or hexadecimal number
 * @ini: the file
 * @section: the entry's section
 * @key: its key
 * @number: receives the value, and is unchanged if there is none
 *
 * Return: 0, or -EINVAL if the value is no number.
 */
int ipt_ini_number(const struct ipt_ini *ini, const char *section, const char *key,
		   uint64_t *number);

/**
 * ipt_ini_free() - Free a file's entries
 * @ini: is empty afterwards
 */
void ipt_ini_free(struct ipt_ini *ini);

#endif
