/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the formats that are made of counts of blocks share. */
#ifndef IPT_EXPORT_COUNTS_H
#define IPT_EXPORT_COUNTS_H

#include "export.h"
#include "lib/analysis/block_counts.h"

/**
 * export_count_blocks() - Count the selected blocks of the input, or die
 * @blocks: receives the counts
 *
 * Return: The files that have run, the busiest first, up to a NULL. The caller frees the array.
 */
struct ipt_counted_file **export_count_blocks(struct ipt_block_counts *blocks);

#endif
