// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "walk.h"

#define MOST_MESSAGES 20

/* Trace that decodes alone: from one task event to the next. */
struct slice {
	const struct ipt_stream *stream;
	size_t begin;
	size_t end;
	uint64_t tsc;
	uint64_t end_tsc;
	bool is_exec;
	struct runner runner;
	/* The events that lie inside it. */
	size_t first_event;
	size_t end_event;
};

static struct ipt_capture capture;
static const struct visitor *visitor;
static struct pt_cpu chosen_cpu;
static int chosen_tid;
static size_t problems;

static void parse_cpu(const char *text)
{
	char *copy = must(strdup(text)), *rest = copy;
	uint64_t parts[3] = {};
	size_t count = 0;

	while (rest && count < 3 && read_number(strsep(&rest, "/"), &parts[count]) &&
	       parts[count] <= UINT8_MAX)
		count++;
	if (rest || count < 2 || (count == 2 && strchr(text, '/') != strrchr(text, '/')))
		die_usage("--cpu takes family/model/stepping, such as 6/94/3, not '%s'", text);
	free(copy);
	chosen_cpu = (struct pt_cpu){ pcv_intel, parts[0], parts[1], parts[2] };
}

bool walk_options(int argc, char **argv, struct option own)
{
	enum { OPTION_ELF = 256, OPTION_CPU, OPTION_TID };
	const struct option options[] = {
		{ "elf", required_argument, NULL, OPTION_ELF },
		{ "cpu", required_argument, NULL, OPTION_CPU },
		{ "tid", required_argument, NULL, OPTION_TID },
		own,
		{},
	};

	for (;;) {
		int option = next_option(argc, argv, ":", options);

		if (option == OPTION_ELF)
			spaces_add_elf(optarg);
		else if (option == OPTION_CPU)
			parse_cpu(optarg);
		else if (option == OPTION_TID)
			chosen_tid = (int)parse_number("--tid", optarg, INT_MAX);
		else
			return option != -1;
	}
}

void print_runner(const struct runner *runner)
{
	static struct runner shown;

	if (!capture.description || (shown.tid == runner->tid && shown.space == runner->space))
		return;
	shown = *runner;
	printf("[thread %d of process %d", runner->tid, runner->pid);
	if (*space_name(runner->space))
		fputs(", ", stdout);
	print_text(stdout, space_name(runner->space));
	puts("]");
}

void print_restart(const struct runner *runner, const char *why)
{
	if (!why)
		return;
	putchar('[');
	print_text(stdout, why);
	puts("]");
}

void print_place(struct place place, uint64_t address)
{
	if (place.symbol) {
		print_text(stdout, place.symbol->name);
		if (place.offset != place.symbol->offset)
			printf("+%#" PRIx64, place.offset - place.symbol->offset);
	} else if (place.file) {
		print_text(stdout, place.file);
		printf("+%#" PRIx64, place.offset);
	} else {
		printf("%#" PRIx64, address);
	}
}

static void report(const struct slice *slice, uint64_t offset, const char *what)
{
	if (visitor->restart)
		visitor->restart(&slice->runner, what);
	if (problems++ < MOST_MESSAGES)
		warn("%s, offset %" PRIu64 ": %s", slice->stream->name, offset, what);
}

static uint64_t offset_of(const struct slice *slice, const struct pt_insn_decoder *decoder)
{
	uint64_t offset = 0;

	pt_insn_get_offset(decoder, &offset);
	return slice->begin + offset;
}

static int take_events(struct slice *slice, struct pt_insn_decoder *decoder, int status)
{
	while (status >= 0 && (status & pts_event_pending)) {
		struct pt_event event;

		status = pt_insn_event(decoder, &event, sizeof(event));
		if (status < 0 || event.status_update)
			continue;
		if (event.type == ptev_overflow)
			report(slice, offset_of(slice, decoder),
			       capture.description ? "gap: the CPU overflowed" :
						     "gap: an OVF packet");
		else if (visitor->event)
			visitor->event(&slice->runner, &event);
	}
	return status;
}

static int take_instructions(struct slice *slice, struct pt_insn_decoder *decoder, int status,
			     uint64_t *address)
{
	for (;;) {
		struct pt_insn insn = {};

		status = take_events(slice, decoder, status);
		/* Behind the last packet, nothing says how far execution went. */
		if (status < 0 || (status & pts_eos))
			return status < 0 ? status : -pte_eos;
		status = pt_insn_next(decoder, &insn, sizeof(insn));
		*address = insn.ip;
		if (insn.iclass != ptic_error && visitor->instruction)
			visitor->instruction(&slice->runner, &insn);
	}
}

static void report_error(const struct slice *slice, uint64_t offset, int status, uint64_t address)
{
	char *text;
	int length;

	if (status == -pte_nomap)
		length = asprintf(&text, "no code at %#" PRIx64 ": %s", address,
				  space_explain(slice->runner.space, address));
	else
		length = asprintf(&text, "%s, near %#" PRIx64, pt_errstr(pt_errcode(status)),
				  address);
	if (length < 0)
		die("out of memory");
	report(slice, offset, text);
	free(text);
}

