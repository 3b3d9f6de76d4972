// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ipt calls: prints the call tree, or the slowest calls. */
#include <limits.h>

#include "cli/input/calls.h"
#include "cli/input/label.h"
#include "progress.h"

/* Beyond this depth a number stands in for the indentation. */
#define DEEPEST_INDENT 40
#define DURATION_WIDTH 11
#define DEFAULT_STALLS 10
#define MOST_STALLS 100000

enum {
	OPTION_DEPTH = 1,
	OPTION_SLOWEST,
	OPTION_TIME,
	OPTION_LINES,
	OPTION_NO_DURATIONS,
	OPTION_INLINE
};

static struct iptflow_call_options wanted = { .size = sizeof(wanted) };
static bool wants_time, shows_durations = true, shows_calls = true;

/*
 * Lines are put together here, because stdio would take most of the time. Short pieces are
 * copied at a fixed size, which is faster, and what is too much is overwritten by the next.
 */
#define MOST_BEFORE_NAME 256
static char buffer[1 << 15];
static size_t buffered;

/* A column of the line, as it was last written. Neighbouring calls often have the same. */
struct column {
	uint64_t from_tsc;
	uint64_t to_tsc;
	char mark;
	size_t length;
	char text[48];
};

static void flush(void)
{
	fwrite_unlocked(buffer, 1, buffered, stdout);
	buffered = 0;
}

static char *put_column(char *at, const struct column *column)
{
	memcpy(at, column->text, sizeof(column->text));
	return at + column->length;
}

/* Aligns @mark and @text to the right of @width, and adds two spaces. */
static void fill_column(struct column *column, const char *text, char mark, size_t width)
{
	size_t length = strlen(text), end = length + !!mark > width ? length + !!mark : width;

	memset(column->text, ' ', sizeof(column->text));
	memcpy(column->text + end - length, text, length);
	if (mark)
		column->text[end - length - 1] = mark;
	column->length = end + 2;
}

static char *put_time(char *at, uint64_t tsc)
{
	static struct column time;

	if (!time.length || time.from_tsc != tsc)
		fill_column(&time, format_time(tsc).text, 0, 0);
	time.from_tsc = tsc;
	return put_column(at, &time);
}

static char mark_of(const struct iptflow_call *call)
{
	if (call->marks & IPTFLOW_MARK_UNSURE_END)
		return '?';
	if (call->marks & IPTFLOW_MARK_UNFINISHED)
		return '>';
	return call->marks & IPTFLOW_MARK_UNWOUND ? '!' : 0;
}

static char *put_duration(char *at, const struct iptflow_call *call)
{
	/* Most calls end before the clock moves, so those have a column of their own. */
	static struct column running, columns[2];
	bool is_brief = call->start_tsc == call->end_tsc;
	struct column *column = &columns[is_brief];
	char mark = mark_of(call);

	if (call->kind == IPTFLOW_CALL_BEGINS) {
		fill_column(&running, "...", 0, DURATION_WIDTH);
		return put_column(at, &running);
	}
	if (!column->length || column->mark != mark ||
	    (!is_brief &&
	     (column->from_tsc != call->start_tsc || column->to_tsc != call->end_tsc))) {
		fill_column(column, format_span(call->start_tsc, call->end_tsc).text, mark,
			    DURATION_WIDTH);
		column->from_tsc = call->start_tsc;
		column->to_tsc = call->end_tsc;
		column->mark = mark;
	}
	return put_column(at, column);
}

static char *put_indent(char *at, uint32_t depth)
{
	const size_t widest = 2 * (size_t)DEEPEST_INDENT;

	memset(at, ' ', widest / 2);
	memset(at + widest / 2, ' ', widest / 2);
	if (depth <= DEEPEST_INDENT)
		return at + 2 * (size_t)depth;
	for (char *digit = at + widest; depth; depth /= 10)
		*digit-- = (char)('0' + depth % 10);
	at[widest + 1] = ' ';
	return at + widest + 2;
}

static void print_callee(const struct iptflow_call *call)
{
	if (call->inlined)
		print_and_free("", label_inlined(call->inlined->function));
	else
		print_label(call->code, call->address);
}

