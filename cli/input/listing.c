// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "cli/progress.h"
#include "listing.h"
#include "topa/types.h"

/* How much of the trace's end is searched first for the lines of --last N. */
#define FIRST_REACH (256 << 10)

uint64_t listing_lines, listing_hidden_lines;
static uint64_t problems, guest_spans, omissions;

/* Returns the number of lines, hidden or not. */
static uint64_t run_pass(void (*pass)(void), bool prints, uint64_t hidden_lines)
{
	listing_lines = 0;
	listing_hidden_lines = hidden_lines;
	progress_begin("decoding", input_size(), prints);
	pass();
	progress_hide();
	return listing_lines;
}

/* Goes back further and further from the end, until there are enough lines. Gives the surplus. */
static uint64_t find_last_lines(void (*pass)(void), bool prints)
{
	for (selection.last_bytes = FIRST_REACH;; selection.last_bytes *= 8) {
		uint64_t count = run_pass(pass, prints, UINT64_MAX);

		if (count >= last_lines || selection.last_bytes >= input_size())
			return count - topa_min(count, last_lines);
	}
}

int listing_run(void (*pass)(void), bool prints)
{
	run_pass(pass, prints, last_lines ? find_last_lines(pass, prints) : 0);
	return listing_finish();
}

int listing_finish(void)
{
	uint64_t count = problems;

	if (problems > MOST_MESSAGES)
		warn("and %" PRIu64 " more gaps or errors", problems - MOST_MESSAGES);
	if (guest_spans)
		warn("a virtual machine's guest ran in %" PRIu64 " span%s, whose code is left out",
		     guest_spans, plural(guest_spans));
	if (omissions)
		warn("this capture has only the trace that --slower-than has kept");
	problems = 0;
	guest_spans = 0;
	omissions = 0;
	return input_finish(count);
}

void listing_read_batches(int (*take)(void *context, const struct iptflow_batch *batch),
			  void *context, bool reports)
{
	struct iptflow_reader *reader;
	struct iptflow_batch batch;

	progress_begin("decoding", input_size(), false);
	check(iptflow_reader_open(&reader, input, &selection, IPTFLOW_RANGES));
	while (check(iptflow_read(reader, &batch))) {
		check(take(context, &batch));
		for (size_t n = 0; reports && n < batch.count; n++) {
			const struct iptflow_item *item = &batch.items[n];

			if (item->kind >= IPTFLOW_SKIP && item->kind <= IPTFLOW_ERROR)
				listing_report(batch.thread, batch.code, item);
			else if (item->kind == IPTFLOW_GUEST_ENTRY)
				listing_count_guest(item);
		}
	}
	iptflow_reader_close(reader);
	progress_hide();
}

void listing_count_guest(const struct iptflow_item *event)
{
	guest_spans += event->kind == IPTFLOW_GUEST_ENTRY && listing_shows_remarks();
}

static const char *advice_on(const struct iptflow_code *code, const struct iptflow_item *item)
{
	if (item->kind != IPTFLOW_ERROR || item->cause != IPTFLOW_ERROR_NO_CODE ||
	    iptflow_locate(input, code, item->address).file)
		return "";
	return (int64_t)item->address < 0 ? "; --elf can name an image" : "; --elf can name one";
}

const char *listing_report(const struct iptflow_thread *thread, const struct iptflow_code *code,
			   const struct iptflow_item *item)
{
	static char *text;

	free(text);
	text = text_of("%s%s", iptflow_describe(input, code, item), advice_on(code, item));
	if (item->kind == IPTFLOW_GAP && item->cause == IPTFLOW_GAP_LEFT_OUT)
		omissions++;
	else if (listing_shows_remarks() &&
		 (item->kind == IPTFLOW_SKIP || problems++ < MOST_MESSAGES))
		warn_at(thread->stream_name, item->offset, text);
	return text;
}

static void print_id(const char *what, int id, const char *name)
{
	printf("%s %d", what, id);
	if (!*name)
		return;
	fputs(" (", stdout);
	print_text(stdout, name);
	putchar(')');
}

void print_thread_name(const struct iptflow_thread *thread)
{
	if (!thread->tid) {
		print_text(stdout, thread->stream_name);
		return;
	}
	print_id("thread", thread->tid, thread->thread_name);
	print_id(" of process", thread->pid, thread->name);
}

void print_remark(const char *text)
{
	putchar('[');
	print_text(stdout, text);
	puts("]");
}

void print_thread(const struct iptflow_thread *thread)
{
	static const struct iptflow_thread *shown;
	uint32_t kind;

	if (shown && shown->id == thread->id && shown->program == thread->program)
		return;
	shown = thread;
	kind = iptflow_info(input)->kind;
	if (!thread->tid && kind != IPTFLOW_INPUT_CAPTURE) {
		if (kind != IPTFLOW_INPUT_RAW)
			print_remark(thread->stream_name);
		return;
	}
	printf("[thread %d", thread->tid);
	if (kind != IPTFLOW_INPUT_ARM_SNAPSHOT)
		printf(" of process %d", thread->pid);
	if (*thread->name)
		fputs(", ", stdout);
	print_text(stdout, thread->name);
	if (!thread->tid)
		printf(", on CPU %d", thread->cpu);
	puts("]");
}
