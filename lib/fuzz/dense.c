// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "dense.h"
#include "topa/types.h"

#define MOST_CODE (256 << 20)
/* An indirect branch can have many targets, and the hashed counters are to stay mostly empty. */
#define HASHED_FOR_EACH_BRANCH 8
#define FEWEST_HASHED 2048
#define SIZE_STEP 64
/* Each exec brings new addresses. After this many sets of them, the decoder begins afresh. */
#define MOST_LAYOUTS 64

/* A conditional branch. Its position counts through all areas, as if they lay end to end. */
struct branch {
	uint32_t position;
	uint32_t size;
};

/* The code of the processes that have the areas at these places. */
struct layout {
	struct ipt_places places;
	struct ipt_region regions[IPT_MAX_RANGES];
	struct ipt_image image;
	struct ipt_filters filters;
};

struct ipt_dense_map {
	struct ipt_area areas[IPT_MAX_RANGES];
	size_t area_count;
	/* In order of position. */
	struct branch *branches;
	size_t branch_count;
	size_t indirect_count;
	size_t size;

	struct layout layouts[MOST_LAYOUTS];
	size_t layout_count;
	/* The one that the decoder has, or NULL. */
	const struct layout *layout;
	struct ipt_image_pool pool;
	struct ipt_edge_counter counter;
};

/* The linker fills gaps with zeros. An odd number of them would swallow the next instruction. */
static size_t padding_at(const struct ipt_area *area, size_t at)
{
	size_t end = at;

	while (end < area->size && !area->bytes[end])
		end++;
	return end - at > 1 ? end - at : 0;
}

static int find_branches(struct ipt_dense_map *map, const struct ipt_area *area, size_t position)
{
	for (size_t at = 0, size; at < area->size; at += size) {
		struct branch *branch;
		struct ipt_insn insn;

		size = padding_at(area, at);
		if (size)
			continue;

		if (ipt_insn_decode_cached(&map->counter.cache.insns, &insn, area->bytes + at,
					   area->size - at, at, MODE_64))
			insn = (struct ipt_insn){ .size = 1 };
		size = insn.size;
		map->indirect_count += insn.branch == IPTFLOW_JUMP_INDIRECT ||
				       insn.branch == IPTFLOW_CALL_INDIRECT;
		if (insn.branch != IPTFLOW_CONDITIONAL)
			continue;
		branch = IPT_APPEND(map->branches, map->branch_count);
		if (!branch)
			return ipt_fail_memory();
		*branch = (struct branch){ position + at, insn.size };
	}
	return 0;
}

/* Returns UINT32_MAX for an address that is in no area. Of two that overlap, the first counts. */
static uint32_t position_of(const struct ipt_dense_map *map, uint64_t address)
{
	size_t position = 0;

	for (size_t n = 0; n < map->area_count; position += map->areas[n++].size) {
		uint64_t start = map->layout->places.starts[n];

		if (start && address - start < map->areas[n].size)
			return position + (address - start);
	}
	return UINT32_MAX;
}

static int compare_positions(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return (a->position > b->position) - (a->position < b->position);
}

static size_t first_hashed(const struct ipt_dense_map *map)
{
	return IPT_FIRST_EDGE_COUNTER + 2 * map->branch_count;
}

static uint64_t counter_of_edge(void *context, uint64_t from, uint64_t to)
{
	const struct ipt_dense_map *map = context;
	const struct branch wanted = { .position = position_of(map, from) }, *branch = NULL;
	uint64_t hash;

	if (map->branch_count)
		branch = bsearch(&wanted, map->branches, map->branch_count, sizeof(wanted),
				 compare_positions);
	if (branch)
		return IPT_FIRST_EDGE_COUNTER + 2 * (branch - map->branches) +
		       (to != from + branch->size);
	hash = ipt_edge_mix((uint64_t)wanted.position << 32 | position_of(map, to));
	return first_hashed(map) + hash % (map->size - first_hashed(map));
}

