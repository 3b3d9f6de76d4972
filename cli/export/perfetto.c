// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A timeline in the JSON trace event format, which Perfetto and Chrome open. */
#include <inttypes.h>
#include <search.h>

#include "cli/input/calls.h"
#include "cli/input/label.h"
#include "cli/json.h"
#include "export.h"
#include "lib/base/compiler.h"

#define NAME_BITS 14
/* The calls of one track must nest, so a fibre's stack has a thread id of its own, from here. */
#define FIRST_STACK_ID 0x50000000

struct track {
	int pid;
	int tid;
	uint32_t program;
};

static FILE *out;

/* Takes over @value. */
static char *dump(json_t *value)
{
	char *text = must(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT));

	json_decref(value);
	return text;
}

/* The text that depends only on what was called and from where, without the braces around it. */
struct function_keys {
	const struct iptflow_code *code;
	uint64_t address;
	uint64_t from;
	const struct iptflow_inlined *inlined;
	char *keys;
	char *arguments;
};

static char *dump_members(json_t *object)
{
	char *text = dump(must(object)), *members = must(strndup(text + 1, strlen(text) - 2));

	free(text);
	return members;
}

/* Returns NULL if there are none. */
static char *arguments_of(const struct iptflow_call *call)
{
	json_t *arguments = must(json_object());

	if (labels_have_lines)
		json_set_text(arguments, "source", label_source(call->code, call->address));
	if (export_choices.has_inlined)
		json_set_text(arguments, "call_site",
			      label_call_site(call->code, call->from, call->inlined));
	if (json_object_size(arguments))
		return dump_members(arguments);
	json_decref(arguments);
	return NULL;
}

static const struct function_keys *keys_of(const struct iptflow_call *call)
{
	static struct function_keys cache[1 << NAME_BITS];
	uint64_t from = export_choices.has_inlined ? call->from : 0;
	uint64_t hash = call->address + 31 * from + (uintptr_t)call->inlined;
	struct function_keys *known = &cache[hash * GOLDEN_RATIO >> (64 - NAME_BITS)];
	const char *file;
	json_t *keys;

	if (known->code == call->code && known->address == call->address && known->from == from &&
	    known->inlined == call->inlined)
		return known;
	free(known->keys);
	free(known->arguments);
	file = iptflow_locate(input, call->code, call->address).file;
	keys = must(json_object());
	json_set_text(keys, "name",
		      call->inlined ? label_inlined(call->inlined->function) :
				      label_name(call->code, call->address));
	json_object_set_new(keys, "cat", json_text(file ? base_name(file) : ""));
	*known = (struct function_keys){ call->code,	call->address,	    from,
					 call->inlined, dump_members(keys), arguments_of(call) };
	return known;
}

static int compare_tracks(const void *left, const void *right)
{
	const struct track *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->program > b->program) - (a->program < b->program);
}

static void write_name(const struct track *track, const char *what, const char *name)
{
	char *text = dump(json_text(name));

	fprintf(out,
		",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"%s_name\",\"args\":{\"name\":%s}}",
		track->pid, track->tid, what, text);
	free(text);
}

/* Names the track at its first use. Remarks stay on the thread's own. */
static struct track track_of(const struct iptflow_thread *thread, uint32_t stack)
{
	struct track track = { thread->pid, thread->tid, thread->program }, **slot;
	const char *name = thread->tid ? thread->name : thread->stream_name;
	char stack_name[32];
	static void *named;

	if (!thread->tid) {
		track.tid = FIRST_STREAM_ID + (int)thread->stream;
		track.pid = track.tid;
	}
	if (stack)
		track.tid = FIRST_STACK_ID + (int)(stack % (INT32_MAX - FIRST_STACK_ID));
	slot = must(tsearch(&track, &named, compare_tracks));
	if (*slot != &track)
		return track;
	*slot = copy_of(&track, sizeof(track));
	snprintf(stack_name, sizeof(stack_name), "stack %u", stack);
	write_name(&track, "process", name);
	write_name(&track, "thread", stack ? stack_name : thread->tid ? thread->thread_name : name);
	return track;
}

