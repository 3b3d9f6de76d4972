// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes the capture's records of exec, fork and mmap, and keeps what each process has mapped. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "filter.h"
#include "proc.h"
#include "record.h"

#define POLL_PERIOD_MS 100
/* The kernel steers CLOCK_MONOTONIC, so one reading would drift. */
#define CLOCK_PERIOD_NS 1000000000

struct process {
	pid_t pid;
	/* What the latest scan of /proc found, and when. */
	struct ipt_maps scanned;
	uint64_t scan_tsc;
};

static void *processes;

static int compare_pids(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

bool mappings_knows(pid_t pid)
{
	return tfind(&(struct process){ .pid = pid }, &processes, compare_pids);
}

static struct process *process_of(pid_t pid)
{
	struct process key = { .pid = pid };
	struct process **slot = must(tsearch(&key, &processes, compare_pids));

	if (*slot == &key)
		*slot = copy_of(&key, sizeof(key));
	return *slot;
}

const struct ipt_maps *mappings_of(pid_t pid)
{
	return &process_of(pid)->scanned;
}

void mappings_forget(pid_t pid)
{
	struct process *process = process_of(pid);

	tdelete(process, &processes, compare_pids);
	ipt_maps_free(&process->scanned);
	free(process);
}

static void write_record(const char *type, uint64_t tsc, json_t *fields)
{
	json_t *record = must(json_pack("{s:s, s:o}", "type", type, "tsc", ipt_json_hex(tsc)));

	json_object_update_new(record, must(fields));
	succeeded(ipt_capture_write_mapping(&recording.capture, record));
}

void mappings_exec(pid_t pid, uint64_t tsc, const char *name)
{
	ipt_maps_free(&process_of(pid)->scanned);
	write_record("exec", tsc,
		     json_pack("{s:i, s:o}", "pid", pid, "name", ipt_json_bytes(name)));
}

void mappings_fork(pid_t pid, pid_t parent, uint64_t tsc)
{
	ipt_maps_free(&process_of(pid)->scanned);
	write_record("fork", tsc, json_pack("{s:i, s:i}", "pid", pid, "parent", parent));
}

void mappings_add(pid_t pid, uint64_t tsc, const struct ipt_mapping *mapping)
{
	bool is_file = mapping->path[0] == '/' && mapping->path[1] != '/';
	struct ipt_binary *binary = is_file ? open_binary(mapping->path) : NULL;
	json_t *fields = must(json_pack(
		"{s:i, s:o, s:o, s:o, s:o, s:s}", "pid", pid, "start", ipt_json_hex(mapping->start),
		"end", ipt_json_hex(mapping->end), "offset", ipt_json_hex(mapping->offset), "path",
		ipt_json_bytes(mapping->path), "build_id", binary ? binary->build_id : ""));

	if (recording.saves_binaries && binary && !binary->problem)
		json_object_set_new(fields, "copy", ipt_json_bytes(copies_save_binary(binary)));
	write_record("map", tsc, fields);
}

void mappings_ranges(void)
{
	json_t *ranges = json_array();

	for (unsigned int n = 0; n < recording.config.range_count; n++) {
		const struct ipt_range *range = &recording.config.ranges[n];

		json_array_append_new(ranges, json_pack("{s:o, s:o, s:b}", "first",
							ipt_json_hex(range->first), "last",
							ipt_json_hex(range->last), "stop",
							range->type == IPT_RANGE_STOP));
	}
	write_record("ranges", ipt_tsc_now(), json_pack("{s:o}", "ranges", ranges));
}

void mappings_note_time(bool due)
{
	static uint64_t last_ns;
	struct ipt_time_pair pair = ipt_time_pair_now(CLOCK_MONOTONIC);

	if (!due && pair.ns - last_ns < CLOCK_PERIOD_NS)
		return;
	last_ns = pair.ns;
	write_record("clock", pair.tsc, json_pack("{s:o}", "monotonic", ipt_json_hex(pair.ns)));
}

static bool is_listed(const struct ipt_maps *maps, const struct ipt_mapping *mapping)
{
	for (const struct ipt_mapping *at = maps->list; at < maps->list + maps->count; at++)
		if (at->start == mapping->start && at->end == mapping->end &&
		    at->offset == mapping->offset && !strcmp(at->path, mapping->path))
			return true;
	return false;
}

/* Records the mappings that /proc shows through thread @tid and did not show last time. */
static void scan(pid_t pid, pid_t tid, bool afresh, uint64_t tsc)
{
	struct process *process;
	struct ipt_maps maps;
	char name[64];

	if (afresh || !mappings_knows(pid)) {
		read_status(pid, "Name", name, sizeof(name));
		mappings_exec(pid, tsc, name);
	}
	process = process_of(pid);
	process->scan_tsc = tsc;
	/* It may have exited by now, or be another user's. */
	if (ipt_maps_read(&maps, tid) || !maps.count)
		return;
	for (size_t n = 0; n < maps.count; n++)
		if (!is_listed(&process->scanned, &maps.list[n]))
			mappings_add(pid, tsc, &maps.list[n]);
	ipt_maps_free(&process->scanned);
	process->scanned = maps;
	filters_update(pid, &maps);
}

void mappings_scan(pid_t pid, pid_t tid, bool afresh)
{
	scan(pid, tid, afresh, ipt_tsc_now());
}

void mappings_notice(const struct ipt_event *event)
{
	pid_t pid = event->task.pid;

	if (recording.polls_mappings && pid &&
	    (event->type == IPT_EVENT_EXEC || !mappings_knows(pid) ||
	     event->tsc >
		     process_of(pid)->scan_tsc + (uint64_t)POLL_PERIOD_MS * recording.caps.tsc_khz))
		scan(pid, event->task.tid, event->type == IPT_EVENT_EXEC, event->tsc);
}
