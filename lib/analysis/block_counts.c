// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "block_counts.h"

#define CACHE_BITS 16

struct ipt_recent_block {
	const struct iptflow_code *code;
	struct iptflow_item range;
	uint64_t times;
};

/* Adds @range, whose addresses are as linked, to the file that @recent has at @address. */
static int add_block(struct ipt_block_counts *blocks, const struct ipt_recent_block *recent,
		     uint64_t address, const struct iptflow_binary *binary,
		     const struct iptflow_item *range)
{
	struct ipt_counted_file *file =
		ipt_table_get(&blocks->files, IPT_KEY(binary->identity), sizeof(*file));
	struct ipt_counted_block *block;

	if (!file)
		return ipt_fail_memory();
	if (!file->code) {
		file->binary = *binary;
		file->name = iptflow_locate(blocks->flow, recent->code, address).file;
		file->code = recent->code;
		file->address = address;
		file->isa = range->isa;
	}
	block = ipt_table_get(&file->blocks,
			      IPT_KEY(range->address, range->last ^ (uint64_t)range->branch << 56,
				      range->next),
			      sizeof(*block));
	if (!block)
		return ipt_fail_memory();
	block->range = *range;
	block->times += recent->times;
	file->instructions += recent->times * range->count;
	return 0;
}

static int add_recent(struct ipt_block_counts *blocks, const struct ipt_recent_block *recent)
{
	struct iptflow_item range = recent->range;
	struct iptflow_item arrival = { .branch = range.branch, .isa = range.isa };
	struct iptflow_binary from, to;
	int error = 0;

	if (!recent->times)
		return 0;
	from = iptflow_binary(recent->code, range.address);
	to = iptflow_binary(recent->code, range.next);
	arrival.next = range.next - to.bias;
	range.address -= from.bias;
	range.last -= from.bias;
	range.next = to.identity == from.identity ? arrival.next : 0;
	if (from.identity)
		error = add_block(blocks, recent, recent->range.address, &from, &range);
	if (!error && to.identity && to.identity != from.identity)
		error = add_block(blocks, recent, recent->range.next, &to, &arrival);
	return error;
}

int ipt_block_counts_take(struct ipt_block_counts *blocks, const struct iptflow_batch *batch)
{
	if (!blocks->cache)
		blocks->cache = calloc(1 << CACHE_BITS, sizeof(*blocks->cache));
	if (!blocks->cache)
		return ipt_fail_memory();
	for (size_t n = 0; n < batch->count; n++) {
		const struct iptflow_item *range = &batch->items[n];
		struct ipt_recent_block *recent;

		if (range->kind != IPTFLOW_RANGE)
			continue;
		recent = &blocks->cache[ipt_cache_index(
			batch->code, range->address * 31 + range->next, CACHE_BITS)];
		if (unlikely(recent->range.address != range->address ||
			     recent->range.last != range->last ||
			     recent->range.next != range->next || recent->code != batch->code)) {
			int error = add_recent(blocks, recent);

			if (error)
				return error;
			*recent = (struct ipt_recent_block){ .code = batch->code, .range = *range };
		}
		recent->times++;
	}
	return 0;
}

int ipt_block_counts_finish(struct ipt_block_counts *blocks)
{
	int error = 0;

	for (size_t n = 0; blocks->cache && n < 1 << CACHE_BITS && !error; n++)
		error = add_recent(blocks, &blocks->cache[n]);
	free(blocks->cache);
	blocks->cache = NULL;
	return error;
}

void ipt_block_counts_free(struct ipt_block_counts *blocks)
{
	size_t cursor = 0;

	for (struct ipt_counted_file *file; (file = ipt_table_next(&blocks->files, &cursor));)
		ipt_table_free(&file->blocks);
	ipt_table_free(&blocks->files);
	free(blocks->cache);
}
