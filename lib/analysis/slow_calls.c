// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "slow_calls.h"
#include "table.h"

#define CACHE_BITS 14
/* So many ordinary calls are kept for each slow one, so that the median call is an ordinary one. */
#define ORDINARY_PER_SLOW 2

struct ipt_known_start {
	const struct iptflow_code *code;
	uint64_t address;
	int fit;
};

static int add_interval(struct ipt_intervals *intervals, struct ipt_interval interval)
{
	struct ipt_interval *added = IPT_APPEND(intervals->list, intervals->count);

	if (!added)
		return ipt_fail_memory();
	*added = interval;
	return 0;
}

static int compare_intervals(const void *left, const void *right)
{
	const struct ipt_interval *a = left, *b = right;

	return ipt_compare(a->tid, b->tid) ?: ipt_compare(a->from_tsc, b->from_tsc);
}

static void sort_intervals(struct ipt_intervals *intervals)
{
	if (intervals->count)
		qsort(intervals->list, intervals->count, sizeof(*intervals->list),
		      compare_intervals);
}

/* Sorts the intervals, and joins those that overlap. */
static void merge_intervals(struct ipt_intervals *intervals)
{
	struct ipt_interval *last = intervals->list;

	if (!intervals->count)
		return;
	sort_intervals(intervals);
	for (const struct ipt_interval *at = last + 1; at < intervals->list + intervals->count;
	     at++) {
		if (at->tid != last->tid || at->from_tsc > last->to_tsc)
			*++last = *at;
		else if (at->to_tsc > last->to_tsc)
			last->to_tsc = at->to_tsc;
	}
	intervals->count = last + 1 - intervals->list;
}

/* Returns the index of a thread's first interval that does not end before @tsc, or of a later one. */
static size_t find_interval(const struct ipt_intervals *intervals, int32_t tid, uint64_t tsc)
{
	const struct ipt_interval *list = intervals->list;

	return IPT_COUNT_BEFORE(intervals->count, n,
				list[n].tid != tid ? list[n].tid < tid : list[n].to_tsc < tsc);
}

static bool overlaps(const struct ipt_intervals *intervals, size_t index, int32_t tid,
		     const struct ipt_interval *trace)
{
	return index < intervals->count && intervals->list[index].tid == tid &&
	       intervals->list[index].from_tsc <= trace->to_tsc;
}

/* Returns as iptflow_is_named(). */
static int is_of_function(struct ipt_slow_calls *judge, const struct iptflow_call *call)
{
	struct ipt_known_start *known =
		&judge->cache[ipt_cache_index(call->code, call->address, CACHE_BITS)];

	if (unlikely(known->address != call->address || known->code != call->code)) {
		struct iptflow_place place = iptflow_locate(judge->flow, call->code, call->address);

		*known = (struct ipt_known_start){ call->code, call->address, 0 };
		if (place.function && !place.function_offset)
			known->fit = iptflow_is_named(place.function, judge->name);
	}
	return known->fit;
}

/* A time can lag by a step, and the call instruction comes just before a call's start. */
static struct ipt_interval widen(const struct ipt_slow_calls *judge, struct ipt_interval interval)
{
	uint64_t slack = 2 * iptflow_info(judge->flow)->time_step + 1;

	interval.from_tsc -= interval.from_tsc > slack ? slack : 0;
	interval.to_tsc += interval.to_tsc < UINT64_MAX - slack ? slack : 0;
	return interval;
}

static int take_open_call(struct ipt_slow_calls *judge, struct ipt_interval call, uint64_t now,
			  bool abandons)
{
	bool is_slow = abandons || (now > call.from_tsc && now - call.from_tsc > judge->limit);
	int error;

	call.to_tsc = UINT64_MAX;
	error = is_slow ?
			add_interval(&judge->kept,
				     widen(judge, (struct ipt_interval){ .tid = call.tid,
									 .from_tsc = call.from_tsc,
									 .to_tsc = now })) :
			0;
	if (judge->horizon == UINT64_MAX) {
		judge->unended += is_slow;
		return error;
	}
	if (abandons) {
		judge->abandoned++;
		return error;
	}
	if (!is_slow && widen(judge, call).from_tsc < judge->settled_tsc)
		judge->settled_tsc = widen(judge, call).from_tsc;
	return error ?: add_interval(&judge->open, call);
}

