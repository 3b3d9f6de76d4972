// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "cli/flow/walk.h"

enum { OPTION_COUNT = 1, OPTION_BRANCHES, OPTION_TIME, OPTION_LINES };

static bool wants_time;
static uint64_t instructions;

/* The branch that the latest run ended in. The next run shows where it went. */
struct last_branch {
	const struct view *view;
	uint64_t address;
	/* For a conditional one, where it goes if it is not taken. */
	uint64_t next;
	uint64_t tsc;
};

/* For each stream. */
static struct last_branch *branches;

static void count_step(const struct runner *runner, const struct view *view,
		       const struct step *step)
{
	instructions += step->other;
}

static void begin_line(const struct runner *runner, uint64_t tsc)
{
	static struct time_text time = { "?" };
	static uint64_t time_tsc;

	print_runner(runner);
	if (!wants_time)
		return;
	if (tsc != time_tsc)
		time = format_time(tsc);
	time_tsc = tsc;
	fputs_unlocked(time.text, stdout);
	fputs_unlocked("  ", stdout);
}

/* printf() would take most of the time. */
static void print_spot(struct spot *spot)
{
	char text[18] = { [16] = ' ', [17] = ' ' };

	for (int n = 0; n < 16; n++)
		text[n] = "0123456789abcdef"[spot->address >> (60 - 4 * n) & 15];
	fwrite_unlocked(text, 1, sizeof(text), stdout);
	spot_print(spot);
}

static void print_run(const struct runner *runner, const struct view *view, const struct step *run)
{
	uint64_t address = run->address;

	for (unsigned int left = run->count; left; left--) {
		struct spot *spot = spot_measure(view, left == 1 ? run->other : address, run->bits);

		address += spot->size;
		if (!walk_shows_line())
			continue;
		begin_line(runner, run->tsc);
		print_spot(spot);
		putchar_unlocked('\n');
	}
}

static void print_event(const struct runner *runner, const struct view *view,
			const struct step *step)
{
	if (step->kind == STEP_ENABLE || step->kind == STEP_DISABLE || !walk_shows_remarks())
		return;
	begin_line(runner, step->tsc);
	if (step->kind == STEP_INTERRUPT) {
		fputs("[interrupt or fault at ", stdout);
		print_spot(spot_at(view, step->address));
		puts("]");
	} else if (step->kind == STEP_PTWRITE) {
		printf("[ptwrite %#" PRIx64 "]\n", step->other);
	} else {
		puts("[stop range]");
	}
}

static void print_step(const struct runner *runner, const struct view *view,
		       const struct step *step)
{
	if (step->kind == STEP_RUN)
		print_run(runner, view, step);
	else
		print_event(runner, view, step);
}

static void print_branch_step(const struct runner *runner, const struct view *view,
			      const struct step *step)
{
	struct last_branch *branch = &branches[runner->stream - input.streams];
	const struct spot *last;

	if (step->kind == STEP_PTWRITE) {
		print_event(runner, view, step);
		return;
	}
	if (branch->address && step->address && step->kind != STEP_ENABLE &&
	    step->address != branch->next && walk_shows_line()) {
		begin_line(runner, branch->tsc);
		print_spot(spot_at(branch->view, branch->address));
		fputs_unlocked(" => ", stdout);
		print_spot(spot_at(view, step->address));
		putchar_unlocked('\n');
	}
	branch->address = 0;
	if (step->kind != STEP_RUN) {
		print_event(runner, view, step);
		return;
	}
	last = spot_measure(view, step->other, step->bits);
	branch->view = view;
	branch->address = last->branch ? last->address : 0;
	branch->next = last->branch == BRANCHES_IF ? last->address + last->size : 0;
	branch->tsc = step->tsc;
}

static void print_restart(const struct runner *runner, const char *why)
{
	branches[runner->stream - input.streams].address = 0;
	if (why && walk_shows_remarks())
		print_remark(why);
}

static void forget_branches(void)
{
	memset(branches, 0, input.stream_count * sizeof(*branches));
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", no_argument, NULL, OPTION_COUNT },
		{ "branches", no_argument, NULL, OPTION_BRANCHES },
		{ "time", no_argument, NULL, OPTION_TIME },
		{ "lines", no_argument, NULL, OPTION_LINES },
		{},
	};
	struct visitor visitor = { EVERY_RUN,  false,	      true,
				   print_step, print_restart, forget_branches };
	bool wants_count = false;
	int status;

	for (int option; (option = walk_option(argc, argv, options)) != -1;) {
		wants_count |= option == OPTION_COUNT;
		wants_time |= option == OPTION_TIME;
		spots_show_lines |= option == OPTION_LINES;
		if (option == OPTION_BRANCHES)
			visitor.step = print_branch_step;
	}
	if (wants_count && (when.last || visitor.step != print_step))
		die_usage("--count counts instructions, so it excludes --branches and --last N");
	visitor.is_timed = wants_time;
	if (wants_count)
		visitor = (struct visitor){ .detail = ONLY_COUNTS, .step = count_step };
	walk_open(argc, argv);
	branches = must(calloc(input.stream_count + 1, sizeof(*branches)));
	status = walk(&visitor);
	if (wants_count)
		printf("%" PRIu64 "\n", instructions);
	return status;
}

const struct command decode_command = {
	.name = "decode",
	.summary = "print every instruction that ran",
	.help = "Usage: ipt decode [OPTION]... INPUT\n\n"
		"Prints the address and function of every instruction that ran. Lines in\n"
		"brackets name the thread, or say that something else happened there.\n\n"
		"  --count            print only the number of instructions\n"
		"  --branches         print only the branches that were taken, FROM => TO\n"
		"  --time             begin each line with its time\n"
		"  --lines            add source files and lines\n" WALK_HELP,
	.run = run,
};
