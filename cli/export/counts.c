// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "counts.h"

static int take(void *blocks, const struct iptflow_batch *batch)
{
	return ipt_block_counts_take(blocks, batch);
}

static int compare_files(const void *left, const void *right)
{
	const struct ipt_counted_file *const *a = left, *const *b = right;

	return ipt_compare((*b)->instructions, (*a)->instructions) ?:
								     strcmp((*a)->name, (*b)->name);
}

struct ipt_counted_file **export_count_blocks(struct ipt_block_counts *blocks)
{
	*blocks = (struct ipt_block_counts){ .flow = input };
	listing_read_batches(take, blocks, true);
	check(ipt_block_counts_finish(blocks));
	return must(ipt_table_sort(&blocks->files, compare_files));
}
