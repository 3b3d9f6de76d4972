// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <search.h>
#include <stdlib.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "threads.h"

struct ipt_birth {
	int tid;
	uint64_t tsc;
};

struct kept_thread {
	struct iptflow_thread public;
	/* Tells it from other threads that have had its tid. */
	uint32_t life;
};

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

/* Where the input names no thread, each stream stands for one. */
static int compare_ids(const void *left, const void *right)
{
	const struct kept_thread *a = left, *b = right;

	if (!a->public.tid && !b->public.tid)
		return compare_numbers(a->public.stream, b->public.stream);
	return compare_numbers(a->public.tid, b->public.tid) ?: compare_numbers(a->life, b->life);
}

static int compare_threads(const void *left, const void *right)
{
	const struct iptflow_thread *a = left, *b = right;
	int order = compare_ids(left, right);

	order = order ?: compare_numbers(a->pid, b->pid);
	order = order ?: compare_numbers(a->program, b->program);
	return order ?: compare_numbers(a->stream, b->stream);
}

static int compare_births(const void *left, const void *right)
{
	const struct ipt_birth *a = left, *b = right;

	return compare_numbers(a->tid, b->tid) ?: ipt_order_u64(&a->tsc, &b->tsc);
}

int ipt_threads_load(struct ipt_threads *threads, const struct ipt_capture *capture)
{
	threads->birth_count = 0;
	for (size_t n = 0; n < capture->record_count; n++) {
		const struct ipt_record *record = &capture->records[n];
		struct ipt_birth *birth;

		if (record->type != RECORD_FORK && !(record->type == RECORD_NAME && record->parent))
			continue;
		birth = IPT_APPEND(threads->births, threads->birth_count);
		if (!birth)
			return ipt_fail_memory();
		*birth =
			(struct ipt_birth){ record->type == RECORD_FORK ? record->pid : record->tid,
					    record->tsc };
	}
	if (threads->birth_count)
		qsort(threads->births, threads->birth_count, sizeof(*threads->births),
		      compare_births);
	return 0;
}

const struct iptflow_thread *ipt_threads_get(struct ipt_threads *threads,
					     const struct iptflow_thread *wanted, uint64_t tsc)
{
	const struct ipt_birth now = { wanted->tid, tsc };
	struct kept_thread key = { .public = *wanted }, **found, *thread;

	/* This counts the births of lower tids too, which are the same at any time. */
	key.life = IPT_COUNT_BEFORE(threads->birth_count, n,
				    compare_births(&threads->births[n], &now) <= 0);
	found = tfind(&key, &threads->all, compare_threads);
	if (found)
		return &(*found)->public;
	thread = malloc(sizeof(*thread));
	if (!thread)
		return NULL;
	*thread = key;
	if (!tsearch(thread, &threads->all, compare_threads)) {
		free(thread);
		return NULL;
	}
	found = tsearch(thread, &threads->first_of_id, compare_ids);
	if (!found) {
		tdelete(thread, &threads->all, compare_threads);
		free(thread);
		return NULL;
	}
	thread->public.id = *found == thread ? threads->id_count++ : (*found)->public.id;
	return &thread->public;
}

static void keep(void *thread)
{
}

void ipt_threads_free(struct ipt_threads *threads)
{
	tdestroy(threads->first_of_id, keep);
	tdestroy(threads->all, free);
	free(threads->births);
	*threads = (struct ipt_threads){};
}
