// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Loading only sorts the records by program. A program's files are opened and its generations
 * made when it is first asked for, because an input can describe many processes that never run.
 */
#include <search.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "lib/image/debug.h"
#include "kernel_history.h"
#include "kernel_lines.h"
#include "programs.h"
#include "programs_generations.h"

/* The programs that have had one pid, in order of time. */
struct process {
	int pid;
	struct program **programs;
	size_t count;
};

int ipt_programs_open(struct ipt_programs **programs, struct ipt_capture *capture)
{
	*programs = calloc(1, sizeof(**programs));
	if (!*programs)
		return ipt_fail_memory();
	(*programs)->files.capture = capture;
	(*programs)->files.binaries.may_download = true;
	(*programs)->unknown.public.name = "";
	return 0;
}

static void keep_record(void *record)
{
}

static void free_process(void *node)
{
	struct process *process = node;

	for (size_t n = 0; n < process->count; n++) {
		free(process->programs[n]->public.generations);
		tdestroy(process->programs[n]->thread_names, keep_record);
		free(process->programs[n]->changes);
		free(process->programs[n]->inherited);
		free(process->programs[n]);
	}
	free(process->programs);
	free(process);
}

void ipt_programs_close(struct ipt_programs *programs)
{
	if (!programs)
		return;
	free(programs->unknown.public.generations);
	tdestroy(programs->processes, free_process);
	ipt_kernel_history_free(programs->history);
	ipt_kernel_lines_free(&programs->lines);
	free(programs->common_regions);
	for (size_t n = 0; n < programs->joined_count; n++)
		free(programs->joined[n]);
	free(programs->joined);
	for (size_t n = 0; n < programs->region_count; n++)
		free(programs->regions[n]);
	free(programs->regions);
	for (size_t n = 0; n < programs->extras_count; n++)
		free(programs->extras[n]);
	free(programs->extras);
	ipt_image_pool_free(&programs->pool);
	ipt_code_files_free(&programs->files);
	free(programs);
}

int ipt_programs_add_elf(struct ipt_programs *programs, const char *path, uint64_t base)
{
	if (programs->is_loaded)
		return ipt_fail(-EBUSY, "%s: files must be named before decoding begins", path);
	return ipt_code_files_add(&programs->files, path, base);
}

static int add_common(struct ipt_programs *programs, struct ipt_binary *binary, uint64_t bias,
		      const char *name)
{
	for (size_t n = 0; n < binary->segment_count; n++) {
		const struct ipt_segment *segment = &binary->segments[n];
		uint64_t start = segment->address + bias;
		struct ipt_region *region;

		if (start + segment->size <= start)
			continue;
		region = IPT_APPEND(programs->common_regions, programs->common_count);
		if (!region)
			return ipt_fail_memory();
		*region = (struct ipt_region){ .start = start,
					       .end = start + segment->size,
					       .offset = segment->offset,
					       .path = name,
					       .build_id = "" };
		ipt_region_set_binary(region, binary);
	}
	return 0;
}

/* The user's files lie over the kernel's code, and each over those that were named before it. */
static int load_common(struct ipt_programs *programs, char **warning)
{
	struct ipt_code_files *files = &programs->files;
	int error = ipt_code_files_open_kernel(files, warning);

	if (!error && files->kernel)
		error = add_common(programs, files->kernel, 0, "[kernel]");
	for (size_t n = 0; !error && n < files->given_count; n++) {
		const struct ipt_given_file *file = &files->given[n];

		if (file->is_common)
			error = add_common(programs, file->binary, file->bias, file->binary->path);
	}
	for (size_t n = 0; !error && n < programs->common_count; n++)
		if (ipt_image_amend(&programs->pool, &programs->common,
				    &programs->common_regions[n]))
			error = ipt_fail_memory();
	if (!error)
		error = ipt_kernel_history_load(&programs->history, files, &programs->pool,
						&programs->common);
	return error ? error : ipt_kernel_lines_load(&programs->lines, files);
}

static int compare_pids(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct process *find_process(struct ipt_programs *programs, int pid)
{
	struct process key = { .pid = pid };
	struct process **found = tfind(&key, &programs->processes, compare_pids);

	return found ? *found : NULL;
}

/* Returns the last program of @pid that began by @tsc, or else its first; or NULL. */
static struct program *find_program(struct ipt_programs *programs, int pid, uint64_t tsc)
{
	const struct process *process = find_process(programs, pid);

	if (!process || !process->count)
		return NULL;
	return process->programs[IPT_LAST_OR_FIRST(process->count, n,
						   process->programs[n]->since <= tsc)];
}

static struct process *add_process(struct ipt_programs *programs, int pid)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	process->pid = pid;
	if (tsearch(process, &programs->processes, compare_pids))
		return process;
	free(process);
	return NULL;
}

static struct program *begin_program(struct ipt_programs *programs, int pid, uint64_t tsc,
				     const char *name)
{
	struct program *program = calloc(1, sizeof(*program)), **slot;
	struct process *process = find_process(programs, pid);

	if (!process)
		process = add_process(programs, pid);
	slot = program && process ? IPT_APPEND(process->programs, process->count) : NULL;
	if (!slot) {
		free(program);
		return NULL;
	}
	program->public.number = ++programs->program_count;
	program->public.name = name;
	program->since = tsc;
	*slot = program;
	return program;
}

