/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the lines of crash logs in a console's saved output, and takes off what saving has added. */
#ifndef IPTDEV_CONSOLE_LINE_H
#define IPTDEV_CONSOLE_LINE_H

#include <stdbool.h>

#include "file.h"

#define LONGEST_CONSOLE_LINE 1024

/**
 * struct ipt_console_line - A line of a crash log
 * @next: where the search for the next line begins. Set it before the first.
 * @offset: where in the file this one's "ipt: log" lies
 * @is_quoted: whether a double quote or a backslash has ended it, as in a string of JSON
 * @text: what follows "ipt: log ", with one space between words
 */
struct ipt_console_line {
	uint64_t next;
	uint64_t offset;
	bool is_quoted;
	char text[LONGEST_CONSOLE_LINE + 1];
};

/**
 * ipt_console_next_line() - Read the next line of a crash log, whatever comes before it
 * @window: a window on the console's output, with room for a line
 * @end: the offset before which the line has to begin, no more than the file's size
 * @line: receives the line, without colour codes and without its end in any spelling
 *
 * Return: false if there is none.
 */
bool ipt_console_next_line(struct ipt_window *window, uint64_t end, struct ipt_console_line *line);

/**
 * ipt_console_line_begins() - Tell the first line of a crash log
 * @line: the line
 *
 * Return: true if it has that form. Mere talk of "ipt: log begin" does not.
 */
bool ipt_console_line_begins(const struct ipt_console_line *line);

#endif
