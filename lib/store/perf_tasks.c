// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads the processes, mappings and task switches of a perf.data file, in order of time. */
#include <stdio.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "perf_data.h"

struct known_file {
	char *path;
	char *build_id;
};

struct tasks {
	struct perf_reader *reader;
	struct known_file *files;
	size_t file_count;
	/* For each stream: when its CPU's latest task was switched out, or 0. */
	uint64_t *switched_out_tsc;
};

static char *format_build_id(const uint8_t *id, size_t size)
{
	char text[2 * 20 + 1] = "";

	for (size_t n = 0; n < topa_min(size, 20); n++)
		snprintf(text + 2 * n, 3, "%02x", id[n]);
	return strdup(text);
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct known_file *)a)->path, ((const struct known_file *)b)->path);
}

static int read_build_ids(struct tasks *tasks)
{
	struct perf_reader *reader = tasks->reader;
	const struct perf_build_id *record = &reader->record.build_id;

	for (size_t n = 0; n < reader->build_id_count; n++) {
		struct known_file *file = IPT_APPEND(tasks->files, tasks->file_count);

		if (!file)
			return ipt_fail_memory();
		ipt_perf_load(reader, reader->build_ids[n], UINT64_MAX);
		file->path = strdup((const char *)(record + 1));
		file->build_id = format_build_id(
			record->build_id,
			record->header.misc & PERF_BUILD_ID_HAS_SIZE ? record->size : 20);
		if (!file->path || !file->build_id)
			return ipt_fail_memory();
	}
	if (tasks->file_count)
		qsort(tasks->files, tasks->file_count, sizeof(*tasks->files), compare_files);
	return 0;
}

