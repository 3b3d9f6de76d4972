// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "console_line.h"

/* The module puts both before each line. Colour codes can come anywhere after the first. */
#define MODULE_NAME "ipt"
#define LOG_PREFIX MODULE_NAME ": log "

#define NO_BREAK_SPACE "\xc2\xa0"

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Gives the length of the ESC at @text, as it is or as syslog, dmesg, cat or JSON spell it; or 0. */
static size_t escape_length(const char *text)
{
	static const char *const spellings[] = { "\x1b", "#033", "^[", "\\x1b", "\\033", "\\u001b" };

	if (!strchr("\x1b#^\\", *text))
		return 0;
	for (size_t n = 0; n < sizeof(spellings) / sizeof(*spellings); n++)
		if (starts_with(text, spellings[n]))
			return strlen(spellings[n]);
	return 0;
}

/* Gives the length of the terminal's escape sequence at @text (ECMA-48), or 0 if none is there. */
static size_t sequence_length(const char *text)
{
	size_t length = escape_length(text);
	char last_inner = '/';

	/* What follows an operating system command, such as a new title, is no part of the line. */
	if (!length || text[length] == ']')
		return 0;
	if (text[length] == '[') {
		last_inner = '?';
		length++;
	}
	while (text[length] >= ' ' && text[length] <= last_inner)
		length++;
	return text[length] > ' ' && text[length] <= '~' ? length + 1 : 0;
}

/*
 * A log has no control characters, and none of these others. So they begin a line's end as someone
 * has spelled it out ("#015", "^M", "\r"), or what a table or a web page has put after the line.
 */
static bool ends_line(char character)
{
	return (unsigned char)character < ' ' || strchr("#^\\\"<", character);
}

/* Cleans @text in place, and returns the character at which it has ended. */
static char clean(char *text)
{
	const char *from = text;
	char *to = text, last;

	for (;;) {
		size_t length = sequence_length(from);
		bool is_wide_space = starts_with(from, NO_BREAK_SPACE);

		if (length) {
			from += length;
		} else if (*from == ' ' || *from == '\t' || is_wide_space) {
			from += 1 + is_wide_space;
			if (to > text && to[-1] != ' ')
				*to++ = ' ';
		} else if (!ends_line(*from)) {
			*to++ = *from++;
		} else {
			break;
		}
	}
	last = *from;
	to -= to > text && to[-1] == ' ';
	*to = '\0';
	return last;
}

bool ipt_console_next_line(struct ipt_window *window, uint64_t end, struct ipt_console_line *line)
{
	char *text = line->text, last;

	do {
		line->offset =
			ipt_window_find(window, line->next, end, MODULE_NAME, strlen(MODULE_NAME));
		if (line->offset == end)
			return false;
		line->next = line->offset + strlen(MODULE_NAME);
		ipt_window_copy(window, line->offset, text, LONGEST_CONSOLE_LINE);
		text[LONGEST_CONSOLE_LINE] = '\0';
		last = clean(text);
	} while (!starts_with(text, LOG_PREFIX));
	line->is_quoted = last == '"' || last == '\\';
	memmove(text, text + strlen(LOG_PREFIX), strlen(text) - strlen(LOG_PREFIX) + 1);
	return true;
}

bool ipt_console_line_begins(const struct ipt_console_line *line)
{
	return starts_with(line->text, "begin version=");
}
