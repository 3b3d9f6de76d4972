// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ipt crash: the signal, the thread, the stack and the last source lines of each crash. */
#include <inttypes.h>
#include <signal.h>

#include "cli/input/calls.h"
#include "cli/input/stack.h"
#include "cli/signals.h"
#include "lib/analysis/crash.h"

#define MOST_FRAMES 64
#define BRIEF_FRAMES 5
#define LAST_LINES 10
#define OVERWRITTEN ", so its return address was overwritten."
#define NO_FRAME "the kernel could not write a signal's frame"

enum { OPTION_BRIEF = 1 };

/* An instruction that stands for a source line, or without lines for a branch. */
struct recent_line {
	const struct iptflow_code *code;
	uint64_t address;
	const char *file;
	int line;
};

static bool is_brief;

static int take(void *search, const struct iptflow_call *entry)
{
	return ipt_crash_search_take(search, entry);
}

static void print_heading(const struct ipt_crashed_thread *crashed)
{
	const struct iptflow_crash *crash = crashed->crash;

	if (crash && !crash->tid) {
		printf("The kernel %s on CPU %d.\n", crash->is_panic ? "panicked" : "oopsed",
		       crash->cpu);
		return;
	}
	if (crash)
		print_and_free("", describe_signal(crash));
	fputs(crash ? " killed " : "The end of ", stdout);
	if (crashed->thread)
		print_thread_name(crashed->thread);
	else if (crash)
		printf("thread %d of process %d", crash->tid, crash->pid);
	if (crash && crash->tsc)
		printf(" at %s", format_time(crash->tsc).text);
	puts(crash ? "." : ":");
}

static void print_instruction(const char *title, const struct iptflow_code *code, uint64_t address,
			      uint8_t isa)
{
	printf("%s '%s' in ", title, iptflow_disassemble(code, address, isa).text);
	print_place(code, address);
	puts(".");
}

/* Says where the return that ends @moment was to lead, unless that is @target, where it went. */
static void print_expected_return(const struct ipt_moment *moment, uint8_t isa, uint64_t target,
				  const char *conclusion)
{
	const struct ipt_backtrace *call = moment->stack;
	uint64_t expected;

	while (call && (call->marks & IPTFLOW_MARK_TAIL))
		call = call->caller;
	if (!call || !call->from || call->is_hidden || (call->marks & IPTFLOW_MARK_ENTRY))
		return;
	expected = call->from + iptflow_instruction_size(call->code, call->from, isa);
	if (expected == target)
		return;
	print_and_free("It should have returned to ", label_name(call->code, expected));
	puts(conclusion);
}

/* Names an address at which no code could run. What the input has there is from an earlier time. */
static void print_dead_end(const struct ipt_crashed_thread *crashed)
{
	const struct ipt_moment *fault = &crashed->steps.interrupt;
	uint64_t address = fault->item.address;
	const char *file = iptflow_locate(input, fault->code, address).file;
	struct iptflow_instruction instruction =
		iptflow_disassemble(fault->code, address, crashed->steps.latest.item.isa);

	printf("It went to 0x%" PRIx64, address);
	if (file && *file) {
		print_and_free(", where ", label_name(fault->code, address));
		fputs(" had been mapped", stdout);
	}
	puts(".");
	/* A store to its own first byte gives the same signal. The first operand is the one written. */
	if (crashed->crash && crashed->crash->code == SEGV_ACCERR &&
	    strcspn(instruction.text, "[") < strcspn(instruction.text, ","))
		printf("Or that code is still executable, and '%s' tried to overwrite itself.\n",
		       instruction.text);
}

/* An address that is not canonical faults at the branch, be it the target's or the operand's. */
static void print_invalid_branch(const struct ipt_moment *fault, uint8_t isa)
{
	uint64_t address = fault->item.address;
	struct iptflow_instruction branch = iptflow_disassemble(fault->code, address, isa);

	if (strchr(branch.text, '[')) {
		print_instruction("It stopped at", fault->code, address, isa);
		puts("Either its operand's address or its target is invalid, or " NO_FRAME
		     " there.");
		return;
	}
	puts("Unless " NO_FRAME ", the cause is as follows.");
	print_instruction("The wild branch is", fault->code, address, isa);
	puts("Its target is no valid address, so the trace does not have it.");
	if (branch.branch == IPTFLOW_RETURN)
		print_expected_return(fault, isa, 0, OVERWRITTEN);
}