static int compare_tids(const void *left, const void *right)
{
	const struct ipt_record *a = left, *b = right;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

static bool add_name(struct program *program, const struct ipt_record *record)
{
	const struct ipt_record **slot;

	if (!record->tid || record->tid == record->pid) {
		program->public.name = record->mapping.path;
		return true;
	}
	slot = tsearch(record, &program->thread_names, compare_tids);
	if (slot)
		*slot = record;
	return slot;
}

const char *ipt_program_thread_name(const struct ipt_program *program, int tid)
{
	const struct program *whole = (const struct program *)program;
	const struct ipt_record **found =
		tfind(&(struct ipt_record){ .tid = tid }, &whole->thread_names, compare_tids);

	return found ? (*found)->mapping.path : program->name;
}

/* Returns false without memory. */
static bool load_record(struct ipt_programs *programs, size_t number)
{
	const struct ipt_record *record = &programs->files.capture->records[number];
	struct change change = { .tsc = record->tsc, .record = number };
	struct program *program, *parent;

	if (record->type >= RECORD_KERNEL_PATCH)
		return true;
	if (record->type == RECORD_EXEC)
		return begin_program(programs, record->pid, record->tsc, record->mapping.path);
	if (record->type == RECORD_FORK) {
		parent = find_program(programs, record->parent, UINT64_MAX);
		program = begin_program(programs, record->pid, record->tsc,
					parent ? parent->public.name : "");
		if (!program)
			return false;
		program->parent = parent;
		change.child = program;
		return !parent || add_change(parent, change);
	}
	program = find_program(programs, record->pid, UINT64_MAX);
	if (!program)
		program = begin_program(programs, record->pid, 0, "");
	if (!program)
		return false;
	if (record->type == RECORD_NAME)
		return add_name(program, record);
	if (record->type == RECORD_PERF_MAP)
		program->perf_map = record;
	if (record->type == RECORD_JITDUMP ||
	    (record->type == RECORD_PAGES && record->mapping.start < record->mapping.end)) {
		program->has_late_changes = true;
		return add_change(program, change);
	}
	return (!maps_something(record) && !moves_filter(record)) || add_change(program, change);
}

static int load_records(struct ipt_programs *programs)
{
	size_t count = programs->files.capture->record_count;

	programs->regions = calloc(count + 1, sizeof(struct ipt_region *));
	programs->region_count = programs->regions ? count : 0;
	if (!programs->regions)
		return ipt_fail_memory();
	for (size_t n = 0; n < count; n++)
		if (!load_record(programs, n))
			return ipt_fail_memory();
	return 0;
}

int ipt_programs_load(struct ipt_programs *programs, char **warning)
{
	*warning = NULL;
	if (programs->is_loaded)
		return programs->load_error ? ipt_fail_memory() : 0;
	programs->is_loaded = true;
	programs->load_error = load_records(programs);
	if (!programs->load_error)
		programs->load_error = load_common(programs, warning);
	return programs->load_error;
}

const struct ipt_program *ipt_programs_at(struct ipt_programs *programs, int pid, uint64_t tsc)
{
	struct program *program = find_program(programs, pid, tsc) ?: &programs->unknown;
	struct program **ancestors = NULL;
	size_t count = 0;
	int error = 0;

	/* Ancestors come first. A chain of forks can be too long to recurse through. */
	for (struct program *at = program; at && !at->public.generations && !error;
	     at = at->parent) {
		if (IPT_APPEND(ancestors, count))
			ancestors[count - 1] = at;
		else
			error = ipt_fail_memory();
	}
	while (count && !error)
		error = ipt_make_generations(programs, ancestors[--count]);
	free(ancestors);
	return error ? NULL : &program->public;
}

const struct ipt_program *ipt_programs_after(struct ipt_programs *programs, int pid,
					     const struct ipt_program *program)
{
	const struct process *process = find_process(programs, pid);
	uint64_t since = ((const struct program *)program)->since;
	size_t next = IPT_COUNT_BEFORE(process->count - 1, n, process->programs[n]->since <= since);

	return ipt_programs_at(programs, pid, process->programs[next]->since);
}

const struct iptflow_code *ipt_program_code(const struct ipt_program *program, uint64_t tsc)
{
	size_t low = IPT_LAST_OR_FIRST(program->generation_count, n,
				       program->generations[n].since <= tsc);

	return &program->generations[low];
}

void ipt_programs_find_original(const struct ipt_programs *programs, struct ipt_binary **binary,
				uint64_t *address)
{
	ipt_kernel_lines_translate(&programs->lines, binary, address);
}

static bool is_news(const bool *flag, bool *has_warned)
{
	if (*has_warned || !__atomic_load_n(flag, __ATOMIC_RELAXED))
		return false;
	*has_warned = true;
	return true;
}

const char *ipt_programs_next_warning(struct ipt_programs *programs)
{
	struct ipt_code_files *files = &programs->files;

	if (programs->warnings_taken < files->warning_count)
		return files->warnings[programs->warnings_taken++];
	if (is_news(&files->has_run_uncertain, &programs->has_warned_of_user_code))
		return "some code is uncertain: it may have changed since it was copied, so other instructions may have run";
	if (is_news(&files->has_run_uncertain_kernel, &programs->has_warned_of_kernel_code))
		return "some kernel code is uncertain: it changed at about the time at which it ran or was copied";
	return NULL;
}

struct ipt_image ipt_programs_kernel_at(const struct ipt_programs *programs, uint64_t tsc)
{
	return ipt_kernel_history_image(programs->history, tsc);
}

struct ipt_binary *ipt_programs_kernel(const struct ipt_programs *programs)
{
	return programs->files.kernel;
}