static char *build_id_of(const struct tasks *tasks, const char *path)
{
	const union perf_record *record = &tasks->reader->record;
	const struct known_file *file = NULL;

	if (record->header.type == PERF_RECORD_MMAP2 &&
	    (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		return format_build_id(record->mmap2.build_id, record->mmap2.build_id_size);
	if (tasks->file_count)
		file = bsearch(&(struct known_file){ .path = (char *)path }, tasks->files,
			       tasks->file_count, sizeof(*file), compare_files);
	return strdup(file ? file->build_id : "");
}

static int add_mapping(struct tasks *tasks, uint64_t tsc)
{
	const union perf_record *record = &tasks->reader->record;
	bool is_mmap2 = record->header.type == PERF_RECORD_MMAP2;
	const char *path =
		record->bytes + (is_mmap2 ? sizeof(record->mmap2) : sizeof(record->mmap));
	const struct perf_mmap *map = &record->mmap;

	if ((record->header.misc & PERF_RECORD_MISC_MMAP_DATA) || map->pid <= 0)
		return 0;
	return ipt_capture_add_record(tasks->reader->capture,
				      (struct ipt_record){
					      .type = RECORD_MAP,
					      .pid = map->pid,
					      .tsc = tsc,
					      .mapping = { map->address, map->address + map->length,
							   map->offset, strdup(path) },
					      .build_id = build_id_of(tasks, path),
					      .copy = strdup(""),
				      });
}

static int add_process(struct tasks *tasks, struct ipt_record record, const char *name)
{
	record.mapping.path = strdup(name);
	record.build_id = strdup("");
	record.copy = strdup("");
	return ipt_capture_add_record(tasks->reader->capture, record);
}

/* A stream of one thread learns its process from any record that names both. */
static void set_process_of_thread(struct ipt_capture *capture, int pid, int tid)
{
	for (size_t n = 0; n < capture->stream_count; n++)
		if (capture->streams[n].tid == tid && tid > 0)
			capture->streams[n].pid = pid;
}

/*
 * Adds a task event of @type to the streams that it concerns. A @type of 0 is a switch out.
 *
 * perf records a switch in only after it has started the task's tracing. So a task counts as
 * running from the time when the one before it was switched out.
 */
static int add_switch(struct tasks *tasks, const struct perf_origin *origin, uint64_t tsc,
		      uint16_t type)
{
	struct ipt_capture *capture = tasks->reader->capture;

	for (size_t n = 0; n < capture->stream_count && tsc; n++) {
		struct ipt_stream *stream = &capture->streams[n];
		struct ipt_timed_event *timed;

		if (stream->cpu < 0 ? origin->tid != stream->tid || type != IPT_EVENT_EXEC :
				      origin->cpu != stream->cpu)
			continue;
		if (!type) {
			tasks->switched_out_tsc[n] = tsc;
			continue;
		}
		timed = IPT_APPEND(stream->timed, stream->timed_count);
		if (!timed)
			return ipt_fail_memory();
		timed->event = (struct ipt_event){ .type = type,
						   .cpu = origin->cpu,
						   .tsc = tsc,
						   .task = { origin->pid, origin->tid } };
		timed->earliest = tasks->switched_out_tsc[n];
		if (type == IPT_EVENT_EXEC || (!timed->earliest && stream->timed_count > 1))
			timed->earliest = tsc;
		tasks->switched_out_tsc[n] = 0;
	}
	return 0;
}

static int add_comm(struct tasks *tasks, const struct perf_origin *origin, uint64_t tsc)
{
	const struct perf_comm *comm = &tasks->reader->record.comm;
	bool is_exec = comm->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct ipt_record record = { .type = is_exec ? RECORD_EXEC : RECORD_NAME,
				     .pid = comm->pid,
				     .tsc = tsc };
	int error = 0;

	set_process_of_thread(tasks->reader->capture, comm->pid, comm->tid);
	if (comm->pid == comm->tid)
		error = add_process(tasks, record, (const char *)(comm + 1));
	return error || !is_exec ? error : add_switch(tasks, origin, tsc, IPT_EVENT_EXEC);
}

static int add_sideband_record(struct tasks *tasks, struct perf_origin origin)
{
	struct ipt_capture *capture = tasks->reader->capture;
	const union perf_record *record = &tasks->reader->record;
	uint64_t tsc = 0;

	if (origin.time && capture->timebase.mult)
		tsc = ipt_timebase_tsc(&capture->timebase, origin.time);
	switch (record->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return add_mapping(tasks, tsc);
	case PERF_RECORD_COMM:
		return add_comm(tasks, &origin, tsc);
	case PERF_RECORD_FORK:
		set_process_of_thread(capture, record->fork.pid, record->fork.tid);
		/* Skip new threads, and the forks that perf makes up for older tasks. */
		if (record->fork.pid == record->fork.parent ||
		    (record->header.misc & PERF_RECORD_MISC_FORK_EXEC))
			return 0;
		return add_process(tasks,
				   (struct ipt_record){ .type = RECORD_FORK,
							.pid = record->fork.pid,
							.parent = record->fork.parent,
							.tsc = tsc },
				   "");
	case PERF_RECORD_ITRACE_START:
		origin.pid = record->comm.pid;
		origin.tid = record->comm.tid;
		return add_switch(tasks, &origin, tsc, IPT_EVENT_SWITCH);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT)
			return add_switch(tasks, &origin, tsc, 0);
		return add_switch(tasks, &origin, tsc, IPT_EVENT_SWITCH);
	default:
		return 0;
	}
}

static int compare_notes(const void *left, const void *right)
{
	const struct perf_note *a = left, *b = right;

	if (a->origin.time != b->origin.time)
		return a->origin.time < b->origin.time ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

int ipt_perf_use_notes(struct perf_reader *reader)
{
	struct tasks tasks = {
		.reader = reader,
		.switched_out_tsc =
			calloc(reader->capture->stream_count + 1, sizeof(*tasks.switched_out_tsc)),
	};
	int error = tasks.switched_out_tsc ? read_build_ids(&tasks) : ipt_fail_memory();

	if (reader->note_count)
		qsort(reader->notes, reader->note_count, sizeof(*reader->notes), compare_notes);
	for (size_t n = 0; n < reader->note_count && !error; n++)
		if (ipt_perf_load(reader, reader->notes[n].offset, UINT64_MAX))
			error = add_sideband_record(&tasks, reader->notes[n].origin);
	for (size_t n = 0; n < tasks.file_count; n++) {
		free(tasks.files[n].path);
		free(tasks.files[n].build_id);
	}
	free(tasks.files);
	free(tasks.switched_out_tsc);
	return error;
}
