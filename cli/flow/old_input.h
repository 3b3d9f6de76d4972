/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The INPUT of the commands that read trace, and the options that they share. */
#ifndef IPT_INPUT_H
#define IPT_INPUT_H

#include "old_names.h"

#include "lib/store/capture.h"
#include "cli/cli.h"

extern struct ipt_capture input;

/* A command's own options have codes below the first of these. */
enum {
	OPTION_CPU = 512,
	OPTION_MTC_FREQ,
	OPTION_NOM_FREQ,
	OPTION_CPUID_EAX,
	OPTION_CPUID_EBX,
	OPTION_TIME_ZERO,
	OPTION_TIME_SHIFT,
	OPTION_TIME_MULT,
	OPTION_TSC_KHZ,
	OPTION_CYCLE_RATIO,
	OPTION_FROM,
	OPTION_TO,
	OPTION_LAST,
	OPTION_TID,
	OPTION_ELF,
};

/* Which of the shared options a command takes, besides those of the clock. */
enum { TAKES_WINDOW = 1, TAKES_CODE = 2 };

#define WINDOW_HELP                                                                       \
	"  --from T, --to T   only this time: 2.5ms from the trace's start, or without\n" \
	"                     a unit, seconds as --time prints them\n"                    \
	"  --last N|TIME      only the last N lines, or such as the last 300us\n"         \
	"  --tid TID          only this thread\n"

#define INPUT_HELP                                                                            \
	"  -C CPU             only this CPU's stream\n"                                       \
	"\nFor a raw trace, or in place of what INPUT says:\n"                                \
	"  --cpu F/M/S        the CPU's family, model and stepping, for its errata\n"         \
	"  --mtc-freq N, --cpuid-0x15.eax N, --cpuid-0x15.ebx N    for MTC packets\n"         \
	"  --nom-freq N, --cycle-ratio TICKS                       for CYC packets\n"         \
	"  --tsc-khz N, or --pevent:time-zero, -shift and -mult N  for nanoseconds\n"         \
	"\nINPUT is a capture, a raw trace, a perf.data file, a console log with a panic's\n" \
	"trace, or - for standard input. The exit status is 1 if it has a gap or an error.\n"

/*
 * Deals with the shared options, and returns the code of the next that is among
 * @own or is --elf; -1 behind the last.
 */
int input_option(int argc, char **argv, const struct option *own, unsigned int takes);

/* Opens the one argument behind the options. Dies if it holds no trace. */
void input_open(int argc, char **argv);

/* Gives every stream its task events. Dies if --tid names no thread of theirs. */
void input_find_threads(void);
bool input_wants_thread(int tid);

/* These go by the streams that -C has left. */
bool input_has_chosen_cpu(void);
uint64_t input_size(void);

#define for_each_stream(stream)                                                \
	for (struct ipt_stream * (stream) = input_next_stream(NULL); (stream); \
	     (stream) = input_next_stream(stream))
struct ipt_stream *input_next_stream(struct ipt_stream *stream);

#endif
