// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <iptdev.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "intact.h"
#include "lib/base/cores.h"
#include "topa/types.h"

/* A thread claims this many blocks at a time. */
#define SHARE_BLOCKS 128
/* A thread is worth starting for this much trace. */
#define BYTES_PER_THREAD (4 << 20)

/* What the threads share. They claim the blocks in order. */
struct check {
	const struct ipt_file *trace;
	const struct ipt_file *index;
	atomic_uint_least64_t next_block;
	/* The first block of the earliest share that has failed, or else the number of blocks. */
	atomic_uint_least64_t end_block;
	atomic_uint_least64_t untold_bytes;
};

static bool is_intact(struct check *check, struct ipt_window *window, uint64_t first, size_t count)
{
	struct ipt_block blocks[SHARE_BLOCKS];
	uint64_t bytes = 0;

	if (ipt_file_read(check->index, first * sizeof(*blocks), blocks, count * sizeof(*blocks)))
		return false;
	for (const struct ipt_block *block = blocks; block < blocks + count; block++) {
		if (block->position > check->trace->size ||
		    block->length > check->trace->size - block->position ||
		    ipt_window_crc32c(window, block->position, block->length) != block->crc32c)
			return false;
		bytes += block->length;
	}
	check->untold_bytes += bytes;
	return !window->file->error;
}

static void check_shares(struct check *check, void (*progress)(uint64_t, void *), void *context)
{
	/* A window notes its errors in its file, so each thread has a copy of that. */
	struct ipt_file trace = *check->trace;
	struct ipt_window window = { .file = &trace, .room = 1 << 17 };

	window.buffer = malloc(window.room);
	for (;;) {
		uint64_t first = atomic_fetch_add(&check->next_block, SHARE_BLOCKS);
		uint64_t end = check->end_block;

		if (first >= end)
			break;
		if (!window.buffer ||
		    !is_intact(check, &window, first, topa_min(end - first, SHARE_BLOCKS)))
			while (first < end &&
			       !atomic_compare_exchange_weak(&check->end_block, &end, first))
				continue;
		if (progress)
			progress(atomic_exchange(&check->untold_bytes, 0), context);
	}
	free(window.buffer);
}

static void *help(void *check)
{
	check_shares(check, NULL, NULL);
	return NULL;
}

uint64_t ipt_count_intact_blocks(const struct ipt_file *trace, const struct ipt_file *index,
				 void (*progress)(uint64_t bytes, void *context), void *context)
{
	struct check check = { trace, index, .end_block = index->size / sizeof(struct ipt_block) };
	size_t wanted = topa_min(ipt_count_cores() - 1, trace->size / BYTES_PER_THREAD), count = 0;
	pthread_t threads[MOST_CORES];

	while (count < wanted && !ipt_start_thread(&threads[count], help, &check))
		count++;
	check_shares(&check, progress, context);
	while (count)
		pthread_join(threads[--count], NULL);
	if (progress)
		progress(check.untold_bytes, context);
	return check.end_block;
}
