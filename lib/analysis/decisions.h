/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Reduces a run to the decisions of its threads, in a form that is the same in every run that
 * takes the same way.
 *
 * A decision is a branch with its outcome, named by function and offset, so addresses do not
 * count. Interrupts and signal handlers are left out. By default so are the kernel and the C
 * runtime, since their branches depend on the alignment of addresses, on contention and on clocks.
 */
#ifndef IPT_ANALYSIS_DECISIONS_H
#define IPT_ANALYSIS_DECISIONS_H

#include "addresses.h"
#include "table.h"

/**
 * struct ipt_decisions - The state of one pass. Start with all zero but the first two fields.
 * @flow: the input
 * @includes_runtime: whether the kernel and the C runtime count too
 * @places: private to decisions.c, as are the rest: a cache of what addresses are called
 * @calls: what is known of the open calls, by slot
 * @call_count: the length of that array
 * @threads: by their ids, whether the kernel has taken over since their latest instruction
 * @thread_count: the length of that array
 * @dynamic_programs: by their numbers, whether they have run a shared C runtime
 * @program_count: the length of that array
 */
struct ipt_decisions {
	struct iptflow *flow;
	bool includes_runtime;
	struct ipt_decision_place *places;
	uint8_t *calls;
	size_t call_count;
	bool *threads;
	size_t thread_count;
	bool *dynamic_programs;
	size_t program_count;
};

/**
 * ipt_decisions_take() - Take the next entry of a call reader with items and branches
 * @decisions: the state
 * @entry: the entry
 * @value: if the entry counts, receives a hash of the decision or of the called function
 *
 * Return: 1 for a range that ends in a decision, and for the start of a call that counts; 0 for
 * any other entry; or -ENOMEM.
 */
int ipt_decisions_take(struct ipt_decisions *decisions, const struct iptflow_call *entry,
		       uint64_t *value);

/**
 * ipt_decisions_free() - Free the state
 * @decisions: must not be used afterwards
 */
void ipt_decisions_free(struct ipt_decisions *decisions);

#endif
