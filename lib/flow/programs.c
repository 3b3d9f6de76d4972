// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Loading only sorts the records by program. A program's files are opened and its generations
 * made when it is first asked for, because an input can describe many processes that never run.
 *
 * A generation's image has three layers. The root is the program's mappings, each laid over
 * those before it, on top of what the parent had at the fork. The overlay is the code that all
 * programs have in common. The underlay has the program's oldest mapping of each address: a
 * mapping can be noticed after its code has run, so it counts from the start unless it replaces
 * another. All layers are shared, so a fork or a new generation copies no mappings.
 *
 * Pages that were copied out of memory lie in the root, over their mapping. The functions of a
 * jitdump are a fourth layer, which shows wherever memory has neither a file nor an exact copy.
 */
#include <search.h>

#include "lib/base/array.h"
#include "lib/base/search.h"
#include "lib/image/debug.h"
#include "kernel_history.h"
#include "kernel_lines.h"
#include "programs.h"
#include "programs_files.h"
#include "topa/types.h"

/* New code, a filter's move or a fork in a program's life. */
struct change {
	uint64_t tsc;
	/* The number of the record that tells of it. */
	size_t record;
	union {
		/* For a fork, the program that it began. */
		struct program *child;
		/* Otherwise one function of the jitdump that the record names, or NULL. */
		struct ipt_region *jit;
	};
};

struct program {
	/* It has no generations until they have been made. */
	struct ipt_program public;
	uint64_t since;
	struct change *changes;
	size_t change_count;
	/* Whether copies of pages or jitdumps are among the changes, and still out of order. */
	bool has_late_changes;
	/* Its RECORD_PERF_MAP, or NULL. */
	const struct ipt_record *perf_map;
	/* NULL unless it began with the fork of a known program. */
	struct program *parent;
	/* What the parent had at the fork, from when its generations are made until this one's are. */
	struct iptflow_code *inherited;
	/* The latest RECORD_NAME of each thread, as a tree for tsearch(). */
	void *thread_names;
};

/* The programs that have had one pid, in order of time. */
struct process {
	int pid;
	struct program **programs;
	size_t count;
};