static int take_ended_call(struct ipt_slow_calls *judge, struct ipt_interval call,
			   unsigned int marks)
{
	uint64_t ticks = call.to_tsc - call.from_tsc;
	const struct ipt_intervals *earlier = &judge->were_open;

	/* A call that a loss has cut off ends where it was last seen, which can be long ago. */
	if (call.to_tsc <= judge->judged_tsc &&
	    !((marks & IPTFLOW_MARK_UNFINISHED) && earlier->count &&
	      bsearch(&call, earlier->list, earlier->count, sizeof(call), compare_intervals)))
		return 0;
	judge->calls++;
	if (ticks > judge->limit) {
		if (judge->slow < IPT_LISTED_SLOW_CALLS)
			judge->listed[judge->slow] = call;
		judge->slow++;
	} else if (marks & (IPTFLOW_MARK_UNFINISHED | IPTFLOW_MARK_UNSURE_END)) {
		if (!judge->untimed || call.from_tsc < judge->first_untimed_tsc)
			judge->first_untimed_tsc = call.from_tsc;
		judge->untimed++;
		judge->just_untimed++;
		return 0;
	} else if (ticks + iptflow_info(judge->flow)->time_step <= judge->limit) {
		/* A call that comes within one step of the limit may be slow, and is always kept. */
		if (judge->ordinary >= ORDINARY_PER_SLOW * (judge->slow + 1))
			return 0;
		judge->ordinary++;
	}
	return add_interval(&judge->kept, widen(judge, call));
}

static bool is_exit(const struct ipt_slow_calls *judge, const struct iptflow_call *call)
{
	const struct iptflow_function *function =
		iptflow_locate(judge->flow, call->code, call->address).function;

	return function && !strcasecmp(function->symbol, "_exit");
}

static int take_entry(struct ipt_slow_calls *judge, const struct iptflow_call *entry, uint64_t now,
		      bool abandons)
{
	struct ipt_interval call;
	int fit;

	if (entry->kind == IPTFLOW_REMARK_EVENT)
		judge->losses +=
			entry->event.tsc > judge->judged_tsc &&
			(entry->event.kind == IPTFLOW_GAP || entry->event.kind == IPTFLOW_ERROR);
	if (entry->thread->id != judge->latest_thread_id)
		judge->just_untimed = 0;
	judge->latest_thread_id = entry->thread->id;
	/* The calls that an exec has just ended had no more time to take. */
	if (entry->kind == IPTFLOW_REMARK_EVENT && entry->event.kind == IPTFLOW_EXEC)
		judge->untimed -= judge->just_untimed;
	if (entry->kind != IPTFLOW_CALL_ENDS)
		judge->just_untimed = 0;
	/* The innermost call ends first. */
	if (entry->kind == IPTFLOW_CALL_ENDS && (entry->marks & IPTFLOW_MARK_STILL_OPEN) &&
	    is_exit(judge, entry))
		judge->exited = entry->thread;
	fit = entry->kind == IPTFLOW_CALL_ENDS ? is_of_function(judge, entry) : 0;
	if (fit <= 0 || !entry->start_tsc)
		return fit < 0 ? fit : 0;
	call = (struct ipt_interval){ .tid = entry->stack ? 0 : entry->thread->tid,
				      .from_tsc = entry->start_tsc,
				      .to_tsc = entry->end_tsc };
	if (judge->exited && judge->exited->id == entry->thread->id)
		return take_ended_call(judge, call, 0);
	if (entry->marks & IPTFLOW_MARK_STILL_OPEN)
		return take_open_call(judge, call, now, abandons);
	return take_ended_call(judge, call, entry->marks);
}

