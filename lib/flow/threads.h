/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes one struct iptflow_thread for each thread, program and stream that occur together. */
#ifndef IPT_FLOW_THREADS_H
#define IPT_FLOW_THREADS_H

#include <iptflow.h>

#include "lib/store/capture.h"

/**
 * struct ipt_threads - The threads so far. Start with all zero.
 * @all: a tree of them, for tsearch()
 * @first_of_id: a tree with the first one that has each id
 * @id_count: the number of ids
 * @births: when the input says that threads were made, by tid and then by time
 * @birth_count: their number
 */
struct ipt_threads {
	void *all;
	void *first_of_id;
	uint32_t id_count;
	struct ipt_birth *births;
	size_t birth_count;
};

/**
 * ipt_threads_load() - Learn when threads were made, so that two with one tid get different ids
 * @threads: has none yet
 * @capture: the input
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_threads_load(struct ipt_threads *threads, const struct ipt_capture *capture);

/**
 * ipt_threads_get() - Find a thread, or add it
 * @threads: the threads
 * @wanted: has all fields but its id. Its texts must outlive @threads.
 * @tsc: a time at which it runs; or always 0, to take all threads with one tid for one
 *
 * Return: The thread, which lasts until ipt_threads_free(); or NULL without memory.
 */
const struct iptflow_thread *ipt_threads_get(struct ipt_threads *threads,
					     const struct iptflow_thread *wanted, uint64_t tsc);

/**
 * ipt_threads_free() - Free all threads
 * @threads: is empty afterwards
 */
void ipt_threads_free(struct ipt_threads *threads);

#endif
