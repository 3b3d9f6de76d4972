// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../cli.h"
#include "space.h"

#define PAGE_MASK (~0xfffULL)

struct region {
	struct ipt_mapping mapping;
	uint64_t tsc;
	char *build_id;
};

struct space {
	int pid;
	uint64_t since;
	char *name;
	struct space *earlier;
	/* In order of time. */
	struct region *regions;
	size_t region_count;
	/* How many of them the image counts as past. */
	size_t settled;
	struct pt_image *image;
};

struct filter_change {
	uint64_t tsc;
	struct pt_conf_addr_filter filter;
};

static void *latest_spaces;
static struct space unknown_space = { .name = "" };
static struct space overrides;
static struct filter_change *filter_changes;
static size_t filter_change_count;
static char *vdso_path;

static int compare_pids(const void *a, const void *b)
{
	return ((const struct space *)a)->pid - ((const struct space *)b)->pid;
}

struct space *space_at(int pid, uint64_t tsc)
{
	struct space key = { .pid = pid }, *space;
	struct space **found = tfind(&key, &latest_spaces, compare_pids);

	if (!found)
		return &unknown_space;
	for (space = *found; space->earlier && space->since > tsc;)
		space = space->earlier;
	return space;
}

static struct space *begin_space(int pid, uint64_t tsc, char *name)
{
	struct space *space = must(calloc(1, sizeof(*space))), **slot;

	*space = (struct space){ .pid = pid, .since = tsc, .name = name };
	slot = must(tsearch(space, &latest_spaces, compare_pids));
	if (*slot != space)
		space->earlier = *slot;
	*slot = space;
	return space;
}

static void load_ranges(const json_t *ranges, uint64_t tsc)
{
	struct filter_change *change = APPEND(filter_changes, filter_change_count);
	struct pt_conf_addr_filter *filter = &change->filter;
	uint64_t *const ends[IPT_MAX_RANGES][2] = {
		{ &filter->addr0_a, &filter->addr0_b },
		{ &filter->addr1_a, &filter->addr1_b },
		{ &filter->addr2_a, &filter->addr2_b },
		{ &filter->addr3_a, &filter->addr3_b },
	};

	change->tsc = tsc;
	for (size_t n = 0; n < json_array_size(ranges) && n < IPT_MAX_RANGES; n++) {
		const json_t *range = json_array_get(ranges, n);
		uint64_t type = json_is_true(json_object_get(range, "stop")) ? IPT_RANGE_STOP :
									       IPT_RANGE_FILTER;

		filter->config.addr_cfg |= type << 4 * n;
		*ends[n][0] = ipt_json_get_hex(range, "first");
		*ends[n][1] = ipt_json_get_hex(range, "last");
	}
}

static void load_mapping(const json_t *record, int pid, uint64_t tsc)
{
	struct space *space = space_at(pid, UINT64_MAX);

	if (space == &unknown_space)
		space = begin_space(pid, 0, "");
	*APPEND(space->regions, space->region_count) = (struct region){
		.mapping.start = ipt_json_get_hex(record, "start"),
		.mapping.end = ipt_json_get_hex(record, "end"),
		.mapping.offset = ipt_json_get_hex(record, "offset"),
		.mapping.path = must(ipt_json_get_bytes(record, "path")),
		.build_id = must(ipt_json_get_bytes(record, "build_id")),
		.tsc = tsc,
	};
}

/* A type that is not known here is left for the versions that know it. */
static void load_record(const json_t *record, const char *type)
{
	int pid = (int)json_integer_value(json_object_get(record, "pid"));
	uint64_t tsc = ipt_json_get_hex(record, "tsc");

	if (!strcmp(type, "exec")) {
		begin_space(pid, tsc, must(ipt_json_get_bytes(record, "name")));
	} else if (!strcmp(type, "fork")) {
		struct space *parent = space_at(
			(int)json_integer_value(json_object_get(record, "parent")), UINT64_MAX);
		struct space *child = begin_space(pid, tsc, parent->name);

		for (size_t n = 0; n < parent->region_count; n++)
			*APPEND(child->regions, child->region_count) = parent->regions[n];
	} else if (!strcmp(type, "map")) {
		load_mapping(record, pid, tsc);
	} else if (!strcmp(type, "ranges")) {
		load_ranges(json_object_get(record, "ranges"), tsc);
	}
}

void spaces_load(const struct ipt_capture *capture)
{
	char *path, *line = NULL;
	size_t room = 0;
	ssize_t length;
	FILE *file;

	if (asprintf(&vdso_path, "%s/" CAPTURE_VDSO, capture->path) < 0 ||
	    asprintf(&path, "%s/" CAPTURE_MAPPINGS, capture->path) < 0)
		die("out of memory");
	file = fopen(path, "re");
	if (!file)
		die("%s: %s", path, strerror(errno));
	for (size_t number = 1; (length = getline(&line, &room, file)) > 0; number++) {
		json_t *record = json_loadb(line, length, 0, NULL);
		const char *type = json_string_value(json_object_get(record, "type"));

		/* A recording that was cut short can end in half a line. */
		if (type)
			load_record(record, type);
		else if (line[length - 1] == '\n' && line[strspn(line, " \t\r\n")])
			die("%s, line %zu: this is not a record", path, number);
		json_decref(record);
	}
	fclose(file);
	free(line);
	free(path);
}

