// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "diff.h"

/* The second pass over one way. */
struct walk {
	const struct iptflow_thread *thread;
	struct iptflow_calls *calls;
	const struct iptflow_call *next;
	int left;
	struct ipt_decisions decisions;
	struct ipt_backtraces backtraces;
	bool has_lost;
};

static int count_call(struct ipt_diff *diff, int run, const struct iptflow_call *call,
		      uint64_t function)
{
	struct ipt_call_count *count =
		ipt_table_get(&diff->counts, IPT_KEY(function), sizeof(*count));

	if (!count)
		return ipt_fail_memory();
	count->calls[run]++;
	count->run = run;
	count->code = call->code;
	count->address = call->address;
	return 0;
}

int ipt_diff_take(struct ipt_diff *diff, int run, const struct iptflow_call *entry)
{
	struct ipt_run *own = &diff->runs[run];
	uint64_t value;
	int result = ipt_decisions_take(&own->decisions, entry, &value);
	struct ipt_thread_hash *way;

	if (!own->decision_count && entry->kind == IPTFLOW_REMARK_ITEM &&
	    (entry->event.kind == IPTFLOW_EXEC || entry->event.kind == IPTFLOW_MIGRATION))
		own->has_start = entry->event.kind == IPTFLOW_EXEC;
	if (result <= 0)
		return result;
	if (entry->kind == IPTFLOW_CALL_BEGINS)
		return count_call(diff, run, entry, value);
	way = IPT_ELEMENT(own->ways, own->way_count, entry->thread->id);
	if (!way)
		return ipt_fail_memory();
	own->thread_count += !way->count++;
	own->decision_count++;
	way->thread = entry->thread;
	way->hash = ((way->hash ^ way->hash >> 32) + value) * GOLDEN_RATIO;
	return 0;
}

static int compare_ages(const void *left, const void *right)
{
	const struct iptflow_thread *a = ((const struct ipt_thread_hash *)left)->thread;
	const struct iptflow_thread *b = ((const struct ipt_thread_hash *)right)->thread;

	if (!a || !b)
		return !a - !b;
	return ipt_compare(a->tid, b->tid) ?: ipt_compare(a->stream, b->stream);
}

static int compare_hashes(const struct ipt_thread_hash *a, const struct ipt_thread_hash *b)
{
	return ipt_compare(a->hash, b->hash) ?: ipt_compare(a->count, b->count);
}

static int compare_ways(const void *left, const void *right)
{
	return compare_hashes(left, right) ?: compare_ages(left, right);
}

static void sort_ways(struct ipt_run *run, int (*compare)(const void *, const void *))
{
	if (run->way_count)
		qsort(run->ways, run->way_count, sizeof(*run->ways), compare);
}

void ipt_diff_pair(struct ipt_diff *diff)
{
	struct ipt_run *a = &diff->runs[0], *b = &diff->runs[1];

	sort_ways(a, compare_ways);
	sort_ways(b, compare_ways);
	for (size_t in_a = 0, in_b = 0; in_a < a->way_count && in_b < b->way_count;) {
		int order = compare_hashes(&a->ways[in_a], &b->ways[in_b]);

		if (!order) {
			a->ways[in_a].thread = NULL;
			b->ways[in_b].thread = NULL;
		}
		in_a += order <= 0;
		in_b += order >= 0;
	}
	for (struct ipt_run *run = a; run <= b; run++) {
		sort_ways(run, compare_ages);
		while (run->way_count && !run->ways[run->way_count - 1].thread)
			run->way_count--;
	}
}

static int open_walk(struct walk *walk, const struct ipt_run *run, size_t pair,
		     struct iptflow_selection selection)
{
	const struct iptflow_call_options options = { .size = sizeof(options),
						      .order = IPTFLOW_STARTS_AND_ENDS,
						      .flags = IPTFLOW_WITH_ITEMS |
							       IPTFLOW_WITH_BRANCHES };

	walk->thread = run->ways[pair].thread;
	walk->decisions.flow = run->decisions.flow;
	walk->decisions.includes_runtime = run->decisions.includes_runtime;
	selection.flags |= IPTFLOW_TIMED | (walk->thread->tid ? IPTFLOW_ONE_THREAD : 0);
	selection.tid = walk->thread->tid;
	return iptflow_calls_open(&walk->calls, run->decisions.flow, &selection, &options);
}

/* Reads up to the thread's next decision. Returns 1, 0 at the end, or a negative errno. */
static int next_decision(struct walk *walk, struct ipt_moment *moment, uint64_t *value)
{
	for (;;) {
		const struct iptflow_call *entry;
		int result;

		if (!walk->left)
			walk->left = iptflow_calls_read(walk->calls, &walk->next);
		if (walk->left <= 0)
			return walk->left;
		entry = walk->next++;
		walk->left--;
		result = ipt_backtraces_take(&walk->backtraces, entry) ?:
				 ipt_decisions_take(&walk->decisions, entry, value);
		if (result < 0)
			return result;
		if (entry->kind != IPTFLOW_REMARK_ITEM)
			continue;
		walk->has_lost |= ipt_breaks_flow(&entry->event) &&
				  entry->event.kind != IPTFLOW_EXEC;
		if (!result || entry->thread->id != walk->thread->id)
			continue;
		moment->item = entry->event;
		moment->code = entry->code;
		ipt_backtrace_keep(&moment->stack, ipt_backtraces_at(&walk->backtraces, entry));
		return 1;
	}
}

static int walk_together(struct walk *walks, struct ipt_parting *parting)
{
	for (;; parting->shared++) {
		uint64_t values[2] = {};

		for (int n = 0; n < 2; n++) {
			int result = next_decision(&walks[n], &parting->moments[n], &values[n]);

			if (result < 0)
				return result;
			parting->has_ended[n] = !result;
			parting->is_after_loss |= walks[n].has_lost;
		}
		if (parting->has_ended[0] || parting->has_ended[1] || values[0] != values[1])
			return 0;
	}
}

int ipt_diff_find_parting(const struct ipt_diff *diff, size_t pair,
			  const struct iptflow_selection *selection, struct ipt_parting *parting)
{
	struct walk walks[2] = {};
	int error = open_walk(&walks[0], &diff->runs[0], pair, *selection) ?:
			    open_walk(&walks[1], &diff->runs[1], pair, *selection);

	if (!error)
		error = walk_together(walks, parting);
	for (int n = 0; n < 2; n++) {
		iptflow_calls_close(walks[n].calls);
		ipt_decisions_free(&walks[n].decisions);
		ipt_backtraces_free(&walks[n].backtraces);
	}
	return error;
}

void ipt_parting_free(struct ipt_parting *parting)
{
	for (int n = 0; n < 2; n++)
		ipt_backtrace_keep(&parting->moments[n].stack, NULL);
	*parting = (struct ipt_parting){};
}

void ipt_diff_free(struct ipt_diff *diff)
{
	for (int n = 0; n < 2; n++) {
		ipt_decisions_free(&diff->runs[n].decisions);
		free(diff->runs[n].ways);
	}
	ipt_table_free(&diff->counts);
}
