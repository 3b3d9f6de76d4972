/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A close look at one function, for ipt report --function: who calls it, whom it calls, and all
 * that two of its calls did. A profile of an earlier pass says which two.
 */
#ifndef IPT_ANALYSIS_FOCUS_H
#define IPT_ANALYSIS_FOCUS_H

#include "tree.h"

enum ipt_sample { IPT_SLOWEST, IPT_MEDIAN, IPT_SAMPLES };

/**
 * struct ipt_neighbour - The calls from one place, or the calls of one function
 * @key: private to focus.c
 * @function: the caller or the callee; NULL if the trace does not show the caller
 * @code: for a caller, what was mapped at its first call
 * @from: and where that came from
 * @inlined: if the focus is on an inlined function, which copy of it that call was of
 * @calls: their number
 * @ticks: their durations together
 */
struct ipt_neighbour {
	struct ipt_key key;
	const struct ipt_function *function;
	const struct iptflow_code *code;
	uint64_t from;
	const struct iptflow_inlined *inlined;
	uint64_t calls;
	uint64_t ticks;
};

/**
 * struct ipt_sampled_call - One call, and all that it did
 * @ordinal: which call of the function it is, from 1 up
 * @call: its end
 * @tree: the stacks inside it
 * @node: its own node in @tree
 */
struct ipt_sampled_call {
	uint64_t ordinal;
	struct iptflow_call call;
	struct ipt_tree tree;
	struct ipt_node *node;
};

/**
 * struct ipt_focus - Start with all zero but @meter.functions, @function and the two ordinals.
 * @meter: the meter
 * @function: the function
 * @samples: by enum ipt_sample
 * @callers: entries of struct ipt_neighbour
 * @callees: the same for the real functions that its own code calls, inlined code included
 * @calls_begun: private to focus.c, as are the rest
 * @calls: the open calls, by slot
 * @call_count: the length of that array
 */
struct ipt_focus {
	struct ipt_meter meter;
	const struct ipt_function *function;
	struct ipt_sampled_call samples[IPT_SAMPLES];
	struct ipt_table callers;
	struct ipt_table callees;
	uint64_t calls_begun;
	struct ipt_focused_call *calls;
	size_t call_count;
};

/**
 * ipt_focus_take() - Take the next entry of a call reader with items and inlined functions
 * @focus: the focus
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_focus_take(struct ipt_focus *focus, const struct iptflow_call *entry);

/**
 * ipt_focus_free() - Free what a focus holds, but not its functions
 * @focus: must not be used afterwards
 */
void ipt_focus_free(struct ipt_focus *focus);

#endif
