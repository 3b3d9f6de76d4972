// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The kernel guards an instruction with an INT3 while it patches it, and reports the patch in the
 * middle of that. So what runs before the report is the old instruction or the INT3, and what runs
 * after it is the new one or the INT3. But the trace's clock lags by up to an MTC period. In the
 * period that holds the report, the instruction is therefore uncertain.
 */
#include <pthread.h>
#include <search.h>
#include <stdio.h>

#include "kernel_history.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "topa/types.h"

struct state {
	uint64_t since;
	const struct ipt_image_node *overlay;
	bool is_uncertain;
};

/* Something that a record does to the code, at a time of the trace's clock. */
struct step {
	uint64_t tsc;
	const struct ipt_record *record;
	/* Whether this only makes the old bytes uncertain. */
	bool only_marks;
};

/* A region, with the memory for what it points to. */
struct owned_region {
	struct ipt_region region;
	struct iptflow_function function;
	struct owned_region *older;
	char path[];
};

struct pair {
	const struct iptflow_code *generation;
	size_t state;
	struct iptflow_code code;
	struct ipt_code_extras extras;
};

struct ipt_kernel_history {
	struct ipt_code_files *files;
	struct ipt_image_pool *pool;
	struct ipt_image image;
	struct owned_region *regions;
	/* In order of time. The first has the time 0, and is in every generation already. */
	struct state *states;
	size_t state_count;
	/* A tree of struct pair for tsearch(). It alone changes after loading, under the lock. */
	void *pairs;
	pthread_mutex_t lock;
};

/* Returns a region whose path is @name in brackets, or NULL without memory. */
static struct owned_region *new_region(struct ipt_kernel_history *history, const char *name)
{
	size_t size = strlen(name) + sizeof("[]");
	struct owned_region *owned = calloc(1, sizeof(*owned) + size);

	if (!owned)
		return NULL;
	snprintf(owned->path, size, "[%s]", name);
	owned->older = history->regions;
	history->regions = owned;
	return owned;
}

static int add_region(struct ipt_kernel_history *history, struct ipt_region *region,
		      bool is_uncertain)
{
	region->uncertain = is_uncertain ? &history->files->has_run_uncertain_kernel : NULL;
	return ipt_image_amend(history->pool, &history->image, region);
}

/* Covers the part of @old from @start up to @end with the same bytes, as uncertain ones. */
static int mark_part_uncertain(struct ipt_kernel_history *history, const struct ipt_region *old,
			       uint64_t start, uint64_t end)
{
	struct owned_region *owned;
	size_t size;
	const uint8_t *bytes = ipt_image_bytes(&history->image, start, &size);

	if (!bytes)
		return 0;
	owned = new_region(history, "");
	if (!owned)
		return -ENOMEM;
	owned->region = *old;
	owned->region.offset += start - old->start;
	owned->region.start = start;
	owned->region.bytes = bytes;
	owned->region.size = topa_min(size, end - start);
	owned->region.end = start + owned->region.size;
	return add_region(history, &owned->region, true);
}

/* Earlier patches can have cut @site into several parts. */
static int mark_uncertain(struct ipt_kernel_history *history, const struct ipt_mapping *site)
{
	struct ipt_visible part;
	int error = 0;

	for (uint64_t at = site->start;
	     !error && at < site->end && ipt_image_next(&history->image, at, &part) &&
	     part.start < site->end;
	     at = part.end)
		error = mark_part_uncertain(history, part.region, topa_max(at, part.start),
					    topa_min(part.end, site->end));
	return error;
}

/* Adds a patch, which keeps the names below it, or new code, which has a name of its own. */
static int add_bytes(struct ipt_kernel_history *history, const struct ipt_record *record)
{
	bool is_patch = record->type == RECORD_KERNEL_PATCH;
	struct owned_region *owned = new_region(history, "kernel");
	const char *name = record->mapping.path;

	if (!owned || ipt_code_files_find_bytes(history->files, record,
						is_patch ? &history->image : &(struct ipt_image){},
						&owned->region))
		return -ENOMEM;
	if (!*owned->region.path)
		owned->region.path = owned->path;
	if (!is_patch && *name) {
		owned->function =
			(struct iptflow_function){ name, name,
						   record->mapping.end - record->mapping.start };
		owned->region.function = &owned->function;
	}
	return add_region(history, &owned->region, record->is_uncertain);
}

