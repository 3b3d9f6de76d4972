/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What perf_data.c, which finds a perf.data file's records, hands to perf_tasks.c. */
#ifndef IPTDEV_PERF_DATA_H
#define IPTDEV_PERF_DATA_H

#include "capture.h"
#include "perf_format.h"

/**
 * struct perf_origin - A record's sample id: who made it, where and when
 * @pid: the process, or -1 if the record does not say
 * @tid: the thread, or -1
 * @cpu: the CPU, or -1
 * @time: by perf's clock, or 0
 */
struct perf_origin {
	int32_t pid, tid, cpu;
	uint64_t time;
};

/**
 * struct perf_note - A sideband record, remembered until all of them can be sorted by time
 * @offset: where it lies in the file
 * @origin: its sample id
 */
struct perf_note {
	uint64_t offset;
	struct perf_origin origin;
};

/**
 * union perf_record - Any record, with zeros after it so that its texts end and no field is stale
 * @header: says which of the others applies
 * @info: PERF_USER_AUXTRACE_INFO
 * @auxtrace: PERF_USER_AUXTRACE
 * @mmap: PERF_RECORD_MMAP
 * @mmap2: PERF_RECORD_MMAP2
 * @comm: PERF_RECORD_COMM and PERF_RECORD_ITRACE_START
 * @fork: PERF_RECORD_FORK
 * @aux: PERF_RECORD_AUX
 * @build_id: PERF_USER_BUILD_ID, or an entry of the build id feature
 * @bytes: room for the largest record and the zeros
 */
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

/**
 * struct perf_reader - A perf.data file that is being read
 * @capture: the input to fill in
 * @window: a window on the file
 * @record: the record that was loaded last
 * @notes: the records about tasks and lost trace
 * @note_count: their number
 * @build_ids: the offsets of the records that give a file's build id
 * @build_id_count: their number
 * @buffer: the memory of @window
 */
struct perf_reader {
	struct ipt_capture *capture;
	struct ipt_window window;
	union perf_record record;
	struct perf_note *notes;
	size_t note_count;
	uint64_t *build_ids;
	size_t build_id_count;
	uint8_t buffer[1 << 17];
};

/**
 * ipt_perf_load() - Read one record into @reader->record
 * @reader: the reader
 * @offset: where the record begins
 * @end: the offset after the section that holds it
 *
 * Return: false if the record's size is impossible, or reaches past @end.
 */
bool ipt_perf_load(struct perf_reader *reader, uint64_t offset, uint64_t end);

/**
 * ipt_perf_use_notes() - Turn the notes into the input's records and its streams' timed events
 * @reader: has read the whole file. Its input has its streams and its timebase.
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_perf_use_notes(struct perf_reader *reader);

#endif
