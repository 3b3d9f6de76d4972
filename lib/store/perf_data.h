/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the two halves of the reader of perf.data share. */
#ifndef IPTDEV_PERF_DATA_H
#define IPTDEV_PERF_DATA_H

#include "capture.h"
#include "perf_format.h"

/* Who made a record, where and when. -1, or a time of 0, where it does not say. */
struct perf_origin {
	int32_t pid, tid, cpu;
	uint64_t time;
};

/* A record that tells of a task, kept until all of them can be put in order. */
struct perf_note {
	uint64_t offset;
	struct perf_origin origin;
};

/* The records lie in a buffer with zeros behind them, so their texts always end. */
union perf_record {
	struct perf_event_header header;
	struct perf_pt_info info;
	struct perf_auxtrace auxtrace;
	struct perf_mmap mmap;
	struct perf_mmap2 mmap2;
	struct perf_comm comm;
	struct perf_fork fork;
	struct perf_aux aux;
	struct perf_build_id build_id;
	char bytes[UINT16_MAX + sizeof(struct perf_pt_info) + 1];
};

struct perf_reader {
	struct ipt_capture *capture;
	struct ipt_window window;
	union perf_record record;
	struct perf_note *notes;
	size_t note_count;
	/* The offsets of the records that give a file's build id. */
	uint64_t *build_ids;
	size_t build_id_count;
	uint8_t buffer[1 << 17];
};

/* Puts the record at @offset in reader->record. False unless it ends by @end. */
bool ipt_perf_load(struct perf_reader *reader, uint64_t offset, uint64_t end);

/* Turns the notes into the capture's records and its streams' timed events. */
int ipt_perf_use_notes(struct perf_reader *reader);

#endif
