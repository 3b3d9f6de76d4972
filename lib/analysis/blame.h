/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Explains why one call took longer than another, by sharing out the difference among causes.
 *
 * The code in which the time passed is seldom the cause. If a loop calls strcmp() a thousand times
 * instead of twice, the cause is the function that has the loop. So a stack's extra cost goes to
 * its caller if the caller merely repeats it, or if it is library code. Every other stack is a
 * cause of its own.
 */
#ifndef IPT_ANALYSIS_BLAME_H
#define IPT_ANALYSIS_BLAME_H

#include "focus.h"

/**
 * struct ipt_cause - A stack of the slower call, with all that is charged to it
 * @node: the stack
 * @costs: by enum ipt_sample. In the median call it can be all zero.
 * @extra: by how much the slowest call's is greater, in ticks or in instructions
 * @is_new: whether the median call never had this stack
 * @has_callees: whether any stack inside it is charged to it
 * @heaviest: the stack inside it whose own code has most of @extra; it can be @node
 * @heaviest_extra: how much that is
 * @heaviest_calls: by enum ipt_sample, how often that stack was called
 */
struct ipt_cause {
	const struct ipt_node *node;
	struct ipt_cost costs[IPT_SAMPLES];
	int64_t extra;
	bool is_new;
	bool has_callees;
	const struct ipt_node *heaviest;
	int64_t heaviest_extra;
	uint64_t heaviest_calls[IPT_SAMPLES];
};

/**
 * ipt_blame() - Find the causes
 * @focus: has taken all entries, and has the slowest call. Without a median one, nothing is
 *	repeated and every cost is extra.
 * @is_timed: whether to compare ticks, and not instructions
 * @causes: receives an array with the greatest extra cost first, for the caller to free
 *
 * Return: The array's length, or -ENOMEM.
 */
int ipt_blame(const struct ipt_focus *focus, bool is_timed, struct ipt_cause **causes);

#endif
