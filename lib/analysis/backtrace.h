/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Call stacks that can be kept while reading goes on. Each call points to its caller and counts
 * who points to it, so keeping a stack takes constant time.
 */
#ifndef IPT_ANALYSIS_BACKTRACE_H
#define IPT_ANALYSIS_BACKTRACE_H

#include <iptflow.h>

/**
 * struct ipt_backtrace - A call, and through @caller the stack around it
 * @caller: the call around it, or NULL if none is known
 * @code: what was mapped when it began
 * @address: where it entered its function; with @is_hidden, its latest instruction
 * @from: as in struct iptflow_call
 * @marks: those of its start
 * @is_hidden: whether it stands for code that the reader gives no call for: a thunk, a signal's
 *	trampoline, or a function whose call the trace does not show
 * @users: private to backtrace.c
 */
struct ipt_backtrace {
	struct ipt_backtrace *caller;
	const struct iptflow_code *code;
	uint64_t address;
	uint64_t from;
	unsigned int marks;
	bool is_hidden;
	size_t users;
};

/**
 * struct ipt_backtraces - The open calls of a reader. Start with all zero.
 * @open: by slot
 * @count: the length of that array
 * @hidden: by thread, the hidden call in which its latest item lies, or NULL
 * @thread_count: the length of that array
 */
struct ipt_backtraces {
	struct ipt_backtrace **open;
	size_t count;
	struct ipt_backtrace **hidden;
	size_t thread_count;
};

/**
 * ipt_backtraces_take() - Take the next entry of a call reader that has IPTFLOW_WITH_ITEMS
 * @backtraces: the open calls
 * @entry: the entry
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_backtraces_take(struct ipt_backtraces *backtraces, const struct iptflow_call *entry);

/**
 * ipt_backtraces_at() - Get the stack of an item
 * @backtraces: the open calls
 * @item: the IPTFLOW_REMARK_ITEM that they have just taken
 *
 * Return: The innermost call, or NULL. It lasts until the next entry, unless it is kept.
 */
struct ipt_backtrace *ipt_backtraces_at(const struct ipt_backtraces *backtraces,
					const struct iptflow_call *item);

/**
 * ipt_backtrace_keep() - Keep a stack, in place of another
 * @kept: the variable that keeps it, which is NULL at first
 * @stack: the stack, or NULL to keep none
 */
void ipt_backtrace_keep(struct ipt_backtrace **kept, struct ipt_backtrace *stack);

/**
 * ipt_backtraces_free() - Let go of the open calls
 * @backtraces: must not be used afterwards. Stacks that are kept stay valid.
 */
void ipt_backtraces_free(struct ipt_backtraces *backtraces);

#endif
