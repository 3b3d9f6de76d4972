/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Decides whether a thread that may be switching stacks has to let other threads go first. See
 * enum ipt_waiting for its turns, which tracker.c hands out.
 *
 * Each function returns true if the thread now waits. Its arrival then stays pending, and its
 * search starts afresh in its next turn.
 */
#ifndef IPT_ANALYSIS_TURNS_H
#define IPT_ANALYSIS_TURNS_H

#include "candidates.h"

/**
 * ipt_wait_for_earlier_trace() - Wait until all that may come before the arrival has been read
 * @search: the search
 *
 * With several streams, the first call for an arrival always waits. Later ones give up at a loss of
 * trace, at a full feed, or if no later time of the thread is in sight. They then set
 * @may_lack_stacks of @search, if another thread of the program has switched stacks, or if the feed
 * shows that one may leave a stack at the address.
 *
 * Return: Whether the thread waits.
 */
bool ipt_wait_for_earlier_trace(struct ipt_search *search);

/**
 * ipt_wait_for_stack() - Wait if another thread may still leave a stack at the address in time
 * @search: a search in which no frame fits
 *
 * Return: Whether the thread waits.
 */
bool ipt_wait_for_stack(struct ipt_search *search);

/**
 * ipt_yield_to_rival() - Wait if a rival may leave a stack first that fits too
 * @search: the search. Its @may_lack_stacks is set if the thread cannot wait for that rival.
 * @count: how many frames at the start of its list fit what the thread does next
 * @may_switch: false if the transfer is most likely a longjmp within the thread's own stack
 *
 * The thread must go on unless it waits, since this may have marked stacks as mixed up.
 *
 * Return: Whether the thread waits.
 */
bool ipt_yield_to_rival(struct ipt_search *search, size_t count, bool may_switch);

#endif
