/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Decodes pieces on every core, and hands their items back in order.
 *
 * The calling thread groups pieces into jobs, a few ahead for each worker thread. A worker takes
 * the next job and fills parcels, which queue up in that job. The caller empties the oldest job's
 * queue. Workers wait when too many parcels are queued, which bounds the memory.
 */
#ifndef IPT_FLOW_POOL_H
#define IPT_FLOW_POOL_H

#include "outbox.h"
#include "plan.h"

/**
 * struct ipt_pool_client - What a pool is to decode
 * @capture: the input
 * @names: its names, for ranges that keep to their functions
 * @has_silent_loop: as in struct ipt_decoder
 * @selection: its window applies to the items, and its progress function is told of each job
 * @detail: what the items are to tell
 * @job_size: a job takes pieces until it has this many bytes
 * @next_piece: is called on the calling thread, and returns as ipt_plan_next()
 * @context: passed to @next_piece
 */
struct ipt_pool_client {
	const struct ipt_capture *capture;
	struct ipt_names *names;
	atomic_bool *has_silent_loop;
	const struct iptflow_selection *selection;
	enum iptflow_detail detail;
	uint64_t job_size;
	int (*next_piece)(void *context, struct ipt_piece *piece);
	void *context;
};

struct ipt_pool;

/**
 * ipt_pool_open() - Make a pool. Its threads start when there is work for them.
 * @pool: receives it, or NULL on failure
 * @client: is copied. What it points to must outlive the pool.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_pool_open(struct ipt_pool **pool, const struct ipt_pool_client *client);

/**
 * ipt_pool_next() - Wait for the next parcel, and give the one before back
 * @pool: the pool
 * @parcel: receives the parcel, which can be empty
 *
 * Return: 1, 0 after the last, or a negative errno, which later calls return too.
 */
int ipt_pool_next(struct ipt_pool *pool, const struct ipt_parcel **parcel);

/**
 * ipt_pool_complete_until() - Tell up to which time the pieces have been given out
 * @pool: ipt_pool_next() has just returned 1
 * @batch: one of that parcel's batches. Ask for them in their order.
 *
 * Return: A time before which no later batch has a range, or 0 if the pieces have no times.
 */
uint64_t ipt_pool_complete_until(struct ipt_pool *pool, const struct iptflow_batch *batch);

/**
 * ipt_pool_close() - End the threads once they have finished their pieces, and free all
 * @pool: may be NULL
 */
void ipt_pool_close(struct ipt_pool *pool);

#endif