/* Ends a line whose name cannot go through the buffer. */
static void print_rest(const struct iptflow_call *call)
{
	flush();
	print_callee(call);
	if (wanted.flags & IPTFLOW_WITH_INLINED)
		print_and_free("  from ", label_call_site(call->code, call->from, call->inlined));
	putchar('\n');
}

static void print_call(const struct iptflow_call *call)
{
	const struct label *label = label_at(call->code, call->address);
	char *at;

	if (buffered + MOST_BEFORE_NAME + label->length > sizeof(buffer))
		flush();
	at = buffer + buffered;
	if (wants_time)
		at = put_time(at, call->start_tsc);
	if (shows_durations)
		at = put_duration(at, call);
	at = put_indent(at, call->depth);
	if (MOST_BEFORE_NAME + label->length > sizeof(buffer) ||
	    (wanted.flags & IPTFLOW_WITH_INLINED)) {
		buffered = at - buffer;
		print_rest(call);
		return;
	}
	at = mempcpy(at, label->text, label->length);
	*at++ = '\n';
	buffered = at - buffer;
}

static void print_late_end(const struct iptflow_call *call)
{
	const char *ending = "returns";

	if (call->marks & IPTFLOW_MARK_UNFINISHED)
		ending = "is still running";
	else if (call->marks & IPTFLOW_MARK_UNWOUND)
		ending = "is unwound";
	flush();
	putchar('[');
	print_callee(call);
	printf(" %s after %s%s]\n", ending, call->marks & IPTFLOW_MARK_UNSURE_END ? "?" : "",
	       format_span(call->start_tsc, call->end_tsc).text);
}

static void show_thread(const struct iptflow_thread *thread)
{
	static const struct iptflow_thread *shown;

	if (thread == shown)
		return;
	shown = thread;
	flush();
	print_thread(thread);
}

static void take(const struct iptflow_call *call)
{
	if (call->kind >= IPTFLOW_REMARK_EVENT) {
		const char *text = calls_report(call);

		if (!text || wanted.slowest)
			return;
		show_thread(call->thread);
		flush();
		print_remark(text);
	} else if (shows_calls && calls_shows(call)) {
		show_thread(call->thread);
		if (call->kind == IPTFLOW_CALL_ENDS)
			print_late_end(call);
		else
			print_call(call);
	}
}

static void print_slow_call(const struct iptflow_slow_call *slow)
{
	const struct iptflow_call *call = &slow->call;
	const char *how = call->marks & IPTFLOW_MARK_UNFINISHED ? "over " : "";

	printf("%12s  ", format_span(call->start_tsc, call->start_tsc + slow->ticks).text);
	print_callee(call);
	printf("  (a call of %s%s at %s", call->marks & IPTFLOW_MARK_UNSURE_END ? "perhaps " : how,
	       format_span(call->start_tsc, call->end_tsc).text, format_time(call->start_tsc).text);
	if (wanted.flags & IPTFLOW_WITH_INLINED) {
		print_and_free(", from ", label_call_site(call->code, call->from, call->inlined));
	} else if (slow->caller_code) {
		fputs(", from ", stdout);
		print_label(slow->caller_code, slow->caller_address);
	}
	if (call->thread->tid)
		printf(", thread %d", call->thread->tid);
	if (call->untraced)
		printf(", %s untraced",
		       format_span(call->start_tsc, call->start_tsc + call->untraced).text);
	puts(call->marks & IPTFLOW_MARK_UNWOUND ? ", unwound)" : ")");
}

static void print_ranking(enum iptflow_ranking ranking, const char *heading)
{
	const struct iptflow_slow_call *list;
	size_t count = iptflow_calls_slowest(calls, ranking, &list);

	if (count && heading)
		print_remark(heading);
	for (size_t n = 0; n < count; n++)
		print_slow_call(&list[n]);
}

static void read_all(void)
{
	const struct iptflow_call *list;

	calls_open(&wanted);
	for (int count; (count = check(iptflow_calls_read(calls, &list)));) {
		for (int n = 0; n < count; n++)
			take(&list[n]);
		flush();
		check_output();
	}
	if (!wanted.slowest)
		return;
	progress_hide();
	print_ranking(IPTFLOW_STALLS, NULL);
	print_ranking(IPTFLOW_WAITS, "the longest waits, in which the thread was not traced");
}

