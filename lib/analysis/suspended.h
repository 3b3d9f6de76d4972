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
#include "table.h"

#define IPT_WAIT_BITS 12

/**
 * struct ipt_wait_group - Waits at one address whose stacks have the same shape
 * @next: the next group in its hash chain
 * @link: the pointer that points to this one
 * @address: where they would go on
 * @shape: as from ipt_wait_shape()
 * @program: whose they are
 * @is_mixed: whether it has had several waits at once, which cannot be told apart
 * @taken_until: the latest time at which a thread with a rival may have taken one of them, or 0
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
	uint64_t taken_until;
	struct ipt_wait *oldest;
	struct ipt_wait *last_added;
};

/**
 * struct ipt_wait_history - What has become of the stacks that waited at one address
 * @key: the program and the address
 * @resumed_tsc: the latest time at which a thread has taken one of them
 * @is_unsure: whether the groups may differ from the stacks that really wait there. That is so
 *	once a stack has been forgotten, or been chosen by a guess.
 */
struct ipt_wait_history {
	struct ipt_key key;
	uint64_t resumed_tsc;
	bool is_unsure;
};

/**
 * struct ipt_switchers - The threads of one program that have switched stacks
 * @key: the program
 * @first: the id of the first of them
 * @count: their number, but at most 2
 */
struct ipt_switchers {
	struct ipt_key key;
	uint32_t first;
	uint32_t count;
};

/**
 * struct ipt_suspended - The suspended stacks of all programs. Start with all zero.
 * @oldest: the one that has been suspended for the longest
 * @newest: the latest
 * @count: their number
 * @room: the frames that they have room for
 * @histories: a struct ipt_wait_history for each address from which a stack has gone
 * @switchers: a struct ipt_switchers for each program that has any
 * @chains: the groups, by address
 */
struct ipt_suspended {
	struct ipt_stack *oldest;
	struct ipt_stack *newest;
	size_t count;
	size_t room;
	struct ipt_table histories;
	struct ipt_table switchers;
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
 * ipt_suspended_history() - Look up what has become of the stacks at an address
 * @suspended: the set
 * @program: the program
 * @address: the address
 *
 * Return: The history, or NULL if no stack has gone from there.
 */
struct ipt_wait_history *ipt_suspended_history(const struct ipt_suspended *suspended,
					       uint32_t program, uint64_t address);

/**
 * ipt_suspended_note() - Add to the history of an address
 * @suspended: the set
 * @program: the program
 * @address: the address
 * @resumed_tsc: the time at which a thread takes a stack from there, or 0
 * @is_unsure: whether it is no longer known which stacks wait there
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_suspended_note(struct ipt_suspended *suspended, uint32_t program, uint64_t address,
		       uint64_t resumed_tsc, bool is_unsure);

/**
 * ipt_suspended_note_unseen() - Note that a stack may come to wait without being added
 * @suspended: the set
 * @program: the program
 * @stack: a stack that its thread may be leaving
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_suspended_note_unseen(struct ipt_suspended *suspended, uint32_t program,
			      struct ipt_stack *stack);

/**
 * ipt_suspended_note_switcher() - Note that a thread switches stacks
 * @suspended: the set
 * @who: the thread
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_suspended_note_switcher(struct ipt_suspended *suspended, const struct iptflow_thread *who);

/**
 * ipt_suspended_switchers() - Look up which threads of a program have switched stacks
 * @suspended: the set
 * @program: the program
 *
 * Return: The threads, or NULL if none has.
 */
const struct ipt_switchers *ipt_suspended_switchers(const struct ipt_suspended *suspended,
						    uint32_t program);

/**
 * ipt_suspended_free() - Free all stacks and what is noted of them, without ending any call
 * @suspended: the set
 */
void ipt_suspended_free(struct ipt_suspended *suspended);

/**
 * ipt_stack_can_go_on() - Tell whether a stack would have anywhere to wait
 * @stack: a stack that its thread is leaving
 *
 * Return: true if its innermost call can return, or it has just saved its place.
 */
bool ipt_stack_can_go_on(struct ipt_stack *stack);

/**
 * ipt_stack_wait_level() - Find the frame in which a stack would go on at an address
 * @stack: a stack that its thread is leaving
 * @address: the address
 *
 * Return: The frame's level, or IPT_NO_LEVEL if the stack would not wait there.
 */
uint32_t ipt_stack_wait_level(struct ipt_stack *stack, uint64_t address);

/**
 * ipt_wait_shape() - Hash what makes two waits at one address alike
 * @stack: a stack whose index is up to date
 * @level: the frame in which it would go on
 *
 * Return: As ipt_stack_shape(), but another number if the frame's depth is unknown.
 */
uint64_t ipt_wait_shape(const struct ipt_stack *stack, uint32_t level);

#endif
