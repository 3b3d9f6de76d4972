// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Loads the records of a perf.data file. */
#include <inttypes.h>

#include "lib/base/array.h"
#include "perf_reader.h"

static void end_with_zeros(union perf_record *record, size_t size)
{
	memset(record->bytes + size, 0, sizeof(struct perf_pt_info) + 1);
}

bool ipt_perf_load(struct perf_reader *reader, struct ipt_window *window, uint64_t offset,
		   uint64_t end)
{
	struct perf_event_header *header = &reader->record.header;

	ipt_window_copy(window, offset, header, sizeof(*header));
	if (header->size < sizeof(*header) || header->size > end - offset)
		return false;
	end_with_zeros(&reader->record, header->size);
	ipt_window_copy(window, offset, header, header->size);
	return true;
}

/* In order of time, notes jump between the CPUs' parts of the file, so a window would not help. */
int ipt_perf_load_note(struct perf_reader *reader, const struct perf_note *note)
{
	const struct ipt_capture *capture = reader->capture;

	end_with_zeros(&reader->record, note->header.size);
	return ipt_file_read(note->is_unpacked ? &capture->unpacked : &capture->whole, note->offset,
			     &reader->record, note->header.size);
}

uint64_t ipt_perf_tsc(const struct perf_reader *reader, uint64_t time)
{
	const struct ipt_timebase *timebase = &reader->capture->timebase;

	return time && timebase->mult ? ipt_timebase_tsc(timebase, time) : 0;
}

int ipt_perf_fail_at(const struct perf_reader *reader, uint64_t offset)
{
	return ipt_fail(-EINVAL, "%s is damaged or cut short at offset %" PRIu64,
			reader->capture->path, offset);
}
