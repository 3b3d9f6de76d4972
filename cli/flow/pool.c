// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <pthread.h>
#include <sched.h>

#include "topa/types.h"
#include "cli/cli.h"
#include "pool.h"

#define MOST_THREADS 64
/* libipt 2.0 recurses at each direct branch of a run, which can have 65,535. */
#define STACK_SIZE (32 << 20)
#define JOB_PIECES 64
#define JOB_BYTES (32 << 10)
#define CHUNK_STEPS 4096
/* Steps that wait take at most 48 MiB, and 8 more for the job that is being consumed. */
#define WAITING_CHUNKS 384
#define OLDEST_JOB_CHUNKS 64

struct chunk {
	struct chunk *next;
	size_t count;
	struct step steps[CHUNK_STEPS];
};

struct job {
	struct piece pieces[JOB_PIECES];
	size_t count;
	/* Under the lock: steps that have not been consumed. */
	struct chunk *first, **last;
	size_t chunk_count;
};

/* Job number N lies in slot N % slots. The lock protects all that changes. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t for_workers, for_consumer;
	const struct pool_client *client;
	struct job *jobs;
	size_t slots;
	uint64_t produced, claimed, consumed;
	bool has_ended;
	size_t chunk_count;
	struct chunk *spare;
} pool = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.for_workers = PTHREAD_COND_INITIALIZER,
	.for_consumer = PTHREAD_COND_INITIALIZER,
};

struct worker {
	struct sink sink;
	pthread_t thread;
	struct job *job;
	struct chunk *chunk;
};

static struct job *job_at(uint64_t number)
{
	return &pool.jobs[number % pool.slots];
}

static void hand_over(struct worker *worker)
{
	struct chunk *chunk = worker->chunk;

	if (!chunk)
		return;
	chunk->next = NULL;
	chunk->count = worker->sink.next - chunk->steps;
	*worker->job->last = chunk;
	worker->job->last = &chunk->next;
	worker->job->chunk_count++;
	if (worker->job == job_at(pool.consumed))
		pthread_cond_signal(&pool.for_consumer);
	worker->chunk = NULL;
	worker->sink.next = NULL;
	worker->sink.end = NULL;
}

/* The oldest job never waits for the others, or nothing would be consumed. */
static bool may_go_on(const struct job *job)
{
	if (job == job_at(pool.consumed))
		return job->chunk_count < OLDEST_JOB_CHUNKS;
	return pool.chunk_count < WAITING_CHUNKS;
}

static void flush(struct sink *sink)
{
	struct worker *worker = (struct worker *)sink;
	struct chunk *chunk;

	pthread_mutex_lock(&pool.lock);
	hand_over(worker);
	while (!may_go_on(worker->job))
		pthread_cond_wait(&pool.for_workers, &pool.lock);
	pool.chunk_count++;
	chunk = pool.spare;
	pool.spare = chunk ? chunk->next : NULL;
	pthread_mutex_unlock(&pool.lock);
	worker->chunk = chunk ? chunk : must(malloc(sizeof(*chunk)));
	sink->next = worker->chunk->steps;
	sink->end = sink->next + CHUNK_STEPS;
}

/* Hands over the last job's steps. False once there are no more jobs. */
static bool claim(struct worker *worker)
{
	pthread_mutex_lock(&pool.lock);
	hand_over(worker);
	while (pool.claimed == pool.produced && !pool.has_ended)
		pthread_cond_wait(&pool.for_workers, &pool.lock);
	worker->job = pool.claimed < pool.produced ? job_at(pool.claimed++) : NULL;
	pthread_mutex_unlock(&pool.lock);
	return worker->job;
}

static void *work(void *argument)
{
	struct decoder *decoder = decoder_make(pool.client->detail, pool.client->is_timed);
	struct worker *worker = argument;

	while (claim(worker))
		for (size_t n = 0; n < worker->job->count; n++)
			decoder_run(decoder, &worker->job->pieces[n], &worker->sink);
	decoder_free(decoder);
	return NULL;
}

/* The slot is the caller's alone until it is counted as produced. */
static void produce(void)
{
	struct job *job = job_at(pool.produced);
	bool has_more = true;

	job->count = 0;
	job->last = &job->first;
	for (uint64_t bytes = 0; bytes < JOB_BYTES && job->count < JOB_PIECES; job->count++) {
		has_more = pool.client->produce(&job->pieces[job->count]);
		if (!has_more)
			break;
		bytes += job->pieces[job->count].to - job->pieces[job->count].begin;
	}
	pthread_mutex_lock(&pool.lock);
	pool.produced += job->count > 0;
	pool.has_ended = !has_more;
	pthread_cond_broadcast(&pool.for_workers);
	pthread_mutex_unlock(&pool.lock);
}

static struct chunk *take_chunk(struct job *job)
{
	struct chunk *chunk;

	pthread_mutex_lock(&pool.lock);
	while (!job->first)
		pthread_cond_wait(&pool.for_consumer, &pool.lock);
	chunk = job->first;
	job->first = chunk->next;
	if (!job->first)
		job->last = &job->first;
	job->chunk_count--;
	pthread_mutex_unlock(&pool.lock);
	return chunk;
}

static void give_back(struct chunk *chunk, bool ends_job)
{
	pthread_mutex_lock(&pool.lock);
	chunk->next = pool.spare;
	pool.spare = chunk;
	pool.chunk_count--;
	pool.consumed += ends_job;
	pthread_cond_broadcast(&pool.for_workers);
	pthread_mutex_unlock(&pool.lock);
}

static void consume(struct job *job)
{
	for (size_t piece = 0; piece < job->count;) {
		struct chunk *chunk = take_chunk(job);

		for (size_t first = 0, n = 0; n < chunk->count; n++) {
			bool ends_piece = chunk->steps[n].kind == STEP_PIECE_END;

			if (!ends_piece && n + 1 < chunk->count)
				continue;
			pool.client->consume(&job->pieces[piece], chunk->steps + first,
					     n + 1 - first);
			first = n + 1;
			if (ends_piece)
				free(job->pieces[piece++].turns);
		}
		give_back(chunk, piece == job->count);
	}
}

static size_t count_cores(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return MOST_THREADS;
	return topa_min(CPU_COUNT(&allowed), MOST_THREADS);
}

void pool_run(const struct pool_client *client)
{
	struct worker workers[MOST_THREADS] = {};
	size_t wanted = count_cores(), count = 0;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pool.client = client;
	pool.slots = 4 * wanted;
	pool.jobs = must(calloc(pool.slots, sizeof(*pool.jobs)));
	pool.produced = 0;
	pool.claimed = 0;
	pool.consumed = 0;
	pool.has_ended = false;
	while (!pool.has_ended || pool.consumed < pool.produced) {
		while (!pool.has_ended && pool.produced - pool.consumed < pool.slots)
			produce();
		/* A small input gets no more threads than it has jobs. */
		while (count < topa_min(wanted, pool.produced)) {
			int error;

			workers[count].sink.flush = flush;
			error = pthread_create(&workers[count].thread, &attributes, work,
					       &workers[count]);
			if (error && !count)
				die("cannot start a thread: %s", strerror(error));
			wanted = error ? count : wanted;
			count += !error;
		}
		if (pool.consumed < pool.produced)
			consume(job_at(pool.consumed));
	}
	while (count)
		pthread_join(workers[--count].thread, NULL);
	pthread_attr_destroy(&attributes);
	free(pool.jobs);
}
