// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <intel-pt.h>
#include <inttypes.h>

#include "topa/types.h"
#include "cli/flow/old_finding.h"
#include "cli/progress.h"
#include "pool.h"
#include "walk.h"

static const struct visitor *visitor;
static const struct view *view;
static bool is_inside_piece;
static uint64_t problems;

/* Of one pass: the bytes to leave out first, the lines to hide, and the lines so far. */
static uint64_t bytes_to_pass, hidden_lines, lines;

int walk_option(int argc, char **argv, const struct option *own)
{
	int option;

	while ((option = input_option(argc, argv, own, TAKES_WINDOW | TAKES_CODE)) == OPTION_ELF)
		regions_add_elf(optarg);
	return option;
}

void walk_open(int argc, char **argv)
{
	input_open(argc, argv);
	input_find_threads();
	spaces_load();
}

bool walk_shows_line(void)
{
	return lines++ >= hidden_lines;
}

bool walk_shows_remarks(void)
{
	return lines >= hidden_lines;
}

void print_remark(const char *text)
{
	putchar('[');
	print_text(stdout, text);
	puts("]");
}

void print_runner(const struct runner *runner)
{
	static struct runner shown;

	if (shown.tid == runner->tid && shown.space == runner->space &&
	    (runner->tid || shown.stream == runner->stream))
		return;
	shown = *runner;
	if (!runner->tid && input.kind != INPUT_CAPTURE) {
		if (input.kind != INPUT_RAW)
			print_remark(runner->stream->name);
		return;
	}
	printf("[thread %d of process %d", runner->tid, runner->pid);
	if (*runner->space->name)
		fputs(", ", stdout);
	print_text(stdout, runner->space->name);
	if (!runner->tid)
		printf(", on CPU %d", runner->stream->cpu);
	puts("]");
}

static void report(const struct piece *piece, uint64_t offset, const char *what)
{
	if (walk_shows_remarks() && problems++ < MOST_MESSAGES)
		warn_at(piece->runner.stream, offset, what);
	if (visitor->restart)
		visitor->restart(&piece->runner, what);
}

static void report_error(const struct piece *piece, const struct step *step)
{
	char *why = step->count == pte_nomap ? view_explain(view, step->address) : NULL;
	char *text = why ? text_of("no code at %#" PRIx64 ": %s", step->address, why) :
			   text_of("%s, near %#" PRIx64, pt_errstr(step->count), step->address);

	report(piece, step->other, text);
	free(text);
	free(why);
}

static void begin_piece(const struct piece *piece)
{
	uint64_t offset = piece->from - piece->skipped;
	const char *skip = describe_skip(piece->skipped, piece->from == piece->to);

	if (piece->skipped && !piece->is_first)
		report(piece, offset, skip);
	else if (piece->skipped && walk_shows_remarks())
		warn_at(piece->runner.stream, offset, skip);
	if (piece->is_exec && visitor->restart)
		visitor->restart(&piece->runner, NULL);
}

static void end_piece(const struct piece *piece)
{
	if (piece->ending == ENDS_IN_GAP)
		report(piece, piece->gap.position, describe_gap(&piece->gap));
	else if (piece->ending == ENDS_AT_SEAM)
		report(piece, piece->to, SEAM_TEXT);
	check_output();
	progress_add(piece->to - piece->from);
}

static void unfold(const struct runner *runner, const struct step *whole)
{
	struct step run = *whole;
	uint64_t address = run.address;

	for (unsigned int done = 1, left = whole->count - 1; left; done++, left--) {
		const struct spot *spot = spot_measure(view, address, run.bits);
		uint64_t next = spot->target ? spot->target : address + spot->size;

		if (spot->target) {
			struct step part = run;

			part.other = address;
			part.count = done;
			part.is_conditional = false;
			visitor->step(runner, view, &part);
			run.address = next;
			run.count = left;
			done = 0;
		}
		address = next;
	}
	visitor->step(runner, view, &run);
}

static void consume(const struct piece *piece, const struct step *steps, size_t count)
{
	if (!is_inside_piece)
		begin_piece(piece);
	for (const struct step *step = steps; step < steps + count; step++) {
		if (step->is_folded)
			unfold(&piece->runner, step);
		else if (step->kind < STEP_VIEW || step->kind == STEP_COUNT)
			visitor->step(&piece->runner, view, step);
		else if (step->kind == STEP_VIEW)
			view = step->view;
		else if (step->kind == STEP_OVERFLOW)
			report(piece, step->other, describe_overflow(step->address, step->tsc));
		else if (step->kind == STEP_ERROR)
			report_error(piece, step);
	}
	is_inside_piece = steps[count - 1].kind != STEP_PIECE_END;
	if (!is_inside_piece)
		end_piece(piece);
}

static bool is_passed_over(const struct piece *piece)
{
	uint64_t size = piece->to - piece->from;

	if (bytes_to_pass <= size) {
		bytes_to_pass = 0;
		return false;
	}
	bytes_to_pass -= size;
	return true;
}

static bool produce(struct piece *piece)
{
	while (plan_next(piece)) {
		bool is_early = is_passed_over(piece);

		if (piece->ending == ENDS_IN_GAP &&
		    !when_overlaps(piece->gap.tsc, piece->gap.end_tsc))
			piece->ending = ENDS_IN_ORDER;
		if (!is_early && input_wants_thread(piece->runner.tid) &&
		    when_overlaps(piece->tsc, piece->end_tsc))
			return true;
		progress_add(piece->to - piece->from);
		/* A gap may have swallowed any thread's trace. */
		if (!is_early && piece->ending == ENDS_IN_GAP) {
			piece->from = piece->to;
			piece->skipped = 0;
			piece->is_exec = false;
			return true;
		}
		free(piece->turns);
	}
	return false;
}

/* Returns the number of lines, hidden or not. */
static uint64_t pass(uint64_t passed_over, uint64_t hidden)
{
	const struct pool_client client = { visitor->detail, visitor->is_timed, produce, consume };

	bytes_to_pass = passed_over;
	hidden_lines = hidden;
	lines = 0;
	progress_begin("decoding", input_size(), visitor->prints);
	plan_begin();
	pool_run(&client);
	progress_hide();
	if (visitor->finish)
		visitor->finish();
	return lines;
}

/* Goes back further and further from the end, until there are enough lines. */
static void pass_last(void)
{
	uint64_t size = input_size(), passed_over, count;

	for (uint64_t reach = 1 << 18;; reach *= 8) {
		passed_over = size - topa_min(size, reach);
		count = pass(passed_over, UINT64_MAX);
		if (count >= when.last || !passed_over)
			break;
	}
	pass(passed_over, count - topa_min(count, when.last));
}

int walk(const struct visitor *chosen)
{
	visitor = chosen;
	decoders_prepare();
	if (when.last)
		pass_last();
	else
		pass(0, 0);
	if (problems > MOST_MESSAGES)
		warn("and %" PRIu64 " more gaps or errors", problems - MOST_MESSAGES);
	return input_finish(problems);
}