static void configure(struct pt_config *config, const struct slice *slice, size_t end)
{
	const struct ipt_caps *caps = &capture.caps;

	pt_config_init(config);
	config->begin = (uint8_t *)slice->stream->trace + slice->begin;
	config->end = (uint8_t *)slice->stream->trace + end;
	config->cpu = chosen_cpu;
	if (!config->cpu.vendor && caps->family)
		config->cpu =
			(struct pt_cpu){ pcv_intel, caps->family, caps->model, caps->stepping };
	if (config->cpu.vendor)
		pt_cpu_errata(&config->errata, &config->cpu);
	/* Most CPUs have this one, and allowing for it does no harm on the rest. */
	config->errata.bdm70 = 1;
	config->cpuid_0x15_eax = caps->tsc_denominator;
	config->cpuid_0x15_ebx = caps->tsc_numerator;
	config->nom_freq = caps->nominal_ratio;
	config->mtc_freq = capture.mtc_period;
	config->addr_filter = spaces_filter(slice->tsc);
}

/* The driver's OVF ends a slice, and its event says more about it than libipt can. */
static size_t end_of_packets(const struct slice *slice)
{
	for (size_t n = slice->first_event; n < slice->end_event; n++)
		if (slice->stream->events[n].type == IPT_EVENT_GAP &&
		    slice->stream->events[n].position + 2 == slice->end)
			return slice->end - 2;
	return slice->end;
}

static void decode_packets(struct slice *slice, size_t end)
{
	struct pt_insn_decoder *decoder;
	uint64_t address = 0, synced = UINT64_MAX;
	struct pt_config config;

	configure(&config, slice, end);
	decoder = must(pt_insn_alloc_decoder(&config));
	pt_insn_set_image(decoder, space_image(slice->runner.space, slice->end_tsc));
	for (;;) {
		int status = pt_insn_sync_forward(decoder);
		uint64_t offset = 0;

		pt_insn_get_sync_offset(decoder, &offset);
		if (status == -pte_eos || offset == synced)
			break;
		synced = offset;
		status = take_instructions(slice, decoder, status, &address);
		if (status == -pte_eos)
			break;
		report_error(slice, offset_of(slice, decoder), status, address);
	}
	pt_insn_free_decoder(decoder);
}

static void decode_slice(struct slice *slice)
{
	size_t end = end_of_packets(slice);

	slice->runner.space = space_at(slice->runner.pid, slice->tsc);
	if (!chosen_tid || slice->runner.tid == chosen_tid) {
		if (slice->is_exec && visitor->restart)
			visitor->restart(&slice->runner, NULL);
		if (end > slice->begin)
			decode_packets(slice, end);
	}
	for (size_t n = slice->first_event; n < slice->end_event; n++)
		if (slice->stream->events[n].type == IPT_EVENT_GAP)
			report(slice, slice->stream->events[n].position,
			       input_describe_gap(&capture, &slice->stream->events[n]));
}

static bool begins_slice(const struct ipt_event *event)
{
	return event->type == IPT_EVENT_SWITCH || event->type == IPT_EVENT_EXEC;
}

/* Ends @slice, which has its beginning and its first event, at the next task event. */
static void find_end(struct slice *slice)
{
	const struct ipt_stream *stream = slice->stream;
	size_t n = slice->first_event;

	while (n < stream->event_count && !begins_slice(&stream->events[n]))
		n++;
	slice->end_event = n;
	slice->end = stream->size;
	slice->end_tsc = UINT64_MAX;
	if (n < stream->event_count && stream->events[n].position < stream->size) {
		slice->end = stream->events[n].position;
		slice->end_tsc = stream->events[n].tsc;
	}
}

static void advance(struct slice *slice)
{
	const struct ipt_event *event;

	if (slice->end == slice->stream->size) {
		slice->stream = NULL;
		return;
	}
	event = &slice->stream->events[slice->end_event];
	slice->begin = slice->end;
	slice->tsc = event->tsc;
	slice->is_exec = event->type == IPT_EVENT_EXEC;
	slice->runner = (struct runner){ .pid = event->task.pid, .tid = event->task.tid };
	slice->first_event = slice->end_event + 1;
	find_end(slice);
}

static void decode_streams(void)
{
	struct slice *slices = must(calloc(capture.stream_count + 1, sizeof(*slices)));

	for (size_t n = 0; n < capture.stream_count; n++) {
		slices[n].stream = &capture.streams[n];
		find_end(&slices[n]);
	}
	for (;;) {
		struct slice *first = NULL;

		for (size_t n = 0; n < capture.stream_count; n++)
			if (slices[n].stream && (!first || slices[n].tsc < first->tsc))
				first = &slices[n];
		if (!first)
			break;
		decode_slice(first);
		advance(first);
	}
	free(slices);
}

static void warn_of_skipped_starts(void)
{
	for (size_t n = 0; n < capture.stream_count; n++) {
		size_t skipped = ipt_find_psb(capture.streams[n].trace, capture.streams[n].size);

		if (skipped)
			warn("%s: skipped %zu bytes before the first PSB", capture.streams[n].name,
			     skipped);
	}
}

int walk(int argc, char **argv, const struct visitor *chosen_visitor)
{
	visitor = chosen_visitor;
	input_open(&capture, argc, argv);
	if (capture.description)
		spaces_load(&capture);
	else if (chosen_tid)
		die_usage("--tid needs a capture; only those name their threads");
	else
		warn_of_skipped_starts();
	decode_streams();
	if (problems > MOST_MESSAGES)
		warn("and %zu more gaps or errors", problems - MOST_MESSAGES);
	problems += input_check_whole(&capture);
	return problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
