/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The calls in the order in which they began, each with its end. */
#ifndef IPT_TREE_H
#define IPT_TREE_H

#include "stack.h"

enum node_kind {
	NODE_RETURNED,
	/* The trace ends, or has a gap, before it returns. */
	NODE_UNFINISHED,
	/* It makes too many calls to be waited for. A NODE_LATE_END follows. */
	NODE_RUNNING,
	NODE_LATE_END,
	NODE_REMARK,
};

struct node {
	struct runner runner;
	union {
		const struct view *view;
		char *remark;
	};
	uint64_t address;
	uint64_t start;
	uint64_t end;
	uint32_t depth;
	uint8_t kind;
	/* Of a late end. */
	bool has_returned;
};

struct tree_reader {
	void (*take)(const struct node *node);
	/* Calls this deep or deeper are left out. */
	uint32_t depth_limit;
	/* If not, every call comes at once, as NODE_RUNNING, and has no late end. */
	bool is_timed;
	bool prints;
};

/* Walks the input, and returns the exit status. */
int tree_walk(const struct tree_reader *reader);

#endif
