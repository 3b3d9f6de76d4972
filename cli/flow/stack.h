/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Each thread's calls, as they begin and end. */
#ifndef IPT_STACK_H
#define IPT_STACK_H

#include "walk.h"

struct call {
	const struct view *view;
	uint64_t address;
	uint32_t depth;
	/* False if the trace of its thread ended, or had a gap, first. */
	bool has_returned;
	uint64_t start;
	uint64_t end;
	/* The most time between two of its calls or returns: with tracing on, and off. */
	uint64_t longest_stretch;
	uint64_t longest_wait;
	/* How much of its time tracing was off, as in system calls or while others ran. */
	uint64_t untraced;
	/* The listener's own. */
	uint64_t note;
};

/* @caller is NULL for an outermost call. Any of these may be NULL. */
struct stack_listener {
	void (*enter)(const struct runner *runner, struct call *call);
	void (*leave)(const struct runner *runner, const struct call *call, struct call *caller);
	/* A gap, an error or a PTWRITE, and the thread's time then. */
	void (*remark)(const struct runner *runner, uint64_t tsc, const char *text);
	void (*finish)(void);
};

/* Walks the input, and returns the exit status. */
int stack_walk(const struct stack_listener *listener, bool is_timed, bool prints);

#endif
