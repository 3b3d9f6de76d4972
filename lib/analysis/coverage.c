// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Turns runs into edge maps, for libiptdev. The walker finds the edges, and keeps what it has
 * learnt about the code from run to run. This file says which counter an edge has.
 */
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "lib/image/process.h"
#include "lib/pt/walker.h"
#include "topa/types.h"

#define GRAPH_BYTES (128 << 20)
#define MEMO_BYTES (16 << 20)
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
	struct ipt_edge_hasher hasher;
	struct ipt_cache cache;
	struct ipt_walker walker;
	struct ipt_census census;
	/* The kinds of PIP in all runs so far, and whether the present run has been searched. */
	unsigned int vmx_seen;
	bool is_searched;
};

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}

static uint64_t identify(const char *path)
{
	const char *slash = strrchr(path, '/');
	uint64_t hash = 0;

	for (const char *at = slash ? slash + 1 : path; *at; at++)
		hash = mix(hash + (unsigned char)*at);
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
	return mix(mix(from) + to);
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

/*
 * All runs come from one machine. So once one has had only non-root PIPs, this machine is taken for
 * a virtual one, and later runs are spared the search.
 */
static bool has_guests(struct ipt_census *census)
{
	struct iptdev_coverage *coverage =
		(void *)((char *)census - offsetof(struct iptdev_coverage, census));
	const struct ipt_packet_reader *reader = &coverage->walker.reader;

	if (!coverage->is_searched && !(coverage->vmx_seen & VMX_NON_ROOT))
		coverage->vmx_seen = ipt_census_scan(
			&(struct ipt_packet_reader){ .data = reader->data, .size = reader->size },
			coverage->vmx_seen);
	coverage->is_searched = true;
	return coverage->vmx_seen == VMX_BOTH;
}

/* Adds the run's kinds of PIP. Returns true if they show that a guest's code has been followed. */
static bool has_mistaken_guest(struct iptdev_coverage *coverage)
{
	unsigned int in_run = coverage->walker.state.vmx_seen;
	bool was_wrong = coverage->vmx_seen == VMX_NON_ROOT && (in_run & VMX_ROOT);

	coverage->vmx_seen |= in_run;
	return was_wrong;
}

static int explain(const struct iptflow_item *stop)
{
	if (stop->kind == IPTFLOW_GUEST_ENTRY)
		return ipt_fail(-EREMOTE, "the run reaches the guest of a virtual machine");
	switch (stop->cause) {
	case IPTFLOW_GAP_OVERFLOW:
		return ipt_fail(-EOVERFLOW, "the run has lost trace");
	case IPTFLOW_ERROR_NO_CODE:
		return ipt_fail(-EFAULT, "the run reaches %#" PRIx64 ", where no code is known",
				stop->address);
	case IPTFLOW_ERROR_BAD_INSTRUCTION:
		return ipt_fail(-EFAULT, "the run reaches an unknown instruction at %#" PRIx64,
				stop->address);
	case IPTFLOW_ERROR_BAD_TRACE:
		return ipt_fail(-EILSEQ, "there is no packet at offset %" PRIu64 " of the run",
				stop->offset);
	default:
		return ipt_fail(-EILSEQ, "the trace does not fit the code at %#" PRIx64,
				stop->address);
	}
}

int iptdev_coverage_add(struct iptdev_coverage *coverage, const struct iptdev_span *run,
			uint8_t *map, size_t map_size)
{
	struct ipt_walker *walker = &coverage->walker;
	int error;

	if (!map_size || (map_size & (map_size - 1)))
		return ipt_fail(-EINVAL, "the map's size, %zu, is not a power of two", map_size);
	walker->path.map = (struct ipt_edge_map){ map, map_size - 1 };
	coverage->is_searched = false;
	ipt_walker_begin(walker, run->data, run->size, 0);
	error = ipt_walker_run(walker, run->size);
	if (has_mistaken_guest(coverage))
		return ipt_fail(
			-EREMOTE,
			"this run shows that earlier code was a guest's, and not the host's");
	if (error)
		return error == -ENOMEM ? ipt_fail_memory() : explain(&walker->stop);
	return (int)topa_min(walker->state.gaps, INT32_MAX);
}

int iptdev_coverage_set_flags(struct iptdev_coverage *coverage, unsigned int flags)
{
	if (flags & ~KNOWN_FLAGS)
		return ipt_fail(-EINVAL, "coverage has no flags %#x", flags & ~KNOWN_FLAGS);
	coverage->walker.settings.stops_at_guest = !(flags & IPTDEV_COVERAGE_PAST_GUESTS);
	coverage->walker.settings.stops_at_gap = !(flags & IPTDEV_COVERAGE_PAST_GAPS);
	return 0;
}

static int prepare(struct iptdev_coverage *coverage, pid_t pid, const struct ipt_config *config)
{
	struct ipt_filters filters = {};
	struct ipt_walker *walker = &coverage->walker;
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
	coverage->hasher = (struct ipt_edge_hasher){ hash_edge, coverage };
	coverage->cache.graph_bytes = GRAPH_BYTES;
	coverage->cache.memo_bytes = MEMO_BYTES;
	coverage->cache.hasher = &coverage->hasher;
	walker->settings.stops_at_error = true;
	walker->settings.stops_at_gap = true;
	walker->settings.stops_at_guest = true;
	coverage->census.has_guests = has_guests;
	walker->settings.clock.census = &coverage->census;
	walker->path.output = OUTPUT_EDGES;
	walker->path.cache = &coverage->cache;
	ipt_walker_set_code(walker, &coverage->code.image, &filters);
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
	ipt_cache_free(&coverage->cache);
	ipt_process_code_free(&coverage->code);
	free(coverage->identities);
	free(coverage);
}
