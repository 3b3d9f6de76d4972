/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds out what a thread last did, for ipt crash. */
#ifndef IPT_ANALYSIS_CRASH_H
#define IPT_ANALYSIS_CRASH_H

#include "backtrace.h"
#include "table.h"

#define IPT_RECENT_RANGES 64

/**
 * struct ipt_moment - A range or an event, with the stack that its thread had then
 * @item: the range or the event
 * @code: what was mapped; NULL if there is no such moment
 * @stack: the open calls, or NULL
 */
struct ipt_moment {
	struct iptflow_item item;
	const struct iptflow_code *code;
	struct ipt_backtrace *stack;
};

/* How a thread's trace ends. */
enum ipt_ending {
	/* It has none. */
	IPT_ENDS_UNSEEN,
	/* A fault or an interrupt came before an instruction. */
	IPT_ENDS_IN_FAULT,
	/* Its latest range branched to where there is no code, or none that may run. */
	IPT_ENDS_IN_WILD_BRANCH,
	/* It got to such a place without a branch, as when a signal's handler lies there. */
	IPT_ENDS_WITHOUT_CODE,
	/* That instruction had a general protection fault, or a signal's frame could not be written. */
	IPT_ENDS_IN_UNSURE_FAULT,
	/* The same, at an indirect branch. If that has faulted, it has used an invalid address. */
	IPT_ENDS_AT_WILD_BRANCH,
	IPT_ENDS_IN_SYSTEM_CALL,
	/* The thread went on in code that the filters leave out. */
	IPT_ENDS_OUTSIDE_FILTERS,
	/* Its latest range has called the kernel's panic(). */
	IPT_ENDS_IN_PANIC,
	/* The trace stops while the thread runs. */
	IPT_ENDS_RUNNING,
};

#define IPT_RECENT_SIGNALS 8

/**
 * struct ipt_signalled - An interrupt or a fault after which a signal's handler has run
 * @address: where the thread was interrupted
 * @before: its latest range then
 */
struct ipt_signalled {
	uint64_t address;
	struct ipt_moment before;
};

/**
 * struct ipt_last_steps - The latest that a thread has done. Of a user's thread, only user code counts.
 * @latest: its latest range
 * @interrupt: the interrupt or fault after that, if there is one
 * @stray: the latest return that no call expected, if the stack has been unknown since
 * @signals: the latest few places at which a handler took over, each at its number modulo the size
 * @signal_count: how many there have been
 * @has_left_trace: whether @latest turned tracing off
 * @recurses_silently: whether it ends in a recursion whose calls the trace does not count
 * @calls_panic: whether @latest has called the kernel's panic()
 * @recent: its latest ranges, each at its number modulo the size. They have no stacks.
 * @recent_count: how many there have been since its flow last broke
 */
struct ipt_last_steps {
	struct ipt_moment latest;
	struct ipt_moment interrupt;
	struct ipt_moment stray;
	struct ipt_signalled signals[IPT_RECENT_SIGNALS];
	uint64_t signal_count;
	bool has_left_trace;
	bool recurses_silently;
	bool calls_panic;
	struct ipt_moment recent[IPT_RECENT_RANGES];
	uint64_t recent_count;
};

/**
 * struct ipt_crashed_thread - A thread that has crashed, or may have
 * @key: private to crash.c
 * @crash: the crash; NULL if the input records none
 * @thread: the thread, or NULL if it has no trace
 * @steps: what it last did; in the kernel, before the exception that it was handling
 * @may_go_on: whether trace is missing after that, in which it may have run
 * @handlers: private to crash.c, as is the rest: the kernel's exception handlers that are open
 * @handler_count: their number
 */
struct ipt_crashed_thread {
	struct ipt_key key;
	const struct iptflow_crash *crash;
	const struct iptflow_thread *thread;
	struct ipt_last_steps steps;
	bool may_go_on;
	struct ipt_handler *handlers;
	size_t handler_count;
};

/**
 * struct ipt_crash_search - The search for an input's crashes. Start with all zero but @flow.
 * @flow: the input
 * @follows_all: whether each thread is followed, and not only those with a crash
 * @threads: entries of struct ipt_crashed_thread
 * @backtraces: private to crash.c, as are the rest
 * @thread: the thread of the latest entry
 * @crashed: its entry in @threads, or NULL
 */
struct ipt_crash_search {
	struct iptflow *flow;
	bool follows_all;
	struct ipt_table threads;
	struct ipt_backtraces backtraces;
	const struct iptflow_thread *thread;
	struct ipt_crashed_thread *crashed;
};

/**
 * ipt_crash_search_add() - Name a crash to look into, before the first entry
 * @search: the search
 * @crash: one of the input's. It replaces an earlier one of the same thread.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_crash_search_add(struct ipt_crash_search *search, const struct iptflow_crash *crash);

/**
 * ipt_crash_search_take() - Take the next entry of a timed call reader with items and branches
 * @search: the search
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_crash_search_take(struct ipt_crash_search *search, const struct iptflow_call *entry);

/**
 * ipt_thread_ending() - Tell how a thread's trace ends
 * @crashed: after the last entry
 *
 * Return: The ending.
 */
enum ipt_ending ipt_thread_ending(const struct ipt_crashed_thread *crashed);

/**
 * ipt_crash_search_free() - Free the threads
 * @search: must not be used afterwards
 */
void ipt_crash_search_free(struct ipt_crash_search *search);

#endif
