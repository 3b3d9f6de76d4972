// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <search.h>
#include <stdlib.h>

#include "threads.h"

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

/* Where the input names no thread, each stream stands for one. */
static int compare_ids(const void *left, const void *right)
{
	const struct iptflow_thread *a = left, *b = right;

	return a->tid || b->tid ? compare_numbers(a->tid, b->tid) :
				  compare_numbers(a->stream, b->stream);
}

static int compare_threads(const void *left, const void *right)
{
	const struct iptflow_thread *a = left, *b = right;

	if (a->tid != b->tid)
		return compare_numbers(a->tid, b->tid);
	if (a->pid != b->pid)
		return compare_numbers(a->pid, b->pid);
	if (a->program != b->program)
		return compare_numbers(a->program, b->program);
	return compare_numbers(a->stream, b->stream);
}

const struct iptflow_thread *ipt_threads_get(struct ipt_threads *threads,
					     const struct iptflow_thread *wanted)
{
	struct iptflow_thread **found = tfind(wanted, &threads->all, compare_threads), *thread;

	if (found)
		return *found;
	thread = malloc(sizeof(*thread));
	if (!thread)
		return NULL;
	*thread = *wanted;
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
	thread->id = *found == thread ? threads->id_count++ : (*found)->id;
	return thread;
}

static void keep(void *thread)
{
}

void ipt_threads_free(struct ipt_threads *threads)
{
	tdestroy(threads->first_of_id, keep);
	tdestroy(threads->all, free);
	*threads = (struct ipt_threads){};
}
