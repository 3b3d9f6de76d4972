// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "addresses.h"
#include "segments.h"

#define CACHE_BITS 16

/* The code from an address up to where its inlined function changes. */
struct ipt_segments_entry {
	const struct iptflow_code *code;
	uint64_t address;
	const struct iptflow_inlined *inlined;
	uint64_t size;
	/* These are 0 until a range has run through all of it. */
	uint64_t last;
	uint32_t count;
	uint8_t last_size;
};

static struct ipt_segments_entry *entry_at(struct ipt_segments *segments, struct iptflow *flow,
					   const struct iptflow_code *code, uint64_t address)
{
	struct ipt_segments_entry *entry =
		&segments->entries[ipt_cache_index(code, address, CACHE_BITS)];

	if (unlikely(entry->address != address || entry->code != code)) {
		*entry = (struct ipt_segments_entry){ .code = code, .address = address };
		entry->inlined = iptflow_inlined(flow, code, address, &entry->size);
	}
	return entry;
}

static void count_instructions(struct ipt_segments_entry *entry, unsigned int isa)
{
	uint64_t at = entry->address;

	do {
		entry->last = at;
		entry->last_size = iptflow_instruction_size(entry->code, at, isa);
		entry->count++;
		at += entry->last_size;
	} while (entry->last_size && at - entry->address < entry->size);
}

int ipt_segments_cut(struct ipt_segments *segments, struct iptflow *flow,
		     const struct iptflow_code *code, const struct iptflow_item *range)
{
	struct iptflow_item rest = *range;

	if (!segments->entries)
		segments->entries = calloc(1 << CACHE_BITS, sizeof(*segments->entries));
	if (!segments->entries)
		return ipt_fail_memory();
	for (segments->count = 0;;) {
		struct ipt_segments_entry *entry = entry_at(segments, flow, code, rest.address);
		struct ipt_segment_of_range *segment;

		if (segments->count == segments->room &&
		    !IPT_APPEND(segments->list, segments->room))
			return ipt_fail_memory();
		segment = &segments->list[segments->count++];
		*segment = (struct ipt_segment_of_range){ entry->inlined, rest };
		if (rest.last - rest.address < entry->size)
			return 0;
		if (!entry->count)
			count_instructions(entry, rest.isa);
		if (entry->count >= rest.count)
			return 0;
		rest.address = entry->last + entry->last_size;
		rest.count -= entry->count;
		segment->range.last = entry->last;
		segment->range.last_size = entry->last_size;
		segment->range.count = entry->count;
		segment->range.next = rest.address;
		segment->range.branch = IPTFLOW_NO_BRANCH;
	}
}

void ipt_segments_free(struct ipt_segments *segments)
{
	free(segments->entries);
	free(segments->list);
}