/* Prints how the trace ends. Returns the moment whose stack is the crash's, and its address. */
static const struct ipt_moment *print_ending(const struct ipt_crashed_thread *crashed,
					     uint64_t *address)
{
	const struct ipt_moment *latest = &crashed->steps.latest,
				*fault = &crashed->steps.interrupt;
	const struct iptflow_crash *crash = crashed->crash;
	bool is_fault = crash && !crashed->may_go_on && (!crash->tid || is_raised_by_fault(crash));
	uint8_t isa = latest->item.isa;

	*address = fault->item.address;
	switch (ipt_thread_ending(crashed)) {
	case IPT_ENDS_IN_FAULT:
		print_instruction(is_fault ? "The fault came at" : "It was interrupted at",
				  fault->code, *address, isa);
		return fault;
	case IPT_ENDS_IN_UNSURE_FAULT:
		print_instruction("It stopped at", fault->code, *address, isa);
		puts("Either that instruction faulted, or " NO_FRAME " there.");
		return fault;
	case IPT_ENDS_AT_WILD_BRANCH:
		print_invalid_branch(fault, isa);
		return fault;
	case IPT_ENDS_IN_WILD_BRANCH:
		print_instruction("The wild branch is", latest->code, latest->item.last, isa);
		print_dead_end(crashed);
		if (latest->item.branch == IPTFLOW_RETURN)
			print_expected_return(latest, isa, *address, OVERWRITTEN);
		break;
	case IPT_ENDS_WITHOUT_CODE:
		puts("It could not fetch its next instruction.");
		print_dead_end(crashed);
		return fault;
	case IPT_ENDS_IN_SYSTEM_CALL:
		print_instruction("It was in the system call", latest->code, latest->item.last,
				  isa);
		break;
	case IPT_ENDS_IN_PANIC:
		print_instruction("It called panic() by", latest->code, latest->item.last, isa);
		break;
	case IPT_ENDS_OUTSIDE_FILTERS:
		print_instruction("It crashed in untraced code. It had left the trace by",
				  latest->code, latest->item.last, isa);
		break;
	default:
		print_instruction("Its trace ends with", latest->code, latest->item.last, isa);
	}
	*address = latest->item.last;
	return latest;
}

/* Keeps the last LAST_LINES in @lines, each at its number modulo that. */
static void add_line(struct recent_line *lines, size_t *count, const struct iptflow_code *code,
		     uint64_t address, bool stands_for_itself)
{
	const struct recent_line *before = *count ? &lines[(*count - 1) % LAST_LINES] : NULL;
	struct recent_line now = { .code = code, .address = address };

	now.file = iptflow_source(input, code, address, &now.line);
	if (now.file ? !before || before->file != now.file || before->line != now.line :
		       stands_for_itself)
		lines[(*count)++ % LAST_LINES] = now;
}

static void print_last_lines(const struct ipt_last_steps *steps, uint64_t last_address)
{
	uint64_t first = steps->recent_count > IPT_RECENT_RANGES ?
				 steps->recent_count - IPT_RECENT_RANGES :
				 0;
	struct recent_line lines[LAST_LINES];
	size_t count = 0;

	for (uint64_t n = first; n < steps->recent_count; n++) {
		const struct ipt_moment *range = &steps->recent[n % IPT_RECENT_RANGES];
		uint64_t address = range->item.address;

		for (uint32_t left = range->item.count; left; left--) {
			add_line(lines, &count, range->code, address, left == 1);
			address += iptflow_instruction_size(range->code, address, range->item.isa);
		}
	}
	if (last_address != steps->latest.item.last)
		add_line(lines, &count, steps->latest.code, last_address, true);
	puts("\nLast lines, oldest first:");
	for (size_t n = count > LAST_LINES ? count - LAST_LINES : 0; n < count; n++) {
		const struct recent_line *line = &lines[n % LAST_LINES];

		fputs("  ", stdout);
		print_place(line->code, line->address);
		print_source_text(line->code, line->address);
		putchar('\n');
	}
}

/* A smashed return address can lead into real code, which then runs on for a while. */
static void print_stray_return(const struct ipt_last_steps *steps, const struct ipt_moment *end)
{
	const struct ipt_moment *stray = &steps->stray;

	if (!stray->code || (end == &steps->latest && stray->item.last == end->item.last))
		return;
	puts("\nBefore that, a return went where no call expected it.");
	print_instruction("The wild branch is", stray->code, stray->item.last, stray->item.isa);
	print_and_free("It went to ", stray->item.next ? label_name(stray->code, stray->item.next) :
							 text_of("0x0"));
	puts(".");
	if (stray->item.branch == IPTFLOW_RETURN)
		print_expected_return(
			stray, stray->item.isa, stray->item.next,
			". Either its return address was overwritten, or this is how a fibre began.");
	print_stack(stray->code, stray->item.last, stray->stack,
		    is_brief ? BRIEF_FRAMES : MOST_FRAMES);
}

/* Returns whether the trace reaches the crash. */
static bool print_thread_end(const struct ipt_crashed_thread *crashed)
{
	enum ipt_ending ending = ipt_thread_ending(crashed);
	const struct ipt_moment *end;
	uint64_t address;

	print_heading(crashed);
	if (ending == IPT_ENDS_UNSEEN) {
		puts("The trace has none of its code.");
		return false;
	}
	if (crashed->may_go_on)
		puts("Trace is missing after what follows, so the crash may have come later and elsewhere.");
	end = print_ending(crashed, &address);
	if (crashed->steps.recurses_silently)
		puts("It was in an endless recursion. The trace does not count its calls, so the stack can lack most of them.");
	if (!is_brief)
		puts("\nStack, from the trace:");
	print_stack(end->code, address, end->stack, is_brief ? BRIEF_FRAMES : MOST_FRAMES);
	print_stray_return(&crashed->steps, end);
	if (ending == IPT_ENDS_WITHOUT_CODE)
		address = crashed->steps.latest.item.last;
	if (!is_brief)
		print_last_lines(&crashed->steps, address);
	return !crashed->may_go_on;
}

