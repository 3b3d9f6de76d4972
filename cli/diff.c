// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ipt diff: the first branch at which two runs part, and the functions whose counts differ. */
#include <inttypes.h>

#include "cli/input/calls.h"
#include "cli/input/function.h"
#include "cli/input/stack.h"
#include "cli/progress.h"
#include "lib/analysis/diff.h"
#include "lib/flow/input.h"

/* Each pair of threads takes a pass over both runs. */
#define MOST_PAIRS 16
#define MOST_FRAMES 32
#define MOST_COUNTS 30

enum { OPTION_ALL = 1 };

static const char *const run_names[] = { "A", "B" };
static struct iptflow *flows[2];
static struct ipt_diff diff;

static int take(void *run, const struct iptflow_call *entry)
{
	return ipt_diff_take(&diff, *(int *)run, entry);
}

/* Returns the exit status that the inputs themselves give. */
static int read_runs(bool includes_runtime, bool reports)
{
	int status = 0;

	ipt_diff_free(&diff);
	diff = (struct ipt_diff){};
	for (int run = 0; run < 2; run++) {
		input = flows[run];
		diff.runs[run].decisions.flow = input;
		diff.runs[run].decisions.includes_runtime = includes_runtime;
		calls_feed(IPTFLOW_WITH_BRANCHES, take, &run, reports);
		status |= reports ? listing_finish() : 0;
	}
	return status;
}

static void print_source_line(const struct iptflow_code *code, uint64_t address)
{
	print_place(code, address);
	print_source_text(code, address);
	putchar('\n');
}

static void print_outcome(const struct ipt_moment *moment)
{
	const struct iptflow_item *range = &moment->item;

	if (range->branch == IPTFLOW_CONDITIONAL)
		fputs(ipt_is_taken(range) || !range->next ? "takes it, and " :
							    "does not take it, and ",
		      stdout);
	fputs("goes on in ", stdout);
	if (range->next)
		print_source_line(moment->code, range->next);
	else
		puts("untraced code");
}

static char *name_of(const struct iptflow_code *code, uint64_t address)
{
	return ipt_names_namesake(&input->names, code, address) ? function_label_at(code, address) :
								  label_name(code, address);
}

static bool is_same_branch(const struct ipt_parting *parting)
{
	char *names[2];
	bool is_same;

	if (parting->has_ended[0] || parting->has_ended[1])
		return false;
	for (int run = 0; run < 2; run++) {
		input = flows[run];
		names[run] = name_of(parting->moments[run].code, parting->moments[run].item.last);
	}
	is_same = !strcmp(names[0], names[1]);
	free(names[0]);
	free(names[1]);
	return is_same;
}

static void print_one_branch(const struct ipt_parting *parting)
{
	const struct ipt_moment *moment = &parting->moments[0];

	input = flows[0];
	printf("The branch is '%s' in ",
	       iptflow_disassemble(moment->code, moment->item.last, moment->item.isa).text);
	print_source_line(moment->code, moment->item.last);
	for (int run = 0; run < 2; run++) {
		input = flows[run];
		printf("  %s ", run_names[run]);
		print_outcome(&parting->moments[run]);
	}
	input = flows[0];
	puts("\nStack:");
	print_stack(moment->code, moment->item.last, moment->stack, MOST_FRAMES);
}

/* One has ended, or they have got to different places without a branch that counts. */
static void print_two_places(const struct ipt_parting *parting)
{
	for (int run = 0; run < 2; run++) {
		const struct ipt_moment *moment = &parting->moments[run];

		input = flows[run];
		if (!moment->code)
			continue;
		printf("\n%s %s ", run_names[run],
		       parting->has_ended[run] ? "ends after the branch in" : "next branches in");
		print_source_line(moment->code, moment->item.last);
		print_stack(moment->code, moment->item.last, moment->stack, MOST_FRAMES);
	}
}

static void print_parting(size_t pair, const struct ipt_parting *parting)
{
	printf("The runs part after %" PRIu64 " equal branch%s of\n", parting->shared,
	       parting->shared == 1 ? "" : "es");
	for (int run = 0; run < 2; run++) {
		printf("  %s: ", run_names[run]);
		print_thread_name(diff.runs[run].ways[pair].thread);
		putchar('\n');
	}
	for (int run = 0; run < 2; run++)
		if (!diff.runs[run].has_start)
			printf("The trace of %s does not show a program's start, so the two may only begin at different places.\n",
			       run_names[run]);
	if (parting->is_after_loss)
		puts("Trace is missing before this place, so the runs themselves may not part here.");
	if (is_same_branch(parting))
		print_one_branch(parting);
	else
		print_two_places(parting);
}

