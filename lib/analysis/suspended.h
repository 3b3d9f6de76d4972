/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The stacks that no thread runs on, by the address at which each would go on.
 *
 * Thousands of goroutines can wait at one address. Those whose frames are alike form a group, so
 * that the work of choosing among them grows only with the number of different shapes.
 */
#ifndef IPT_ANALYSIS_SUSPENDED_H
#define IPT_ANALYSIS_SUSPENDED_H

#include "stack.h"

#define IPT_WAIT_BITS 12

/**
 * struct ipt_wait_group - Waits at one address whose stacks have the same shape
 * @next: the next group in its hash chain
 * @link: the pointer that points to this one
 * @address: where they would go on
 * @shape: as from ipt_stack_shape(), but another number if their depth is unknown
 * @program: whose they are
 * @is_mixed: whether it has had several waits at once, which cannot be told apart
 * @oldest: the first wait. They are in the order of the times at which they began.
 * @last_added: the latest one to be added, or a neighbour of it once that is gone
 */
struct ipt_wait_group {
	struct ipt_wait_group *next;
	struct ipt_wait_group **link;
	uint64_t address;
	uint64_t shape;
	uint32_t program;
	bool is_mixed;
	struct ipt_wait *oldest;
	struct ipt_wait *last_added;
};

/**
 * struct ipt_suspended - The suspended stacks of all programs. Start with all zero.
 * @oldest: the one that has been suspended for the longest
 * @newest: the latest
 * @count: their number
 * @room: the frames that they have room for
 * @chains: the groups, by address
 */
struct ipt_suspended {
	struct ipt_stack *oldest;
	struct ipt_stack *newest;
	size_t count;
	size_t room;
	struct ipt_wait_group *chains[1 << IPT_WAIT_BITS];
};

/**
 * ipt_suspended_add() - Take in a stack, and note where it can go on
 * @suspended: the set
 * @stack: a stack with its program and @off_since set. It is in the set even after a failure.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_suspended_add(struct ipt_suspended *suspended, struct ipt_stack *stack);

/**
 * ipt_suspended_remove() - Take out a stack
 * @suspended: the set
 * @stack: one of its stacks
 *
 * This frees each of its groups that has no other wait.
 */
void ipt_suspended_remove(struct ipt_suspended *suspended, struct ipt_stack *stack);

/**
 * ipt_suspended_find() - Find the next group that waits at an address
 * @suspended: the set
 * @program: the program
 * @address: the address
 * @after: the group that the last search for the same gave, or NULL to begin
 *
 * Return: The group, or NULL.
 */
struct ipt_wait_group *ipt_suspended_find(const struct ipt_suspended *suspended, uint32_t program,
					  uint64_t address, const struct ipt_wait_group *after);

/**
 * ipt_stack_can_go_on() - Tell whether a stack would have anywhere to wait
 * @stack: a stack that its thread is leaving
 *
 * Return: true if its innermost call can return, or it has just saved its place.
 */
bool ipt_stack_can_go_on(struct ipt_stack *stack);

#endif
