/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The INPUT of the commands that read trace, and the options that they share. */
#ifndef IPT_INPUT_H
#define IPT_INPUT_H

#include <iptflow.h>

#include "cli/cli.h"

/* After input_open(): the input, and the part of it that the options have chosen. */
extern struct iptflow *input;
extern struct iptflow_selection selection;

/* A command's own options have codes from 1 up to here. */
#define FIRST_SHARED_OPTION 512

/* Which of the shared options a command takes, besides -C and those of the clock. */
enum { TAKES_WINDOW = 1, TAKES_CODE = 2 };

/* How many warnings of one kind a command prints, unless it is there to list them. */
#define MOST_MESSAGES 20

#define FROM_TO_HELP                                                                      \
	"  --from T, --to T   only this time: 2.5ms from the trace's start, or without\n" \
	"                     a unit, seconds as --time prints them\n"
#define LAST_TIME_HELP "  --last TIME        only the end of the trace, such as the last 300us\n"
#define TID_HELP "  --tid TID          only this thread\n"
#define ELF_HELP "  --elf FILE[:BASE]  take code from FILE, loaded at BASE; may be repeated\n"
#define WINDOW_HELP  \
	FROM_TO_HELP \
	"  --last N|TIME      only the last N lines, or such as the last 300us\n" TID_HELP

#define INPUT_HELP "  -C CPU             only this CPU's stream\n" SETTINGS_HELP

#define SETTINGS_HELP                                                                         \
	"\nFor a raw trace, or in place of what INPUT says:\n"                                \
	"  --cpu F/M/S        the CPU's family, model and stepping, for its errata\n"         \
	"  --mtc-freq N, --cpuid-0x15.eax N, --cpuid-0x15.ebx N    for MTC packets\n"         \
	"  --nom-freq N, --cycle-ratio TICKS                       for CYC packets\n"         \
	"  --tsc-khz N, or --pevent:time-zero, -shift and -mult N  for nanoseconds\n"         \
	"\nINPUT is a capture, a raw trace, a perf.data file, a console log with a panic's\n" \
	"trace, Arm's trace snapshot, or - for standard input. The exit status is 1 if it\n"  \
	"has a gap or an error.\n"

/**
 * input_option() - Get a command's next own option, and deal with the shared ones before it
 * @argc: the command's
 * @argv: the command's
 * @own: its own options, up to 12, or NULL
 * @takes: TAKES_WINDOW and TAKES_CODE
 *
 * Return: The option's code, or -1 after the last.
 */
int input_option(int argc, char **argv, const struct option *own, unsigned int takes);

/**
 * input_open() - Open the one argument after the options, and apply the options to it
 * @argc: the command's
 * @argv: the command's
 *
 * It dies if the input holds no trace, or lacks the part that was chosen.
 */
void input_open(int argc, char **argv);

/**
 * input_open_path() - Do what input_open() does, for a command with other arguments
 * @path: the input. It takes the place of any before it, which stays open.
 */
void input_open_path(const char *path);

/**
 * input_refuse_coresight() - Die if the input has CoreSight trace
 * @why: what is said after "INPUT has CoreSight trace, and"
 */
void input_refuse_coresight(const char *why);

/**
 * input_fine_time() - Say what an input needs for the durations of calls
 *
 * Return: Words that can follow "needs".
 */
const char *input_fine_time(void);

/**
 * input_size() - Count the bytes of the streams that -C has left
 *
 * Return: Their number.
 */
uint64_t input_size(void);

/**
 * warn_at() - Warn of something at a place in a stream
 * @stream_name: the stream
 * @offset: the place
 * @text: what is there
 */
void warn_at(const char *stream_name, uint64_t offset, const char *text);

/**
 * input_print_warnings() - Print the library's new warnings
 *
 * input_verify() does this too. A command that asks for names or lines after that must do it again.
 */
void input_print_warnings(void);

/**
 * input_verify() - Verify the checksums, and warn of each way in which the input is not as recorded
 *
 * Return: The totals.
 */
struct iptflow_verdict input_verify(void);

/**
 * input_finish() - Verify the input at the end of a command
 * @problems: how many gaps and errors the command has met itself
 *
 * Return: The command's exit status.
 */
int input_finish(uint64_t problems);

#endif
