// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ipt report: a row for each function, or all about one. */
#include "cli/report/report.h"
#include "lib/analysis/calls.h"

/* Each function that --function means takes a pass over the input. */
#define MOST_MATCHES 8

enum { OPTION_JSON = 1, OPTION_SORT, OPTION_TOP, OPTION_THREADS, OPTION_INLINE, OPTION_FUNCTION };

static struct ipt_functions functions;
static struct ipt_profile profile;
static uint64_t most_rows = UINT64_MAX;
static const char *function_wanted;
static bool wants_json, wants_threads;

static int take(void *context, const struct iptflow_call *entry)
{
	return ipt_profile_take(context, entry);
}

static void make_profile(uint32_t flags, bool reports)
{
	ipt_profile_free(&profile);
	profile = (struct ipt_profile){ .meter.functions = &functions,
					.is_timed = iptflow_info(input)->has_fine_time,
					.compares_calls = function_wanted,
					.is_by_thread = wants_threads };
	if (flags) {
		calls_feed(flags, take, &profile, reports);
		return;
	}
	calls_open(&(struct iptflow_call_options){ .size = sizeof(struct iptflow_call_options),
						   .order = IPTFLOW_STARTS_AND_ENDS });
	ipt_calls_divert(calls, must(ipt_profile_sink(&profile)));
	calls_drain(NULL, NULL, reports);
	check(profile.error);
}

static void print_functions(json_t *list)
{
	print_json(json_pack("{s:o}", "functions", list));
}

static void tell_rows(enum figure figure)
{
	struct ipt_row **rows = table_sort(&profile, figure);

	if (wants_json) {
		json_t *list = must(json_array());
		uint64_t rank = 0;

		for (struct ipt_row **row = rows; *row; row++) {
			rank = row > rows && is_same_thread(row[-1], *row) ? rank + 1 : 0;
			if (rank < most_rows)
				json_array_append_new(list, table_json(&profile, *row));
		}
		print_functions(list);
	} else {
		table_print(&profile, rows, figure, most_rows);
	}
	free(rows);
}

/* Returns as iptflow_is_named(). A function without a symbol has only the name in the table. */
static int fit_of(const struct ipt_row *row, const char *name)
{
	char *plain = function_name(row->function), *label = report_label(&profile, row->function);
	bool is_same = !strcmp(plain, name) || !strcmp(label, name);

	free(plain);
	free(label);
	if (is_same || !row->function->symbol)
		return is_same ? 2 : 0;
	return check(iptflow_is_named(row->function->symbol, name));
}

/* Leaves the rows that fit best at the start of @rows, and returns their number. */
static size_t keep_matches(struct ipt_row **rows, const char *name, bool *has_run)
{
	size_t count = 0;
	int best = 1;

	for (struct ipt_row **row = rows; *row; row++) {
		int fit = fit_of(*row, name);

		*has_run |= fit > 0;
		if (fit < best || !(*row)->calls)
			continue;
		count = fit > best ? 0 : count;
		best = fit;
		rows[count++] = *row;
	}
	return count;
}

static __noreturn void die_of_name(const char *name, bool has_run)
{
	struct ipt_row **rows = table_sort(&profile, FIGURE_INSTRUCTIONS);
	size_t shown = 0;

	listing_finish();
	if (has_run)
		die("code of '%s' has run, but the trace does not show a call of it", name);
	for (struct ipt_row **row = rows; *row && shown < MOST_MATCHES; row++) {
		char *other = report_label(&profile, (*row)->function);

		if (strcasestr(other, name) && ++shown)
			warn("did you mean '%s'?", other);
		free(other);
	}
	die("no function '%s' has run; ipt report --inline lists those that have", name);
}

