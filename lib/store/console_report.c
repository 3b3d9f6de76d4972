// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A console that has seen several crashes holds several reports, and the last counts. But someone
 * may have looked at the log on the same console, with grep or head. Such an echo has no trace, or
 * only the first lines of the report before it.
 */
#include <inttypes.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "console_line.h"
#include "console_report.h"

struct report {
	uint64_t offset;
	bool is_quoted;
	bool has_streams;
	bool has_ended;
	/* For each line, the checksum of all lines up to it. A report has at least one. */
	uint32_t *sums;
	size_t count;
};

struct search {
	struct report chosen;
	struct report latest;
	/* Whether a line of trace has come before any first line. */
	bool has_orphans;
	/* Whether the latest report that has been judged was passed over, and is unfinished. */
	bool has_passed_over;
};

static bool is_echo(const struct report *report, const struct report *earlier)
{
	return !report->has_streams ||
	       (report->count <= earlier->count &&
		report->sums[report->count - 1] == earlier->sums[report->count - 1]);
}

static void judge_latest(struct search *search)
{
	struct report *latest = &search->latest;

	if (!latest->count)
		return;
	if (search->chosen.has_streams && is_echo(latest, &search->chosen)) {
		search->has_passed_over = !latest->has_ended;
		free(latest->sums);
	} else {
		search->has_passed_over = false;
		free(search->chosen.sums);
		search->chosen = *latest;
	}
	*latest = (struct report){};
}

static int take_line(struct search *search, const struct ipt_console_line *line)
{
	bool is_of_stream = !strncmp(line->text, "trace ", 6) || !strncmp(line->text, "stream ", 7);
	struct report *latest = &search->latest;
	uint32_t *sum;

	if (ipt_console_line_begins(line)) {
		judge_latest(search);
		latest->offset = line->offset;
		latest->is_quoted = line->is_quoted;
	} else if (!latest->count || latest->has_ended) {
		search->has_orphans |= is_of_stream && !latest->count;
		return 0;
	}
	sum = IPT_APPEND(latest->sums, latest->count);
	if (!sum)
		return ipt_fail_memory();
	*sum = iptdev_crc32c(latest->count > 1 ? sum[-1] : 0, line->text, strlen(line->text));
	latest->has_streams |= is_of_stream;
	latest->has_ended = !strcmp(line->text, "end");
	return 0;
}

/* Whether the file begins like JSON, or a member's name comes before @offset on the same line. */
static bool is_json(struct ipt_window *window, uint64_t offset)
{
	size_t size = topa_min(offset, LONGEST_CONSOLE_LINE);
	char text[LONGEST_CONSOLE_LINE + 1] = "";
	const char *at;

	ipt_window_copy(window, 0, text, size);
	at = text + strspn(text, "\xef\xbb\xbf \t\r\n");
	if (*at == '{' || (*at == '[' && at[1 + strspn(at + 1, " \t\r\n")] == '"'))
		return true;
	ipt_window_copy(window, offset - size, text, size);
	at = memrchr(text, '\n', size);
	at = at ? at : text;
	return strstr(at, "\":") || strstr(at, "\" :");
}

static int conclude(const struct search *search, struct ipt_capture *capture,
		    struct ipt_window *window)
{
	const struct report *chosen = &search->chosen;

	if (chosen->is_quoted && is_json(window, chosen->offset))
		return ipt_fail(
			-ENOTSUP,
			"%s is a log in JSON; save it as plain text, as with jq -r or journalctl -o cat",
			capture->path);
	if (!chosen->has_streams && search->has_orphans && chosen->count)
		return ipt_fail(
			-EINVAL,
			"%s has a crash log's lines in reverse order; turn it round with tac",
			capture->path);
	if (!chosen->count)
		return ipt_fail(
			-EINVAL,
			"%s lacks the first line of a crash log, \"ipt: log begin version=...\"",
			capture->path);
	if (!search->has_passed_over)
		return 0;
	capture->harmless_count++;
	return ipt_capture_complain(
		capture,
		"%s: the last crash log has no trace of its own, so this is the one at offset %" PRIu64,
		capture->path, chosen->offset);
}

int ipt_console_find_report(struct ipt_capture *capture, struct ipt_window *window,
			    uint64_t *offset)
{
	struct ipt_console_line line = {};
	struct search search = {};
	int error = 0;

	while (!error && ipt_console_next_line(window, window->file->size, &line))
		error = take_line(&search, &line);
	judge_latest(&search);
	if (!error)
		error = conclude(&search, capture, window);
	*offset = search.chosen.offset;
	free(search.chosen.sums);
	return error;
}
