/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shows a visitor what ran, the CPUs' streams merged in order of time. */
#ifndef IPT_WALK_H
#define IPT_WALK_H

#include "cli/flow/old_input.h"
#include "cli/flow/old_when.h"
#include "spot.h"
#include "step.h"

struct visitor {
	enum detail detail;
	bool is_timed;
	/* Whether it writes to standard output as it goes. */
	bool prints;
	/* Gets the kinds before STEP_VIEW, and STEP_COUNT. */
	void (*step)(const struct runner *runner, const struct view *view, const struct step *step);
	/* Instructions are missing here, or a new program begins (@why is NULL). May be NULL. */
	void (*restart)(const struct runner *runner, const char *why);
	/* Nothing more comes, unless it all begins again. May be NULL. */
	void (*finish)(void);
};

#define WALK_HELP                                                                                 \
	"  --elf FILE[:BASE]  take code from FILE, loaded at BASE; may be repeated\n" WINDOW_HELP \
		INPUT_HELP

/* As input_option(), for a command that takes those of WALK_HELP. */
int walk_option(int argc, char **argv, const struct option *own);

/* Opens the input and finds its threads and its code. */
void walk_open(int argc, char **argv);

/* Returns the exit status. */
int walk(const struct visitor *visitor);

/*
 * For --last, a visitor counts each line that it is about to print, and learns
 * whether to print it. Remarks between the lines go by walk_shows_remarks().
 */
bool walk_shows_line(void);
bool walk_shows_remarks(void);

/* Prints a heading if the last output was another thread's. */
void print_runner(const struct runner *runner);

/* Prints a line in brackets. */
void print_remark(const char *text);

#endif