static int add_module(struct ipt_kernel_history *history, const struct ipt_record *record)
{
	struct ipt_binary *binary = ipt_binaries_open(&history->files->binaries, record->copy);

	if (!binary)
		return -ENOMEM;
	if (!binary->segment_count)
		return ipt_code_files_warn(history->files, record->mapping.path,
					   "the capture lacks the code of this module");
	for (size_t n = 0; n < binary->segment_count; n++) {
		const struct ipt_segment *segment = &binary->segments[n];
		struct owned_region *owned = new_region(history, record->mapping.path);

		if (!owned)
			return -ENOMEM;
		owned->region = (struct ipt_region){ .start = segment->address,
						     .end = segment->address + segment->size,
						     .offset = segment->offset,
						     .path = owned->path,
						     .build_id = "" };
		ipt_region_set_binary(&owned->region, binary);
		if (add_region(history, &owned->region, record->is_uncertain))
			return -ENOMEM;
	}
	return 0;
}

static bool add_state(struct ipt_kernel_history *history, struct state state)
{
	struct state *added = IPT_APPEND(history->states, history->state_count);

	if (added)
		*added = state;
	return added;
}

static int take_step(struct ipt_kernel_history *history, const struct step *step)
{
	struct state *state = &history->states[history->state_count - 1];
	const struct ipt_record *record = step->record;
	int error = 0;

	if (step->tsc > state->since) {
		if (!add_state(history, (struct state){ step->tsc, NULL, state->is_uncertain }))
			return -ENOMEM;
		state = &history->states[history->state_count - 1];
		ipt_image_pool_seal(history->pool);
	}
	if (step->only_marks)
		error = mark_uncertain(history, &record->mapping);
	else if (record->type == RECORD_KERNEL_MODULE)
		error = add_module(history, record);
	else if (record->type != RECORD_KERNEL_LOST)
		error = add_bytes(history, record);
	else if (record->problem)
		error = ipt_code_files_warn(history->files, "all kernel code is uncertain",
					    record->problem);
	state->is_uncertain |= record->type == RECORD_KERNEL_LOST;
	state->overlay = history->image.root;
	return error;
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	if (a->tsc != b->tsc)
		return a->tsc < b->tsc ? -1 : 1;
	if (a->record != b->record)
		return a->record < b->record ? -1 : 1;
	return b->only_marks - a->only_marks;
}

static bool is_change(const struct ipt_record *record)
{
	if (record->type == RECORD_KERNEL_PATCH || record->type == RECORD_KERNEL_CODE ||
	    record->type == RECORD_KERNEL_REMOVAL)
		return record->mapping.start < record->mapping.end;
	return record->type == RECORD_KERNEL_MODULE || record->type == RECORD_KERNEL_LOST;
}

/* Returns the number of @steps, which have room for two of each change. No time is 0. */
static size_t plan_steps(const struct ipt_capture *capture, struct step *steps)
{
	uint64_t lag = ipt_clock_mtc_ticks(&capture->clock);
	size_t count = 0;

	for (size_t n = 0; n < capture->record_count; n++) {
		const struct ipt_record *record = &capture->records[n];
		bool is_patch = record->type == RECORD_KERNEL_PATCH;

		if (!is_change(record))
			continue;
		/* Removed code can run on a little, and then code that nobody reports can follow. */
		if (record->type == RECORD_KERNEL_REMOVAL) {
			steps[count++] = (struct step){ topa_max(record->tsc, 1), record, true };
			continue;
		}
		/* New code takes the place of code that is long dead, so it may come early. */
		steps[count++] = (struct step){ record->tsc > lag ? record->tsc - lag : 1, record,
						is_patch };
		if (is_patch)
			steps[count++] = (struct step){ topa_max(record->tsc, 1), record, false };
	}
	qsort(steps, count, sizeof(*steps), compare_steps);
	return count;
}

