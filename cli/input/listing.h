/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the commands that decode flow share: the option --last N, the headings that name a
 * thread, and the reports of gaps and errors.
 */
#ifndef IPT_LISTING_H
#define IPT_LISTING_H

#include "window.h"

#define LISTING_OPTIONS (TAKES_WINDOW | TAKES_CODE)
#define LISTING_HELP "" ELF_HELP WINDOW_HELP INPUT_HELP
/* The same for a command that prints no listing, and so counts no lines. */
#define SUMMARY_HELP "" ELF_HELP FROM_TO_HELP LAST_TIME_HELP TID_HELP INPUT_HELP

/**
 * listing_run() - Have a command read the input, and then verify the input
 * @pass: reads all that `selection` chooses. For --last N it is called several times, at first
 *	only to count lines, so it must begin afresh each time.
 * @prints: whether @pass writes to standard output as it goes
 *
 * Return: The command's exit status.
 */
int listing_run(void (*pass)(void), bool prints);

/**
 * listing_finish() - Sum up the reports and verify the input, without listing_run()
 *
 * Return: The command's exit status. The counts of reports begin afresh.
 */
int listing_finish(void);

/**
 * listing_read_batches() - Read all that `selection` chooses as ranges, with a progress bar
 * @take: gets each batch, and returns 0 or a negative errno to die of
 * @context: passed to @take
 * @reports: whether gaps and errors go to listing_report()
 */
void listing_read_batches(int (*take)(void *context, const struct iptflow_batch *batch),
			  void *context, bool reports);

/* For the two functions below: the lines that this pass has counted, and how many it hides. */
extern uint64_t listing_lines, listing_hidden_lines;

/**
 * listing_shows_line() - Count a line that is about to be printed
 *
 * Return: false if --last N hides it.
 */
static inline bool listing_shows_line(void)
{
	return listing_lines++ >= listing_hidden_lines;
}

/**
 * listing_shows_remarks() - Tell whether a remark in brackets is to be printed at this point
 *
 * Return: false while --last N hides the lines.
 */
static inline bool listing_shows_remarks(void)
{
	return listing_lines >= listing_hidden_lines;
}

/**
 * listing_count_guest() - Count a span in a guest, for the warning at the end of listing_run()
 * @event: any event. Only an IPTFLOW_GUEST_ENTRY counts, and it is no problem for the exit status.
 */
void listing_count_guest(const struct iptflow_item *event);

/**
 * listing_report() - Warn of a skip, a gap or an error, and count it for the exit status
 * @thread: of the item's batch
 * @code: of the item's batch
 * @item: an IPTFLOW_SKIP, which does not count, an IPTFLOW_GAP or an IPTFLOW_ERROR
 *
 * While listing_shows_remarks() is false, it neither warns nor counts. What --slower-than has left
 * out is no problem, and gets one warning at the end.
 *
 * Return: The item's description, with advice on options; valid up to the next call.
 */
const char *listing_report(const struct iptflow_thread *thread, const struct iptflow_code *code,
			   const struct iptflow_item *item);

/**
 * print_thread() - Print a heading, if the output before was another thread's or program's
 * @thread: whose output follows
 */
void print_thread(const struct iptflow_thread *thread);

/**
 * print_thread_name() - Name a thread in a sentence, as "thread 5 (worker) of process 4 (server)"
 * @thread: the thread. If the input names none, this names its stream.
 */
void print_thread_name(const struct iptflow_thread *thread);

/**
 * print_remark() - Print a line in brackets
 * @text: what goes between them. It may hold any bytes.
 */
void print_remark(const char *text);

#endif