/* Signals that dump no core, such as SIGPIPE, are looked into only if there is no real crash. */
static size_t add_crashes(struct ipt_crash_search *search)
{
	const struct iptflow_crash *crashes;
	size_t count = iptflow_crashes(input, &crashes), added = 0;

	for (int takes_any = 0; takes_any < 2 && !added; takes_any++) {
		for (const struct iptflow_crash *crash = crashes; crash < crashes + count;
		     crash++) {
			if ((selection.flags & IPTFLOW_ONE_THREAD) && crash->tid != selection.tid)
				continue;
			if (!takes_any && crash->tid && !dumps_core(crash->signal))
				continue;
			check(ipt_crash_search_add(search, crash));
			added++;
		}
	}
	return added;
}

static bool is_aborting(const struct ipt_crashed_thread *crashed)
{
	for (const struct ipt_backtrace *call = crashed->steps.latest.stack; call;
	     call = call->caller) {
		const struct iptflow_function *function =
			iptflow_locate(input, call->code, call->address).function;

		if (function && !strcmp(function->symbol, "abort"))
			return true;
	}
	return false;
}

/* Where no signal is recorded: 2 for a thread that has surely crashed, 1 if it may have, or 0. */
static int suspicion_of(const struct ipt_crashed_thread *crashed)
{
	enum ipt_ending ending = ipt_thread_ending(crashed);

	if (crashed->crash || ending == IPT_ENDS_IN_WILD_BRANCH || ending == IPT_ENDS_IN_PANIC ||
	    is_aborting(crashed))
		return 2;
	return ending == IPT_ENDS_IN_FAULT;
}

static int compare_threads(const void *left, const void *right)
{
	const struct ipt_crashed_thread *a = *(struct ipt_crashed_thread *const *)left;
	const struct ipt_crashed_thread *b = *(struct ipt_crashed_thread *const *)right;

	if (a->crash)
		return (a->crash > b->crash) - (a->crash < b->crash);
	return suspicion_of(b) - suspicion_of(a) ?:
		       ipt_compare(a->steps.latest.item.tsc, b->steps.latest.item.tsc);
}

static void print_no_crash(void)
{
	const struct iptflow_crash *crashes;

	if (iptflow_crashes(input, &crashes))
		printf("Thread %d did not crash, but thread %d did.\n", selection.tid,
		       crashes->tid);
	else
		puts("No crash is recorded.");
}

static bool print_threads(const struct ipt_crash_search *search)
{
	struct ipt_crashed_thread **threads =
		must(ipt_table_sort(&search->threads, compare_threads));
	size_t count = 0, most = is_brief ? 1 : SIZE_MAX;
	bool is_whole = true;

	while (threads[count] && suspicion_of(threads[count]))
		count++;
	if (search->follows_all)
		printf("This kind of input records no signals. %s\n",
		       count ? "These threads may have crashed, or may only have been interrupted." :
			       "No thread ends in a fault.");
	else if (!count)
		print_no_crash();
	for (size_t n = 0; n < count && n < most; n++) {
		if (n || search->follows_all)
			putchar('\n');
		is_whole &= print_thread_end(threads[n]);
	}
	if (count > most)
		printf("[%zu more]\n", count - most);
	free(threads);
	return is_whole;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { { "brief", no_argument, NULL, OPTION_BRIEF }, {} };
	struct ipt_crash_search search = {};
	bool is_whole;
	int status;

	while (input_option(argc, argv, options, LISTING_OPTIONS) != -1)
		is_brief = true;
	window_refuse_count();
	input_open(argc, argv);
	if (selection.to_tsc || (selection.flags & IPTFLOW_ONE_CPU))
		die_usage("--to and -C could cut a crash off; --from and --last choose a part");
	search.flow = input;
	search.follows_all = !iptflow_info(input)->has_crashes;
	selection.flags |= IPTFLOW_TIMED;
	if (add_crashes(&search) || search.follows_all)
		calls_feed(IPTFLOW_WITH_BRANCHES, take, &search, !is_brief);
	is_whole = print_threads(&search);
	ipt_crash_search_free(&search);
	status = listing_finish();
	return is_whole ? status : EXIT_FAILURE;
}

const struct command crash_command = {
	.name = "crash",
	.summary = "show the signal, thread, stack and last source lines of each crash",
	.help = "Usage: ipt crash [OPTION]... INPUT\n\n"
		"For each thread that a signal has killed, or for a kernel's panic, prints the\n"
		"instruction or the wild branch, the stack and the last source lines. The stack\n"
		"comes from the trace, so it is right even if the real one was overwritten.\n\n"
		"  --brief            print only the first lines about the first crash\n" ELF_HELP
		"  --from T           only from this time on, as for ipt calls\n" LAST_TIME_HELP
			TID_HELP SETTINGS_HELP,
	.run = run,
};
