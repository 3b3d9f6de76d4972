/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds where two runs part, for ipt diff.
 *
 * A first pass over each run hashes the decisions of each thread. Threads with the same hash are
 * the same, in whichever order they were started. The others are paired in the order of their ids,
 * and a second pass reads each pair side by side.
 */
#ifndef IPT_ANALYSIS_DIFF_H
#define IPT_ANALYSIS_DIFF_H

#include "crash.h"
#include "decisions.h"

/**
 * struct ipt_thread_hash - One thread's way through a run
 * @thread: the thread, or NULL for an id that has made no decision
 * @hash: of all its decisions
 * @count: their number
 */
struct ipt_thread_hash {
	const struct iptflow_thread *thread;
	uint64_t hash;
	uint64_t count;
};

/**
 * struct ipt_call_count - How often a function was called in two runs
 * @key: private to diff.c
 * @calls: in each run
 * @run: a run that has called it
 * @code: what was mapped there
 * @address: where the call entered it
 */
struct ipt_call_count {
	struct ipt_key key;
	uint64_t calls[2];
	int run;
	const struct iptflow_code *code;
	uint64_t address;
};

/**
 * struct ipt_run - One of the runs
 * @decisions: its input, and what counts
 * @ways: by the ids of its threads, up to ipt_diff_pair(); then those that differ, in order
 * @way_count: the length of that array
 * @thread_count: how many threads have made a decision
 * @decision_count: how many they have made
 * @has_start: whether a program's start leads to the first of those, with nothing out of sight
 */
struct ipt_run {
	struct ipt_decisions decisions;
	struct ipt_thread_hash *ways;
	size_t way_count;
	size_t thread_count;
	uint64_t decision_count;
	bool has_start;
};

/**
 * struct ipt_diff - Two runs. Start with all zero but the first two fields of each one's decisions.
 * @runs: the runs
 * @counts: entries of struct ipt_call_count
 */
struct ipt_diff {
	struct ipt_run runs[2];
	struct ipt_table counts;
};

/**
 * struct ipt_parting - Where the ways of two threads part. Start with all zero.
 * @shared: how many decisions they share before that
 * @moments: each one's next decision. Where it has none, this is its last, if it has any.
 * @has_ended: for each, whether it has no next decision
 * @is_after_loss: whether one of them has lost trace before this, so that the cause may be that
 */
struct ipt_parting {
	uint64_t shared;
	struct ipt_moment moments[2];
	bool has_ended[2];
	bool is_after_loss;
};

/**
 * ipt_diff_take() - Take the next entry of a call reader with items and branches
 * @diff: the runs
 * @run: 0 or 1
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_diff_take(struct ipt_diff *diff, int run, const struct iptflow_call *entry);

/**
 * ipt_diff_pair() - Drop the ways that both runs have, after the last entry
 * @diff: the runs. The ways that are left at one index are a pair.
 */
void ipt_diff_pair(struct ipt_diff *diff);

/**
 * ipt_diff_find_parting() - Read a pair of ways side by side, up to where they part
 * @diff: the runs
 * @pair: an index that both runs have a way at
 * @selection: gives the progress function
 * @parting: receives the place. Free it after a failure too.
 *
 * Return: 0 or a negative errno.
 */
int ipt_diff_find_parting(const struct ipt_diff *diff, size_t pair,
			  const struct iptflow_selection *selection, struct ipt_parting *parting);

/**
 * ipt_parting_free() - Let go of the stacks of a parting
 * @parting: is all zero afterwards
 */
void ipt_parting_free(struct ipt_parting *parting);

/**
 * ipt_diff_free() - Free what has been found out about the runs
 * @diff: must not be used afterwards
 */
void ipt_diff_free(struct ipt_diff *diff);

#endif