static int read_calls(struct ipt_slow_calls *judge, bool abandons)
{
	const struct iptflow_call_options options = { .size = sizeof(options),
						      .order = IPTFLOW_STARTS_AND_ENDS };
	struct iptflow_selection selection = { .size = sizeof(selection), .flags = IPTFLOW_TIMED };
	uint64_t now = judge->horizon;
	const struct iptflow_call *list;
	struct iptflow_calls *calls = NULL;
	int count, error = 0;

	if (now == UINT64_MAX)
		error = iptflow_last_tsc(judge->flow, NULL, &now);
	else
		selection.to_tsc = now;
	now = now > judge->judged_tsc ? now : judge->judged_tsc;
	error = error ?: iptflow_calls_open(&calls, judge->flow, &selection, &options);
	while (!error && (count = iptflow_calls_read(calls, &list))) {
		error = count < 0 ? count : 0;
		for (int n = 0; n < count && !error; n++)
			error = take_entry(judge, &list[n], now, abandons);
	}
	iptflow_calls_close(calls);
	/* No call has lasted beyond the end of the trace. */
	if (judge->horizon == UINT64_MAX && now - judge->first_untimed_tsc <= judge->limit)
		judge->untimed = 0;
	return error;
}

/* What led to a crash is worth as much as a slow call. */
static int keep_crashes(struct ipt_slow_calls *judge)
{
	const struct iptflow_crash *crashes;
	size_t count = iptflow_crashes(judge->flow, &crashes);
	int error = 0;

	for (const struct iptflow_crash *crash = crashes; crash < crashes + count && !error;
	     crash++)
		if (crash->tsc > judge->judged_tsc && crash->tsc > judge->limit)
			error = add_interval(
				&judge->kept,
				(struct ipt_interval){ .tid = crash->tid,
						       .from_tsc = crash->tsc - judge->limit,
						       .to_tsc = crash->tsc });
	return error;
}

static void prepare_reading(struct ipt_slow_calls *judge, struct iptflow *flow, uint64_t horizon)
{
	struct ipt_intervals spare = judge->were_open;
	size_t needed = 0;

	for (size_t n = 0; n < judge->kept.count; n++) {
		judge->kept.list[needed] = judge->kept.list[n];
		if (judge->kept.list[needed].is_needed)
			judge->kept.list[needed++].is_needed = false;
	}
	judge->kept.count = needed;
	judge->were_open = judge->open;
	judge->open = (struct ipt_intervals){ .list = spare.list };
	judge->flow = flow;
	judge->exited = NULL;
	judge->just_untimed = 0;
	judge->judged_tsc = judge->horizon;
	judge->horizon = horizon;
	judge->settled_tsc = horizon;
	if (horizon != UINT64_MAX)
		judge->settled_tsc =
			widen(judge, (struct ipt_interval){ .from_tsc = horizon }).from_tsc;
}

int ipt_slow_calls_judge(struct ipt_slow_calls *judge, struct iptflow *flow, uint64_t horizon,
			 bool abandons)
{
	int error;

	prepare_reading(judge, flow, horizon);
	free(judge->cache);
	judge->cache = calloc(1 << CACHE_BITS, sizeof(*judge->cache));
	error = judge->cache ? read_calls(judge, abandons && horizon != UINT64_MAX) :
			       ipt_fail_memory();
	error = error ?: keep_crashes(judge);
	merge_intervals(&judge->kept);
	sort_intervals(&judge->open);
	return error;
}

static bool keep_for(struct ipt_slow_calls *judge, int32_t tid, const struct ipt_interval *trace)
{
	size_t first = find_interval(&judge->kept, tid, trace->from_tsc), index = first;

	for (; overlaps(&judge->kept, index, tid, trace); index++)
		judge->kept.list[index].is_needed |= trace->to_tsc >= judge->settled_tsc;
	return index > first;
}

bool ipt_slow_calls_keep(struct ipt_slow_calls *judge, const struct ipt_interval *trace)
{
	bool is_for_all = keep_for(judge, 0, trace);

	return keep_for(judge, trace->tid, trace) || is_for_all;
}

bool ipt_slow_calls_need(const struct ipt_slow_calls *judge, const struct ipt_interval *trace)
{
	const struct ipt_intervals *open = &judge->open;
	struct ipt_interval wide = widen(judge, *trace);

	for (size_t n = 0; !trace->tid && n < open->count; n++)
		if (open->list[n].from_tsc <= wide.to_tsc)
			return true;
	return overlaps(open, 0, 0, &wide) ||
	       overlaps(open, find_interval(open, trace->tid, 0), trace->tid, &wide);
}

void ipt_slow_calls_free(struct ipt_slow_calls *judge)
{
	free(judge->kept.list);
	free(judge->open.list);
	free(judge->were_open.list);
	free(judge->cache);
}