/* Prints the parting that comes first in run A. */
static void tell_first_parting(size_t pairs)
{
	struct ipt_parting first = {};
	size_t first_pair = 0;

	for (size_t pair = 0; pair < pairs && pair < MOST_PAIRS; pair++) {
		struct ipt_parting parting = {};

		progress_begin("comparing",
			       iptflow_size(flows[0], NULL) + iptflow_size(flows[1], NULL), false);
		check(ipt_diff_find_parting(&diff, pair, &selection, &parting));
		if (!pair || parting.moments[0].item.tsc < first.moments[0].item.tsc) {
			ipt_parting_free(&first);
			first = parting;
			first_pair = pair;
		} else {
			ipt_parting_free(&parting);
		}
	}
	progress_hide();
	print_parting(first_pair, &first);
	ipt_parting_free(&first);
	if (pairs > 1)
		printf("\n%zu more pair%s of threads part%s too.%s\n", pairs - 1, plural(pairs - 1),
		       pairs == 2 ? "s" : "",
		       pairs > MOST_PAIRS ? " Not all were compared, so one may part earlier." :
					    "");
}

static void tell_unpaired(size_t pairs)
{
	for (int run = 0; run < 2; run++) {
		size_t count = diff.runs[run].way_count - pairs;

		if (!count)
			continue;
		printf("%sOnly %s has ", pairs ? "\n" : "", run_names[run]);
		print_thread_name(diff.runs[run].ways[pairs].thread);
		if (count > 1)
			printf(", and %zu more", count - 1);
		puts(".");
	}
}

static uint64_t difference_of(const struct ipt_call_count *count)
{
	return llabs((long long)(count->calls[0] - count->calls[1]));
}

static int compare_counts(const void *left, const void *right)
{
	const struct ipt_call_count *const *a = left, *const *b = right;

	return ipt_compare(difference_of(*b), difference_of(*a)) ?:
		       ipt_compare((*a)->key.words[0], (*b)->key.words[0]);
}

static void tell_counts(void)
{
	struct ipt_call_count **counts = must(ipt_table_sort(&diff.counts, compare_counts));
	size_t n;

	for (n = 0; counts[n] && difference_of(counts[n]); n++) {
		if (!n)
			printf("\n%12s%12s  function\n", "calls in A", "calls in B");
		if (n >= MOST_COUNTS)
			continue;
		input = flows[counts[n]->run];
		printf("%12" PRIu64 "%12" PRIu64, counts[n]->calls[0], counts[n]->calls[1]);
		print_and_free("  ", name_of(counts[n]->code, counts[n]->address));
		putchar('\n');
	}
	if (n > MOST_COUNTS)
		printf("[%zu more]\n", n - MOST_COUNTS);
	free(counts);
}

static void tell_sameness(bool is_whole)
{
	const struct ipt_run *run = &diff.runs[0];

	printf("The runs never part%s: %" PRIu64 " branches of %zu thread%s are equal.\n",
	       is_whole ? "" : " in what could be read", run->decision_count, run->thread_count,
	       plural(run->thread_count));
	if (!run->decisions.includes_runtime)
		puts("Branches in the kernel and the C runtime were left out; --all compares them too.");
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "all", no_argument, NULL, OPTION_ALL }, {} };
	const struct ipt_run *a = &diff.runs[0], *b = &diff.runs[1];
	bool includes_runtime = false;
	size_t pairs;
	int status;

	while (input_option(argc, argv, options, TAKES_CODE) != -1)
		includes_runtime = true;
	if (argc - optind != 2)
		die_usage("name two inputs to compare");
	for (int n = 0; n < 2; n++) {
		input_open_path(argv[optind + n]);
		flows[n] = input;
	}
	status = read_runs(includes_runtime, true);
	/* A trace of the kernel alone, or of the C library alone, is meant to be compared. */
	if (!includes_runtime && !a->decision_count && !b->decision_count)
		read_runs(true, false);
	if (!a->decision_count && !b->decision_count)
		die("neither input has a branch to compare");
	ipt_diff_pair(&diff);
	if (!a->way_count && !b->way_count) {
		tell_sameness(!status);
		return status;
	}
	pairs = a->way_count < b->way_count ? a->way_count : b->way_count;
	if (pairs)
		tell_first_parting(pairs);
	tell_unpaired(pairs);
	tell_counts();
	for (int n = 0; n < 2; n++) {
		input = flows[n];
		input_print_warnings();
	}
	return EXIT_FAILURE;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "find the first branch at which two runs part",
	.help = "Usage: ipt diff [OPTION]... A B\n\n"
		"Compares the branches of two runs, thread by thread. Prints the first that\n"
		"differs, with its source line and stack, and the functions whose numbers of calls\n"
		"differ. Addresses, interrupts, signal handlers, PLT stubs and the order of\n"
		"threads do not count. The exit status is 0 if the runs never part, and else 1.\n\n"
		"  --all              also compare the kernel and the C runtime, whose branches\n"
		"                     depend on addresses, contention and clocks\n" ELF_HELP
			INPUT_HELP,
	.run = run,
};
