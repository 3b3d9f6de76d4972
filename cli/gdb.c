// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * ipt gdb: decodes the input, leaves a child behind to serve it, and becomes gdb. The two talk
 * through a pair of pipes, so no other process can connect.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cli/gdb/stub.h"
#include "cli/input/listing.h"
#include "cli/signals.h"
#include "lib/analysis/table.h"

/* gdb takes some microseconds and some tens of bytes for each instruction. */
#define USUAL_INSTRUCTIONS 2000000
#define PAGE_BITS 12

struct program {
	struct ipt_key key;
	const struct iptflow_thread *latest_thread;
	uint64_t instructions;
};

static char **arguments;
static size_t argument_count;

static int count_instructions(void *programs, const struct iptflow_batch *batch)
{
	struct program *program =
		must(ipt_table_get(programs, IPT_KEY(batch->thread->program), sizeof(*program)));

	for (size_t n = 0; n < batch->count; n++) {
		if (batch->items[n].kind == IPTFLOW_RANGE) {
			program->instructions += batch->items[n].count;
			program->latest_thread = batch->thread;
		}
	}
	return 0;
}

static const struct iptflow_crash *first_crash(void)
{
	const struct iptflow_crash *crashes;
	size_t count = iptflow_crashes(input, &crashes);

	for (size_t n = 0; n < count && !(selection.flags & IPTFLOW_ONE_THREAD); n++)
		if (!crashes[n].tid || dumps_core(crashes[n].signal))
			return &crashes[n];
	return NULL;
}

/* gdb sees one address space: the last program of the process that crashed, or else the busiest. */
static uint32_t choose_program(const struct iptflow_crash *crash)
{
	const struct program *busiest = NULL, *crashed = NULL;
	struct ipt_table programs = {};
	size_t cursor = 0, count = 0;
	uint32_t chosen;

	listing_read_batches(count_instructions, &programs, true);
	for (const struct program *one; (one = ipt_table_next(&programs, &cursor));) {
		const struct iptflow_thread *thread = one->latest_thread;

		if (!thread)
			continue;
		count++;
		if (!busiest || one->instructions > busiest->instructions)
			busiest = one;
		if (crash && thread->pid == crash->pid &&
		    (!crashed || thread->program > crashed->latest_thread->program))
			crashed = one;
	}
	listing_finish();
	if (!busiest)
		die("%s has no instruction to replay%s", iptflow_info(input)->name,
		    window_is_limited() ? " in that time" : "");
	crashed = crashed ?: busiest;
	if (count > 1)
		warn("of %zu programs, this is '%s' in process %d; --tid chooses another", count,
		     crashed->latest_thread->name, crashed->latest_thread->pid);
	chosen = crashed->latest_thread->program;
	ipt_table_free(&programs);
	return chosen;
}

static int take_history(void *histories, const struct iptflow_batch *batch)
{
	return ipt_histories_take(histories, batch);
}

static bool has_crashed(const struct iptflow_thread *thread, const struct iptflow_crash *crash)
{
	return crash->tid ? thread->tid == crash->tid : thread->cpu == crash->cpu;
}

static const struct ipt_history *choose_thread(const struct ipt_histories *histories,
					       const struct iptflow_crash *crash)
{
	const struct ipt_history *first = NULL;

	for (size_t n = 0; n < histories->count; n++) {
		const struct ipt_history *history = &histories->threads[n];

		if (!history->span_count)
			continue;
		if (crash && has_crashed(history->thread, crash))
			return history;
		first = first ?: history;
	}
	return first;
}

static void warn_of_limits(const struct ipt_histories *histories)
{
	size_t warnings = 0;

	warn("a trace has no data values: gdb knows no variable, and no register but the program counter");
	warn("this is the end of the trace; after any step back, backtrace has the callers");
	for (size_t n = 0; n < histories->count && warnings < MOST_MESSAGES; n++) {
		const struct ipt_history *history = &histories->threads[n];

		if (history->dropped && ++warnings)
			warn("gdb gets the last %" PRIu64 " of %" PRIu64
			     " instructions of thread %d: %s",
			     history->instructions, history->instructions + history->dropped,
			     history->thread->tid,
			     history->instructions >= histories->most_instructions ?
				     "--last N or --to chooses others" :
				     "before them, trace is missing or the code was different");
	}
}

static void add_argument(char *text)
{
	*APPEND(arguments, argument_count) = text;
}

/* Takes over @text. */
static void add_command(char *text)
{
	add_argument(text_of("-ex"));
	add_argument(text);
}

