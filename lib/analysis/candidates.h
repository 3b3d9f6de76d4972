/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lists the frames to which a thread's pending arrival may lead. */
#ifndef IPT_ANALYSIS_CANDIDATES_H
#define IPT_ANALYSIS_CANDIDATES_H

#include "lookahead.h"

#define IPT_MOST_CANDIDATES 256

/**
 * struct ipt_search - The frames that a thread may be going to
 * @thread: the thread
 * @site: where it arrives
 * @may_lack_stacks: whether a suspended stack that is missing from @list could be the one
 * @has_sought_time: whether ipt_thread.next_tsc has been looked for
 * @unlisted: the outermost of its own frames that may fit but that @list does not hold, or
 *	IPT_NO_LEVEL. The root also stands for the calls that the trace does not show.
 * @is_by_function: whether its own frames are listed only because they run the same function
 * @count: the length of @list
 * @list: the frames of suspended stacks, and then its own from the innermost outwards
 */
struct ipt_search {
	struct ipt_thread *thread;
	const struct ipt_site *site;
	bool may_lack_stacks;
	bool has_sought_time;
	uint32_t unlisted;
	bool is_by_function;
	size_t count;
	struct ipt_candidate list[2 * IPT_MOST_CANDIDATES];
};

/**
 * ipt_latest_arrival() - Tell how late the thread may really arrive
 * @search: the search
 *
 * A clock can lag, so all that is sure is that the thread arrives before the clock's next value.
 *
 * Return: That value, or UINT64_MAX if none is in sight.
 */
uint64_t ipt_latest_arrival(struct ipt_search *search);

/**
 * ipt_rule_out_by_time() - Rule out a stack that is only suspended after the thread arrives
 * @search: the search. Its @may_lack_stacks is set if the stack is ruled out on a guess.
 * @stack: a suspended stack
 *
 * Another thread can be read far ahead of this one, and so have left such a stack.
 *
 * Return: Whether @stack is ruled out.
 */
bool ipt_rule_out_by_time(struct ipt_search *search, const struct ipt_stack *stack);

/**
 * ipt_list_suspended() - List one of each shape of the suspended stacks that wait at the address
 * @search: an empty search. Its @may_lack_stacks is set if others may really wait there, as when
 *	the order of two threads has been a guess.
 *
 * Stacks that are only suspended later are left out.
 *
 * Return: Whether any stack waits there, listed or not.
 */
bool ipt_list_suspended(struct ipt_search *search);

/**
 * ipt_list_own() - Add the frames of the thread's own stack that fit the address
 * @search: the search
 * @is_switching: whether the transfer is known to switch stacks, and so leaves no calls
 */
void ipt_list_own(struct ipt_search *search, bool is_switching);

#endif
