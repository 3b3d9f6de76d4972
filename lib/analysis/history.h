/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The latest stretch of each thread's trace that has no break, in memory, for ipt gdb. */
#ifndef IPT_ANALYSIS_HISTORY_H
#define IPT_ANALYSIS_HISTORY_H

#include "addresses.h"

/**
 * struct ipt_span - Instructions that lie in a row and ran in a row
 * @first: the address of the first
 * @last: of the last
 * @code: what was mapped
 * @count: their number
 * @last_size: the bytes of the last
 */
struct ipt_span {
	uint64_t first;
	uint64_t last;
	const struct iptflow_code *code;
	uint32_t count;
	uint8_t last_size;
};

/**
 * struct ipt_history - One thread's stretch
 * @thread: the thread, or NULL for an id that has none
 * @spans: oldest first
 * @span_count: their number
 * @instructions: how many they hold
 * @dropped: how many of its program's instructions it ran before them
 * @next: the instruction that it was to run next
 * @code: what it last had mapped
 * @tsc: its latest time
 * @isa: the instruction set of its latest range
 * @is_broken: whether trace is missing after the spans
 */
struct ipt_history {
	const struct iptflow_thread *thread;
	struct ipt_span *spans;
	size_t span_count;
	uint64_t instructions;
	uint64_t dropped;
	uint64_t next;
	const struct iptflow_code *code;
	uint64_t tsc;
	uint8_t isa;
	bool is_broken;
};

/**
 * struct ipt_histories - The threads of one program. Start with all zero but the first two fields.
 * @program: as in struct iptflow_thread
 * @most_instructions: how many a thread keeps
 * @threads: by their ids
 * @count: the length of that array
 * @gap_end_tsc: the latest time at which a gap so far has ended
 */
struct ipt_histories {
	uint32_t program;
	uint64_t most_instructions;
	struct ipt_history *threads;
	size_t count;
	uint64_t gap_end_tsc;
};

/**
 * ipt_histories_take() - Take the next batch
 * @histories: the threads
 * @batch: from a timed reader with IPTFLOW_RANGES. Of another program's, only the gaps count.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_histories_take(struct ipt_histories *histories, const struct iptflow_batch *batch);

/**
 * ipt_histories_finish() - Cut each stretch down to its limit, and to what fits one state of the code
 * @histories: the threads
 * @code: the one state that gdb will see
 */
void ipt_histories_finish(struct ipt_histories *histories, const struct iptflow_code *code);

#endif
