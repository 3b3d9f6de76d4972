/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of the input that was asked for, and how times are written. */
#ifndef IPT_WHEN_H
#define IPT_WHEN_H

#include "old_names.h"

#include <stdbool.h>
#include <stdint.h>

struct when {
	/* TSC values, both included. */
	uint64_t from;
	uint64_t to;
	/* How many lines from the end, or 0 for all. */
	uint64_t last;
};

extern struct when when;

/* For input.c, before and after it has opened the input. */
void when_parse(int code, const char *name, const char *text);
void when_resolve(void);

static inline bool when_is_limited(void)
{
	return when.from || when.to != UINT64_MAX;
}

static inline bool when_overlaps(uint64_t from, uint64_t to)
{
	return to >= when.from && from <= when.to;
}

/* The input's first TSC, or 0 if it has none. */
uint64_t old_first_tsc(void);

/* Dies, naming what @user lacks, unless the input has times that can be given in seconds. */
void require_seconds(const char *user);

/* Whether the time is known between PSBs, too. */
bool has_fine_time(void);

uint64_t ns_at(uint64_t tsc);

struct time_text {
	char text[32];
};

/* "12.345678901" and "3.250 us". Without the TSC's frequency, both count ticks. */
struct time_text format_time(uint64_t tsc);
struct time_text format_span(uint64_t from_tsc, uint64_t to_tsc);

#endif
