/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Decides which trace ipt record --slower-than keeps.
 *
 * The trace is read in rounds, each up to a horizon. A call that is open there is read again from
 * its start in the next round, so that the stack tracker sees every call whole.
 */
#ifndef IPT_ANALYSIS_SLOW_CALLS_H
#define IPT_ANALYSIS_SLOW_CALLS_H

#include "addresses.h"

/* How many slow calls a judge remembers, for messages. */
#define IPT_LISTED_SLOW_CALLS 20

/**
 * struct ipt_interval - Some time of one thread
 * @tid: the thread; or 0 for all, since the call is on a stack that can move between them
 * @from_tsc: its start
 * @to_tsc: its end
 * @is_needed: private to slow_calls.c
 */
struct ipt_interval {
	int32_t tid;
	uint64_t from_tsc;
	uint64_t to_tsc;
	bool is_needed;
};

/**
 * struct ipt_intervals - An array of intervals
 * @list: the array
 * @count: its length
 */
struct ipt_intervals {
	struct ipt_interval *list;
	size_t count;
};

/**
 * struct ipt_slow_calls - The judge. Start with all zero but the first two fields.
 * @name: the function's, as for iptflow_is_named()
 * @limit: a call is slow if it takes more ticks
 * @calls: how many have been judged
 * @slow: how many of those were slow
 * @unended: how many more were open at the end, and had been so for longer than @limit
 * @untimed: how many of @calls have no certain end, and may have been slow
 * @abandoned: how many calls had too much trace to follow to their ends
 * @losses: the number of gaps and errors, each of which can hide calls
 * @listed: the first slow calls
 * @settled_tsc: after a round, trace that ends before this time has its verdict
 * @flow: private to slow_calls.c, as are the rest: the input of this round
 * @horizon: this round's, or UINT64_MAX in the last
 * @judged_tsc: the horizon of the round before
 * @first_untimed_tsc: the earliest start of those in @untimed
 * @just_untimed: how many of @untimed are from the latest row of one thread's ends
 * @latest_thread_id: that thread
 * @ordinary: how many calls that are not slow have been kept
 * @kept: the times to keep
 * @open: the calls that are open at the horizon, as intervals without an end
 * @were_open: those of the round before
 * @cache: which addresses begin the function
 * @exited: the thread that has last been found in _exit(), while its calls end
 */
struct ipt_slow_calls {
	const char *name;
	uint64_t limit;
	uint64_t calls;
	uint64_t slow;
	uint64_t unended;
	uint64_t untimed;
	uint64_t abandoned;
	uint64_t losses;
	struct ipt_interval listed[IPT_LISTED_SLOW_CALLS];
	uint64_t settled_tsc;

	struct iptflow *flow;
	uint64_t horizon;
	uint64_t judged_tsc;
	uint64_t first_untimed_tsc;
	uint64_t just_untimed;
	uint32_t latest_thread_id;
	uint64_t ordinary;
	struct ipt_intervals kept;
	struct ipt_intervals open;
	struct ipt_intervals were_open;
	struct ipt_known_start *cache;
	const struct iptflow_thread *exited;
};

/**
 * ipt_slow_calls_judge() - Read one round's trace, and judge the calls that have ended in it
 * @judge: the judge
 * @flow: the trace that is new, and all that has been needed since the round before
 * @horizon: the time up to which @flow is complete, or UINT64_MAX for the last round
 * @abandons: whether open calls are to be kept as far as they have got, and followed no further
 *
 * Return: 0 or a negative errno.
 */
int ipt_slow_calls_judge(struct ipt_slow_calls *judge, struct iptflow *flow, uint64_t horizon,
			 bool abandons);

/**
 * ipt_slow_calls_keep() - Tell whether some trace is to be kept
 * @judge: after a round
 * @trace: the thread that has made the trace, and when. Ask about all trace of the round.
 *
 * Return: true if it is. false is final only if @trace ends before @judge->settled_tsc.
 */
bool ipt_slow_calls_keep(struct ipt_slow_calls *judge, const struct ipt_interval *trace);

/**
 * ipt_slow_calls_need() - Tell whether the next round has to read some trace again
 * @judge: after a round
 * @trace: as for ipt_slow_calls_keep(). A thread of 0 stands for a gap, which any can be in.
 *
 * Return: true if it lies in an open call.
 */
bool ipt_slow_calls_need(const struct ipt_slow_calls *judge, const struct ipt_interval *trace);

/**
 * ipt_slow_calls_free() - Free what a judge holds
 * @judge: only its counts may be used afterwards
 */
void ipt_slow_calls_free(struct ipt_slow_calls *judge);

#endif
