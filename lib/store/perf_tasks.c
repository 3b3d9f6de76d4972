// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>

#include "topa/types.h"
#include "lib/base/array.h"
#include "perf_filters.h"
#include "perf_tasks.h"

struct known_file {
	char *path;
	char *build_id;
};

/* The text belongs to one of the input's records. */
struct thread_name {
	int tid;
	const char *text;
};

/* What has happened lately on the CPU or in the thread of one stream. */
struct activity {
	/* When its latest task was switched out, or 0. */
	uint64_t switched_out_tsc;
	/* The number of the record of the latest file that its latest exec has mapped, or 0. */
	size_t loaded;
	/* The latest of the traced threads that has run, or 0. */
	int traced_tid;
};

struct tasks {
	struct perf_reader *reader;
	const struct perf_sources *sources;
	/* One for each of the sources. */
	struct activity *activities;
	struct perf_filters filters;
	struct known_file *files;
	size_t file_count;
	/* A tree of struct thread_name, for tsearch(). */
	void *names;
	size_t name_count;
};

/* An id of nothing but zeros is none. */
static char *format_build_id(const uint8_t *id, size_t size)
{
	char text[2 * 20 + 1] = "";

	for (size_t n = 0; n < topa_min(size, 20); n++)
		snprintf(text + 2 * n, 3, "%02x", id[n]);
	return strdup(text[strspn(text, "0")] ? text : "");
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
		int mode = reader->build_ids[n].header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
		int error = ipt_perf_load_note(reader, &reader->build_ids[n]);
		struct known_file *file;

		if (error)
			return error;
		if (mode == PERF_RECORD_MISC_GUEST_USER)
			continue;
		file = IPT_APPEND(tasks->files, tasks->file_count);
		if (!file)
			return ipt_fail_memory();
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

static const struct known_file *find_file(const struct tasks *tasks, const char *path)
{
	if (!tasks->file_count)
		return NULL;
	return bsearch(&(struct known_file){ .path = (char *)path }, tasks->files,
		       tasks->file_count, sizeof(*tasks->files), compare_files);
}

static char *build_id_of(const struct tasks *tasks, const char *path)
{
	const union perf_record *record = &tasks->reader->record;
	const struct known_file *file;

	if (record->header.type == PERF_RECORD_MMAP2 &&
	    (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		return format_build_id(record->mmap2.build_id, record->mmap2.build_id_size);
	/* All vDSOs are mapped under one name. The address does not tell the two of 32 bits apart. */
	if (!strcmp(path, "[vdso]") && record->mmap.address <= UINT32_MAX)
		file = find_file(tasks, "[vdsox32]") ? NULL : find_file(tasks, "[vdso32]");
	else
		file = find_file(tasks, path);
	return strdup(file ? file->build_id : "");
}

/*
 * An exec maps the program, then its interpreter if it has one, and then the vDSO. So the file
 * before the vDSO has the entry point.
 */
static void note_first_code(struct tasks *tasks, const struct perf_origin *origin)
{
	const struct perf_source *source = ipt_perf_find_source(tasks->sources, origin);
	const struct ipt_capture *capture = tasks->reader->capture;
	const struct ipt_record *map = &capture->records[capture->record_count - 1];
	const char *path = map->mapping.path;
	struct ipt_timed_event *exec;
	struct activity *activity;

	if (!source || !source->stream->timed_count)
		return;
	exec = &source->stream->timed[source->stream->timed_count - 1];
	if (exec->event.type != IPT_EVENT_EXEC || exec->event.task.pid != map->pid ||
	    exec->first_code)
		return;
	activity = &tasks->activities[source - tasks->sources->list];
	if (!strcmp(path, "[vdso]"))
		exec->first_code = activity->loaded;
	else if (path[0] == '/' && path[1] != '/' && map->mapping.start < map->mapping.end)
		activity->loaded = capture->record_count - 1;
}

static int add_mapping(struct tasks *tasks, const struct perf_origin *origin, uint64_t tsc)
{
	const union perf_record *record = &tasks->reader->record;
	bool is_mmap2 = record->header.type == PERF_RECORD_MMAP2;
	const char *path =
		record->bytes + (is_mmap2 ? sizeof(record->mmap2) : sizeof(record->mmap));
	const struct perf_mmap *map = &record->mmap;
	int error;

	if ((record->header.misc & PERF_RECORD_MISC_MMAP_DATA) || map->pid <= 0)
		return 0;
	/* simpleperf has mappings of data too, without that mark. */
	if (is_mmap2 && record->mmap2.protection && !(record->mmap2.protection & PROT_EXEC))
		return 0;
	error = ipt_capture_add_record(tasks->reader->capture,
				       (struct ipt_record){
					       .type = RECORD_MAP,
					       .pid = map->pid,
					       .tsc = tsc,
					       .mapping = { map->address,
							    map->address + map->length, map->offset,
							    strdup(path) },
					       .build_id = build_id_of(tasks, path),
					       .copy = strdup(""),
				       });
	if (error)
		return error;
	note_first_code(tasks, origin);
	return ipt_perf_place_filters(tasks->reader->capture, &tasks->filters);
}

static int add_process(struct tasks *tasks, struct ipt_record record, const char *name)
{
	record.mapping.path = strdup(name);
	record.build_id = strdup("");
	record.copy = strdup("");
	return ipt_capture_add_record(tasks->reader->capture, record);
}

static int compare_names(const void *left, const void *right)
{
	const struct thread_name *a = left, *b = right;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

static struct thread_name *find_name(const struct tasks *tasks, int tid)
{
	struct thread_name **found =
		tfind(&(struct thread_name){ .tid = tid }, &tasks->names, compare_names);

	return found ? *found : NULL;
}

/* Adds an exec or a new name, and remembers the name for the tasks that this thread will make. */
static int add_name(struct tasks *tasks, struct ipt_record record, const char *text)
{
	const struct ipt_capture *capture = tasks->reader->capture;
	struct thread_name *name = find_name(tasks, record.tid);
	int error = add_process(tasks, record, text);

	if (error)
		return error;
	if (!name) {
		name = malloc(sizeof(*name));
		if (name)
			name->tid = record.tid;
		if (!name || !tsearch(name, &tasks->names, compare_names)) {
			free(name);
			return ipt_fail_memory();
		}
		tasks->name_count++;
	}
	name->text = capture->records[capture->record_count - 1].mapping.path;
	return 0;
}

/* A stream that begins with a known thread learns its process from any record that names both. */
static void set_process_of_thread(struct tasks *tasks, int pid, int tid)
{
	const struct perf_source *source = ipt_perf_find_source(
		tasks->sources, &(struct perf_origin){ .cpu = -1, .tid = tid });

	if (source && tid > 0)
		source->stream->pid = pid;
	/* The CPUs' sources come last, and there are no more of them than a machine has CPUs. */
	for (size_t n = tasks->sources->count; n-- && tasks->sources->list[n].cpu >= 0;)
		if (tasks->sources->list[n].stream->tid == tid && tid > 0)
			tasks->sources->list[n].stream->pid = pid;
}

/* Returns NULL if the record belongs to no stream. */
static struct activity *activity_of(const struct tasks *tasks, const struct perf_origin *origin)
{
	const struct perf_source *source = ipt_perf_find_source(tasks->sources, origin);

	return source ? &tasks->activities[source - tasks->sources->list] : NULL;
}

/*
 * Adds a task event of @type to the stream that it concerns. A @type of 0 is a switch out.
 *
 * perf records a switch in only after it has started the task's tracing. So a task counts as
 * running from the time when the one before it was switched out.
 *
 * The kernel need not stop the trace when one traced thread takes over from another, so that switch
 * is doubtful until the trace has shown its place. perf can record the switches of all threads, but
 * has the names of only those that it traces.
 */
static int add_switch(struct tasks *tasks, const struct perf_origin *origin, uint64_t tsc,
		      uint16_t type)
{
	const struct perf_source *source = ipt_perf_find_source(tasks->sources, origin);
	struct ipt_timed_event *timed;
	struct activity *activity;

	if (!source || (source->cpu < 0 ? type != IPT_EVENT_EXEC : !tsc))
		return 0;
	activity = &tasks->activities[source - tasks->sources->list];
	if (!type) {
		activity->switched_out_tsc = tsc;
		return 0;
	}
	timed = IPT_APPEND(source->stream->timed, source->stream->timed_count);
	if (!timed)
		return ipt_fail_memory();
	timed->event = (struct ipt_event){
		.type = type, .cpu = origin->cpu, .tsc = tsc, .task = { origin->pid, origin->tid }
	};
	timed->earliest = activity->switched_out_tsc;
	if (type == IPT_EVENT_EXEC || (!timed->earliest && source->stream->timed_count > 1))
		timed->earliest = tsc ? tsc : IPT_TIMELESS;
	*activity = (struct activity){ .traced_tid = activity->traced_tid };
	if (type == IPT_EVENT_SWITCH && !find_name(tasks, origin->tid))
		return 0;
	timed->is_doubtful = type == IPT_EVENT_SWITCH && activity->traced_tid &&
			     activity->traced_tid != origin->tid;
	activity->traced_tid = origin->tid;
	return 0;
}

/* Tracing comes on just after this record, with a TSC packet that no earlier thread has. */
static int add_start(struct tasks *tasks, const struct perf_origin *origin, uint64_t tsc)
{
	struct activity *activity = activity_of(tasks, origin);

	if (activity)
		activity->traced_tid = 0;
	return add_switch(tasks, origin, tsc, IPT_EVENT_SWITCH);
}

/* The kernel records a switch out first, and the task runs on until it has stopped its trace. */
static void note_stop(struct tasks *tasks, const struct perf_origin *origin)
{
	struct activity *activity = activity_of(tasks, origin);

	if (activity && activity->switched_out_tsc)
		activity->switched_out_tsc = ipt_perf_tsc(tasks->reader, origin->time);
}

static int add_comm(struct tasks *tasks, const struct perf_origin *origin, uint64_t tsc)
{
	const struct perf_comm *comm = &tasks->reader->record.comm;
	bool is_exec = comm->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct ipt_record record = { .type = is_exec && comm->pid == comm->tid ? RECORD_EXEC :
										 RECORD_NAME,
				     .pid = comm->pid,
				     .tid = comm->tid,
				     .tsc = tsc };
	const struct perf_source *source = ipt_perf_find_source(tasks->sources, origin);
	int error = is_exec ? add_switch(tasks, origin, tsc, IPT_EVENT_EXEC) : 0;

	if (is_exec && source && ipt_stream_is_timeless(source->stream))
		record.tsc = source->stream->timed_count;
	set_process_of_thread(tasks, comm->pid, comm->tid);
	return error ? error : add_name(tasks, record, (const char *)(comm + 1));
}

/* A new task has the name of the thread that made it. */
static int add_fork(struct tasks *tasks, uint64_t tsc)
{
	const struct perf_fork *fork = &tasks->reader->record.fork;
	const struct thread_name *name = find_name(tasks, fork->parent_tid);
	int error = 0;

	set_process_of_thread(tasks, fork->pid, fork->tid);
	/* perf makes up forks for the tasks that are older than the recording. */
	if (fork->header.misc & PERF_RECORD_MISC_FORK_EXEC)
		return 0;
	if (fork->pid != fork->parent)
		error = add_process(tasks,
				    (struct ipt_record){ .type = RECORD_FORK,
							 .pid = fork->pid,
							 .parent = fork->parent,
							 .tsc = tsc },
				    "");
	if (error || !name)
		return error;
	return add_name(tasks,
			(struct ipt_record){ .type = RECORD_NAME,
					     .pid = fork->pid,
					     .tid = fork->tid,
					     .parent = fork->pid == fork->parent ? fork->pid : 0,
					     .tsc = tsc },
			name->text);
}

static int take_record(struct tasks *tasks, const struct perf_note *note)
{
	const struct perf_reader *reader = tasks->reader;
	const union perf_record *record = &reader->record;
	struct perf_origin origin = note->origin;
	uint64_t tsc = reader->capture->is_coresight ? ipt_perf_moment(reader, note) :
						       ipt_perf_tsc(reader, origin.time);

	switch (record->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return add_mapping(tasks, &origin, tsc);
	case PERF_RECORD_COMM:
		return add_comm(tasks, &origin, tsc);
	case PERF_RECORD_FORK:
		return add_fork(tasks, tsc);
	case PERF_RECORD_ITRACE_START:
		origin.pid = record->comm.pid;
		origin.tid = record->comm.tid;
		return add_start(tasks, &origin, tsc);
	default:
		return 0;
	}
}

static int take_note(struct tasks *tasks, const struct perf_note *note)
{
	int error;

	switch (note->header.type) {
	case PERF_RECORD_AUX:
		note_stop(tasks, &note->origin);
		return 0;
	case PERF_RECORD_SAMPLE:
		return 0;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return add_switch(
			tasks, &note->origin, ipt_perf_tsc(tasks->reader, note->origin.time),
			note->header.misc & PERF_RECORD_MISC_SWITCH_OUT ? 0 : IPT_EVENT_SWITCH);
	default:
		error = ipt_perf_load_note(tasks->reader, note);
		return error ? error : take_record(tasks, note);
	}
}

static int warn_without_switches(const struct tasks *tasks)
{
	const struct perf_pt_info *info = &tasks->reader->info;
	struct ipt_capture *capture = tasks->reader->capture;

	if (!info->is_per_cpu || info->switch_kind > PERF_SWITCHES_BY_TRACEPOINT ||
	    tasks->name_count < 2)
		return 0;
	capture->harmless_count++;
	return ipt_capture_complain(
		capture,
		"%s has several threads and no records of task switches, so calls can be given to the wrong thread",
		capture->path);
}

int ipt_perf_read_tasks(struct perf_reader *reader, const struct perf_sources *sources)
{
	struct tasks tasks = { .reader = reader, .sources = sources };
	int error;

	tasks.activities = calloc(sources->count + 1, sizeof(*tasks.activities));
	if (!tasks.activities)
		return ipt_fail_memory();
	error = read_build_ids(&tasks);
	if (!error)
		error = ipt_perf_read_filters(reader, &tasks.filters);
	for (size_t n = 0; n < reader->note_count && !error; n++)
		error = take_note(&tasks, &reader->notes[n]);
	if (!error)
		error = ipt_perf_use_filters(reader->capture, &tasks.filters);
	if (!error)
		error = warn_without_switches(&tasks);
	for (size_t n = 0; n < tasks.file_count; n++) {
		free(tasks.files[n].path);
		free(tasks.files[n].build_id);
	}
	tdestroy(tasks.names, free);
	free(tasks.files);
	free(tasks.activities);
	return error;
}
