// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>

#include "decoder.h"
#include "lib/base/array.h"
#include "lib/base/cores.h"
#include "pool.h"
#include "topa/types.h"

#define JOBS_PER_WORKER 4
#define JOB_PIECES 64
/* Parcels that may be queued: for each worker, and besides those for the oldest job. */
#define PARCELS_PER_WORKER 16
#define OLDEST_JOB_PARCELS 8
/* The workers share this much for their caches, but each gets at least the second figure. */
#define ALL_CACHE_BYTES (160 << 20)
#define LEAST_CACHE_BYTES (16 << 20)

struct job {
	struct ipt_piece pieces[JOB_PIECES];
	size_t piece_count;
	uint64_t bytes;
	/* For the calling thread: how many pieces are known to have been given out whole. */
	size_t pieces_passed;
	/* Under the lock: the parcels that the caller has not taken, and whether more will come. */
	struct ipt_parcel *first, **last;
	size_t parcel_count;
	bool is_done;
	/* Why its worker gave up, once it is done. */
	int error;
	char *message;
};

struct worker {
	/* This comes first, since exchange() gets its address. */
	struct ipt_outbox outbox;
	struct ipt_pool *pool;
	pthread_t thread;
	struct job *job;
	struct ipt_decoder decoder;
	/* Takes the items that are thrown away, once the pool closes or memory has run out. */
	struct ipt_parcel waste;
};

struct ipt_pool {
	struct ipt_pool_client client;
	size_t cache_bytes;

	/* Only the calling thread uses these. */
	struct worker *workers[MOST_CORES];
	size_t worker_count;
	size_t wanted_workers;
	struct ipt_parcel *lent;
	int error;

	/* The lock protects the rest. Job number N lies in jobs[N % job_room]. */
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_room, has_parcel;
	uint64_t planned, claimed, consumed;
	bool is_planned, is_closing;
	size_t parcel_count;
	struct ipt_parcel *spare;
	size_t job_room;
	struct job jobs[];
};

static struct job *job_at(struct ipt_pool *pool, uint64_t number)
{
	return &pool->jobs[number % pool->job_room];
}

/* Puts a parcel into the queue of the worker's job. Call it with the lock held. */
static void queue_parcel(struct worker *worker, struct ipt_parcel *parcel)
{
	struct job *job = worker->job;

	if (!parcel || parcel == &worker->waste)
		return;
	parcel->next = NULL;
	*job->last = parcel;
	job->last = &parcel->next;
	job->parcel_count++;
}

/*
 * Queues the worker's parcel, if it has one. With @is_last, its job is then done.
 *
 * On one core, each wake-up costs two task switches. So the reader is woken only for several parcels
 * at once, and after the unlock, or it would wake only to wait for the lock.
 */
static void hand_in(struct worker *worker, struct ipt_parcel *parcel, bool is_last)
{
	struct ipt_pool *pool = worker->pool;
	bool wakes_reader;

	pthread_mutex_lock(&pool->lock);
	queue_parcel(worker, parcel);
	worker->job->is_done = is_last;
	wakes_reader = worker->job == job_at(pool, pool->consumed) &&
		       (is_last || worker->job->parcel_count >= OLDEST_JOB_PARCELS / 2);
	pthread_mutex_unlock(&pool->lock);
	if (wakes_reader)
		pthread_cond_signal(&pool->has_parcel);
}

/* The oldest job never waits for the others' parcels, or nothing would be consumed. */
static bool may_fill_parcel(struct ipt_pool *pool, const struct job *job)
{
	if (job == job_at(pool, pool->consumed))
		return job->parcel_count < OLDEST_JOB_PARCELS;
	return pool->parcel_count < PARCELS_PER_WORKER * pool->job_room / JOBS_PER_WORKER;
}

static struct ipt_parcel *exchange(struct ipt_outbox *outbox, struct ipt_parcel *full)
{
	struct worker *worker = (struct worker *)outbox;
	struct ipt_pool *pool = worker->pool;
	struct ipt_parcel *parcel = NULL;

	if (full)
		hand_in(worker, full, false);
	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closing && !may_fill_parcel(pool, worker->job))
		pthread_cond_wait(&pool->has_room, &pool->lock);
	if (!pool->is_closing && !worker->job->error) {
		parcel = pool->spare ? pool->spare : malloc(sizeof(*parcel));
		if (pool->spare)
			pool->spare = parcel->next;
		if (parcel)
			pool->parcel_count++;
		else
			worker->job->error = -ENOMEM;
	}
	pthread_mutex_unlock(&pool->lock);
	return parcel ? parcel : &worker->waste;
}