/* getopt takes an optional value only after an equals sign. */
static uint32_t parse_slowest(int argc, char **argv)
{
	uint64_t count = DEFAULT_STALLS;

	if (!optarg && optind + 1 < argc && read_number(argv[optind], &count))
		optarg = argv[optind++];
	count = optarg ? parse_number("--slowest", optarg, MOST_STALLS) : DEFAULT_STALLS;
	if (!count)
		die_usage("--slowest takes a count from 1 up");
	return count;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "depth", required_argument, NULL, OPTION_DEPTH },
		{ "slowest", optional_argument, NULL, OPTION_SLOWEST },
		{ "time", no_argument, NULL, OPTION_TIME },
		{ "lines", no_argument, NULL, OPTION_LINES },
		{ "no-durations", no_argument, NULL, OPTION_NO_DURATIONS },
		{ "inline", no_argument, NULL, OPTION_INLINE },
		{},
	};
	const struct iptflow_info *info;

	for (int option; (option = input_option(argc, argv, options, LISTING_OPTIONS)) != -1;) {
		if (option == OPTION_DEPTH) {
			wanted.depth_limit = parse_number("--depth", optarg, INT_MAX);
			shows_calls = wanted.depth_limit;
		} else if (option == OPTION_SLOWEST) {
			wanted.slowest = parse_slowest(argc, argv);
		}
		wanted.flags |= option == OPTION_INLINE ? IPTFLOW_WITH_INLINED : 0;
		wants_time |= option == OPTION_TIME;
		labels_have_lines |= option == OPTION_LINES;
		shows_durations &= option != OPTION_NO_DURATIONS;
	}
	if (wanted.slowest && (last_lines || wanted.depth_limit || !shows_calls))
		die_usage("--slowest excludes --depth and --last N; --last takes a time too");
	input_open(argc, argv);
	info = iptflow_info(input);
	if (wanted.slowest && !info->has_fine_time && info->is_coresight)
		die("--slowest needs %s", input_fine_time());
	if (wanted.slowest && !info->has_fine_time)
		die("--slowest needs %s%s", input_fine_time(),
		    info->kind == IPTFLOW_INPUT_RAW ? ", and their settings: see ipt calls --help" :
						      "; record with --mtc or --cyc");
	if (wanted.slowest && window_cuts_end())
		warn("a stall or a wait that lasts beyond --to is cut short or missing");
	shows_durations &= info->has_fine_time;
	wanted.order = shows_durations ? IPTFLOW_WHOLE_CALLS : IPTFLOW_STARTS_ONLY;
	if (wanted.slowest)
		wanted.order = IPTFLOW_EVENTS_ONLY;
	if (wanted.slowest ? selection.from_tsc : window_has_from() && !last_lines)
		wanted.flags |= IPTFLOW_WITH_OPEN_CALLS;
	if (shows_durations || wants_time || wanted.slowest)
		selection.flags |= IPTFLOW_TIMED;
	return listing_run(read_all, !wanted.slowest);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "print the call tree, with durations",
	.help = "Usage: ipt calls [OPTION]... INPUT\n\n"
		"Prints every call in order, indented by its depth, after its duration if the\n"
		"trace has MTC or CYC packets. > marks a call that the trace ends in, ! one that\n"
		"was unwound, and ? one whose end is not certain. Lines in brackets tell of\n"
		"unwinding, of switches between stacks, and of depths that are unknown. A\n"
		"function without a symbol appears as its file and offset. With --from, the\n"
		"calls that are open at that time come first.\n\n"
		"  --slowest [N]      print the N longest stalls (default 10), then waits. A stall\n"
		"                     is a call's time in one go, or beyond what is usual for it\n"
		"  --depth N          print only the outermost N levels\n"
		"  --time             begin each line with its time\n"
		"  --no-durations     leave out the durations\n"
		"  --inline           show inlined functions too, and where each call came from\n"
		"  --lines            add source files and lines\n" LISTING_HELP,
	.run = run,
};