struct ipt_programs {
	struct ipt_code_files files;
	struct ipt_image_pool pool;
	/* For each record, its region; or NULL until its file has been looked for. */
	struct ipt_region **regions;
	size_t region_count;
	struct ipt_code_extras **extras;
	size_t extras_count;
	/* The segments of the kernel and of the user's files, and the image of them. */
	struct ipt_region *common_regions;
	size_t common_count;
	struct ipt_image common;
	struct ipt_kernel_history *history;
	struct ipt_kernel_lines lines;
	/* A tree of struct process, for tsearch(). */
	void *processes;
	uint32_t program_count;
	/* Stands for every process that the input does not know. */
	struct program unknown;
	bool is_loaded;
	int load_error;
	size_t warnings_taken;
	bool has_warned_of_user_code;
	bool has_warned_of_kernel_code;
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

static bool add_change(struct program *program, struct change change)
{
	struct change *added = IPT_APPEND(program->changes, program->change_count);

	if (added)
		*added = change;
	return added;
}

static bool maps_something(const struct ipt_record *record)
{
	return record->type == RECORD_MAP && record->mapping.start < record->mapping.end;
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

static bool moves_filter(const struct ipt_record *record)
{
	return record->type == RECORD_RANGE && record->slot < IPT_MAX_RANGES;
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

/* Returns NULL without memory. A region has no path until it has been filled in. */
static struct ipt_region *region_of(struct ipt_programs *programs, size_t record)
{
	if (!programs->regions[record])
		programs->regions[record] = calloc(1, sizeof(struct ipt_region));
	return programs->regions[record];
}

const struct ipt_region *ipt_programs_region(struct ipt_programs *programs, size_t record)
{
	const struct ipt_record *source = &programs->files.capture->records[record];
	struct ipt_region *region = maps_something(source) ? region_of(programs, record) : NULL;

	if (!region || (!region->path && ipt_code_files_find(&programs->files, source, region)))
		return NULL;
	return region;
}

static bool has_same_code(const struct ipt_region *a, const struct ipt_region *b)
{
	if (a->uncertain != b->uncertain || a->yields != b->yields || !a->bytes != !b->bytes ||
	    (a->bytes && (uintptr_t)a->bytes - a->start != (uintptr_t)b->bytes - b->start))
		return false;
	return a->binary == b->binary && !strcmp(a->path, b->path) &&
	       (!a->binary || a->start - a->offset == b->start - b->offset);
}

static bool replaces_code(const struct ipt_image *image, const struct ipt_region *region)
{
	struct ipt_visible old = { .end = region->start };

	while (old.end < region->end && ipt_image_next(image, old.end, &old) &&
	       old.start < region->end)
		if (!has_same_code(old.region, region))
			return true;
	return false;
}

static bool add_generation(struct ipt_program *program, struct iptflow_code code)
{
	struct iptflow_code *added = IPT_APPEND(program->generations, program->generation_count);

	if (added)
		*added = code;
	return added;
}

/* HotSpot patches the calls in a method after it has dumped it. */
static bool runs_hotspot(const struct ipt_capture *capture, const struct program *program)
{
	for (size_t n = 0; n < program->change_count; n++)
		if (strstr(capture->records[program->changes[n].record].mapping.path, "/libjvm.so"))
			return true;
	return false;
}

/*
 * Adds a change for each function of a jitdump. Old code is dead before the new is dumped, and the
 * new can run at once. So each counts from as much earlier as the trace's clock can lag.
 */
static bool add_jitdump(struct ipt_programs *programs, struct program *program, size_t record,
			bool is_patched)
{
	const struct ipt_capture *capture = programs->files.capture;
	struct ipt_jit *jit = ipt_code_files_read_jit(&programs->files, &capture->records[record]);
	uint64_t lag = ipt_clock_mtc_ticks(&capture->clock), latest = 0;

	if (jit && is_patched)
		ipt_jit_doubt_all(jit);
	for (size_t n = 0; jit && n < jit->count; n++) {
		uint64_t tsc = jit->functions[n].time;
		struct change change;

		if (!jit->has_tsc_times)
			tsc = capture->timebase.tsc_khz ?
				      ipt_timebase_tsc(&capture->timebase, tsc) :
				      0;
		/* The order in the file decides which function replaces which. */
		latest = topa_max(latest, tsc - topa_min(tsc, lag));
		change = (struct change){ latest, record, .jit = &jit->functions[n].region };
		if (!add_change(program, change))
			return false;
	}
	return jit;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->tsc != b->tsc)
		return a->tsc < b->tsc ? -1 : 1;
	if (a->record != b->record)
		return a->record < b->record ? -1 : 1;
	return (a->jit > b->jit) - (a->jit < b->jit);
}

/* Copies and jitdumps are written after their time. This puts them at their places. */
static bool merge_late_changes(struct ipt_programs *programs, struct program *program)
{
	const struct ipt_capture *capture = programs->files.capture;
	bool is_patched = runs_hotspot(capture, program);
	size_t count = program->change_count;

	for (size_t n = 0; n < count; n++) {
		size_t record = program->changes[n].record;

		if (capture->records[record].type == RECORD_JITDUMP &&
		    !add_jitdump(programs, program, record, is_patched)) {
			program->change_count = count;
			return false;
		}
	}
	qsort(program->changes, program->change_count, sizeof(*program->changes), compare_changes);
	program->has_late_changes = false;
	return true;
}

static const struct ipt_region *region_of_pages(struct ipt_programs *programs, size_t number,
						const struct ipt_image *below)
{
	const struct ipt_record *record = &programs->files.capture->records[number];
	struct ipt_region *region = region_of(programs, number);

	if (!region || region->path)
		return region;
	if (ipt_code_files_find_bytes(&programs->files, record, below, region))
		return NULL;
	if (record->is_uncertain && region->bytes)
		region->uncertain = &programs->files.has_run_uncertain;
	region->yields = (record->is_uncertain || !region->bytes) && !region->binary;
	return region;
}

/* Marks each dumped function that a later copy of its pages shows with other bytes. */
static void mark_patched_functions(struct ipt_programs *programs, const struct ipt_image *image,
				   const struct ipt_region *pages)
{
	const struct ipt_image dumped = { .root = image->jit };
	struct ipt_visible part = { .end = pages->start };

	while (part.end < pages->end && ipt_image_next(&dumped, part.end, &part) &&
	       part.start < pages->end) {
		struct ipt_region *function = (struct ipt_region *)part.region;
		uint64_t start = topa_max(part.start, pages->start);

		if (!function->uncertain && memcmp(function->bytes + (start - function->start),
						   pages->bytes + (start - pages->start),
						   topa_min(part.end, pages->end) - start) != 0)
			function->uncertain = &programs->files.has_run_uncertain;
	}
}

/* Gives @code a copy of its extras, for the caller to change. Returns NULL without memory. */
static struct ipt_code_extras *change_extras(struct ipt_programs *programs,
					     struct iptflow_code *code)
{
	struct ipt_code_extras **slot = IPT_APPEND(programs->extras, programs->extras_count);
	struct ipt_code_extras *extras = slot ? malloc(sizeof(*extras)) : NULL;

	if (!extras)
		return NULL;
	*extras = ipt_code_extras(code);
	*slot = extras;
	code->extras = extras;
	return extras;
}

/* Brings @code up to @change, which is no fork. If that replaces anything, a generation ends. */
static bool apply_change(struct ipt_programs *programs, struct program *program,
			 const struct change *change, struct iptflow_code *code)
{
	const struct ipt_record *record = &programs->files.capture->records[change->record];
	struct ipt_image layer = { .root = change->jit ? code->image.jit : code->image.root };
	const struct ipt_region *region = change->jit;
	bool replaces;

	if (record->type == RECORD_JITDUMP && !region)
		return true;
	if (record->type == RECORD_PAGES)
		region = region_of_pages(programs, change->record, &layer);
	else if (record->type == RECORD_MAP)
		region = ipt_programs_region(programs, change->record);
	if (!region && !moves_filter(record))
		return false;
	/* A parent's functions cannot be marked any more, since other threads may be reading them. */
	if (region && record->type == RECORD_PAGES && region->yields && region->bytes &&
	    !(program->inherited && program->inherited->image.jit))
		mark_patched_functions(programs, &code->image, region);
	replaces = !region || replaces_code(&layer, region);
	if (replaces && change->jit)
		change->jit->uncertain = &programs->files.has_run_uncertain;
	if (replaces && change->tsc > code->since && change->tsc > program->since) {
		if (!add_generation(&program->public, *code))
			return false;
		ipt_image_pool_seal(&programs->pool);
		code->since = change->tsc;
	}
	if (!region) {
		struct ipt_code_extras *extras = change_extras(programs, code);

		if (extras)
			extras->ranges[record->slot] = record;
		return extras;
	}
	if (ipt_image_amend(&programs->pool, &layer, region))
		return false;
	*(change->jit ? &code->image.jit : &code->image.root) = layer.root;
	return true;
}

/* A child has a perf map of its own or none, whatever its parent has. */
static bool take_perf_map(struct ipt_programs *programs, const struct program *program,
			  struct iptflow_code *code)
{
	const struct ipt_jit *map = NULL;
	struct ipt_code_extras *extras;

	if (program->perf_map)
		map = ipt_code_files_read_jit(&programs->files, program->perf_map);
	if (!map && (program->perf_map || !ipt_code_extras(code).jit_names))
		return !program->perf_map;
	extras = change_extras(programs, code);
	if (extras)
		extras->jit_names = map ? &map->image : NULL;
	return extras;
}

static bool pass_on(struct ipt_programs *programs, struct program *child,
		    const struct iptflow_code *code)
{
	child->inherited = child->inherited ?: malloc(sizeof(*code));
	if (child->inherited)
		*child->inherited = *code;
	ipt_image_pool_seal(&programs->pool);
	return child->inherited;
}

/* Makes the generations with only their own code, and gives each child what it inherits. */
static bool replay_changes(struct ipt_programs *programs, struct program *program)
{
	struct iptflow_code code = program->inherited ? *program->inherited :
							(struct iptflow_code){};

	code.since = 0;
	if ((program->has_late_changes && !merge_late_changes(programs, program)) ||
	    !take_perf_map(programs, program, &code))
		return false;
	for (size_t n = 0; n < program->change_count; n++) {
		const struct change *change = &program->changes[n];

		if (programs->files.capture->records[change->record].type == RECORD_FORK ?
			    !pass_on(programs, change->child, &code) :
			    !apply_change(programs, program, change, &code))
			return false;
	}
	return add_generation(&program->public, code);
}

static bool add_layers(struct ipt_programs *programs, struct program *program)
{
	struct ipt_program *public = &program->public;
	struct ipt_image oldest = {};

	/* The last generation's root has every mapping, so one alone needs no underlay. */
	for (size_t n = program->change_count; public->generation_count > 1 && n--;) {
		const struct ipt_region *region = programs->regions[program->changes[n].record];

		if (region && region->path && ipt_image_amend(&programs->pool, &oldest, region))
			return false;
	}
	for (size_t n = 0; n < public->generation_count; n++) {
		struct ipt_image *image = &public->generations[n].image;

		image->overlay = programs->common.root;
		if (oldest.root && image->root &&
		    ipt_image_underlay(&programs->pool, image, &oldest))
			return false;
	}
	return true;
}

static int make_generations(struct ipt_programs *programs, struct program *program)
{
	program->public.kernel = programs->history;
	if (replay_changes(programs, program) && add_layers(programs, program)) {
		free(program->inherited);
		program->inherited = NULL;
		return 0;
	}
	free(program->public.generations);
	program->public.generations = NULL;
	program->public.generation_count = 0;
	return ipt_fail_memory();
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
		error = make_generations(programs, ancestors[--count]);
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

struct ipt_binary *ipt_programs_kernel(const struct ipt_programs *programs)
{
	return programs->files.kernel;
}
