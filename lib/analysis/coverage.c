// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libiptdev's edge maps. edges.c finds the edges, and this file hashes each to its counter. */
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/image/process.h"
#include "edges.h"

#define KNOWN_FLAGS (IPTDEV_COVERAGE_PAST_GAPS | IPTDEV_COVERAGE_PAST_GUESTS)

/* Addresses from start up to end have a location that is this much larger. */
struct locator {
	uint64_t start;
	uint64_t end;
	uint64_t bias;
};

struct iptdev_coverage {
	struct ipt_process_code code;
	/* For each region, a number made from its file's name. */
	uint64_t *identities;
	/* The regions of the latest edge's two ends. */
	struct locator from, to;
	struct ipt_edge_counter counter;
};

static uint64_t identify(const char *path)
{
	const char *slash = strrchr(path, '/');
	uint64_t hash = 0;

	for (const char *at = slash ? slash + 1 : path; *at; at++)
		hash = ipt_edge_mix(hash + (unsigned char)*at);
	return hash;
}

/*
 * A number for an address that depends only on its file's name and its offset there, and so not
 * on ASLR; or 0 outside the code. @recent saves the search if it is for the same region.
 */
static uint64_t locate(const struct iptdev_coverage *coverage, struct locator *recent,
		       uint64_t address)
{
	struct ipt_visible visible;

	if (address >= recent->start && address < recent->end)
		return address + recent->bias;
	if (!ipt_image_find(&coverage->code.image, address, &visible))
		return 0;
	*recent = (struct locator){
		.start = visible.start,
		.end = visible.end,
		.bias = coverage->identities[visible.region - coverage->code.regions] +
			visible.region->offset - visible.region->start,
	};
	return address + recent->bias;
}

/* Users keep maps from run to run and from release to release, so this must never change. */
static uint64_t combine(uint64_t from, uint64_t to)
{
	return ipt_edge_mix(ipt_edge_mix(from) + to);
}

static uint64_t hash_edge(void *context, uint64_t from, uint64_t to)
{
	struct iptdev_coverage *coverage = context;

	return combine(locate(coverage, &coverage->from, from),
		       locate(coverage, &coverage->to, to));
}

size_t iptdev_coverage_index(const struct iptdev_coverage *coverage, uint64_t from, uint64_t to,
			     size_t map_size)
{
	struct locator recent = {};

	from = locate(coverage, &recent, from);
	return combine(from, locate(coverage, &recent, to)) & (map_size - 1);
}

int iptdev_coverage_add(struct iptdev_coverage *coverage, const struct iptdev_span *run,
			uint8_t *map, size_t map_size)
{
	if (!map_size || (map_size & (map_size - 1)))
		return ipt_fail(-EINVAL, "the map's size, %zu, is not a power of two", map_size);
	return ipt_edge_counter_add(&coverage->counter, run,
				    (struct ipt_edge_map){ map, map_size - 1 });
}

int iptdev_coverage_set_flags(struct iptdev_coverage *coverage, unsigned int flags)
{
	if (flags & ~KNOWN_FLAGS)
		return ipt_fail(-EINVAL, "coverage has no flags %#x", flags & ~KNOWN_FLAGS);
	coverage->counter.walker.settings.stops_at_guest = !(flags & IPTDEV_COVERAGE_PAST_GUESTS);
	coverage->counter.walker.settings.stops_at_gap = !(flags & IPTDEV_COVERAGE_PAST_GAPS);
	return 0;
}

static int prepare(struct iptdev_coverage *coverage, pid_t pid, const struct ipt_config *config)
{
	struct ipt_filters filters = {};
	int error = ipt_process_code_copy(&coverage->code, pid);

	if (error)
		return error;
	coverage->identities = calloc(coverage->code.maps.count + 1, sizeof(uint64_t));
	if (!coverage->identities)
		return ipt_fail_memory();
	for (size_t n = 0; n < coverage->code.maps.count; n++)
		coverage->identities[n] = identify(coverage->code.regions[n].path);
	if (config)
		filters = ipt_filters_of(config->ranges, config->range_count);
	ipt_edge_counter_init(&coverage->counter, (struct ipt_edge_hasher){ hash_edge, coverage });
	ipt_walker_set_code(&coverage->counter.walker, &coverage->code.image, &filters);
	return 0;
}

int iptdev_coverage_open(struct iptdev_coverage **coverage, pid_t pid,
			 const struct ipt_config *config)
{
	struct iptdev_coverage *made = calloc(1, sizeof(*made));
	int error = made ? prepare(made, pid ? pid : getpid(), config) : ipt_fail_memory();

	if (error)
		iptdev_coverage_close(made);
	*coverage = error ? NULL : made;
	return error;
}

void iptdev_coverage_close(struct iptdev_coverage *coverage)
{
	if (!coverage)
		return;
	ipt_cache_free(&coverage->counter.cache);
	ipt_process_code_free(&coverage->code);
	free(coverage->identities);
	free(coverage);
}
