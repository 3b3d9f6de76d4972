// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The syntax of a filter: [ACTION] FROM [/ TO] [@FILE], several joined by commas. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "filter.h"

#define SPACE " \t\r\n"

static const struct {
	const char *word;
	enum filter_action action;
} actions[] = {
	{ "filter", FILTER_TRACE },
	{ "start", FILTER_START },
	{ "stop", FILTER_STOP },
	{ "tracestop", FILTER_STOP },
};

/* A copy without the space around it. */
static char *cut(const char *text, size_t length)
{
	for (; length && strchr(SPACE, *text); length--)
		text++;
	while (length && strchr(SPACE, text[length - 1]))
		length--;
	return must(strndup(text, length));
}

/* The length of the action that @text starts with, if more follows it; else 0. */
static size_t take_action(const char *text, enum filter_action *action)
{
	size_t length = strcspn(text, SPACE);
	char next = text[length + strspn(text + length, SPACE)];

	for (size_t n = 0; n < ARRAY_SIZE(actions) && next && next != '@' && next != ','; n++) {
		if (length == strlen(actions[n].word) && !strncmp(text, actions[n].word, length)) {
			*action = actions[n].action;
			return length;
		}
	}
	return 0;
}

/* As in perf, a space is enough before the next filter's action. */
static size_t length_of_filter(const char *text)
{
	enum filter_action action;
	size_t at = take_action(text, &action);

	at += strspn(text + at, SPACE);
	while (text[at] && text[at] != ',' &&
	       !(strchr(SPACE, text[at]) && take_action(text + at + 1, &action)))
		at++;
	return at;
}

static bool looks_like_file(const char *text)
{
	const char *slash = strchr(text, '/'), *suffix = strstr(text, ".so");
	uint64_t number;

	if (slash)
		return slash == text || (!strchr(SPACE, slash[-1]) && !strchr(SPACE, slash[1]) &&
					 !read_number(slash + 1, &number));
	return *text == '[' || (suffix && (!suffix[3] || suffix[3] == '.'));
}

static bool parse_one(struct filter *filter)
{
	const char *text = filter->text + take_action(filter->text, &filter->action);
	size_t length = strcspn(text, "@");
	char *what = cut(text, length);

	if (text[length]) {
		filter->file = cut(text + length + 1, strlen(text + length + 1));
	} else if (looks_like_file(what)) {
		filter->file = what;
		what = must(strdup("*"));
	}
	length = strcspn(what, "/");
	filter->from = cut(what, length);
	if (what[length])
		filter->to = cut(what + length + 1, strlen(what + length + 1));
	free(what);
	return *filter->from && (!filter->to || *filter->to) && (!filter->file || *filter->file);
}

bool spec_parse(const char *text, struct filter **filters, size_t *count)
{
	do {
		struct filter *filter = APPEND(*filters, *count);
		size_t length;

		text += strspn(text, SPACE);
		length = length_of_filter(text);
		filter->text = cut(text, length);
		if (!parse_one(filter))
			return false;
		text += length;
		text += strspn(text, SPACE ",");
	} while (*text);
	return true;
}
