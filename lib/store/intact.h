/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds out on many cores how much of a trace is as it was recorded. That is nearly always all of
 * it, and then the audit, which explains flaws on one core, has nothing left to do.
 */
#ifndef IPT_STORE_INTACT_H
#define IPT_STORE_INTACT_H

#include "file.h"

/**
 * ipt_count_intact_blocks() - Count blocks from the first on that have their checksums
 * @trace: the PT bytes
 * @index: an array of struct ipt_block, of which each begins where the one before it ends
 * @progress: is told on the calling thread how many more bytes have been read. May be NULL.
 * @context: passed to @progress
 *
 * Return: A number of blocks that all lie in their places. It can be less than the truth, such
 * as after a failure to read, which this does not report.
 */
uint64_t ipt_count_intact_blocks(const struct ipt_file *trace, const struct ipt_file *index,
				 void (*progress)(uint64_t bytes, void *context), void *context);

#endif
