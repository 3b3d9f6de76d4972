/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options --from, --to and --last, and the input's times as the commands print them. */
#ifndef IPT_WINDOW_H
#define IPT_WINDOW_H

#include "input.h"

/* The N of --last N, or 0. */
extern uint64_t last_lines;

/**
 * window_parse() - Take note of one of the options, or die if its value is no good
 * @name: "--from", "--to" or "--last"
 * @text: its value
 */
void window_parse(const char *name, const char *text);

/**
 * window_resolve() - Put the window into the selection, or die if it lies outside the open input
 */
void window_resolve(void);

/**
 * window_is_limited() - Tell whether a time has been chosen
 *
 * Return: false if all times are read.
 */
static inline bool window_is_limited(void)
{
	return selection.from_tsc || selection.to_tsc;
}

/**
 * window_has_from() - Tell whether --from has been given
 *
 * Return: false also if only --last has set the window's start.
 */
bool window_has_from(void);

/**
 * window_warn_of_cut_waits() - Warn that self times can lack waits, if the window leaves out trace
 */
void window_warn_of_cut_waits(void);

/**
 * window_cuts_end() - Tell whether the open input has trace after the window
 *
 * Return: false also without a window.
 */
bool window_cuts_end(void);

/**
 * window_refuse_count() - Die of bad usage at --last N, in a command that prints no listing
 */
void window_refuse_count(void);

/**
 * ns_of_ticks() - Convert a duration of the input
 * @ticks: the duration. The input must have a tsc_khz.
 *
 * Return: Its nanoseconds.
 */
uint64_t ns_of_ticks(uint64_t ticks);

/**
 * format_ticks() - Write out a duration of the input
 * @ticks: the duration
 *
 * Return: As iptflow_format_duration().
 */
struct iptflow_time_text format_ticks(uint64_t ticks);

/**
 * require_seconds() - Die unless the input has times that can be given in seconds
 * @user: what needs them, for the message
 */
void require_seconds(const char *user);

/**
 * format_time() - Write out a time of the input
 * @tsc: the time
 *
 * Return: As iptflow_format_time().
 */
static inline struct iptflow_time_text format_time(uint64_t tsc)
{
	return iptflow_format_time(input, tsc);
}

/**
 * format_span() - Write out the time between two times of the input
 * @from_tsc: the earlier
 * @to_tsc: the later
 *
 * Return: As iptflow_format_duration().
 */
static inline struct iptflow_time_text format_span(uint64_t from_tsc, uint64_t to_tsc)
{
	return iptflow_format_duration(input, from_tsc, to_tsc);
}

#endif
