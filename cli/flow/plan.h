/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts the streams into pieces that decode alone, and merges those in order of time. */
#ifndef IPT_PLAN_H
#define IPT_PLAN_H

#include "space.h"

/* Who is running. Both ids are 0 where the input does not say. */
struct runner {
	int pid;
	int tid;
	const struct space *space;
	const struct ipt_stream *stream;
};

/* From this offset on, another process's code is running. */
struct turn {
	uint64_t offset;
	const struct space *space;
};

enum piece_ending { ENDS_IN_ORDER, ENDS_IN_GAP, ENDS_AT_SEAM };

/*
 * One task's trace, from offset from up to offset to. To decode it takes the bytes
 * from the PSB at begin, and up to end.
 */
struct piece {
	struct runner runner;
	uint64_t begin, from, to, end;
	/* It runs within these times; 0 and UINT64_MAX where they are not known. */
	uint64_t tsc, end_tsc;
	/* Whether the task has just come in, and whether with a new program. */
	bool is_switch;
	bool is_exec;
	/* If from or to is not at a PSB: who ran from begin on. Whoever gets it frees it. */
	struct turn *turns;
	size_t turn_count;
	/* The bytes before from that no PSB precedes, and whether those begin a stream's part. */
	uint64_t skipped;
	bool is_first;
	enum piece_ending ending;
	struct ipt_event gap;
};

void plan_begin(void);

/* False behind the last. */
bool plan_next(struct piece *piece);

#endif
