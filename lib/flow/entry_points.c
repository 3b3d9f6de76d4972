// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>

#include "entry_points.h"
#include "lib/base/array.h"
#include "lib/image/binary.h"

/* Gives the address of the entry point of @region's file, or 0. It can lie outside the region. */
static uint64_t entry_point_of(const struct ipt_region *region)
{
	const struct ipt_binary *binary = region->binary;
	uint64_t entry = 0;

	if (!binary || binary->size < sizeof(Elf64_Ehdr))
		return 0;
	/* Both classes have it at the same offset. */
	memcpy(&entry, binary->bytes + offsetof(Elf64_Ehdr, e_entry),
	       binary->bytes[EI_CLASS] == ELFCLASS64 ? sizeof(Elf64_Addr) : sizeof(Elf32_Addr));
	for (size_t n = 0; n < binary->segment_count; n++) {
		const struct ipt_segment *segment = &binary->segments[n];

		if (entry - segment->address < segment->size)
			return entry - segment->address + segment->offset - region->offset +
			       region->start;
	}
	return 0;
}

static int find_in_stream(struct ipt_stream *stream, struct ipt_programs *programs)
{
	for (size_t n = 0; n < stream->timed_count; n++) {
		struct ipt_timed_event *timed = &stream->timed[n];
		const struct ipt_region *region;

		if (!timed->first_code || timed->entry)
			continue;
		region = ipt_programs_region(programs, timed->first_code);
		if (!region)
			return ipt_fail_memory();
		timed->entry = entry_point_of(region);
		if (timed->entry) {
			ipt_file_close(&stream->events);
			stream->event_window.size = 0;
		}
	}
	return 0;
}

int ipt_find_entry_points(struct ipt_capture *capture, struct ipt_programs *programs)
{
	int error = 0;

	for (size_t n = 0; n < capture->stream_count && !error; n++)
		if (!ipt_clock_mtc_ticks(&capture->clock) ||
		    ipt_stream_is_timeless(&capture->streams[n]))
			error = find_in_stream(&capture->streams[n], programs);
	return error;
}
