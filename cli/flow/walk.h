/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs libipt over an input, its CPUs' streams merged in order of time. */
#ifndef IPT_WALK_H
#define IPT_WALK_H

#include "../cli.h"
#include "input.h"
#include "space.h"

/* Who is running. Both ids are 0 in a raw trace. */
struct runner {
	int pid;
	int tid;
	struct space *space;
};

/* Any of these may be NULL. */
struct visitor {
	void (*instruction)(const struct runner *runner, const struct pt_insn *insn);
	/* Tracing went off or on: libipt's enable, disable and stop events. */
	void (*event)(const struct runner *runner, const struct pt_event *event);
	/* Instructions are missing here, or a new program begins (@why is NULL). */
	void (*restart)(const struct runner *runner, const char *why);
};

#define WALK_HELP                                                                     \
	"  --elf FILE[:BASE]  take code from FILE, loaded at BASE; may be repeated\n" \
	"  --cpu F/M/S        the CPU's family, model and stepping, for its errata\n" \
	"  --tid TID          only this thread\n" INPUT_HELP

/* Reads the options of WALK_HELP, up to the next of @own. False behind the last. */
bool walk_options(int argc, char **argv, struct option own);

/* Takes INPUT from behind the options, and returns the exit status. */
int walk(int argc, char **argv, const struct visitor *visitor);

/* Prints a heading if the last output was another thread's. */
void print_runner(const struct runner *runner);

/* A visitor's restart that prints what is missing in its place. */
void print_restart(const struct runner *runner, const char *why);

/* Prints function+offset, or failing that file+offset or the address. */
void print_place(struct place place, uint64_t address);

#endif
