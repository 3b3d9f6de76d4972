// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Replays the changes of one program, to make its generations.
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
#include "lib/base/array.h"
#include "programs_dumps.h"
#include "programs_generations.h"
#include "topa/types.h"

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
		if (programs->files.capture->kind == INPUT_ARM_SNAPSHOT &&
		    !ipt_programs_show_dumps(programs, image))
			return false;
		if (oldest.root && image->root &&
		    ipt_image_underlay(&programs->pool, image, &oldest))
			return false;
	}
	return true;
}

int ipt_make_generations(struct ipt_programs *programs, struct program *program)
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
