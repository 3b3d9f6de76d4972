/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Counts how often each range of each ELF file ran, and where it led, over all processes. Line
 * coverage and BOLT's profile are both made from this.
 */
#ifndef IPT_ANALYSIS_BLOCK_COUNTS_H
#define IPT_ANALYSIS_BLOCK_COUNTS_H

#include "addresses.h"
#include "table.h"

/**
 * struct ipt_counted_file - An ELF file of which code has run
 * @key: private to block_counts.c
 * @binary: the file, as it was first mapped
 * @name: its path as that process had it
 * @code: what was mapped then
 * @address: an address in its code then
 * @isa: the instruction set there
 * @instructions: how many of its instructions have run
 * @blocks: entries of struct ipt_counted_block
 */
struct ipt_counted_file {
	struct ipt_key key;
	struct iptflow_binary binary;
	const char *name;
	const struct iptflow_code *code;
	uint64_t address;
	uint8_t isa;
	uint64_t instructions;
	struct ipt_table blocks;
};

/**
 * struct ipt_counted_block - A range and its successor
 * @key: private to block_counts.c
 * @range: its addresses are as linked. Its next is 0 if that lies in another file. If it has no
 *	instructions, it stands for a branch from another file to its next.
 * @times: how often it ran
 */
struct ipt_counted_block {
	struct ipt_key key;
	struct iptflow_item range;
	uint64_t times;
};

/**
 * struct ipt_block_counts - The counts. Start with all zero but @flow.
 * @flow: the input
 * @files: entries of struct ipt_counted_file
 * @cache: private to block_counts.c: counts that have not been added to @files yet
 */
struct ipt_block_counts {
	struct iptflow *flow;
	struct ipt_table files;
	struct ipt_recent_block *cache;
};

/**
 * ipt_block_counts_take() - Count the ranges of a batch
 * @blocks: the counts
 * @batch: from a reader with IPTFLOW_RANGES
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_block_counts_take(struct ipt_block_counts *blocks, const struct iptflow_batch *batch);

/**
 * ipt_block_counts_finish() - Complete the counts, after the last batch
 * @blocks: the counts
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_block_counts_finish(struct ipt_block_counts *blocks);

/**
 * ipt_block_counts_free() - Free the counts
 * @blocks: must not be used afterwards
 */
void ipt_block_counts_free(struct ipt_block_counts *blocks);

#endif