static int replay(struct ipt_kernel_history *history, size_t changes)
{
	const struct ipt_capture *capture = history->files->capture;
	struct step *steps = calloc(2 * changes, sizeof(*steps));
	size_t count = steps ? plan_steps(capture, steps) : 0;
	int error = steps && add_state(history, (struct state){}) ? 0 : -ENOMEM;

	for (size_t n = 0; n < count && !error; n++)
		error = take_step(history, &steps[n]);
	ipt_image_pool_seal(history->pool);
	free(steps);
	if (error || ipt_clock_mtc_ticks(&capture->clock))
		return error;
	return ipt_code_files_warn(
		history->files, capture->path,
		"the kernel's code changed, and without MTC packets it is uncertain near each change");
}

int ipt_kernel_history_load(struct ipt_kernel_history **history, struct ipt_code_files *files,
			    struct ipt_image_pool *pool, const struct ipt_image *first)
{
	size_t changes = 0;

	*history = NULL;
	for (size_t n = 0; n < files->capture->record_count; n++)
		changes += is_change(&files->capture->records[n]);
	if (!changes)
		return 0;
	*history = calloc(1, sizeof(**history));
	if (!*history)
		return ipt_fail_memory();
	pthread_mutex_init(&(*history)->lock, NULL);
	(*history)->files = files;
	(*history)->pool = pool;
	(*history)->image = *first;
	return replay(*history, changes) ? ipt_fail_memory() : 0;
}

static size_t state_at(const struct ipt_kernel_history *history, uint64_t tsc)
{
	return IPT_LAST_OR_FIRST(history->state_count, n, history->states[n].since <= tsc);
}

uint64_t ipt_kernel_history_next(const struct ipt_kernel_history *history, uint64_t tsc)
{
	size_t next = history ? state_at(history, tsc) + 1 : 0;

	return history && next < history->state_count ? history->states[next].since : UINT64_MAX;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	if (a->generation != b->generation)
		return (uintptr_t)a->generation < (uintptr_t)b->generation ? -1 : 1;
	return (a->state > b->state) - (a->state < b->state);
}

static struct pair *add_pair(struct ipt_kernel_history *history, const struct pair *key)
{
	struct pair *pair = malloc(sizeof(*pair));

	if (!pair)
		return NULL;
	*pair = *key;
	pair->code = *key->generation;
	pair->code.image.overlay = history->states[key->state].overlay;
	pair->extras = ipt_code_extras(&pair->code);
	pair->extras.is_kernel_uncertain = history->states[key->state].is_uncertain;
	pair->code.extras = &pair->extras;
	if (tsearch(pair, &history->pairs, compare_pairs))
		return pair;
	free(pair);
	return NULL;
}

struct ipt_image ipt_kernel_history_image(const struct ipt_kernel_history *history, uint64_t tsc)
{
	return (struct ipt_image){
		.overlay = history ? history->states[state_at(history, tsc)].overlay : NULL
	};
}

const struct iptflow_code *ipt_kernel_history_code(struct ipt_kernel_history *history,
						   const struct iptflow_code *code, uint64_t tsc)
{
	struct pair key = { .generation = code, .state = history ? state_at(history, tsc) : 0 };
	struct pair **found, *pair;

	if (!key.state)
		return code;
	pthread_mutex_lock(&history->lock);
	found = tfind(&key, &history->pairs, compare_pairs);
	pair = found ? *found : add_pair(history, &key);
	pthread_mutex_unlock(&history->lock);
	return pair ? &pair->code : NULL;
}

void ipt_kernel_history_free(struct ipt_kernel_history *history)
{
	if (!history)
		return;
	while (history->regions) {
		struct owned_region *owned = history->regions;

		history->regions = owned->older;
		free(owned);
	}
	tdestroy(history->pairs, free);
	pthread_mutex_destroy(&history->lock);
	free(history->states);
	free(history);
}