/* The format counts microseconds. */
static void write_time(const char *key, uint64_t ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static uint64_t ns_of(uint64_t tsc)
{
	return iptflow_ns(input, tsc ?: iptflow_info(input)->first_tsc);
}

static void begin_event(char phase, struct track track, uint64_t ns)
{
	fprintf(out, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d", phase, track.pid, track.tid);
	write_time("ts", ns);
}

static void write_arguments(const char *arguments, unsigned int marks)
{
	static const struct {
		unsigned int mark;
		const char *key;
	} keys[] = { { IPTFLOW_MARK_UNKNOWN_DEPTH, "unknown_depth" },
		     { IPTFLOW_MARK_RESTORED, "restored" },
		     { IPTFLOW_MARK_UNFINISHED, "unfinished" },
		     { IPTFLOW_MARK_UNWOUND, "unwound" },
		     { IPTFLOW_MARK_UNSURE_END, "unsure_end" } };
	bool is_open = arguments;

	if (arguments)
		fprintf(out, ",\"args\":{%s", arguments);
	for (size_t n = 0; n < ARRAY_SIZE(keys); n++) {
		if (!(marks & keys[n].mark))
			continue;
		fprintf(out, "%s\"%s\":true", is_open ? "," : ",\"args\":{", keys[n].key);
		is_open = true;
	}
	if (is_open)
		fputc('}', out);
}

static void write_call(const struct iptflow_call *call)
{
	static const char phases[] = {
		[IPTFLOW_CALL_BEGINS] = 'B', [IPTFLOW_CALL_ENDS] = 'E', [IPTFLOW_CALL_WHOLE] = 'X'
	};
	uint64_t start = ns_of(call->start_tsc), end = ns_of(call->end_tsc);
	const struct function_keys *known;

	if (end < start)
		end = start;
	if (call->kind == IPTFLOW_CALL_WHOLE && end - start < export_choices.least_ns)
		return;
	known = keys_of(call);
	begin_event(phases[call->kind], track_of(call->thread, call->stack),
		    call->kind == IPTFLOW_CALL_ENDS ? end : start);
	if (call->kind == IPTFLOW_CALL_WHOLE)
		write_time("dur", end - start);
	fprintf(out, ",%s", known->keys);
	write_arguments(known->arguments, call->marks);
	fputc('}', out);
}

static void write_remark(const struct iptflow_call *remark)
{
	uint64_t tsc = remark->kind == IPTFLOW_REMARK_EVENT ? remark->event.tsc : remark->start_tsc;
	const char *words = calls_report(remark);
	char *text;

	if (!words)
		return;
	text = dump(json_text(words));
	begin_event('i', track_of(remark->thread, 0), ns_of(tsc));
	fprintf(out, ",\"s\":\"t\",\"name\":%s}", text);
	free(text);
}

static void read_all(void)
{
	/* Viewers neither show a slice without a length, nor know what it lies in. */
	const struct iptflow_call_options options = {
		.size = sizeof(options),
		.order = IPTFLOW_WHOLE_CALLS,
		.flags = IPTFLOW_WITH_DISTINCT_TIMES |
			 (export_choices.has_inlined ? IPTFLOW_WITH_INLINED : 0),
	};
	const struct iptflow_call *list;

	calls_open(&options);
	for (int count; (count = check(iptflow_calls_read(calls, &list)));) {
		for (const struct iptflow_call *call = list; call < list + count; call++) {
			if (call->kind >= IPTFLOW_REMARK_EVENT)
				write_remark(call);
			else if (calls_shows(call))
				write_call(call);
		}
	}
}

/* Returns what the timeline is called. */
static const char *choose_clock(void)
{
	const struct iptflow_info *info = iptflow_info(input);

	if (info->is_coresight && !(info->has_fine_time && info->tsc_khz) && !window_is_limited()) {
		warn("%s, so the timeline counts instructions, and shows each as a microsecond",
		     info->has_fine_time ? "the timestamps have no --tsc-khz" :
					   "the trace has too few timestamps");
		check(iptflow_time_by_instructions(input));
		return "ipt: not times, but 1 us for each instruction";
	}
	require_seconds("a timeline");
	if (!info->has_fine_time)
		warn("%s", info->is_coresight ?
				   "time moves only at each timestamp" :
				   "without MTC or CYC packets, time moves only at each PSB");
	return "ipt";
}

int export_perfetto(FILE *to)
{
	const char *title = choose_clock();
	int status;

	selection.flags |= IPTFLOW_TIMED;
	out = to;
	fprintf(out,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"%s\"}}",
		title);
	status = listing_run(read_all, false);
	fputs("\n]}\n", out);
	return status;
}