/* Finishes the worker's job, if it has one, and waits for the next. False if none will come. */
static bool claim_job(struct worker *worker)
{
	struct ipt_parcel *parcel = ipt_outbox_take(&worker->outbox);
	struct ipt_pool *pool = worker->pool;

	if (worker->job)
		hand_in(worker, parcel, true);
	pthread_mutex_lock(&pool->lock);
	while (pool->claimed == pool->planned && !pool->is_planned && !pool->is_closing)
		pthread_cond_wait(&pool->has_work, &pool->lock);
	worker->job = NULL;
	if (pool->claimed < pool->planned && !pool->is_closing)
		worker->job = job_at(pool, pool->claimed++);
	pthread_mutex_unlock(&pool->lock);
	return worker->job;
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	while (claim_job(worker)) {
		struct job *job = worker->job;

		for (size_t n = 0; n < job->piece_count && !job->error; n++) {
			int error = ipt_decoder_run(&worker->decoder, &job->pieces[n]);

			if (error) {
				job->error = error;
				job->message = strdup(iptdev_error());
			}
		}
	}
	ipt_decoder_free(&worker->decoder);
	return NULL;
}

static int start_worker(struct ipt_pool *pool)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	int error;

	if (!worker)
		return -ENOMEM;
	worker->pool = pool;
	worker->outbox.exchange = exchange;
	worker->outbox.selection = pool->client.selection;
	worker->outbox.detail = pool->client.detail;
	worker->decoder.has_silent_loop = pool->client.has_silent_loop;
	ipt_decoder_init(&worker->decoder, pool->client.capture, pool->client.names,
			 &worker->outbox, pool->cache_bytes);
	error = ipt_start_thread(&worker->thread, work, worker);
	if (error)
		free(worker);
	else
		pool->workers[pool->worker_count++] = worker;
	return error;
}

/* A small input gets no more threads than it has jobs. Fewer than were wanted will do too. */
static int start_workers(struct ipt_pool *pool)
{
	while (pool->worker_count < topa_min(pool->wanted_workers, pool->planned)) {
		int error = start_worker(pool);

		if (error && !pool->worker_count)
			return ipt_fail(error, "cannot start a thread: %s", strerror(-error));
		if (error)
			pool->wanted_workers = pool->worker_count;
	}
	return 0;
}

/* No worker looks at the job's place until it counts as planned. */
static int plan_job(struct ipt_pool *pool)
{
	struct job *job = job_at(pool, pool->planned);
	uint64_t work_bytes = 0;
	int result = 1;

	job->last = &job->first;
	job->is_done = false;
	job->bytes = 0;
	while (work_bytes < pool->client.job_size && job->piece_count < JOB_PIECES) {
		struct ipt_piece *piece = &job->pieces[job->piece_count];

		result = pool->client.next_piece(pool->client.context, piece);
		if (result <= 0)
			break;
		job->piece_count++;
		job->bytes += piece->to - piece->start;
		work_bytes += piece->to - piece->begin;
	}
	pthread_mutex_lock(&pool->lock);
	pool->planned += job->piece_count > 0;
	pool->is_planned = result <= 0;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	return result < 0 ? result : start_workers(pool);
}

static void empty_job(struct job *job)
{
	while (job->piece_count)
		free(job->pieces[--job->piece_count].turns);
	free(job->message);
	job->message = NULL;
	job->pieces_passed = 0;
}

/* Gives the lent parcel back, and lends the oldest job's next, unless that job is done. */
static void take_parcel(struct ipt_pool *pool)
{
	struct job *job = job_at(pool, pool->consumed);

	pthread_mutex_lock(&pool->lock);
	if (pool->lent) {
		pool->lent->next = pool->spare;
		pool->spare = pool->lent;
		pool->parcel_count--;
	}
	/* Workers go on only once half of their room is free, so that they wake less often. */
	if (job->parcel_count <= OLDEST_JOB_PARCELS / 2)
		pthread_cond_broadcast(&pool->has_room);
	while (!job->first && !job->is_done)
		pthread_cond_wait(&pool->has_parcel, &pool->lock);
	pool->lent = job->first;
	if (pool->lent) {
		job->first = pool->lent->next;
		job->last = job->first ? job->last : &job->first;
		job->parcel_count--;
	} else {
		pool->consumed++;
	}
	pthread_mutex_unlock(&pool->lock);
}