void spaces_add_elf(const char *argument)
{
	char *path = must(strdup(argument)), *colon = strrchr(path, ':');
	bool has_base = colon && access(path, F_OK);
	const struct binary *binary;
	uint64_t base = 0;

	if (has_base) {
		*colon = '\0';
		if (!read_number(colon + 1, &base) || base % 4096)
			die_usage("--elf: '%s' is not a page's address, such as 0x555555554000",
				  colon + 1);
	}
	binary = binary_open(path);
	free(path);
	if (binary->problem || !binary->segment_count)
		die("%s: %s", binary->path, binary->problem ? binary->problem : "it holds no code");
	if (!has_base && !binary->base)
		die_usage("--elf: %s can be loaded anywhere, so say where: %s:BASE", argument,
			  argument);
	for (size_t n = 0; n < binary->segment_count; n++) {
		const struct segment *segment = &binary->segments[n];
		uint64_t start =
			segment->address + (has_base ? base - (binary->base & PAGE_MASK) : 0);

		*APPEND(overrides.regions, overrides.region_count) = (struct region){
			.mapping = { start, start + segment->size, segment->offset, binary->path },
			.build_id = "",
		};
	}
}

const char *space_name(const struct space *space)
{
	return space->name;
}

/* The file behind @region. If it is of no use, NULL, and @problem says why. */
static struct binary *binary_of(const struct region *region, const char **problem)
{
	const char *path = region->mapping.path;
	struct binary *binary;

	*problem = "its code is not in a file";
	if (!strcmp(path, "[vdso]") && region->mapping.start > UINT32_MAX)
		path = vdso_path;
	else if (!*path || *path == '[' || !strncmp(path, "//", 2))
		return NULL;
	binary = binary_open(path);
	*problem = binary->problem;
	if (!*problem && *region->build_id && strcmp(region->build_id, binary->build_id) != 0)
		*problem = "it has been rebuilt since the recording (its build id differs)";
	return *problem ? NULL : binary;
}

/*
 * The regions of a space in falling priority: --elf, then the past from the
 * newest, and then the future, since a mapping can be noticed after it has run.
 */
static const struct region *region_by_priority(const struct space *space, size_t n)
{
	if (n < overrides.region_count)
		return &overrides.regions[overrides.region_count - 1 - n];
	n -= overrides.region_count;
	return &space->regions[n < space->settled ? space->settled - 1 - n : n];
}

struct pt_image *space_image(struct space *space, uint64_t tsc)
{
	static struct pt_image_section_cache *cache;
	size_t settled = 0;

	while (settled < space->region_count && space->regions[settled].tsc <= tsc)
		settled++;
	if (space->image && settled == space->settled)
		return space->image;
	if (!cache) {
		cache = must(pt_iscache_alloc(NULL));
		pt_iscache_set_limit(cache, 64 << 20);
	}
	pt_image_free(space->image);
	space->image = must(pt_image_alloc(NULL));
	space->settled = settled;
	for (size_t n = overrides.region_count + space->region_count; n--;) {
		const struct region *region = region_by_priority(space, n);
		const struct ipt_mapping *mapping = &region->mapping;
		const char *problem;
		const struct binary *binary = binary_of(region, &problem);
		int section = binary ? pt_iscache_add_file(cache, binary->path, mapping->offset,
							   mapping->end - mapping->start,
							   mapping->start) :
				       -1;

		if (section >= 0)
			pt_image_add_cached(space->image, cache, section, NULL);
	}
	return space->image;
}

static const struct region *find_region(const struct space *space, uint64_t address)
{
	for (size_t n = 0; n < overrides.region_count + space->region_count; n++) {
		const struct region *region = region_by_priority(space, n);

		if (address >= region->mapping.start && address < region->mapping.end)
			return region;
	}
	return NULL;
}

struct place space_find(const struct space *space, uint64_t address)
{
	const struct region *region = find_region(space, address);
	struct place place = {};
	struct binary *binary;
	const char *problem;

	if (!region)
		return place;
	place.file = base_name(region->mapping.path);
	place.offset = address - region->mapping.start + region->mapping.offset;
	binary = binary_of(region, &problem);
	if (binary)
		place.symbol = binary_symbol_at(binary, place.offset);
	return place;
}

const char *space_explain(const struct space *space, uint64_t address)
{
	const struct region *region = find_region(space, address);
	static char text[4096 + 128];
	const char *problem;

	if (!region && (int64_t)address < 0)
		return "it is the kernel's; give its image with --elf";
	if (!region)
		return "no file is known to be mapped there; --elf can name one";
	if (binary_of(region, &problem))
		problem = "it is shorter than its mapping";
	snprintf(text, sizeof(text), "%s: %s",
		 *region->mapping.path ? region->mapping.path : "anonymous memory", problem);
	return text;
}

struct pt_conf_addr_filter spaces_filter(uint64_t tsc)
{
	size_t n = filter_change_count;

	while (n > 1 && filter_changes[n - 1].tsc > tsc)
		n--;
	return n ? filter_changes[n - 1].filter : (struct pt_conf_addr_filter){};
}
