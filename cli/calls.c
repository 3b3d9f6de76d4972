// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>

#include "cli/flow/stalls.h"
#include "cli/flow/tree.h"

/* Beyond this depth a number stands in for the indentation. */
#define DEEPEST_INDENT 40
#define DEFAULT_STALLS 10
#define MOST_STALLS 100000

enum { OPTION_DEPTH = 1, OPTION_SLOWEST, OPTION_TIME, OPTION_LINES, OPTION_NO_DURATIONS };

static bool wants_time, shows_durations = true;

static void print_duration(const struct node *node)
{
	struct time_text span = { "..." };
	size_t length;

	if (node->kind != NODE_RUNNING)
		span = format_span(node->start, node->end);
	length = strlen(span.text) + (node->kind == NODE_UNFINISHED);
	for (; length < 11; length++)
		putchar_unlocked(' ');
	if (node->kind == NODE_UNFINISHED)
		putchar_unlocked('>');
	fputs_unlocked(span.text, stdout);
	fputs_unlocked("  ", stdout);
}

static void print_late_end(const struct node *node)
{
	putchar('[');
	spot_print(spot_at(node->view, node->address));
	printf(" %s after %s]\n", node->has_returned ? "returns" : "is still running",
	       format_span(node->start, node->end).text);
}

static void print_node(const struct node *node)
{
	print_runner(&node->runner);
	if (node->kind == NODE_REMARK) {
		print_remark(node->remark);
		return;
	}
	if (node->kind == NODE_LATE_END) {
		if (shows_durations)
			print_late_end(node);
		return;
	}
	if (wants_time)
		printf("%s  ", format_time(node->start).text);
	if (shows_durations)
		print_duration(node);
	if (node->depth <= DEEPEST_INDENT)
		printf("%*s", 2 * (int)node->depth, "");
	else
		printf("%*u ", 2 * DEEPEST_INDENT + 1, node->depth);
	spot_print(spot_at(node->view, node->address));
	putchar_unlocked('\n');
}

/* getopt takes an optional value only behind an equals sign. */
static size_t parse_slowest(int argc, char **argv)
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
		{},
	};
	struct tree_reader reader = { .take = print_node,
				      .depth_limit = UINT32_MAX,
				      .prints = true };
	size_t stalls = 0;

	for (int option; (option = walk_option(argc, argv, options)) != -1;) {
		if (option == OPTION_DEPTH)
			reader.depth_limit = parse_number("--depth", optarg, INT_MAX);
		else if (option == OPTION_SLOWEST)
			stalls = parse_slowest(argc, argv);
		wants_time |= option == OPTION_TIME;
		spots_show_lines |= option == OPTION_LINES;
		shows_durations &= option != OPTION_NO_DURATIONS;
	}
	if (stalls && (when.last || reader.depth_limit != UINT32_MAX))
		die_usage("--slowest excludes --depth and --last N; --last takes a time too");
	walk_open(argc, argv);
	if (stalls && !has_fine_time())
		die("--slowest needs MTC or CYC packets%s",
		    input.kind == INPUT_RAW ? ", and their settings: see ipt calls --help" :
					      "; record with --mtc or --cyc");
	if (stalls)
		return stalls_print(stalls);
	shows_durations &= has_fine_time();
	reader.is_timed = shows_durations || wants_time;
	return tree_walk(&reader);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "print the call tree, with durations",
	.help = "Usage: ipt calls [OPTION]... INPUT\n\n"
		"Prints every call in order, indented by its depth, behind its duration if the\n"
		"trace has MTC or CYC packets. > marks a call that the trace ends in. A function\n"
		"without a symbol appears as its file and offset.\n\n"
		"  --slowest [N]      print the N longest stalls (default 10), then waits. A stall\n"
		"                     is a call's time in one go, or beyond what is usual for it\n"
		"  --depth N          print only the outermost N levels\n"
		"  --time             begin each line with its time\n"
		"  --no-durations     leave out the durations\n"
		"  --lines            add source files and lines\n" WALK_HELP,
	.run = run,
};