static int finish_job(struct ipt_pool *pool, struct job *job)
{
	const struct iptflow_selection *selection = pool->client.selection;

	if (job->error)
		return ipt_fail(job->error, "%s", job->message ? job->message : "out of memory");
	empty_job(job);
	if (selection->progress)
		selection->progress(job->bytes, selection->context);
	return 0;
}

int ipt_pool_next(struct ipt_pool *pool, const struct ipt_parcel **parcel)
{
	while (!pool->error) {
		struct job *job = job_at(pool, pool->consumed);

		if (!pool->is_planned && pool->planned - pool->consumed < pool->job_room) {
			pool->error = plan_job(pool);
			continue;
		}
		if (pool->consumed == pool->planned)
			return 0;
		take_parcel(pool);
		*parcel = pool->lent;
		if (*parcel)
			return 1;
		pool->error = finish_job(pool, job);
	}
	return pool->error;
}

/* Returns when the first piece after number @n of the oldest job begins that is not @thread's. */
static uint64_t next_other_start(struct ipt_pool *pool, size_t n,
				 const struct iptflow_thread *thread)
{
	const struct job *job = job_at(pool, pool->consumed);

	while (++n < job->piece_count)
		if (job->pieces[n].thread != thread)
			return job->pieces[n].tsc;
	if (pool->consumed + 1 < pool->planned)
		return job_at(pool, pool->consumed + 1)->pieces->tsc;
	return pool->is_planned ? UINT64_MAX : 0;
}

/*
 * Pieces begin in order of time. The batch is of its thread's first piece that has not been passed,
 * or of a later one, so no later batch lies before that piece's start. Nor does one lie before both
 * this batch and the next piece of another thread.
 */
uint64_t ipt_pool_complete_until(struct ipt_pool *pool, const struct iptflow_batch *batch)
{
	struct job *job = job_at(pool, pool->consumed);
	size_t n = job->pieces_passed;

	while (n < job->piece_count && job->pieces[n].thread != batch->thread)
		n++;
	if (n == job->piece_count)
		return job->pieces->tsc;
	job->pieces_passed = n;
	return topa_max(job->pieces[n].tsc,
			topa_min(batch->items->tsc, next_other_start(pool, n, batch->thread)));
}

int ipt_pool_open(struct ipt_pool **pool, const struct ipt_pool_client *client)
{
	size_t cores = ipt_count_cores(), job_room = JOBS_PER_WORKER * cores;
	struct ipt_pool *made = calloc(1, sizeof(*made) + job_room * sizeof(*made->jobs));

	*pool = made;
	if (!made)
		return ipt_fail_memory();
	made->client = *client;
	made->cache_bytes = topa_max(ALL_CACHE_BYTES / cores, LEAST_CACHE_BYTES);
	made->wanted_workers = cores;
	made->job_room = job_room;
	pthread_mutex_init(&made->lock, NULL);
	pthread_cond_init(&made->has_work, NULL);
	pthread_cond_init(&made->has_room, NULL);
	pthread_cond_init(&made->has_parcel, NULL);
	return 0;
}

static void free_parcels(struct ipt_parcel *parcel)
{
	for (struct ipt_parcel *next; parcel; parcel = next) {
		next = parcel->next;
		free(parcel);
	}
}

void ipt_pool_close(struct ipt_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	pthread_cond_broadcast(&pool->has_work);
	pthread_cond_broadcast(&pool->has_room);
	pthread_mutex_unlock(&pool->lock);
	for (size_t n = 0; n < pool->worker_count; n++) {
		pthread_join(pool->workers[n]->thread, NULL);
		free(pool->workers[n]);
	}
	for (size_t n = 0; n < pool->job_room; n++) {
		free_parcels(pool->jobs[n].first);
		empty_job(&pool->jobs[n]);
	}
	free_parcels(pool->spare);
	free(pool->lent);
	pthread_cond_destroy(&pool->has_parcel);
	pthread_cond_destroy(&pool->has_room);
	pthread_cond_destroy(&pool->has_work);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}
