/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the parts that read a perf.data file share.
 *
 * perf_data.c passes once over the records, and notes where those of interest lie. Then
 * perf_events.c says who made each and when, perf_streams.c joins the pieces of trace,
 * perf_losses.c marks what is missing, and perf_tasks.c reads the processes in order of time.
 * For CoreSight trace, perf_units.c and perf_coresight.c take the place of perf_streams.c.
 */
#ifndef IPTDEV_PERF_READER_H
#define IPTDEV_PERF_READER_H

#include "capture.h"
#include "perf_format.h"

/**
 * struct perf_origin - A record's sample id: who made it, where and when
 * @pid: the process, or -1 if the record does not say
 * @tid: the thread, or -1
 * @cpu: the CPU, or -1
 * @event: the number of the event, or -1
 * @time: by perf's clock, or 0
 */
struct perf_origin {
	int32_t pid, tid, cpu, event;
	uint64_t time;
};

/**
 * struct perf_note - A record that is remembered until the whole file has been seen
 * @offset: where it lies
 * @origin: its sample id, once ipt_perf_find_origins() has run
 * @header: its type and size
 * @is_unpacked: whether @offset is in the input's unpacked file, and not in its whole one
 */
struct perf_note {
	uint64_t offset;
	struct perf_origin origin;
	struct perf_event_header header;
	bool is_unpacked;
};

/**
 * struct perf_piece - A piece of trace, from a PERF_USER_AUXTRACE or from a sample
 * @offset: where its bytes lie
 * @size: their number, with the padding
 * @position: that of the first in perf's AUX ring. A sample has none.
 * @index: tells its stream from the others, and orders the streams
 * @tid: its stream's thread, or -1
 * @cpu: its stream's CPU, or -1
 * @is_unpacked: as in struct perf_note
 * @is_sample: whether it is from a sample
 * @is_cut: whether the file ends inside it
 */
struct perf_piece {
	uint64_t offset, size, position;
	uint32_t index;
	int32_t tid, cpu;
	bool is_unpacked, is_sample, is_cut;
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
 * @record: the record that was loaded last
 * @info: how the trace was recorded
 * @coresight_words: for CoreSight, the words of PERF_USER_AUXTRACE_INFO after its type; or NULL
 * @coresight_word_count: their number
 * @time_conv: that record, or zeros
 * @filters: the text of the address filters, or NULL
 * @notes: the records about tasks and losses, and the samples that may hold trace
 * @note_count: their number
 * @build_ids: the records that give a file's build id
 * @build_id_count: their number
 * @pieces: the trace
 * @piece_count: their number
 */
struct perf_reader {
	struct ipt_capture *capture;
	union perf_record record;
	struct perf_pt_info info;
	uint64_t *coresight_words;
	size_t coresight_word_count;
	struct perf_time_conv time_conv;
	char *filters;
	struct perf_note *notes;
	size_t note_count;
	struct perf_note *build_ids;
	size_t build_id_count;
	struct perf_piece *pieces;
	size_t piece_count;
};

/**
 * ipt_perf_load() - Read the record at an offset into @reader->record
 * @reader: the reader
 * @window: a window on the file that holds the record, with room for the largest
 * @offset: where the record begins
 * @end: the offset after the section that holds it
 *
 * Return: false if the record's size is impossible, or reaches past @end. Its header is loaded
 * even then.
 */
bool ipt_perf_load(struct perf_reader *reader, struct ipt_window *window, uint64_t offset,
		   uint64_t end);

/**
 * ipt_perf_load_note() - Read a record again, into @reader->record
 * @reader: the reader
 * @note: says where the record lies
 *
 * Return: 0 or a negative errno.
 */
int ipt_perf_load_note(struct perf_reader *reader, const struct perf_note *note);

/**
 * ipt_perf_tsc() - Convert a time of perf's clock
 * @reader: its input has its timebase
 * @time: the time, or 0
 *
 * Return: The TSC, or 0 if it is not known.
 */
uint64_t ipt_perf_tsc(const struct perf_reader *reader, uint64_t time);

/**
 * ipt_perf_moment() - Get the moment of a record, which stands for its time in a CoreSight input
 * @reader: has its notes in order of time
 * @note: one of them
 *
 * Return: A number from 1 up that is larger for each later record.
 */
static inline uint64_t ipt_perf_moment(const struct perf_reader *reader,
				       const struct perf_note *note)
{
	return note - reader->notes + 1;
}

/**
 * ipt_perf_fail_at() - Report that the file is damaged, as ipt_fail() does
 * @reader: the reader
 * @offset: where in the file
 *
 * Return: -EINVAL.
 */
int ipt_perf_fail_at(const struct perf_reader *reader, uint64_t offset);

#endif
