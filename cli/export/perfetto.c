// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A timeline in the JSON trace event format, which Perfetto and Chrome open. */
#include <inttypes.h>
#include <search.h>

#include "cli/flow/tree.h"
#include "cli/report.h"
#define FIRST_STREAM_ID 0x40000000
int export_perfetto(FILE *to);

#define NAME_BITS 14

static FILE *out;

/* Takes over @string. */
static char *dump(json_t *string)
{
	char *text = must(json_dumps(string, JSON_ENCODE_ANY | JSON_COMPACT));

	json_decref(string);
	return text;
}

/* The keys that depend on the function alone. */
static const char *keys_of(const struct node *node)
{
	static struct known {
		const struct view *view;
		uint64_t address;
		char *keys;
	} cache[1 << NAME_BITS];
	struct known *known = &cache[node->address * 0x9e3779b97f4a7c15 >> (64 - NAME_BITS)];
	const struct spot *spot;
	char *name, *source, *object;
	json_t *keys;

	if (known->view == node->view && known->address == node->address)
		return known->keys;
	spot = spot_at(node->view, node->address);
	name = spot_name(spot);
	source = spots_show_lines ? spot_source(spot) : NULL;
	keys = must(
		json_pack("{s:o, s:o}", "name", json_text(name), "cat",
			  json_text(spot->region ? base_name(spot->region->mapping.path) : "")));
	if (source)
		json_object_set_new(keys, "args", json_pack("{s:o}", "source", json_text(source)));
	object = dump(keys);
	free(known->keys);
	*known = (struct known){ node->view, node->address,
				 must(strndup(object + 1, strlen(object) - 2)) };
	free(object);
	free(source);
	free(name);
	return known->keys;
}

static int compare_tracks(const void *left, const void *right)
{
	const struct runner *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->space > b->space) - (a->space < b->space);
}

static void name_track(const struct runner *track, const char *name)
{
	static void *named;
	struct runner **slot = must(tsearch(track, &named, compare_tracks));
	char *text;

	if (*slot != track)
		return;
	*slot = copy_of(track, sizeof(*track));
	text = dump(json_text(name));
	for (int n = 0; n < 2; n++)
		fprintf(out,
			",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"%s_name\",\"args\":{\"name\":%s}}",
			track->pid, track->tid, n ? "thread" : "process", text);
	free(text);
}

/* The format counts microseconds. */
static void write_time(const char *key, uint64_t ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void write_node(const struct node *node)
{
	static const char phases[] = { [NODE_RETURNED] = 'X',
				       [NODE_UNFINISHED] = 'X',
				       [NODE_RUNNING] = 'B',
				       [NODE_LATE_END] = 'E',
				       [NODE_REMARK] = 'i' };
	uint64_t start = node->start ? node->start : first_tsc();
	uint64_t end = node->end > start ? node->end : start;
	struct runner track = node->runner;

	if (!track.tid) {
		track.tid = FIRST_STREAM_ID + (int)(track.stream - input.streams);
		track.pid = track.tid;
	}
	name_track(&track, node->runner.tid ? track.space->name : track.stream->name);
	fprintf(out, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d", phases[node->kind], track.pid,
		track.tid);
	write_time("ts", ns_at(node->kind == NODE_LATE_END ? end : start));
	if (phases[node->kind] == 'X')
		write_time("dur", ns_at(end) - ns_at(start));
	if (node->kind == NODE_REMARK) {
		char *text = dump(json_text(node->remark));

		fprintf(out, ",\"s\":\"t\",\"name\":%s}", text);
		free(text);
	} else {
		fprintf(out, ",%s}", keys_of(node));
	}
}

int export_perfetto(FILE *to)
{
	static const struct tree_reader reader = { write_node, UINT32_MAX, true, false };
	int status;

	static const struct option options[] = { { "format", 1, NULL, 1 },
						 { "output", 1, NULL, 1 },
						 { "force", 0, NULL, 1 },
						 { "lines", 0, NULL, 2 },
						 {} };
	extern char **old_argv;
	extern int old_argc;

	optind = 0;
	for (int option; (option = walk_option(old_argc, old_argv, options)) != -1;)
		spots_show_lines |= option == 2;
	walk_open(old_argc, old_argv);
	require_seconds("a timeline");
	if (!has_fine_time())
		warn("without MTC or CYC packets, time moves only at each PSB");
	out = to;
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
	      "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"ipt\"}}",
	      out);
	status = tree_walk(&reader);
	fputs("\n]}\n", out);
	return status;
}
