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
	/* A fault or an interrupt came before the instruction of the scene's interrupt. */
	IPT_ENDS_IN_FAULT,
	/* The scene's latest range branched to where there is no code. */
	IPT_ENDS_IN_WILD_BRANCH,
	/* The instruction of the interrupt is an indirect branch, whose target is no valid address. */
	IPT_ENDS_AT_WILD_BRANCH,
	IPT_ENDS_IN_SYSTEM_CALL,
	/* The thread went on in code that the filters leave out. */
	IPT_ENDS_OUTSIDE_FILTERS,
	/* The trace stops while the thread runs, as the kernel's does at a panic. */
	IPT_ENDS_RUNNING,
};

/**
 * struct ipt_scene - The latest that a thread has done. Of a user's thread, only user code counts.
 * @latest: its latest range
 * @interrupt: the interrupt or fault after that, if there is one
 * @stray: the latest return that no call expected, if the stack has been unknown since
 * @has_left_trace: whether @latest turned tracing off
 * @recent: its latest ranges, each at its number modulo the size. They have no stacks.
 * @recent_count: how many there have been since its flow last broke
 */
struct ipt_scene {
	struct ipt_moment latest;
	struct ipt_moment interrupt;
	struct ipt_moment stray;
	bool has_left_trace;
	struct ipt_moment recent[IPT_RECENT_RANGES];
	uint64_t recent_count;
};

/**
 * struct ipt_victim - A thread that has crashed, or may have
 * @key: private to crash.c
 * @crash: the crash; NULL if the input records none
 * @thread: the thread, or NULL if it has no trace
 * @scene: what it last did; in the kernel, before the exception that it was handling
 * @may_go_on: whether trace is missing after that, in which it may have run
 * @handlers: private to crash.c, as is the rest: the kernel's exception handlers that are open
 * @handler_count: their number
 */
struct ipt_victim {
	struct ipt_key key;
	const struct iptflow_crash *crash;
	const struct iptflow_thread *thread;
	struct ipt_scene scene;
	bool may_go_on;
	struct ipt_handler *handlers;
	size_t handler_count;
};

/**
 * struct ipt_inquest - The victims of an input. Start with all zero but @flow.
 * @flow: the input
 * @suspects_all: whether each thread becomes a victim when it is first seen
 * @victims: entries of struct ipt_victim
 * @backtraces: private to crash.c, as are the rest
 * @thread: the thread of the latest entry
 * @victim: its victim, or NULL
 */
struct ipt_inquest {
	struct iptflow *flow;
	bool suspects_all;
	struct ipt_table victims;
	struct ipt_backtraces backtraces;
	const struct iptflow_thread *thread;
	struct ipt_victim *victim;
};

/**
 * ipt_inquest_add() - Name a crash to look into, before the first entry
 * @inquest: the inquest
 * @crash: one of the input's. It replaces an earlier one of the same thread.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_inquest_add(struct ipt_inquest *inquest, const struct iptflow_crash *crash);

/**
 * ipt_inquest_take() - Take the next entry of a timed call reader that has IPTFLOW_WITH_ITEMS
 * @inquest: the inquest
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_inquest_take(struct ipt_inquest *inquest, const struct iptflow_call *entry);

/**
 * ipt_victim_ending() - Tell how a victim's trace ends
 * @victim: after the last entry
 *
 * Return: The ending.
 */
enum ipt_ending ipt_victim_ending(const struct ipt_victim *victim);

/**
 * ipt_inquest_free() - Free the victims
 * @inquest: must not be used afterwards
 */
void ipt_inquest_free(struct ipt_inquest *inquest);

#endif