static void tell_function(const char *name)
{
	struct ipt_row **rows = table_sort(&profile, FIGURE_TOTAL);
	json_t *list = wants_json ? must(json_array()) : NULL;
	bool has_run = false;
	size_t count = keep_matches(rows, name, &has_run);

	if (!count) {
		make_profile(IPTFLOW_WITH_INLINED, false);
		free(rows);
		rows = table_sort(&profile, FIGURE_TOTAL);
		count = keep_matches(rows, name, &has_run);
	}
	if (!count)
		die_of_name(name, has_run);
	if (count > MOST_MATCHES)
		warn("%zu functions fit '%s'; these are the %d that took longest", count, name,
		     MOST_MATCHES);
	for (size_t n = 0; n < count && n < MOST_MATCHES; n++) {
		json_t *object = list ? table_json(&profile, rows[n]) : NULL;

		if (list)
			json_array_append_new(list, object);
		else if (n)
			putchar('\n');
		function_report(&profile, rows[n], object);
	}
	if (list)
		print_functions(list);
	free(rows);
}

static enum figure choose_figure(const char *sort)
{
	bool is_timed = iptflow_info(input)->has_fine_time;
	enum figure figure = is_timed ? FIGURE_SELF : FIGURE_INSTRUCTIONS;

	if (sort)
		figure = parse_choice("--sort", sort, figure_names);
	if (!is_timed && figure >= FIGURE_SELF && figure != FIGURE_NAME)
		die("--sort %s needs %s", sort, input_fine_time());
	return figure;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "sort", required_argument, NULL, OPTION_SORT },
		{ "top", required_argument, NULL, OPTION_TOP },
		{ "threads", no_argument, NULL, OPTION_THREADS },
		{ "inline", no_argument, NULL, OPTION_INLINE },
		{ "function", required_argument, NULL, OPTION_FUNCTION },
		{},
	};
	const char *sort = NULL;
	enum figure figure;
	uint32_t flags = 0;

	for (int option; (option = input_option(argc, argv, options, LISTING_OPTIONS)) != -1;) {
		if (option == OPTION_SORT)
			sort = optarg;
		else if (option == OPTION_TOP)
			most_rows = parse_number("--top", optarg, UINT32_MAX);
		else if (option == OPTION_FUNCTION)
			function_wanted = trim(optarg);
		flags |= option == OPTION_INLINE ? IPTFLOW_WITH_INLINED : 0;
		wants_json |= option == OPTION_JSON;
		wants_threads |= option == OPTION_THREADS;
	}
	if (function_wanted && !*function_wanted)
		die_usage("--function needs a name");
	if (function_wanted && wants_threads)
		die_usage("--function excludes --threads; --tid chooses one thread");
	window_refuse_count();
	input_open(argc, argv);
	figure = choose_figure(sort);
	functions.flow = input;
	if (iptflow_info(input)->has_fine_time) {
		selection.flags |= IPTFLOW_TIMED | IPTFLOW_SWITCHES;
		window_warn_of_cut_waits();
	}
	make_profile(flags, true);
	if (function_wanted)
		tell_function(function_wanted);
	else
		tell_rows(figure);
	return listing_finish();
}

const struct command report_command = {
	.name = "report",
	.summary = "sum up calls, instructions and times for each function",
	.help = "Usage: ipt report [OPTION]... INPUT\n\n"
		"Prints a row for each function: its calls and its own instructions; its own\n"
		"time, and how much of that was in the kernel and switched out; its time with its\n"
		"callees; and the median, 99th percentile and longest of its calls. > marks a\n"
		"time that rests on a call whose start or end is not known.\n\n"
		"  --function F       say why F's slowest call was slower than its median one, and\n"
		"                     show F's durations, callers and callees\n"
		"  --sort COLUMN      calls, instructions, self (the default), kernel,\n"
		"                     switched-out, total, p50, p99, max or name\n"
		"  --top N            print only the first N rows\n"
		"  --threads          give each thread rows of its own\n"
		"  --inline           give inlined functions rows of their own\n"
		"  --json             print JSON\n" SUMMARY_HELP,
	.run = run,
};
