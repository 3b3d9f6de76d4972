// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <search.h>

#include "topa/types.h"
#include "cli/flow/old_input.h"
#include "space.h"

struct view common_view;
static void *latest_spaces;
static struct space unknown_space = { .name = "" };

static int compare_pids(const void *left, const void *right)
{
	const struct space *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct space *find_space(int pid, uint64_t tsc)
{
	struct space key = { .pid = pid }, *space;
	struct space **found = tfind(&key, &latest_spaces, compare_pids);

	if (!found)
		return &unknown_space;
	for (space = *found; space->earlier && space->since > tsc;)
		space = space->earlier;
	return space;
}

static struct space *begin_space(int pid, uint64_t tsc, const char *name)
{
	struct space *space = must(malloc(sizeof(*space))), **slot;

	*space = (struct space){ .pid = pid, .since = tsc, .name = name };
	slot = must(tsearch(space, &latest_spaces, compare_pids));
	if (*slot != space)
		space->earlier = *slot;
	*slot = space;
	return space;
}

static void load_record(const struct ipt_record *record)
{
	struct space *space =
		find_space(record->type == RECORD_FORK ? record->parent : record->pid, UINT64_MAX);

	if (record->type == RECORD_EXEC) {
		begin_space(record->pid, record->tsc, record->mapping.path);
	} else if (record->type == RECORD_FORK) {
		struct space *child = begin_space(record->pid, record->tsc, space->name);

		for (size_t n = 0; n < space->region_count; n++)
			*APPEND(child->regions, child->region_count) = space->regions[n];
	} else {
		if (space == &unknown_space)
			space = begin_space(record->pid, 0, "");
		if (record->type == RECORD_NAME)
			space->name = record->mapping.path;
		else if (record->mapping.start < record->mapping.end)
			*APPEND(space->regions, space->region_count) = region_of_record(record);
	}
}

/* The number of the first span that ends behind @address. */
static size_t first_behind(const struct view *view, uint64_t address)
{
	size_t low = 0, high = view->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (view->spans[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Lays @region over what @view has. */
static void paint(struct view *view, const struct region *region)
{
	uint64_t start = region->mapping.start, end = region->mapping.end;
	size_t first = first_behind(view, start), past = first, count = 0;
	struct span parts[3];

	while (past < view->count && view->spans[past].start < end)
		past++;
	if (first < past && view->spans[first].start < start)
		parts[count++] =
			(struct span){ view->spans[first].start, start, view->spans[first].region };
	parts[count++] = (struct span){ start, end, region };
	if (first < past && view->spans[past - 1].end > end)
		parts[count++] = (struct span){ end, view->spans[past - 1].end,
						view->spans[past - 1].region };
	view->spans = must(reallocarray(view->spans, view->count + 2, sizeof(*parts)));
	memmove(view->spans + first + count, view->spans + past,
		(view->count - past) * sizeof(*parts));
	memcpy(view->spans + first, parts, count * sizeof(*parts));
	view->count = view->count + count - (past - first);
}

static bool has_same_code(const struct region *a, const struct region *b)
{
	return a->binary == b->binary &&
	       (!a->binary ||
		a->mapping.start - a->mapping.offset == b->mapping.start - b->mapping.offset);
}

static bool would_change(const struct view *view, const struct region *region)
{
	for (size_t n = first_behind(view, region->mapping.start);
	     n < view->count && view->spans[n].start < region->mapping.end; n++)
		if (!has_same_code(view->spans[n].region, region))
			return true;
	return false;
}

/*
 * A mapping can be noticed after its code has run. So the first view has every
 * address's oldest region, and only a region that replaces another begins a new one.
 */
static void make_views(struct space *space)
{
	struct view *view = APPEND(space->views, space->view_count);

	for (size_t n = space->region_count; n--;) {
		region_resolve(space->regions[n]);
		paint(view, space->regions[n]);
	}
	for (size_t n = 0; n < space->region_count; n++) {
		const struct region *region = space->regions[n];

		if (!would_change(view, region))
			continue;
		if (region->tsc > topa_max(view->since, space->since)) {
			struct view before = *view;
			size_t size = before.count * sizeof(*before.spans);

			view = APPEND(space->views, space->view_count);
			*view = (struct view){ region->tsc, copy_of(before.spans, size),
					       before.count };
		}
		paint(view, region);
	}
}

void spaces_load(void)
{
	struct region **regions;
	size_t count = regions_of_all(&regions);

	for (size_t n = 0; n < count; n++)
		if (regions[n]->mapping.start < regions[n]->mapping.end)
			paint(&common_view, regions[n]);
	for (size_t n = 0; n < input.record_count; n++)
		load_record(&input.records[n]);
}

const struct space *space_at(int pid, uint64_t tsc)
{
	struct space *space = find_space(pid, tsc);

	if (!space->views)
		make_views(space);
	return space;
}

const struct view *space_view(const struct space *space, uint64_t tsc)
{
	size_t low = 0, high = space->view_count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (space->views[middle].since <= tsc)
			low = middle;
		else
			high = middle;
	}
	return &space->views[low];
}

static const struct region *find_in(const struct view *view, uint64_t address)
{
	size_t n = first_behind(view, address);

	return n < view->count && view->spans[n].start <= address ? view->spans[n].region : NULL;
}

const struct region *view_find(const struct view *view, uint64_t address)
{
	const struct region *region = find_in(&common_view, address);

	return region ? region : find_in(view, address);
}

char *view_explain(const struct view *view, uint64_t address)
{
	const struct region *region = view_find(view, address);

	if (!region && (int64_t)address < 0)
		return text_of("it is the kernel's, and not in the input; --elf can name an image");
	if (!region)
		return text_of("no file is known to be mapped there; --elf can name one");
	return text_of("%s: %s", *region->mapping.path ? region->mapping.path : "anonymous memory",
		       region->problem ? region->problem : "it is shorter than its mapping");
}