/* gdb splits a command's arguments as a shell would. */
static void add_symbol_file(const struct iptflow_binary *binary)
{
	char *command;
	size_t size;
	FILE *out = must(open_memstream(&command, &size));

	fprintf(out, "with confirm off -- add-symbol-file -o 0x%" PRIx64 " -- \"", binary->bias);
	for (const char *at = binary->path; *at; at++)
		fprintf(out, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
	fputc('"', out);
	fclose(out);
	add_command(command);
}

static void add_symbol_files(const struct ipt_histories *histories, const struct iptflow_code *code)
{
	struct ipt_table pages = {}, files = {};

	for (size_t n = 0; n < histories->count; n++) {
		const struct ipt_history *history = &histories->threads[n];

		for (size_t span = 0; span < history->span_count; span++) {
			uint64_t address = history->spans[span].first;
			struct iptflow_binary binary;

			if (ipt_table_find(&pages, IPT_KEY(address >> PAGE_BITS)))
				continue;
			must(ipt_table_get(&pages, IPT_KEY(address >> PAGE_BITS),
					   sizeof(struct ipt_key)));
			binary = iptflow_binary(code, address);
			if (!*binary.path ||
			    ipt_table_find(&files, IPT_KEY(binary.identity, binary.bias)))
				continue;
			must(ipt_table_get(&files, IPT_KEY(binary.identity, binary.bias),
					   sizeof(struct ipt_key)));
			add_symbol_file(&binary);
		}
	}
	ipt_table_free(&pages);
	ipt_table_free(&files);
}

/* Returns the command that connects gdb, which must inherit this process's descriptors and id. */
static char *start_stub(const struct replay *replay)
{
	int requests[2], answers[2];
	pid_t child;

	fflush(NULL);
	if (pipe(requests) || pipe(answers))
		die("pipe: %s", strerror(errno));
	child = fork();
	if (child < 0)
		die("fork: %s", strerror(errno));
	close(requests[!child]);
	close(answers[!!child]);
	if (child)
		return text_of("target remote | cat /proc/%d/fd/%d & exec cat >/proc/%d/fd/%d",
			       getpid(), answers[0], getpid(), requests[1]);
	/* Ctrl-C is gdb's. The stub ends when gdb's end of the pipe closes. */
	signal(SIGINT, SIG_IGN);
	stub_serve(replay, must(fdopen(requests[0], "r")), must(fdopen(answers[1], "w")));
	_exit(EXIT_SUCCESS);
}

static int run(int argc, char **argv)
{
	struct ipt_histories histories = {};
	struct replay replay = { .histories = &histories };
	const struct iptflow_crash *crash;
	int own = 1;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	input_option(own, argv, NULL, LISTING_OPTIONS);
	input_open(own, argv);
	input_refuse_coresight("gdb replays only the trace of x86");
	crash = first_crash();
	histories.program = choose_program(crash);
	histories.most_instructions = last_lines ?: USUAL_INSTRUCTIONS;
	selection.flags |= IPTFLOW_TIMED;
	listing_read_batches(take_history, &histories, false);
	ipt_histories_finish(&histories, choose_thread(&histories, crash)->code);
	replay.current = choose_thread(&histories, crash);
	input_print_warnings();
	if (crash && !has_crashed(replay.current->thread, crash))
		warn("gdb starts in a thread that has not crashed, as it gets no trace of the one that has");
	warn_of_limits(&histories);

	add_argument(text_of("gdb"));
	add_argument(text_of("-q"));
	add_symbol_files(&histories, replay.current->code);
	add_command(start_stub(&replay));
	while (++own < argc)
		add_argument(argv[own]);
	add_argument(NULL);
	execvp(arguments[0], arguments);
	die("cannot start gdb: %s", errno == ENOENT ? "it is not installed" : strerror(errno));
}

const struct command gdb_command = {
	.name = "gdb",
	.summary = "step through a recording in gdb, backwards and forwards",
	.help = "Usage: ipt gdb [OPTION]... INPUT [-- GDB-OPTION...]\n\n"
		"Runs gdb at the end of the recording, in the thread that crashed if one did.\n"
		"reverse-step, reverse-continue, breakpoints, backtrace and record\n"
		"function-call-history work. A trace has no data values, so variables, memory and\n"
		"registers cannot be read, and watchpoints fail. The exit status is gdb's.\n"
		"This needs Intel PT.\n\n"
		"  --last N           give gdb each thread's last N instructions (default 2000000)\n" SUMMARY_HELP,
	.run = run,
};