static void forget_layouts(struct ipt_dense_map *map)
{
	ipt_cache_free(&map->counter.cache);
	ipt_image_pool_free(&map->pool);
	map->layout_count = 0;
	map->layout = NULL;
	ipt_edge_counter_init(&map->counter, (struct ipt_edge_hasher){ counter_of_edge, map });
	map->counter.walker.settings.stops_at_gap = false;
}

static int lay_out(struct ipt_dense_map *map)
{
	size_t position = 0;
	int error = 0;

	forget_layouts(map);
	for (size_t n = 0; n < map->area_count && !error; position += map->areas[n++].size) {
		if (map->areas[n].size > MOST_CODE - position)
			return ipt_fail(-E2BIG, "at most %d MiB of code can be covered",
					MOST_CODE >> 20);
		error = find_branches(map, &map->areas[n], position);
	}
	map->size = first_hashed(map) +
		    topa_max(HASHED_FOR_EACH_BRANCH * map->indirect_count, FEWEST_HASHED);
	map->size += -map->size % SIZE_STEP;
	if (map->size > INT32_MAX)
		return ipt_fail(-E2BIG, "the code has too many branches");
	return error ?: (int)map->size;
}

int ipt_dense_map_open(struct ipt_dense_map **map, const struct ipt_area *areas, size_t count)
{
	struct ipt_dense_map *made = calloc(1, sizeof(*made));
	int size;

	*map = NULL;
	if (!made)
		return ipt_fail_memory();
	memcpy(made->areas, areas, count * sizeof(*areas));
	made->area_count = count;
	size = lay_out(made);
	if (size < 0)
		ipt_dense_map_close(made);
	else
		*map = made;
	return size;
}

/* Returns NULL without memory. */
static const struct layout *add_layout(struct ipt_dense_map *map, const struct ipt_places *places)
{
	struct layout *layout;

	if (map->layout_count == MOST_LAYOUTS)
		forget_layouts(map);
	layout = &map->layouts[map->layout_count];
	*layout = (struct layout){ .places = *places };
	for (size_t n = 0; n < map->area_count; n++) {
		uint64_t start = places->starts[n], end = start + map->areas[n].size;

		if (!start)
			continue;
		layout->regions[n] = (struct ipt_region){ .start = start,
							  .end = end,
							  .path = "",
							  .build_id = "",
							  .bytes = map->areas[n].bytes,
							  .size = end - start };
		layout->filters.ranges[layout->filters.count++] =
			(struct ipt_range){ start, end - 1, IPT_RANGE_FILTER, 0 };
		if (ipt_image_map(&map->pool, &layout->image, &layout->regions[n]))
			return NULL;
	}
	map->layout_count++;
	return layout;
}

static const struct layout *find_layout(struct ipt_dense_map *map, const struct ipt_places *places)
{
	for (size_t n = 0; n < map->layout_count; n++)
		if (!memcmp(&map->layouts[n].places, places, sizeof(*places)))
			return &map->layouts[n];
	return add_layout(map, places);
}

int ipt_dense_map_add(struct ipt_dense_map *map, const struct ipt_places *places,
		      const struct iptdev_span *trace, uint8_t *counters)
{
	const struct layout *layout = find_layout(map, places);
	/* This has as many bits as an index can have, and so leaves each as it is. */
	size_t mask = UINT64_MAX >> __builtin_clzll(map->size - 1);

	if (!layout)
		return ipt_fail_memory();
	if (layout != map->layout) {
		map->layout = layout;
		/* The walker would otherwise carry its place in the old code over to the new. */
		ipt_walker_begin(&map->counter.walker, trace->data, trace->size, 0);
		ipt_walker_set_code(&map->counter.walker, &layout->image, &layout->filters);
	}
	return ipt_edge_counter_add(&map->counter, trace, (struct ipt_edge_map){ counters, mask });
}

void ipt_dense_map_close(struct ipt_dense_map *map)
{
	if (!map)
		return;
	forget_layouts(map);
	free(map->branches);
	free(map);
}
