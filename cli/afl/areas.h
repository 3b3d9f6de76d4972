/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The --filter of ipt afl: from what the user typed to the areas of code that are covered. */
#ifndef IPT_AFL_AREAS_H
#define IPT_AFL_AREAS_H

#include "lib/fuzz/dense.h"

/**
 * areas_parse() - Add the filters of one --filter, and exit if one is of no use for fuzzing
 * @text: the option's argument
 */
void areas_parse(const char *text);

/**
 * areas_find() - Find the code that the filters name, or die. Without any, that is the program's.
 * @pid: the fork server. A file that it has not loaded must have been named by its path.
 * @areas: receives up to IPT_MAX_RANGES of them, which last until ipt exits
 *
 * Return: Their number.
 */
size_t areas_find(pid_t pid, struct ipt_area *areas);

#endif
