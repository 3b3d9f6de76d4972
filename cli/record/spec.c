// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The syntax of a filter: [ACTION] FROM [/ TO] [@FILE], several joined by commas. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/image/spelling.h"
#include "cli/cli.h"
#include "filter.h"

#define KERNEL "[kernel"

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
	for (; length && strchr(IPT_SPACE, *text); length--)
		text++;
	while (length && strchr(IPT_SPACE, text[length - 1]))
		length--;
	return must(strndup(text, length));
}

/* Tells whether @text can only go on with a name, so that the word before it is no action. */
static bool continues_name(const char *text)
{
	if (*text == '(')
		return strncmp(text + 1 + strspn(text + 1, IPT_SPACE), "anonymous", 9) != 0;
	if (*text == '/')
		return strchr(IPT_SPACE, text[1]);
	return strchr("@,#", *text) || !strncmp(text, ":: ", 3);
}

/* The length of the action that @text starts with, if something to act on follows it; else 0. */
static size_t take_action(const char *text, enum filter_action *action)
{
	for (size_t n = 0; n < ARRAY_SIZE(actions); n++) {
		size_t length = strlen(actions[n].word);

		if (!strncasecmp(text, actions[n].word, length) &&
		    strchr(IPT_SPACE, text[length]) &&
		    !continues_name(text + length + strspn(text + length, IPT_SPACE))) {
			*action = actions[n].action;
			return length;
		}
	}
	return 0;
}

/* As in perf, a space is enough before the next filter's action. */
static size_t length_of_filter(const char *text)
{
	bool in_file = false, needs_more = true;
	enum filter_action action;
	size_t at = take_action(text, &action);

	while (text[at] && text[at] != ',') {
		if (!strchr(IPT_SPACE, text[at]))
			needs_more = strchr(in_file ? "@" : "@/:", text[at]);
		else if (!needs_more && take_action(text + at + 1, &action))
			break;
		in_file |= text[at] == '@';
		at += in_file ? 1 : ipt_spelling_step(text + at);
	}
	return at;
}

/* The length of the version in NAME@@VERSION or NAME@VERSION@FILE, from its at sign; or 0. */
static size_t length_of_version(const char *text)
{
	size_t length = 1 + (text[1] == '@');

	if (text[1] != '@' && !isupper((unsigned char)text[1]))
		return 0;
	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr("_.-", text[length])))
		length++;
	if (text[1] == '@')
		return length > 2 ? length : 0;
	return text[length + strspn(text + length, IPT_SPACE)] == '@' ? length : 0;
}

/* The length of all that comes before the at sign of the file. */
static size_t length_before_file(const char *text)
{
	size_t at = ipt_spelling_span(text, "@"), version;

	while (text[at] && (version = length_of_version(text + at)))
		at += version + ipt_spelling_span(text + at + version, "@");
	return at;
}

static bool has_library_suffix(const char *text)
{
	for (; (text = strstr(text, ".so")); text++)
		if (!text[3] || text[3] == '.')
			return true;
	return false;
}

static bool looks_like_file(const char *text)
{
	const char *slash = text + ipt_spelling_span(text, "/");
	uint64_t number;

	if (!*slash)
		return *text == '[' || has_library_suffix(text);
	if (slash == text)
		return true;
	if (strchr(IPT_SPACE, slash[-1]) || strchr(IPT_SPACE, slash[1]) ||
	    read_number(slash + 1, &number))
		return false;
	return strncasecmp(text, "0x", 2) != 0 && !strstr(text, "::") && !strstr(text, "@@");
}

static bool parse_one(struct filter *filter)
{
	const char *text = filter->text + take_action(filter->text, &filter->action);
	size_t length = length_before_file(text);
	char *what = cut(text, length);

	if (text[length]) {
		filter->file = cut(text + length + 1, strlen(text + length + 1));
	} else if (looks_like_file(what)) {
		filter->file = what;
		what = must(strdup("*"));
	}
	if (filter->file && !strncasecmp(filter->file, KERNEL, strlen(KERNEL)))
		memcpy(filter->file, KERNEL, sizeof(KERNEL) - 1);
	length = ipt_spelling_span(what, "/");
	filter->from = cut(what, length);
	if (what[length])
		filter->to = cut(what + length + 1, strlen(what + length + 1));
	free(what);
	return *filter->from && (!filter->to || *filter->to) &&
	       (!filter->file || (*filter->file && *filter->file != '@'));
}

bool spec_parse(const char *text, struct filter **filters, size_t *count)
{
	do {
		struct filter *filter = APPEND(*filters, *count);
		size_t length;

		text += strspn(text, IPT_SPACE);
		length = length_of_filter(text);
		filter->text = cut(text, length);
		if (!parse_one(filter))
			return false;
		text += length;
		text += strspn(text, IPT_SPACE ",");
	} while (*text);
	return true;
}
