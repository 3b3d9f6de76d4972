/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Line, branch and function coverage, from the counts of blocks and the debugging information.
 *
 * A line has run as often as the instruction of it that ran most often. That is what gcov counts,
 * unless the line has several loops or several ways in, which gcov adds up. If the compiler has made
 * several copies of a line, as for a template or an inlined function, their counts add up.
 */
#ifndef IPT_ANALYSIS_LINE_COUNTS_H
#define IPT_ANALYSIS_LINE_COUNTS_H

#include "block_counts.h"

/* The kinds of count, in the order in which lcov's format has them. */
enum ipt_count_kind { IPT_FUNCTION_COUNT, IPT_BRANCH_COUNT, IPT_LINE_COUNT };

/**
 * struct ipt_line_count - A count at a source line
 * @file: the source file
 * @line: the line
 * @kind: what has been counted
 * @symbol: for a function, its name as the linker has it
 * @times: how often the line or the branch ran, or the function was entered
 * @taken: for a conditional branch, how often it was taken
 * @passed: and how often it was not
 * @passes: private to line_counts.c, as is @order: how often a line was passed where it has no
 *	instruction of its own
 * @order: tells branches apart
 */
struct ipt_line_count {
	const char *file;
	int line;
	enum ipt_count_kind kind;
	const char *symbol;
	uint64_t times;
	uint64_t taken;
	uint64_t passed;
	uint64_t passes;
	size_t order;
};

/**
 * struct ipt_line_counts - The counts. Start with all zero, and free @list at the end.
 * @list: once sorted, by file, kind and line. Each line and each function comes once.
 * @count: their number
 */
struct ipt_line_counts {
	struct ipt_line_count *list;
	size_t count;
};

/**
 * ipt_line_counts_add() - Add all lines of an ELF file, whether or not they ran
 * @counts: the counts
 * @flow: the input
 * @file: the file
 *
 * A source file with a relative path that leads nowhere is left out. Those are the sources of a
 * distribution's libraries. If only the toolchain's headers remain, nothing is added.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_line_counts_add(struct ipt_line_counts *counts, struct iptflow *flow,
			const struct ipt_counted_file *file);

/**
 * ipt_line_counts_sort() - Sort the counts, and add up those of one line or function
 * @counts: the counts
 */
void ipt_line_counts_sort(struct ipt_line_counts *counts);

#endif
