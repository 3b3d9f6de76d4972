// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>

#include "lib/base/array.h"
#include "edges.h"
#include "topa/types.h"

#define GRAPH_BYTES (128 << 20)
#define MEMO_BYTES (16 << 20)

/*
 * All runs come from one machine. So once one has had only non-root PIPs, this machine is taken for
 * a virtual one, and later runs are spared the search.
 */
static bool has_guests(struct ipt_census *census)
{
	struct ipt_edge_counter *counter =
		(void *)((char *)census - offsetof(struct ipt_edge_counter, census));
	const struct ipt_packet_reader *reader = &counter->walker.reader;

	if (!counter->is_searched && !(counter->vmx_seen & VMX_NON_ROOT))
		counter->vmx_seen = ipt_census_scan(
			&(struct ipt_packet_reader){ .data = reader->data, .size = reader->size },
			counter->vmx_seen);
	counter->is_searched = true;
	return counter->vmx_seen == VMX_BOTH;
}

/* Adds the run's kinds of PIP. Returns true if they show that a guest's code has been followed. */
static bool has_mistaken_guest(struct ipt_edge_counter *counter)
{
	unsigned int in_run = counter->walker.state.vmx_seen;
	bool was_wrong = counter->vmx_seen == VMX_NON_ROOT && (in_run & VMX_ROOT);

	counter->vmx_seen |= in_run;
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

void ipt_edge_counter_init(struct ipt_edge_counter *counter, struct ipt_edge_hasher hasher)
{
	struct ipt_walker *walker = &counter->walker;

	memset(counter, 0, sizeof(*counter));
	counter->hasher = hasher;
	counter->cache.graph_bytes = GRAPH_BYTES;
	counter->cache.memo_bytes = MEMO_BYTES;
	counter->cache.hasher = &counter->hasher;
	counter->census.has_guests = has_guests;
	walker->settings.stops_at_error = true;
	walker->settings.stops_at_gap = true;
	walker->settings.stops_at_guest = true;
	walker->settings.clock.census = &counter->census;
	walker->path.output = OUTPUT_EDGES;
	walker->path.cache = &counter->cache;
}

int ipt_edge_counter_add(struct ipt_edge_counter *counter, const struct iptdev_span *run,
			 struct ipt_edge_map map)
{
	struct ipt_walker *walker = &counter->walker;
	int error;

	walker->path.map = map;
	counter->is_searched = false;
	ipt_walker_begin(walker, run->data, run->size, 0);
	error = ipt_walker_run(walker, run->size);
	if (has_mistaken_guest(counter))
		return ipt_fail(
			-EREMOTE,
			"this run shows that earlier code was a guest's, and not the host's");
	if (error)
		return error == -ENOMEM ? ipt_fail_memory() : explain(&walker->stop);
	return (int)topa_min(walker->state.gaps, INT32_MAX);
}
